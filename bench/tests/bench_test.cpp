// The benchmark's programs run and compute right results. Nothing here depends on a time.
#include "support/support.hpp"

#include <gtest/gtest.h>

#include <filesystem>

using namespace support;

namespace {

Outcome bench(Arguments trials, const Environment &environment = {},
              const std::string &program = "papi_bench") {
    const TempDir directory;
    trials.insert(trials.begin(), build_path("bench/" + program));
    return run({trials, environment, "", directory.path(), 120});
}

double field(const std::string &line, const std::string &name) {
    const std::string key = '"' + name + "\": ";
    const size_t at = line.find(key);
    EXPECT_NE(at, std::string::npos) << name << " is not in " << line;
    return at == std::string::npos ? -1 : std::stod(line.substr(at + key.size()));
}

// Debian's modules are for Debian's interpreter.
std::string python() {
    return std::filesystem::exists("/usr/bin/python3") ? "/usr/bin/python3" : "python3";
}

TEST(Bench, WorkloadsAreRightAndReadAsOftenAsTheySay) {
    SKIP_WITHOUT(software_rig());
    for (const Environment &environment : {software_rig().stock, software_rig().fast}) {
        const Outcome outcome =
            bench({"sobel,kind=software,size=12", "stream_elements,kind=software,size=50",
                   "stream_vectors,kind=software,size=50", "lu,kind=software,size=40"},
                  environment);
        ASSERT_TRUE(outcome.ok()) << outcome;
        const auto results = lines(outcome.out);
        const std::vector<double> reads = {10 * 10, 2 * 4 * 50, 2 * 4, 3};
        ASSERT_EQ(results.size(), reads.size());
        for (size_t i = 0; i < reads.size(); i++) {
            EXPECT_EQ(field(results[i], "reads"), reads[i]);
            EXPECT_NEAR(field(results[i], "error"), 0, 1e-12);
        }
    }
}

TEST(Bench, EveryProbePatternDoesTheSameWork) {
    SKIP_WITHOUT(software_rig());
    uint64_t state = 0;
    for (int step = 0; step < 20 * 5; step++)
        state = state * 6364136223846793005U + 1442695040888963407U;
    for (const std::string pattern : {"nothing", "read_reset", "read_reset_count", "read", "accum",
                                      "start_stop", "high_level", "task"}) {
        const Outcome outcome =
            bench({"probe_" + pattern + ",kind=software,size=20,work=5"}, software_rig().fast);
        ASSERT_TRUE(outcome.ok()) << outcome;
        EXPECT_EQ(field(outcome.out, "result"), static_cast<double>(state >> 40)) << pattern;
        const bool has_totals = pattern != "nothing" && pattern != "high_level";
        EXPECT_EQ(field(outcome.out, "first_event") > 0, has_totals) << pattern;
    }
}

TEST(Bench, EveryCallGivesOrderedQuantiles) {
    SKIP_WITHOUT(software_rig());
    Arguments trials;
    for (const std::string call :
         {"start_stop", "read", "read_ts", "accum", "reset", "turns,sets=3", "start_state_stop",
          "start_reset_stop", "state", "high_level", "real_usec", "task", "floor", "fenced_floor",
          "two_fenced_floors", "read,threads=3,idle=2"})
        trials.push_back(call + ",kind=software,budget_us=1,warmup=2");
    const Outcome outcome = bench(trials, software_rig().fast);
    ASSERT_TRUE(outcome.ok()) << outcome;
    ASSERT_EQ(lines(outcome.out).size(), trials.size());
    for (const std::string &line : lines(outcome.out)) {
        EXPECT_GE(field(line, "samples"), 21) << line;
        double previous = 0;
        for (const char *quantile : {"min", "p25", "p50", "p75", "p99", "max"}) {
            EXPECT_GE(field(line, quantile), previous) << line;
            previous = field(line, quantile);
        }
    }
}

TEST(Bench, VisitsAreMadeAndAMonitorReads) {
    SKIP_WITHOUT(software_rig());
    const Outcome outcome = bench({"visit_read,kind=software", "visit_fork,kind=software",
                                   "monitored_start_stop,kind=software,budget_us=1"},
                                  software_rig().fast);
    ASSERT_TRUE(outcome.ok()) << outcome;
    EXPECT_EQ(occurrences(outcome.out, "\"visit_us\": "), 2) << outcome;
    EXPECT_GE(field(outcome.out, "reads"), 3);
}

TEST(Bench, TheFloorReadsCountersAndOnlyTheReadContenderAsksTheKernel) {
    SKIP_WITHOUT(simulated_rig());
    Environment counting = simulated_rig().stock + Environment{{"SIMPMU_REPORT", "1"}};
    const Outcome floor = bench({"empty_floor"}, counting + Environment{{"SIMPMU_TICK", "100"}});
    ASSERT_TRUE(floor.ok()) << floor;
    EXPECT_GT(field(floor.out, "second_event"), 0);
    EXPECT_TRUE(contains(floor.err, " rdpmcs 604\n")) << floor; // 2 * (100 + 2 * 101)

    EXPECT_FALSE(contains(bench({"empty_read"}, counting).err, " rdpmcs 0\n"));
    counting["LD_PRELOAD"] = build_path("bench/libby_read.so") + " " + counting["LD_PRELOAD"];
    const Outcome by_read = bench({"empty_read"}, counting);
    EXPECT_TRUE(by_read.ok() && contains(by_read.err, " rdpmcs 0\n")) << by_read;
}

TEST(Bench, EveryWayInCountsTheSame) {
    SKIP_WITHOUT(simulated_rig());
    const Environment ticking = simulated_rig().stock + Environment{{"SIMPMU_TICK", "100"}};
    const Arguments trials = {"empty_start_stop", "empty_read", "empty_turns,sets=2",
                              "empty_refilled,events=1,skip=1"};
    const Outcome exported = bench(trials, ticking);
    ASSERT_TRUE(exported.ok()) << exported;
    for (const std::string &line : lines(exported.out))
        EXPECT_GT(field(line, "instructions"), 0) << line;
    for (const std::string program :
         {"papi_bench_handle", "papi_bench_deep", "papi_bench_static"}) {
        if (std::filesystem::exists(build_path("bench/" + program))) {
            EXPECT_EQ(bench(trials, ticking, program).out, exported.out) << program;
        }
    }
}

TEST(Bench, TheStopwatchCountsTheSystemCallsBetweenMarks) {
    SKIP_WITHOUT(software_rig());
    // The stopwatch passes on no variable, and this one may name a libpfm4 that knows the CPU.
    const char *inherited = getenv("LD_LIBRARY_PATH");
    const std::string libraries = "LD_LIBRARY_PATH=" + std::string(inherited ? inherited : "");
    const Outcome outcome = run({{build_path("bench/stopwatch"), "--system-calls", libraries, "--",
                                  build_path("bench/papi_bench"), "floor,kind=software,marked=7",
                                  "two_timestamps,kind=software,marked=7"}});
    EXPECT_TRUE(contains(outcome.out, R"({"status": 0, "system_calls": [7, 0]})")) << outcome;
}

TEST(Bench, ABadTrialIsNamed) {
    for (const auto &[trial, message] : Environment{{"reed", "unknown experiment 'reed'"},
                                                    {"read,event=2", "unknown parameter 'event'"},
                                                    {"read,events=17", "events=17: use 1 to 16"},
                                                    {"read,kind=x", "kind=x: use hardware"}}) {
        const Outcome outcome = bench({trial});
        EXPECT_EQ(outcome.status, 1);
        EXPECT_TRUE(contains(outcome.err, message)) << outcome;
    }
}

TEST(Bench, TheStopwatchGivesExactlyItsEnvironmentAndTheStatus) {
    const Outcome outcome = run(
        {{build_path("bench/stopwatch"), "A=1", "--", "/bin/sh", "-c", "echo \"<$A$B>\"; exit 3"},
         {{"B", "2"}}});
    EXPECT_TRUE(contains(outcome.out, "<1>")) << outcome;
    EXPECT_EQ(field(outcome.out, "status"), 3);
}

TEST(Bench, CorunnersEndWithTheirInput) {
    const std::string corunner = build_path("bench/corunner");
    if (!std::filesystem::exists(corunner))
        GTEST_SKIP() << "libnuma-dev is not installed";
    for (const char *mode : {"spin", "triad"}) {
        const Outcome outcome = run({{corunner, mode, "1"}});
        EXPECT_TRUE(outcome.ok() && outcome.out == "ready\n") << outcome;
    }
    const Outcome refused = run({{corunner, "triad", "1", "9999", "9999"}});
    EXPECT_TRUE(refused.status == 2 && contains(refused.err, "NUMA")) << refused;
}

TEST(Bench, TheDriverComputesItsTablesRightly) {
    const Outcome outcome = run({{python(), "-B", source_path("bench/tests/driver_test.py")}});
    EXPECT_TRUE(outcome.ok()) << outcome;
}

TEST(Bench, TheHeadlineNamesItsRigAndGivesARatioForEachCall) {
    if (!simulated_rig().unavailable.empty() && !hardware_rig().unavailable.empty())
        GTEST_SKIP() << "it would need the guest: " << simulated_rig().unavailable;
    const Outcome outcome = run({.arguments = {python(), "-B", source_path("bench/driver"),
                                               "--runs", "1", "--library", library_path()},
                                 .timeout_seconds = 500});
    ASSERT_TRUE(outcome.ok()) << outcome;
    EXPECT_TRUE(contains(outcome.out, hardware_rig().unavailable.empty()
                                          ? "Rig: Real counters"
                                          : "rdtsc standing in for rdpmc"));
    EXPECT_EQ(occurrences(outcome.out, "x |\n"), 5) << outcome;
}

} // namespace
