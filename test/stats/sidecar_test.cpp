// papifast run, top and collect.
#include "sidecar/sidecar.hpp"
#include "stats/recording.hpp"

#include <csignal>
#include <fcntl.h>
#include <sys/stat.h>

namespace stats_test {
namespace {

class Sidecar : public Recording {
protected:
    Command beside(const Arguments &program, const std::string &options = "") const {
        return {joined(sidecar(options), program), without_preload()};
    }

    // The size of the only journal, or 0.
    std::size_t journal_size() const {
        const auto paths = papifast::list_segment_files(segments.path(), PAPIFAST_JOURNAL_SUFFIX);
        return paths.empty() ? 0 : read_file(paths[0]).size();
    }

    bool await_interval() const {
        const std::size_t before = journal_size();
        return eventually([&] { return journal_size() > before + 64; });
    }
};

void expect_whole_timeline(const Log &log) {
    std::uint64_t end_ns = 0;
    papifast::Histograms sum;
    for (const papifast::Interval &interval : log.intervals) {
        EXPECT_EQ(interval.start_ns, end_ns);
        end_ns += interval.duration_ns;
        papifast::merge(sum, interval.histograms);
    }
    EXPECT_EQ(end_ns, log.process.run_ns);
    for (const auto &[key, histogram] : log.histograms) {
        EXPECT_EQ(sum[key].calls, histogram.calls);
        EXPECT_EQ(sum[key].timed, histogram.timed);
    }
}

TEST_F(Sidecar, CollectSavesWhatAnyDeathLeaves) {
    for (const std::string death : {"kill", "crash", "_exit", "exec true"}) {
        logs = scratch / death;
        record("start sleep 20 touch 100 read 123 " + death);
        EXPECT_TRUE(list_directory(logs).empty());
        const Outcome outcome = run(tool({"collect"}));
        const Log log = only_log();
        EXPECT_TRUE(outcome.ok() && outcome.out == log.path + "\n") << outcome;
        EXPECT_EQ(reads(log), 123U) << death;
        EXPECT_GE(log.sets.at(0).totals[0], 100);
        EXPECT_GT(log.process.run_ns, 19e6);
        EXPECT_TRUE(log.incomplete && segments_are_freed());
    }
}

TEST_F(Sidecar, CollectLeavesTheLivingButTakesWhatTheyExecedAway) {
    Process process(
        {joined(workload("start read 1 exec"), workload("start read 2 ready hang")), preloaded()});
    ASSERT_TRUE(process.await_output("ready"));
    const Outcome outcome = run(tool({"collect"}));
    EXPECT_TRUE(contains(outcome.err, "left 1 running process")) << outcome;
    EXPECT_EQ(reads(only_log()), 1U);
    EXPECT_EQ(list_directory(segments.path()).size(), 1U);
}

TEST_F(Sidecar, CollectNamesADamagedSegmentAndGoesOn) {
    record("start read 4 kill");
    const std::string stem = segments / ("papifast-" + std::to_string(geteuid()) + "-1-");
    write_file(stem + "bad.segment", std::string(PAPIFAST_HEAD_SIZE, 'x'));
    write_file(stem + "unborn.segment", "");
    const timespec long_ago[2] = {};
    utimensat(AT_FDCWD, (stem + "unborn.segment").c_str(), long_ago, 0);
    write_file(stem + "gone.segment.intervals", "");
    const Outcome outcome = run(tool({"collect"}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(contains(outcome.err, "bad.segment: the segment is damaged")) << outcome;
    EXPECT_EQ(reads(only_log()), 4U);
    EXPECT_EQ(list_directory(segments.path()), Arguments{stem + "bad.segment"});
}

TEST_F(Sidecar, AKillInTheMiddleOfRecordingLeavesAValidLog) {
    for (unsigned round = 0; round < 10; ++round) {
        Process process({workload("start ready read 2000000000"),
                         preloaded() + Environment{{"PAPIFAST_SLOW", "1ns"}}});
        ASSERT_TRUE(process.await_output("ready"));
        usleep(round * 300);
        process.signal(SIGKILL);
        process.wait();
    }
    EXPECT_TRUE(run(tool({"collect"})).ok());
    EXPECT_EQ(logs_in(logs).size(), 10U);
}

TEST_F(Sidecar, RunPassesOnStreamsArgumentsAndStatus) {
    const Arguments program{"sh", "-c", "cat; echo \"$1|$2\" >&2; exit 42", "sh", "--stats", "a b"};
    for (Command command : {beside(program), tool(joined({"run"}, program))}) {
        command.input = "text";
        const Outcome outcome = run(command);
        EXPECT_EQ(outcome.status, 42);
        EXPECT_EQ(outcome.out + outcome.err, "text--stats|a b\n");
    }
}

TEST_F(Sidecar, RunLeavesTheProgramsArgumentsAlone) {
    const Arguments program{"printf", "<%s>", "--", "-h", "[a,b]", "++", "", "report"};
    for (const Arguments &prefix : {Arguments{"run"}, Arguments{"run", "--"}})
        EXPECT_EQ(run(tool(joined(prefix, program))).out, "<--><-h><[a,b]><++><><report>");
}

TEST_F(Sidecar, RunSaysWhenItSawNoPapiCall) {
    // These come and go between two samples.
    const Arguments child = workload("start read 1 stop");
    const Arguments grandchild = joined({"sh", "-c", R"("$@"; true)", "sh"}, child);
    for (const std::string directory : {"plain", "[odd]*%%", "%h/%p.%r", "%q{DEEP}"}) {
        logs = scratch / directory;
        const auto messages = [&](const Arguments &program) {
            Command command = beside(program, "--interval 1h");
            command.environment["DEEP"] = "a/b";
            const Outcome outcome = run(command);
            EXPECT_TRUE(outcome.ok()) << outcome;
            return outcome.err;
        };
        EXPECT_TRUE(contains(messages({"true"}), "no process on this host")) << directory;
        EXPECT_EQ(messages(child) + messages(grandchild), "") << directory;
        EXPECT_TRUE(contains(messages({"true"}), "'papifast doctor true'")) << directory;
    }
    EXPECT_EQ(run(beside({"false"})).err, "");
}

TEST_F(Sidecar, RunKeepsOtherPreloadsAndAddsItsOwnOnce) {
    Command command = tool({"run", "--", "printenv", "LD_PRELOAD"});
    command.environment["LD_PRELOAD"] = library_path() + " libm.so.6";
    const std::string list = run(command).out;
    EXPECT_TRUE(list.starts_with("libm.so.6:/") && occurrences(list, "libpapifast.so") == 1)
        << list;
}

TEST_F(Sidecar, RunFailsAsEnvDoes) {
    write_file(scratch / "data", "");
    for (const Arguments &prefix : {sidecar(), Arguments{tool_path(), "run", "--"}}) {
        EXPECT_EQ(run({joined(prefix, {scratch / "missing"})}).status, 127);
        EXPECT_EQ(run({joined(prefix, {scratch / "data"})}).status, 126);
        EXPECT_EQ(run({prefix}).status, 125);
    }
    for (const std::string options : {"--stats 100%", "--stats %q{}", "--tag size", "--tag =1",
                                      "--tag a=1 --tag a=2", "--interval 0", "--bogus"}) {
        const Outcome outcome = run(beside({"echo", "ran"}, options));
        EXPECT_TRUE(outcome.status == 125 && outcome.out.empty()) << outcome;
        EXPECT_TRUE(contains(outcome.err, words(options)[0])) << outcome;
    }
}

TEST_F(Sidecar, RunRefusesAPathThatLdPreloadCannotExpress) {
    for (const std::string name : {"a b", "a:b", "$LIB"}) {
        const std::string tree = scratch / name;
        ASSERT_TRUE(run({{"install", "-D", tool_path(), tree + "/tool/papifast"}}).ok());
        const Command command{{tree + "/tool/papifast", "run", "true"}};
        EXPECT_TRUE(contains(run(command).err, "cannot find libpapifast.so"));
        ASSERT_TRUE(
            run({{"install", "-D", library_path(), tree + "/preload/libpapifast.so"}}).ok());
        const Outcome outcome = run(command);
        EXPECT_TRUE(outcome.status == 125 && contains(outcome.err, "cannot express")) << outcome;
    }
}

TEST_F(Sidecar, RunPassesOnSignalsAndCollectsTheDead) {
    for (const int signal : {SIGTERM, SIGINT, SIGUSR1, SIGRTMIN + 1}) {
        logs = scratch / std::to_string(signal);
        Process process(beside(workload("start read 5 ready hang")));
        ASSERT_TRUE(process.await_output("ready"));
        kill(process.pid(), signal);
        EXPECT_EQ(process.wait().signal, signal);
        const Log log = only_log();
        EXPECT_EQ(reads(log), 5U);
        EXPECT_EQ(log.process.ending, PAPIFAST_ENDING_SIGNAL);
        EXPECT_EQ(log.process.status, static_cast<unsigned>(signal));
        EXPECT_TRUE(log.incomplete && segments_are_freed());
    }
}

TEST_F(Sidecar, RunCollectsDescendantsButNoStranger) {
    record("start read 1 kill", {{"PAPIFAST_STATS", scratch / "stranger"}});
    const Outcome outcome =
        run(beside(joined(workload("start read 2 stop fork start read 30 kill end exec"),
                          workload("start read 400 _exit"))));
    EXPECT_EQ(outcome.status, 3) << outcome;
    std::set<std::uint64_t> counts;
    for (const Log &log : logs_in(logs)) {
        counts.insert(reads(log));
        EXPECT_EQ(log.process.status, reads(log) == 400 ? 3U : 0U);
        expect_whole_timeline(log);
    }
    EXPECT_EQ(counts, (std::set<std::uint64_t>{2, 30, 400}));
    EXPECT_EQ(list_directory(segments.path()).size(), 1U);
}

TEST_F(Sidecar, RunKeepsTagsAsText) {
    const Arguments run_with_tags{"run",           "--stats", logs, "--tag",
                                  " a,b\\= 1=2, ", "--tag",   "n=", "--"};
    Command command = tool(joined(run_with_tags, workload("start stop")));
    command.environment["PAPIFAST_TAGS"] = "n=old,site=x";
    EXPECT_TRUE(run(command).ok());
    EXPECT_EQ(only_log().tags, (Environment{{" a,b\\", " 1=2, "}, {"n", ""}, {"site", "x"}}));
}

TEST_F(Sidecar, IntervalsShowWhenCallsCameAndMemoryGrew) {
    const std::string go = scratch / "go";
    Process process(beside(workload("start read 100 ready await " + go + " touch 5000 read 2000"),
                           "--interval 10ms"));
    ASSERT_TRUE(process.await_output("ready"));
    ASSERT_TRUE(await_interval() && await_interval());
    write_file(go, "");
    ASSERT_TRUE(process.wait().ok());
    const Log log = only_log();
    expect_whole_timeline(log);
    std::uint64_t so_far = 0;
    const papifast::Interval *pause = nullptr;
    for (const papifast::Interval &interval : log.intervals) {
        so_far += calls(interval.histograms, PAPIFAST_CALL_READ);
        if (so_far == 100 && interval.histograms.empty() && pause == nullptr)
            pause = &interval;
    }
    ASSERT_NE(pause, nullptr);
    EXPECT_GT(pause->resident_bytes, 0U);
    EXPECT_GT(log.intervals.back().resident_bytes, pause->resident_bytes + 4000 * 4096);
    EXPECT_TRUE(segments_are_freed());
}

TEST_F(Sidecar, ALongRunMergesIntervalsAndLosesNoCall) {
    record("start read 50 kill", {{"PAPIFAST_SESSION", "test"}});
    const auto segment = papifast::Segment::open(list_directory(segments.path()).at(0));
    papifast::Journal journal(segment->path());
    const segment_view view = segment->view();
    for (std::uint64_t sample = 1; sample <= 10'000; ++sample)
        journal.add(sample * 1000, sample, sample < 2000 ? nullptr : &view);
    segment->store(segment->head().process, logs);
    const Log log = only_log();
    expect_whole_timeline(log);
    EXPECT_NEAR(log.intervals.size(), 2500, 2);
    EXPECT_EQ(calls(log.intervals[499].histograms, PAPIFAST_CALL_READ), 50U);
}

TEST_F(Sidecar, ATimeLimitLeavesALogEvenIfTheSidecarIsKilledToo) {
    Process process(beside(workload("ignore-term start read 77 ready hang"), "--interval 10ms"));
    ASSERT_TRUE(process.await_output("ready") && await_interval());
    kill(process.pid(), SIGTERM);
    ASSERT_TRUE(eventually([&] {
        const Arguments files = list_directory(logs);
        return files.size() == 1 && files[0].ends_with(PAPIFAST_LOG_SUFFIX);
    }));
    kill(process.pid(), SIGKILL);
    EXPECT_EQ(reads(only_log()), 77U);
    // The program dies with its sidecar, and its final log then replaces the early one.
    EXPECT_TRUE(eventually([&] { return run(tool({"collect"})).ok() && segments_are_freed(); }));
    EXPECT_GT(only_log().intervals.size(), 1U);
    expect_whole_timeline(only_log());
}

TEST_F(Sidecar, TopShowsTheLivingAndCountsTheDead) {
    EXPECT_TRUE(contains(run(tool({"top"})).out, "No process"));
    record("start read 1 kill");
    Process process({workload("start read 1234 ready hang \033[31m"),
                     preloaded() + Environment{{"PMI_RANK", "5"}}});
    ASSERT_TRUE(process.await_output("ready"));
    const Outcome outcome = run(tool({"top", "--count", "2", "--interval", "10ms"}));
    std::vector<Arguments> rows;
    for (const std::string &line : lines(outcome.out))
        if (contains(line, "PAPI_read"))
            rows.push_back(words(line));
    ASSERT_EQ(rows.size(), 2U) << outcome;
    const Arguments start{std::to_string(process.pid()), "5", "1", "PAPI_read", "syscall", "1,234"};
    EXPECT_EQ(Arguments(rows[0].begin(), rows[0].begin() + 6), start);
    EXPECT_NE(rows[0][6], "0");
    EXPECT_EQ(rows[1], joined(start, {"0", "-", "-", "-"}));
    EXPECT_TRUE(contains(outcome.out, "1 dead process") && !contains(outcome.out, "\033"))
        << outcome;
}

} // namespace
} // namespace stats_test
