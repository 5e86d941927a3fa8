// What the library records, and what it leaves of itself in the host.
#include "stats/recording.hpp"

#include <papi.h>
#include <papifast/segment.h>
#include <random>
#include <sys/stat.h>

namespace stats_test {
namespace {

const Environment every_call_is_slow{{"PAPIFAST_SLOW", "1ns"}};
const Environment with_stacks = every_call_is_slow + Environment{{"PAPIFAST_STACKS", "1"}};

double number_after(const std::string &text, const std::string &label) {
    return std::stod(text.substr(text.rfind(label) + label.size()));
}

const papifast::SlowCall &slowest(const Log &log, unsigned call) {
    const papifast::SlowCall *found = nullptr;
    for (const papifast::SlowCall &slow : log.threads.at(0).slow_calls)
        if (slow.record.call == call && (found == nullptr || slow.ns > found->ns))
            found = &slow;
    if (found == nullptr)
        throw std::runtime_error("no slow call of that function");
    return *found;
}

TEST(Buckets, HoldTheirValuesToThreePercent) {
    std::mt19937_64 random(1);
    for (int round = 0; round < 100'000; ++round) {
        const std::uint64_t ticks = random() % PAPIFAST_TICKS_LIMIT >> random() % 37;
        const unsigned bucket = papifast_bucket(ticks);
        const std::uint64_t low = papifast_bucket_low(bucket), high = papifast_bucket_high(bucket);
        ASSERT_TRUE(low <= ticks && ticks <= high && (high - low) * 32 <= low) << ticks;
    }
    EXPECT_EQ(papifast_bucket(UINT64_MAX), PAPIFAST_BUCKETS - 1U);
    EXPECT_LT(papifast_bucket(10 * 6'000'000'000), PAPIFAST_BUCKETS - 1U) << "10 s at 6 GHz";
}

TEST(Format, AVersion1LogStaysReadable) {
    const Log log = papifast::read_log(source_path("test/stats/version1.pflog"));
    EXPECT_EQ(log.host, "node1");
    EXPECT_EQ(log.process.rank, 3);
    EXPECT_EQ(log.tags.at("size"), "1024");
    EXPECT_EQ(reads(log), 1501U);
    EXPECT_EQ(log.sets.at(0).events, Arguments({"perf::PAGE-FAULTS", "perf::TASK-CLOCK"}));
    EXPECT_NEAR(log.sets.at(0).totals.at(0), 1000, 10);
    EXPECT_GT(slowest(log, PAPIFAST_CALL_READ).ns, 2e6);
    EXPECT_EQ(log.modules.at(1).path, "/opt/app/workload");
    EXPECT_GT(log.intervals.size(), 1U);
}

TEST_F(Recording, CountsEveryCallOnceOnItsTier) {
    for (const auto &[mode, tier] :
         {std::pair{"fast", PAPIFAST_TIER_SYSCALL}, {"off", PAPIFAST_TIER_FORWARD}}) {
        logs = scratch / mode;
        // Stock PAPI_accum calls PAPI_reset through the wrapper.
        const Log log = log_of("start read 1000 read_ts accum accum accum reset reset stop",
                               {{"PAPIFAST_MODE", mode}});
        const std::uint64_t expected[] = {1, 1, 1000, 1, 3, 2};
        for (unsigned call = 0; call < PAPIFAST_CALLS; ++call)
            EXPECT_EQ(calls(log.histograms, call), expected[call]) << mode << " " << call;
        EXPECT_EQ(log.histograms.at({PAPIFAST_CALL_READ, tier}).timed, 1000U);
        EXPECT_EQ(log.sets.at(0).tier, tier);
        EXPECT_EQ(log.process.mode, tier == PAPIFAST_TIER_FORWARD ? PAPIFAST_MODE_OFF : 0);
    }
}

TEST_F(Recording, RecordsTheUserTier) {
    const Rig &rig = simulated_rig();
    SKIP_WITHOUT(rig);
    const Log log =
        log_of("start read 100 stop", rig.fast + Environment{{"FIRST_EVENT", rig.events[0]},
                                                             {"SECOND_EVENT", rig.events[1]}});
    EXPECT_EQ(log.histograms.at({PAPIFAST_CALL_READ, PAPIFAST_TIER_USER}).calls, 100U);
    EXPECT_EQ(log.sets.at(0).events, rig.events);
    EXPECT_TRUE(slowest(log, PAPIFAST_CALL_START).record.causes & PAPIFAST_CAUSE_ARMING);
}

TEST_F(Recording, BlamesARescheduleOnlyWhereThereWasOne) {
    const Rig &rig = simulated_rig();
    SKIP_WITHOUT(rig);
    const Environment every_call = rig.fast + Environment{{"FIRST_EVENT", rig.events[0]},
                                                          {"SECOND_EVENT", rig.events[1]},
                                                          {"PAPIFAST_SLOW", "1ns"}};
    const Log log = log_of("start reschedule accum stop", every_call);
    EXPECT_TRUE(slowest(log, PAPIFAST_CALL_READ).record.causes & PAPIFAST_CAUSE_RESCHEDULE);
    EXPECT_FALSE(slowest(log, PAPIFAST_CALL_ACCUM).record.causes & PAPIFAST_CAUSE_RESCHEDULE);
}

TEST_F(Recording, DescribesTheProcess) {
    const Log log = log_of("start sleep 50 stop", {{"PAPIFAST_TAGS", "a=1, b\\,c=x=y"}});
    char host[256] = "";
    gethostname(host, sizeof host);
    EXPECT_EQ(log.host, host);
    EXPECT_EQ(log.command, workload("start sleep 50 stop"));
    EXPECT_EQ(log.tags, (Environment{{"a", "1"}, {"b,c", "x=y"}}));
    EXPECT_EQ(log.process.papi_version >> 16, unsigned{PAPI_VERSION} >> 16);
    EXPECT_EQ(log.process.rank, -1);
    EXPECT_EQ(log.process.ending, PAPIFAST_ENDING_EXIT);
    EXPECT_GT(log.process.run_ns, 50e6);
    EXPECT_NEAR(log.process.start_unix_ns / 1e9, static_cast<double>(time(nullptr)), 60);
    EXPECT_LT(log.process.timer_ticks, log.process.ticks_per_second / 10'000);
    EXPECT_TRUE(contains(log.sets.at(0).reason, "software event")) << log.sets.at(0).reason;
    EXPECT_FALSE(log.incomplete);
    EXPECT_TRUE(log.intervals.empty());
    EXPECT_TRUE(segments_are_freed());
}

TEST_F(Recording, TakesTheRankFromEachLauncherAndSlurmLast) {
    Environment launchers{{"PMI_RANK", "not a number"}};
    int rank = 0;
    for (const char *name : {"SLURM_PROCID", "FLUX_TASK_RANK", "PALS_RANKID", "MV2_COMM_WORLD_RANK",
                             "PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"}) {
        launchers[name] = std::to_string(++rank);
        logs = scratch / name;
        EXPECT_EQ(log_of("start stop", launchers).process.rank, rank) << name;
    }
}

TEST_F(Recording, TotalsCoverEveryRegionAndNothingBetween) {
    const Log log = log_of("start touch 1000 stop touch 9000 start touch 200 accum touch 300 "
                           "read 5 reset touch 500 read 1");
    ASSERT_EQ(log.sets.size(), 1U);
    EXPECT_NEAR(log.sets[0].totals[0], 2000, 30);
}

TEST_F(Recording, SamplingCountsAllAndCannotLockOnToALoop) {
    const Log log = log_of("start alternate 64000 stop", {{"PAPIFAST_SAMPLE", "64"}});
    for (const unsigned call : {PAPIFAST_CALL_READ, PAPIFAST_CALL_RESET}) {
        const papifast::Histogram histogram = papifast::merged_by_call(log.histograms)[call];
        EXPECT_EQ(histogram.calls, 64000U);
        EXPECT_NEAR(histogram.timed, 1000, 200);
    }
}

TEST_F(Recording, KeepsTheSlowestCallsWithTheirRealTime) {
    const Outcome outcome = record("start read 500 slow 300000 read 500 stop", every_call_is_slow);
    const Log log = only_log();
    const papifast::SlowCall &slow = slowest(log, PAPIFAST_CALL_READ);
    EXPECT_GT(slow.ns, 0.99 * 300e6);
    EXPECT_LT(slow.ns, 1.01 * number_after(outcome.out, "took"));
    EXPECT_DOUBLE_EQ(papifast::merged_by_call(log.histograms)[PAPIFAST_CALL_READ].max_ns, slow.ns);
    EXPECT_LT(slow.record.when_ns + 0.99 * slow.ns, log.process.run_ns);
    EXPECT_EQ(slow.record.tid, log.process.pid);
    EXPECT_FALSE(slow.record.causes & PAPIFAST_CAUSE_FIRST_CALL);
    ASSERT_EQ(slow.frames.size(), 1U);
    EXPECT_EQ(log.modules.at(slow.frames[0].module_id).path, log.executable);
    EXPECT_EQ(log.threads[0].slow_calls.size(), std::size_t{PAPIFAST_SLOW_CALLS_KEPT});
    EXPECT_EQ(log.threads[0].slow_calls_seen, 1003U);
}

TEST_F(Recording, NamesAFirstCallAndAMigration) {
    const Outcome outcome = record("start migrate stop", {{"PAPIFAST_SLOW", "500us"}});
    const papifast_slow_call slow = slowest(only_log(), PAPIFAST_CALL_READ).record;
    EXPECT_TRUE(slow.causes & PAPIFAST_CAUSE_FIRST_CALL);
    if (contains(outcome.out, "one CPU") || slow.cpu < 0)
        GTEST_SKIP() << "needs two CPUs and glibc 2.35";
    EXPECT_TRUE(slow.causes & PAPIFAST_CAUSE_MIGRATION);
}

TEST_F(Recording, GoesOnAfterALongjmpOutOfACall) {
    EXPECT_EQ(reads(log_of("start abandon read 7")), 8U);
}

TEST_F(Recording, AddsNoPageFaultToARegion) {
    const std::string steps = "start read 300 accum reset read_ts stop print";
    const std::string region = "start read 300 read_ts stop print";
    for (const std::string &measured : {steps, region}) {
        const double without =
            number_after(record(measured, {{"PAPIFAST_STATS", ""}}).out, "value");
        for (const Environment &settings : {Environment{}, every_call_is_slow, with_stacks})
            EXPECT_LE(number_after(record(measured, settings).out, "value"), without);
    }
    EXPECT_EQ(logs_in(logs).size(), 6U);
}

TEST_F(Recording, StacksReachMainAndAreNamedByTheReport) {
    const Log log = log_of("start slow 20000 stop", with_stacks);
    EXPECT_GE(slowest(log, PAPIFAST_CALL_READ).frames.size(), 3U);
    const Outcome report = run(tool({"report", logs}));
    EXPECT_TRUE(contains(report.out, "trapped_read") && contains(report.out, "main")) << report;
}

TEST_F(Recording, StacksKeepErrnoAndTakeNoDescriptor) {
    const std::string steps = "start errno untabled untabled descriptors";
    const Outcome plain = record(steps, {{"PAPIFAST_STATS", ""}});
    const Outcome unwinding = record(steps, with_stacks);
    ASSERT_TRUE(unwinding.ok()) << unwinding;
    EXPECT_EQ(unwinding.out, plain.out);
    EXPECT_GT(slowest(only_log(), PAPIFAST_CALL_READ).frames.size(), 1U);
}

TEST_F(Recording, StacksLeaveTheUnwindingOfLaterCxxAlone) {
    const Outcome outcome = record(
        "start read 1 plugin " + build_path("test/stats/plugin.so") + " end_threads", with_stacks);
    EXPECT_TRUE(outcome.ok()) << outcome;
    EXPECT_EQ(occurrences(outcome.out, "destructor ran"), 2);
    EXPECT_GT(slowest(only_log(), PAPIFAST_CALL_READ).frames.size(), 1U);
}

TEST_F(Recording, SeesALaterLibraryAndCallsFromExitHandlers) {
    const std::string plugin = build_path("test/stats/plugin.so");
    const Log log =
        log_of("start read-at-exit plugin " + plugin + " read_now_and_at_exit", every_call_is_slow);
    EXPECT_EQ(reads(log), 3U);
    ASSERT_EQ(log.modules.size(), 2U);
    EXPECT_EQ(log.modules.at(2).path, plugin);
    EXPECT_FALSE(log.modules.at(2).build_id.empty());
}

TEST_F(Recording, EachThreadHasItsOwnRecord) {
    const Log log = log_of("threads 1 40");
    ASSERT_EQ(log.threads.size(), 40U);
    for (const papifast::Thread &thread : log.threads)
        EXPECT_EQ(calls(thread.histograms, PAPIFAST_CALL_READ), 10U);
    EXPECT_EQ(log.sets.size(), 1U);
}

TEST_F(Recording, MemoryIsFlatUnderThreadChurn) {
    const auto segment_size = [&](const std::string &rounds) {
        EXPECT_EQ(record("threads " + rounds + " 2 _exit").status, 3);
        struct stat status {};
        stat(list_directory(segments.path()).at(0).c_str(), &status);
        EXPECT_TRUE(run(tool({"collect", "--stats", scratch / rounds})).ok());
        return status.st_size;
    };
    EXPECT_LE(segment_size("1"), 2 * 256 * 1024);
    EXPECT_EQ(segment_size("20"), segment_size("500"));
    const Log log = logs_in(scratch / "500").at(0);
    EXPECT_EQ(reads(log), 10'000U);
    unsigned threads = 0;
    for (const papifast::Thread &thread : log.threads)
        threads += thread.threads;
    EXPECT_EQ(threads, 1000U);
}

TEST_F(Recording, AForkedChildGetsItsOwnLogOrNone) {
    const Outcome outcome =
        record("start read 5 stop fork start read 30 end fork end start read 2");
    ASSERT_TRUE(outcome.ok()) << outcome;
    std::map<std::uint64_t, Log> by_reads;
    for (const Log &log : logs_in(logs))
        by_reads[reads(log)] = log;
    ASSERT_EQ(list_directory(logs).size(), 2U);
    EXPECT_EQ(by_reads.at(30).process.parent_pid, by_reads.at(7).process.pid);
    EXPECT_EQ(by_reads.at(30).sets.size(), 1U);
    EXPECT_TRUE(segments_are_freed());
}

TEST_F(Recording, AProcessThatNeverCallsPapiLeavesNothing) {
    EXPECT_TRUE(record("sleep 1").ok());
    EXPECT_TRUE(run({{"true"}, preloaded()}).ok());
    EXPECT_NE(access(logs.c_str(), F_OK), 0);
    EXPECT_TRUE(segments_are_freed());
}

TEST_F(Recording, ExpandsTheDirectoryFromWhereTheProgramStarted) {
    const Environment settings{
        {"PAPIFAST_STATS", "a/%r-%q{JOB}-%%/%h/%p"}, {"JOB", "j1"}, {"PMI_RANK", "7"}};
    ASSERT_TRUE(
        run({workload("chdir / start stop"), preloaded() + settings, "", scratch.path()}).ok());
    logs = list_directory(list_directory(scratch / "a/7-j1-%").at(0)).at(0);
    const Log log = only_log();
    EXPECT_TRUE(logs.ends_with(log.host + "/" + std::to_string(log.process.pid))) << logs;
}

TEST_F(Recording, FilesArePrivateWhateverTheUmask) {
    const Arguments open_umask{"sh", "-c", "umask 0; exec \"$@\"", "sh"};
    run({joined(open_umask, workload("start stop")), preloaded()});
    run({joined(open_umask, workload("start kill")), preloaded()});
    for (const std::string &path :
         {logs, list_directory(logs).at(0), list_directory(segments.path()).at(0)}) {
        struct stat status {};
        stat(path.c_str(), &status);
        EXPECT_EQ(status.st_mode & 0777, path == logs ? 0700U : 0600U) << path;
    }
}

TEST_F(Recording, FollowsOwnLinksButNotAnotherUsers) {
    const std::string link = scratch / "link";
    mkdir(logs.c_str(), 0700);
    ASSERT_EQ(symlink("logs", link.c_str()), 0);
    EXPECT_EQ(reads(log_of("start read 1", {{"PAPIFAST_STATS", link}})), 1U);
    if (lchown(link.c_str(), 12345, 12345) != 0)
        GTEST_SKIP() << "only root can make another user's link";
    const Outcome outcome = record("start read 1", {{"PAPIFAST_STATS", link + "/below"}});
    EXPECT_TRUE(outcome.ok() && contains(outcome.err, "another user")) << outcome;
    EXPECT_EQ(list_directory(logs).size(), 1U);
}

TEST_F(Recording, AnUnwritableDirectoryGetsOneWarningAndLosesNothing) {
    write_file(logs, "a file");
    const Outcome outcome = run({joined(sidecar(), workload("start read 9")), without_preload()});
    EXPECT_TRUE(outcome.ok() && lines(outcome.err).size() == 1) << outcome;
    EXPECT_TRUE(contains(outcome.err, logs + ": Not a directory")) << outcome;
    EXPECT_EQ(run(tool({"collect"})).status, 1);
    logs = scratch / "rescued";
    EXPECT_TRUE(run(tool({"collect", "--stats", logs})).ok());
    EXPECT_EQ(reads(only_log()), 9U);
    EXPECT_FALSE(only_log().incomplete);
}

TEST_F(Recording, AFileSizeLimitKillsNothing) {
    const Outcome outcome =
        run({joined({"sh", "-c", "ulimit -f 64; exec \"$@\"", "sh"}, workload("start read 9")),
             preloaded()});
    EXPECT_TRUE(outcome.ok() && lines(outcome.err).size() == 1) << outcome;
    EXPECT_EQ(reads(only_log()), 9U);
}

class SmallTmpfs : public Recording {
protected:
    void SetUp() override {
        Recording::SetUp();
        if (!run({{"unshare", "-rm", "mount", "-t", "tmpfs", "none", scratch.path()}}).ok())
            GTEST_SKIP() << "cannot mount a private tmpfs";
    }

    // `script` runs with a tmpfs of that size on the directory $0, and ends by running "$@".
    Outcome with_tmpfs(const std::string &directory, const std::string &size,
                       const std::string &script, const std::string &steps) const {
        const std::string mount = "mount -t tmpfs -o size=" + size + " none \"$0\" && ";
        return run(
            {joined({"unshare", "-rm", "sh", "-c", mount + script, directory}, workload(steps)),
             preloaded()});
    }
};

TEST_F(SmallTmpfs, FullSegmentsGetOneWarningAndTheLogIsWhole) {
    for (const char *size : {"4k", "128k", "512k"}) {
        logs = scratch / size;
        const Outcome outcome =
            with_tmpfs(segments.path(), size, "\"$@\" && ls \"$0\"", "threads 1 8");
        EXPECT_TRUE(outcome.ok() && outcome.out.empty() && lines(outcome.err).size() == 1)
            << outcome;
        EXPECT_TRUE(contains(outcome.err, "No space left")) << outcome;
        EXPECT_EQ(reads(only_log()), 80U);
    }
}

TEST_F(SmallTmpfs, AFullDirectoryGetsOneWarningAndNoPartOfALog) {
    mkdir(logs.c_str(), 0700);
    const Outcome outcome =
        with_tmpfs(logs, "4k", "echo >\"$0/filler\" && \"$@\" && ls -A \"$0\"", "start read 9");
    EXPECT_TRUE(outcome.ok() && lines(outcome.err).size() == 1) << outcome;
    EXPECT_TRUE(contains(outcome.err, "No space left")) << outcome;
    EXPECT_EQ(outcome.out, "filler\n");
}

} // namespace
} // namespace stats_test
