// `papifast report` as a user runs it.
#include "fixture.hpp"

#include <filesystem>
#include <random>
#include <sys/stat.h>

namespace {

const std::string csv_header =
    "call,tier,calls,timed,min_ns,p25_ns,p50_ns,p75_ns,p99_ns,p999_ns,max_ns,mean_ns";

TEST_F(Report, MergesLogsFromNestedDirectories) {
    save(example(100));
    std::filesystem::create_directory(logs_ / "node2");
    std::filesystem::create_directory_symlink("..", logs_ / "node2/loop");
    write_file(logs_ / "node2/b.pflog", example(200).bytes());
    write_file(logs_ / "notes.txt", "not a log, and not named like one");
    EXPECT_EQ(report({"--format", "csv"}),
              csv_header +
                  "\nPAPI_start,syscall,16,4,900.0,900.0,900.0,900.0,900.0,900.0,900.0,900.0"
                  "\nPAPI_read,user,200,200,20.0,20.0,20.0,40.0,40.0,50000.0,50000.0,529.6\n");
    expect_words(report({}),
                 {"Command ./app 'two words'", "2 runs, 2 processes, 4 threads", "Tag size=4",
                  "PAPI 7.1.0", "1000 MHz; each latency includes 9 ns",
                  "PAPI_read user 200 200 20 ns 20 ns 20 ns 40 ns 40 ns 50 us 50 us 530 ns 106 us",
                  "1 PAPI_TOT_CYC 4,000 user 2 all in user space PAPI_TOT_INS 6,000",
                  "2 calls took longer than 10 us", "first call, migration app+0x1234"});
}

TEST_F(Report, OpensWithTheTimeInPapiAndEachSetThatMissedTheUserTier) {
    Writer log(1);
    log.set(PAPIFAST_TIER_USER, "fine", {{"PAPI_TOT_INS", 1}});
    log.set(PAPIFAST_TIER_SYSCALL, "a software event has no counter", {{"FAULTS", 1}});
    log.set(PAPIFAST_TIER_FORWARD, "child tasks inherit it", {{"A", 1}, {"B", 1}});
    log.thread(1).reads({{50, 20'000}});
    log.calls(PAPIFAST_CALL_READ, PAPIFAST_TIER_SYSCALL, {{900, 10'000}});
    save(log.calls(PAPIFAST_CALL_STOP, PAPIFAST_TIER_FORWARD, {{2000, 10'000}}));
    const std::string first =
        "40,000 PAPI calls took 30 ms, 3.0% of the run time. The user tier served 50.0% of them.";
    const std::string text = report({});
    EXPECT_TRUE(text.starts_with(first)) << text;
    const Strings sets{"The set [A, B] is in the forward tier: child tasks inherit it. Its 10,000 "
                       "calls took 20 ms, "
                       "2.0% of the run time. Fix: Give each thread its own set",
                       "The set [FAULTS] is in the syscall tier: a software event has no counter. "
                       "Its 10,000 calls "
                       "took 9 ms, 0.9% of the run time. Fix: Keep software events"};
    expect_words(text.substr(0, text.find("Command")), sets);
    const std::string page = report({"--format", "html"});
    expect_words(page.substr(0, page.find("<div class=\"facts")), {first, sets[0], sets[1]});
    expect_json({}, {{"findings.#", "3"},
                     {"findings.0.kind", "time_in_papi"},
                     {"findings.0.text", first},
                     {"findings.0.share", "0.03"},
                     {"findings.0.fix", "null"},
                     {"findings.1.kind", "missed_tier"},
                     {"findings.1.events.1", "B"},
                     {"findings.1.tier", "forward"},
                     {"findings.1.ns", "20000000.0"},
                     {"findings.1.shared", "false"},
                     {"findings.2.calls", "10000"}});
}

TEST_F(Report, DoesNotGiveOneSetTheTimeOfItsWholeTier) {
    Writer many(1);
    for (const char *event : {"A", "B", "C", "D", "E", "F", "G"})
        many.set(PAPIFAST_TIER_SYSCALL, "a new reason", {{event, 1}});
    save(many.thread(1).calls(PAPIFAST_CALL_READ, PAPIFAST_TIER_SYSCALL, {{1000, 5}}));
    Writer one(2);
    one.set(PAPIFAST_TIER_SYSCALL, "a new reason", {{"Z", 1}});
    save(one.thread(2).calls(PAPIFAST_CALL_READ, PAPIFAST_TIER_SYSCALL, {{1000, 7}}));
    expect_words(report({}),
                 {"[Z] is in the syscall tier: a new reason. Its 7 calls took 7 us",
                  "With those of the tier's other sets, its 5 calls took 5 us",
                  "Fix: Run 'papifast doctor PROGRAM'", "3 more sets missed the user tier"});
    expect_json({}, {{"findings.#", "9"}, {"findings.2.shared", "true"}});
}

TEST_F(Report, NamesSlowTiersThatNoSetAccountsFor) {
    Writer log(1);
    log.set(PAPIFAST_TIER_USER, "fine", {{"A", 1}}).thread(1);
    log.calls(PAPIFAST_CALL_START, PAPIFAST_TIER_FORWARD, {{50'000, 1}});
    save(log.calls(PAPIFAST_CALL_START, PAPIFAST_TIER_SYSCALL, {{4000, 5000}}));
    expect_words(report({}),
                 {"In the syscall tier, where no set was logged, 5,000 calls took 20 ms"});
    expect_json({}, {{"findings.#", "2"}});
}

TEST_F(Report, WarnsOfProbesThatComeTooCloseTogether) {
    // Just under a tenth of the time, and one call that was preempted for half of it.
    save(Writer(1).thread(1).reads({{50, 1'900'000}, {500'000'000, 1}}));
    expect_json({}, {{"findings.#", "2"}, {"findings.1.kind", "stalls"}});

    const Ticks burst{{50, 100'000}};
    save(Writer(4)
             .thread(4)
             .reads(burst)
             .interval(0, 990'000'000)
             .interval(990'000'000, 10'000'000)
             .reads(burst));
    expect_words(report({}),
                 {"in the interval from 990 ms, a thread of process 4 made a call every 100 ns"});

    save(Writer(2, 3).thread(2).reads({{50, 10}}).thread(7).reads({{50, 4'000'000}}));
    expect_words(report({}),
                 {"distort what is measured: thread 7 of rank 3 made a call every 250 ns, "
                  "and a typical one took 50 ns, 20.0% of that. Fix: Measure longer"});
    expect_json({}, {{"findings.1.kind", "distortion"}, {"findings.1.share", "0.2"}});
}

TEST_F(Report, BlamesTheKernelOnlyWhereOtherCallsAvoidedIt) {
    for (const std::uint32_t user_calls : {0, 1000}) {
        Writer log(1 + user_calls);
        log.thread(1, "a", 1).calls(PAPIFAST_CALL_READ, PAPIFAST_TIER_SYSCALL, {{900, 10}});
        if (user_calls > 0)
            log.reads({{20, user_calls}});
        save(log.slow_read(5'000'000 - user_calls, PAPIFAST_CAUSE_KERNEL | PAPIFAST_CAUSE_MIGRATION,
                           0, 1, PAPIFAST_TIER_SYSCALL));
    }
    expect_json({}, {{"slow_calls.0.causes.#", "1"},
                     {"slow_calls.0.causes.0", "migration"},
                     {"slow_calls.1.causes.1", "kernel fallback"}});
}

TEST_F(Report, WeighsHistogramsByCountOrByTime) {
    save(Writer().thread(1).reads({{20, 900}, {42'000, 1}}));
    expect_words(report({}), {"19 ns - 22.6 ns 900 99.9% ####", "1 0.1% ."});
    expect_words(report({"--weight", "time"}), {"18 us 30.0% ####", "42 us 70.0% ####"});
}

TEST_F(Report, CallsThatWereNotTimedHaveNoLatency) {
    save(Writer().thread(1).calls(PAPIFAST_CALL_RESET, PAPIFAST_TIER_FORWARD, {}, 5));
    EXPECT_EQ(report({"--format", "csv"}), csv_header + "\nPAPI_reset,forward,5,0,,,,,,,,\n");
    expect_json({}, {{"calls.0.calls", "5"}, {"calls.0.p50_ns", "null"}});
}

TEST_F(Report, SplitsByRankProcessAndThread) {
    save(example(100, 10));
    save(example(200, 2));
    save(example(300, 2));
    expect_words(
        report({"--format", "csv", "--by", "rank"}),
        {csv_header + ",rank PAPI_start,syscall,16,", "529.6,2 PAPI_start,syscall,8,", "529.6,10"});
    expect_words(report({"--format", "csv", "--by", "process"}),
                 {",rank,host,pid", "529.6,2,node1,300"});
    expect_words(report({"--format", "csv", "--by", "thread"}),
                 {"900.0,10,node1,100,101,worker,1"});
    expect_words(report({"--by", "thread"}), {"rank 2 node1:200 tid 201 worker PAPI_start"});
    expect_json({"--by", "rank"},
                {{"groups.1.calls", "200"}, {"groups.1.rank", "2"}, {"calls.1.calls", "300"}});
}

TEST_F(Report, KeepsTheSlowestCallsOfAllLogs) {
    save(
        Writer(1).thread(1, "a", 9).slow_read(11'000, 0).slow_read(40'000, 0).slow_read(12'000, 0));
    save(Writer(2).thread(2, "b", 2).slow_read(30'000, PAPIFAST_CAUSE_KERNEL).slow_read(13'000, 0));
    expect_json({"--slow", "2"}, {{"slow_calls.#", "2"},
                                  {"slow_calls.0.ns", "40000.0"},
                                  {"slow_calls.1.pid", "2"},
                                  {"slow_calls.1.causes.0", "kernel fallback"},
                                  {"slow_calls_seen", "11"}});
}

TEST_F(Report, SaysWhatTheNumbersLeaveOut) {
    Writer log = example();
    log.flags = PAPIFAST_LOG_INCOMPLETE;
    log.process.ending = PAPIFAST_ENDING_SIGNAL;
    log.process.status = 9;
    log.process.lost_threads = 3;
    save(log);
    save(log);
    expect_words(report({"--by", "rank"}),
                 {"process 100 on node1 was killed by signal 9", "1 copy of a log is left out",
                  "calls of 3 threads are missing", "No log has a rank", "PAPI_read user 100"});
}

TEST_F(Report, NamesEachBadLogAndReportsTheOthers) {
    const std::string good = example().bytes();
    const auto changed = [&](std::size_t at, char byte) {
        return std::string(good).replace(at, 1, 1, byte);
    };
    const std::map<std::string, std::string> files{{"empty", ""},
                                                   {"short", good.substr(0, 100)},
                                                   {"flipped", changed(200, '!')},
                                                   {"twice", good + good},
                                                   {"foreign", "call,tier\n"},
                                                   {"newer", changed(8, 2)},
                                                   {"claims", changed(21, 1)},
                                                   {"huge", good},
                                                   {"good", good}};
    for (const auto &[name, content] : files)
        write_file(logs_ / (name + ".pflog"), content);
    std::filesystem::resize_file(logs_ / "huge.pflog", 1ULL << 32);
    ASSERT_EQ(mkfifo((logs_ / "pipe.pflog").c_str(), 0600), 0);
    const TempDir empty;
    const Outcome outcome =
        papifast({"report", logs_.path(), logs_ / "absent", empty.path(), "/dev/zero"});
    EXPECT_EQ(outcome.status, 1);
    expect_words(outcome.out, {"PAPI_read user 100", "Skipped 12 bad paths"});
    expect_words(outcome.err,
                 {"empty.pflog: truncated", "short.pflog: truncated log: it has 100 of",
                  "flipped.pflog: corrupt log: the checksum",
                  "twice.pflog: corrupt log: other data", "foreign.pflog: not a papifast log",
                  "newer.pflog: log of version 2, which is newer", "claims.pflog: oversized",
                  "huge.pflog: oversized", "pipe.pflog: not a papifast log",
                  "absent: cannot read: No such file", empty.path() + ": no logs",
                  "/dev/zero: not a papifast log"});
}

TEST_F(Report, NoAcceptedLogBreaksAnyFormat) {
    std::mt19937_64 random(1);
    const std::uint64_t extremes[] = {0,          1,         INT32_MAX,      UINT32_MAX,
                                      1ULL << 53, INT64_MAX, UINT64_MAX - 1, UINT64_MAX};
    for (int round = 0; round < 8; ++round) {
        const TempDir directory;
        for (int i = 0; i < 60; ++i) {
            std::string bytes = example(100 + i, i).bytes();
            for (int changes = 0; changes <= round % 3; ++changes)
                bytes.replace(40 + random() % (bytes.size() / 8 - 5) * 8, 8,
                              raw(extremes[random() % std::size(extremes)]));
            write_file(directory / (std::to_string(i) + ".pflog"), sealed(bytes));
        }
        for (const char *format : {"table", "csv", "json", "hlog", "html"}) {
            const Outcome outcome = papifast({"report", directory.path(), "--format", format,
                                              round % 2 == 0 ? "--phases" : "--by=thread"});
            ASSERT_TRUE(outcome.status <= 1 && !outcome.out.empty()) << round << format << outcome;
        }
    }
}

TEST_F(Report, TextInALogStaysText) {
    const std::string nasty = "=<script>\x1b[2J\xff\",";
    Writer log(1, 0);
    log.host = nasty;
    log.command({nasty}).tag(nasty, nasty).module(1, nasty).set(0, nasty, {{nasty, 1}});
    save(log.thread(1, nasty, 1).reads({{9, 1}}).slow_read(9, 0, 1));
    save(example(2, 1));
    write_file(logs_ / (nasty + ".pflog"), "bad");
    Values outputs;
    for (const char *format : {"table", "csv", "json", "hlog", "html"}) {
        const Outcome outcome =
            papifast({"report", logs_.path(), "--by", "thread", "--format", format});
        EXPECT_EQ((outcome.out + outcome.err).find_first_of("\x1b\xff"), std::string::npos)
            << format;
        outputs[format] = outcome.out;
    }
    expect_words(outputs["csv"], {R"(,0,"'=<script>\x1b[2J\xff"",",1,)"});
    EXPECT_EQ(json_values(outputs["json"])["event_sets.0.reason"], "=<script>\x1b[2J\uFFFD\",");
    EXPECT_TRUE(!contains(outputs["html"], "<script") &&
                contains(outputs["html"], "&lt;script&gt;"));
}

TEST_F(Report, ThePageIsSelfContained) {
    save(example(100, 0));
    save(example(200, 1));
    const std::string page = report({"--format", "html"});
    expect_words(page, {">Calls</h2>", ">By time</label>", ">Timeline</h2>", ">Ranks</h2>",
                        ">Event sets</h2>", ">Slow calls</h2>",
                        "<title>p25 20 ns, p50 20 ns, p75 40 ns</title>"});
    EXPECT_EQ(occurrences(page, "</svg>"),
              1 + 2 * 2 + 4 + 2); // Boxes, histograms, timeline, ranks.
    EXPECT_EQ(occurrences(page, "href="), occurrences(page, "href=\"#"));
    for (const char *absent :
         {"src=", "url(", "@import", "<script", "http:", "https:", "nan,", "\"nan", "inf,"})
        EXPECT_FALSE(contains(page, absent)) << absent;
}

TEST_F(Report, HdrHistogramsOwnReaderTakesTheHlog) {
    const std::string library = "/usr/share/java/hdrhistogram.jar";
    if (!on_path("java") || !std::filesystem::exists(library))
        GTEST_SKIP() << "needs Java and libhdrhistogram-java";
    save(example(100));
    save(Writer(200).thread(1).reads({{3'000'000, 250}, {5'000'000'000, 50}})); // No intervals.
    write_file(logs_ / "out.hlog", report({"--format", "hlog"}));
    const Outcome read =
        run({{"java", "-cp", library, "org.HdrHistogram.HistogramLogProcessor", "-i",
              logs_ / "out.hlog", "-tag", "PAPI_read.user", "-outputValueUnitRatio", "1", "-csv"}});
    ASSERT_TRUE(read.ok()) << read;
    // Each line is a value, its percentile, and the number of calls up to it.
    std::map<std::string, double> value_at_count;
    for (const std::string &line : lines(read.out))
        if (!line.empty() && std::isdigit(line[0]) != 0) {
            const std::size_t start = line.find(',', line.find(',') + 1) + 1;
            value_at_count[line.substr(start, line.find(',', start) - start)] = std::stod(line);
        }
    for (const auto &[count, ns] :
         {std::pair{"50", 20.0}, {"99", 40.0}, {"350", 3e6}, {"400", 5e9}})
        EXPECT_NEAR(value_at_count[count], ns, ns * 0.02) << read;
}

TEST_F(Report, TenThousandRanksFitIn200MegabytesAndShowProgress) {
    Ticks ticks;
    for (std::uint64_t time = 40; time < 5000; time += time / 25)
        ticks[time] = 1'000'000 / time;
    Writer log;
    log.thread(1);
    for (std::uint16_t call = 0; call < PAPIFAST_CALLS; ++call)
        log.calls(call, PAPIFAST_TIER_USER, ticks);
    for (int rank = 0; rank < 10'000; ++rank) {
        log.process.id = log.process.rank = rank;
        log.process.ticks_per_second = 2'000'000'000 + rank * 100'000ULL;
        save(log);
    }
    // The first log arrives late, so that the work is slow enough for a bar on any machine.
    const Outcome outcome =
        run({{"script", "-qec",
              R"((sleep 1; cat "$LOGS/0.pflog") | "$TOOL" report --by rank - "$LOGS" >"$LOGS/out")",
              "/dev/null"},
             {{"TOOL", tool_path()}, {"LOGS", logs_.path()}, {"SHELL", "/bin/sh"}},
             "",
             "",
             240});
    ASSERT_TRUE(outcome.ok()) << outcome;
    expect_words(outcome.out, {"Reading logs [", "/10,001"});
    expect_words(read_file(logs_ / "out").substr(0, 1000), {"10,000 ranks"});
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    EXPECT_LT(outcome.peak_kib, 200'000'000 / 1024);
#endif
}

TEST_F(Report, ExplainsMistakesOnTheCommandLine) {
    const std::vector<std::pair<Arguments, std::string>> cases{
        {{}, "Usage: papifast [OPTIONS] [COMMAND]"},
        {{"reprot"}, "'reprot' is not a command"},
        {{"report"}, "PATH is required"},
        {{"report", "x", "--colour"}, "not expected: --colour"},
        {{"report", "x", "--format", "xml"}, "--format: xml not in {table,csv,json,hlog,html}"},
        {{"report", "x", "--slow", "3x"}, "--slow: Value 3x not in range 0 to 10000"},
        {{"report", "x", "--slow", "-1"}, "--slow: Value -1 not in range 0 to 10000"},
        {{"report", "x", "--slow", "010001"}, "Value 10001 not in range"},
        {{"compare", "x", "y", "--tolerance", "nan"}, "NaN is not one"},
        {{"top", "--interval", "1ms"}, "'1ms' is not a time from 10 ms to 24 h"},
        {{"collect", "--stats", "--"}, "--stats: needs a value"},
        {{"--"}, "'--' is not a command"},
        {{"report", "x", "--trend", ""}, "needs the name of a tag"},
        {{"report", "x", "--phases", "--by", "thread"}, "does not tell threads apart"},
    };
    for (const auto &[arguments, message] : cases) {
        const Outcome outcome = papifast(arguments);
        EXPECT_TRUE(outcome.status == 2 && outcome.out.empty()) << outcome;
        expect_words(outcome.err, {message});
    }
    expect_words(papifast({"help", "report"}).out, {"Usage: papifast report", "hlog|html}=table"});
    expect_words(papifast({"--version"}).out, {"papifast 0."});
}

TEST_F(Report, TakesAnyFileName) {
    for (const char *name : {"[a,b]", "-x", "run", "++"}) {
        write_file(logs_ / name, example().bytes());
        std::vector<Arguments> forms{{tool_path(), "report", "--", name},
                                     {tool_path(), "report", "./" + std::string(name), "--", name}};
        if (name[0] != '-')
            forms.push_back({tool_path(), "report", name});
        for (const Arguments &arguments : forms) {
            const Outcome outcome = run({arguments, {}, "", logs_.path()});
            EXPECT_TRUE(outcome.ok()) << name << outcome;
        }
    }
}

TEST_F(Report, AFailedWriteIsAnError) {
    save(example());
    const Outcome outcome =
        run({{"sh", "-c", R"("$0" report "$1" >/dev/full)", tool_path(), logs_.path()}});
    EXPECT_EQ(outcome.status, 1);
    expect_words(outcome.err, {"cannot write to standard output: No space left"});
}

TEST_F(Report, FindsTheCallerInALogThatTheLibraryWrote) {
    const Rig &rig = software_rig().unavailable.empty() ? software_rig() : simulated_rig();
    SKIP_WITHOUT(rig);
    const TempDir scratch;
    const std::string program = scratch / "caller";
    std::filesystem::copy_file(build_path("test/report/caller"), program);
    const Outcome ran = run({{program, rig.events[0]},
                             rig.fast + Environment{{"PAPIFAST_STATS", logs_.path()},
                                                    {"PAPIFAST_SEGMENTS", scratch.path()},
                                                    {"PAPIFAST_SLOW", "1ns"},
                                                    {"PAPIFAST_STACKS", "1"}}});
    ASSERT_TRUE(ran.ok()) << ran;
    const std::string line = ran.out.substr(0, ran.out.find(' '));
    expect_words(report({"--slow", "100"}),
                 {"read_inlined at caller.c:" + line + " inlined in read_many at caller.c:",
                  "from main at caller.c:", "first call"});
    expect_json({}, {{"calls.2.call", "PAPI_read"},
                     {"calls.2.calls", "20"},
                     {"event_sets.0.totals.0", lines(ran.out.substr(line.size() + 1)).at(0)}});

    // Without local debugging data libdw would try debuginfod, which starts by making its cache.
    ASSERT_TRUE(run({{"strip", "--strip-debug", program}}).ok());
    const Outcome stripped = run({{tool_path(), "report", "--slow", "100", logs_.path()},
                                  {{"DEBUGINFOD_URLS", "file://" + scratch.path()},
                                   {"DEBUGINFOD_CACHE_PATH", scratch / "cache"}}});
    expect_words(stripped.out, {"read_many", " at caller+0x"});
    EXPECT_FALSE(std::filesystem::exists(scratch / "cache"));

    write_file(program, read_file(library_path()));
    const std::string rebuilt = report({"--slow", "100"});
    expect_words(rebuilt, {"it is not the build that ran", "caller+0x"});
    EXPECT_FALSE(contains(rebuilt, " at caller"));
}

} // namespace
