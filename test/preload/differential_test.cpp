// The central test: random call sequences give stock PAPI's transcript, byte for byte.
// SEED_FACTOR=100 in the environment tries a hundred times as many.
#include "comparison.hpp"

#include <cstdio>
#include <gtest/gtest.h>

namespace preload {
namespace {

// See programs/sequence.c for the letters. Raw clones have a test of their own.
const std::string everything = "sedmhtoabfguckv";

void compare_on_simulator(const std::string &features, int seeds, const Environment &more = {},
                          HotShare least = {}) {
    SKIP_WITHOUT(simulated_rig());
    compare_sequences(simulator().with(more), features, seeds, skylake_events(), least);
}

// Once with little to disturb the fast path, and once with everything.
void compare_in_mood(const Environment &mood, HotShare least = {}) {
    compare_on_simulator("semb", 3, mood, least);
    compare_on_simulator(everything, 3, mood, least);
}

Arguments sequence(Arguments options, long seed, int steps, const Arguments &events) {
    options.insert(options.begin(), program("sequence"));
    options.insert(options.end(), {std::to_string(seed), std::to_string(steps)});
    options.insert(options.end(), events.begin(), events.end());
    return options;
}

TEST(Differential, CountersMoveUnderTheReads) {
    compare_on_simulator("s", 4);
}

TEST(Differential, EditedSetsAndDomains) {
    compare_on_simulator("sed", 8);
}

TEST(Differential, Multiplexing) {
    compare_on_simulator("sem", 6);
}

TEST(Differential, CallsThroughAHandle) {
    compare_on_simulator("semh", 4);
}

TEST(Differential, SecondThread) {
    compare_on_simulator("semt", 8);
}

TEST(Differential, ForwardedOptions) {
    compare_on_simulator("seo", 6);
}

TEST(Differential, EveryCallOnASet) {
    compare_on_simulator("sedmat", 6);
}

TEST(Differential, OverflowAndProfiling) {
    compare_on_simulator("sevt", 4);
}

TEST(Differential, OverflowOnForwardedAndMultiplexedSets) {
    compare_on_simulator("sevot", 4);
    compare_on_simulator("semvt", 4);
}

// A set's first start then makes many calls of its own.
TEST(Differential, WithStatistics) {
    const TempDir logs;
    compare_in_mood({{"PAPIFAST_STATS", logs.path()}});
    EXPECT_FALSE(list_directory(logs.path()).empty());
}

TEST(Differential, FortransEntries) {
    compare_on_simulator("sefbt", 4);
}

TEST(Differential, SignalHandlers) {
    compare_on_simulator("semgt", 6);
}

TEST(Differential, Forks) {
    compare_on_simulator("semkbt", 6);
}

TEST(Differential, ClonesWithoutForkHandlers) {
    compare_on_simulator("semKbt", 4);
}

TEST(Differential, UnregisteringAndRates) {
    compare_on_simulator("setbuc", 4);
}

TEST(Differential, SetsInTurnAreNotReopened) {
    SKIP_WITHOUT(simulated_rig());
    for (const auto &[stock, fast] : compare_sequences(simulator(), "b", 4, skylake_events()))
        EXPECT_LT(fast["hot_turns.opens"], stock["hot_turns.opens"] / 10);
}

TEST(Differential, SetsInTurnAndThenAnythingElse) {
    compare_on_simulator("bed", 4);
    compare_on_simulator("bedat", 8);
    compare_on_simulator("sbedmt", 6);
}

TEST(Differential, EverythingAtOnce) {
    compare_on_simulator(everything, 10);
}

TEST(Differential, NarrowCounters) {
    compare_in_mood({{"SIMPMU_WIDTH", "32"}});
}

TEST(Differential, NoClockOnThePages) {
    compare_in_mood({{"SIMPMU_USER_TIME", "0"}});
}

TEST(Differential, ClockFromTheTsc) {
    compare_in_mood({{"SIMPMU_USER_TIME", "2"}});
}

TEST(Differential, StalePages) {
    compare_in_mood({{"SIMPMU_STALE_PAGES", "1"}});
}

// A quarter of the schedules may use a counter that the other kind of core lacks.
TEST(Differential, HybridCpu) {
    compare_in_mood({{"SIMPMU_HYBRID", "1"}}, {40, 40});
}

// Other sets often hold all the pages.
TEST(Differential, FewControlPages) {
    compare_on_simulator("semt", 3, {{"SIMPMU_PAGES", "4"}}, {10, 10});
}

// Starts and stops are most of the controls.
TEST(Differential, RealStops) {
    compare_in_mood({{"PAPIFAST_STOP", "real"}}, {60, 5});
}

TEST(Differential, RealStopsThroughTheKernel) {
    SKIP_WITHOUT(simulated_rig());
    for (long seed = 1; seed <= 4 * effort("SEED_FACTOR", 1); ++seed) {
        const Environment mood = {{"SIMPMU_RDPMC", "0"},
                                  {"PAPIFAST_STOP", "real"},
                                  {"PAPIFAST_PATCH", seed % 2 == 0 ? "off" : "on"}};
        const auto [stock, fast] = compare(
            sequence({"-f", "sedmtbgk"}, seed, 1500, skylake_events()), simulator().with(mood));
        EXPECT_LT(fast["sequence.ioctls"], stock["sequence.ioctls"]);
    }
}

TEST(Differential, UserDefinedEvents) {
    SKIP_WITHOUT(simulated_rig());
    compare_sequences(
        simulator().with({{"PAPI_USER_EVENTS_FILE", source_path("test/programs/user-events.csv")}}),
        "sem", 6,
        {"USER_SUM", "USER_DIFFERENCE", "USER_POSTFIX", "USER_INFIX", "USER_COMPOUND", "USER_ALIAS",
         "PAPI_TOT_INS", "PAPI_L1_TCM", "PAPI_BR_INS"});
}

TEST(Differential, SoftwareAndHardwareEventsInOneSet) {
    SKIP_WITHOUT(simulated_rig());
    SKIP_WITHOUT(software_rig());
    compare_sequences(native_simulator(), "semt", 4,
                      {"perf::INSTRUCTIONS", "perf::CYCLES", "perf::BRANCHES",
                       "perf::BRANCH-MISSES", "perf::PAGE-FAULTS", "perf::TASK-CLOCK"},
                      {10, 10}); // Half of the hot sets hold a software event.
}

TEST(Differential, UserSpaceReadsDenied) {
    SKIP_WITHOUT(simulated_rig());
    for (long seed = 1; seed <= 6 * effort("SEED_FACTOR", 1); ++seed) {
        const auto [stock, fast] =
            compare(sequence({"-f", everything + "v"}, seed, 1500, skylake_events()),
                    simulator().with({{"SIMPMU_RDPMC", "0"}}));
        EXPECT_LT(fast["sequence.ioctls"], stock["sequence.ioctls"]);
    }
}

Comparison compare_in_mode(const std::string &mode, const Arguments &options) {
    return compare(sequence(options, 1, 1500, skylake_events()),
                   simulator().with({{"PAPIFAST_MODE", mode}}));
}

TEST(Differential, OtherModes) {
    SKIP_WITHOUT(simulated_rig());
    // With PAPIFAST_MODE=off PAPI is itself, so it needs -r as stock PAPI does.
    const Comparison off = compare_in_mode("off", {"-rf", "semtb"});
    EXPECT_EQ(off.fast["sequence.ioctls"], off.stock["sequence.ioctls"]);
    EXPECT_EQ(messages(off.fast), std::vector<std::string>{});

    const Report verified = compare_in_mode("verify", {"-f", "semtb"}).fast;
    const auto said = messages(verified);
    ASSERT_EQ(said.size(), 1U) << verified;
    long checked = 0;
    sscanf(said[0].c_str(), "papifast: verify: %ld reads checked", &checked);
    EXPECT_GT(checked, verified["hot_reads.calls"]) << said[0];
    EXPECT_TRUE(contains(said[0], " 0 disagreements")) << said[0];

    const auto [stock, fast] = compare_in_mode("syscall", {"-f", "semtb"});
    EXPECT_EQ(fast["sequence.rdpmcs"], 0);
    EXPECT_LT(fast["sequence.ioctls"], stock["sequence.ioctls"]);
    EXPECT_EQ(messages(fast), std::vector<std::string>{});
}

// The spy shows that papifast spared the real kernel some calls.
void compare_on_real_kernel(const Arguments &options, int steps, const Arguments &events) {
    for (long seed = 1; seed <= effort("SEEDS", 4 * effort("SEED_FACTOR", 1)); ++seed) {
        const auto [stock, fast] =
            compare(sequence(options, seed, steps, events), {{}, {program("libspy.so")}});
        EXPECT_LT(fast["spy.ioctls"], stock["spy.ioctls"]);
    }
}

TEST(Differential, SoftwareEvents) {
    SKIP_WITHOUT(software_rig());
    const Arguments events = {"perf::PAGE-FAULTS", "perf::MINOR-FAULTS", "perf::MAJOR-FAULTS",
                              "perf::PAGE-FAULTS:u=1"};
    compare_on_real_kernel({"-f", "emhtaf", "-q", "512"}, 700, events);
    compare_on_real_kernel({"-f", "etb", "-q", "256"}, 100, events);
}

// Only events that count the same on every run.
TEST(Differential, RealCounters) {
    SKIP_WITHOUT(hardware_rig());
    const std::string quantum = std::to_string(effort("QUANTUM", 20000000)); // Less in a guest.
    compare_on_real_kernel({"-lrf", "eht", "-q", quantum}, 400,
                           {"PAPI_TOT_INS", "perf::INSTRUCTIONS:u=1"});
}

} // namespace
} // namespace preload
