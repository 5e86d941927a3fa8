// The central test: random call sequences give stock PAPI's transcript, byte for byte.
// SEED_FACTOR=100 in the environment tries a hundred times as many.
#include "comparison.hpp"

#include <gtest/gtest.h>

namespace preload {
namespace {

// See programs/sequence.c for the letters.
void compare_on_simulator(const std::string &features, int seeds, const Environment &more = {}) {
    SKIP_WITHOUT(simulated_rig());
    compare_sequences(simulator().with(more), features, seeds, skylake_events());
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

TEST(Differential, EverythingAtOnce) {
    compare_on_simulator("sedmhto", 8);
}

TEST(Differential, NarrowCounters) {
    compare_on_simulator("sem", 2, {{"SIMPMU_WIDTH", "32"}});
}

TEST(Differential, FewControlPages) {
    compare_on_simulator("semt", 3, {{"SIMPMU_PAGES", "4"}});
}

TEST(Differential, RealStops) {
    compare_on_simulator("semt", 3, {{"PAPIFAST_STOP", "real"}});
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
                       "perf::BRANCH-MISSES", "perf::PAGE-FAULTS", "perf::TASK-CLOCK"});
}

// A set with an overflow handler keeps PAPI's own user-space read, faults and all, so it can be
// held to the read() path only here.
TEST(Differential, UserSpaceReadsDenied) {
    SKIP_WITHOUT(simulated_rig());
    for (long seed = 1; seed <= 6 * effort("SEED_FACTOR", 1); ++seed) {
        const auto [stock, fast] =
            compare(sequence({"-f", "semhtov"}, seed, 1500, skylake_events()),
                    simulator().with({{"SIMPMU_RDPMC", "0"}}));
        EXPECT_LT(fast["sequence.ioctls"], stock["sequence.ioctls"]);
    }
}

TEST(Differential, OtherModes) {
    SKIP_WITHOUT(simulated_rig());
    for (const char *mode : {"off", "verify"}) {
        // With PAPIFAST_MODE=off PAPI is itself, so it needs -r as stock PAPI does.
        const Arguments options =
            mode == std::string("off") ? Arguments{"-rf", "semt"} : Arguments{"-f", "semt"};
        const auto runs = compare(sequence(options, 1, 1500, skylake_events()),
                                  simulator().with({{"PAPIFAST_MODE", mode}}));
        for (const auto &message : messages(runs.fast))
            EXPECT_TRUE(contains(message, " 0 disagreements")) << message;
    }
}

// The spy shows that papifast spared the real kernel some calls.
void compare_on_real_kernel(const Arguments &options, int steps, const Arguments &events) {
    for (long seed = 1; seed <= 4 * effort("SEED_FACTOR", 1); ++seed) {
        const auto [stock, fast] =
            compare(sequence(options, seed, steps, events), {{}, {program("libspy.so")}});
        EXPECT_LT(fast["spy.ioctls"], stock["spy.ioctls"]);
    }
}

TEST(Differential, SoftwareEvents) {
    SKIP_WITHOUT(software_rig());
    compare_on_real_kernel(
        {"-f", "emht", "-q", "512"}, 700,
        {"perf::PAGE-FAULTS", "perf::MINOR-FAULTS", "perf::MAJOR-FAULTS", "perf::PAGE-FAULTS:u=1"});
}

// Only events that count the same on every run.
TEST(Differential, RealCounters) {
    SKIP_WITHOUT(hardware_rig());
    compare_on_real_kernel({"-lrf", "eht", "-q", "20000000"}, 400,
                           {"PAPI_TOT_INS", "perf::INSTRUCTIONS:u=1"});
}

} // namespace
} // namespace preload
