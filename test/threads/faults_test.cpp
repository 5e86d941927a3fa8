// One test for each way in which a fast path can break a program that stock PAPI serves well.
#include "preload/on_simulator.hpp"
#include "programs.hpp"

#include <gtest/gtest.h>
#include <sstream>

namespace preload {
namespace {

const Arguments page_faults = {"perf::PAGE-FAULTS", "perf::MINOR-FAULTS"};
const Environment verbose = {{"PAPIFAST_VERBOSE", "1"}};

// Nothing counts system calls on the real kernel, so papifast has to say that it took the set.
Comparison compare_on_kernel(const Arguments &arguments, const Environment &settings = {}) {
    Comparison runs = compare(arguments, Conditions{}.with(verbose + settings));
    EXPECT_TRUE(announces(runs.fast, "syscall", "software event")) << runs.fast;
    return runs;
}

using Simulated = OnSimulator;

class OnKernel : public testing::Test {
    void SetUp() override { SKIP_WITHOUT(software_rig()); }
};

TEST_F(OnKernel, ASecondSetOnAnotherThreadTakesNoCounts) {
    const Report fast = compare_on_kernel(fault("race", {}, page_faults)).fast;
    EXPECT_TRUE(fast.out.starts_with("0 regions")) << fast;
}

TEST_F(Simulated, ARecycledSetNumberSlowsNoOtherThread) {
    compare_fast(fault("recycled_number"), simulator());
}

TEST_F(Simulated, AHandlerInTheFirstCallAfterAnotherThreadsChange) {
    const char *const name = "signal_after_visit";
    for (const char *change : {"reset", "restart"})
        for (const Arguments &command :
             {fault(name, {change}), fault(name, {change}, {"PAPI_BR_NTK", "PAPI_BR_TKN"}),
              fault(name, {change, "multiplexed"})})
            EXPECT_EQ(compare_fast(command, simulator()).fast["handler_reads"], 3)
                << testing::PrintToString(command);
}

TEST_F(Simulated, WithRealStopsASetThatLosesItsCountersFailsAsUnderStock) {
    const Conditions conditions = simulator().with(verbose).with({{"PAPIFAST_STOP", "real"}});
    const Report fast = compare(fault("lost_counters"), conditions).fast;
    EXPECT_EQ(occurrences(fast.out, "stop = -3\n"), 2) << fast;
    EXPECT_TRUE(announces(fast, "user")) << fast;
}

TEST_F(Simulated, AThreadThatPapiDoesNotKnow) {
    const TempDir logs;
    for (const Environment &settings :
         {Environment{}, verbose, Environment{{"PAPIFAST_STATS", logs.path()}}})
        for (const Arguments &events : {Arguments{}, Arguments{"PAPI_BR_NTK", "PAPI_BR_TKN"}})
            for (const char *sets : {"new", "edited", "used"})
                compare_fast(fault("unknown_thread", {sets}, events), simulator().with(settings));
    EXPECT_FALSE(list_directory(logs.path()).empty());
}

TEST_F(Simulated, NamesOf256Bytes) {
    const TempDir logs;
    const Conditions conditions = simulator().with(verbose).with({{"PAPIFAST_STATS", logs.path()}});
    const Report fast = compare_fast(fault("long_names"), conditions).fast;
    const std::string name = std::string(254, 'N') + "$";
    EXPECT_TRUE(contains(fast.err, "[" + name + ", " + name + "] tier user")) << fast;
}

TEST_F(OnKernel, CancellationEndsTheSameCallsAndLeavesNothingHeld) {
    const TempDir logs;
    for (const Environment &settings :
         {Environment{}, Environment{{"PAPIFAST_STATS", logs.path()}}}) {
        for (const Arguments &words : {Arguments{"owner", "new"}, Arguments{"owner", "used"},
                                       Arguments{"other", "new"}, Arguments{"other", "used"}}) {
            const Report fast =
                compare_on_kernel(fault("cancellation", words, page_faults), settings).fast;
            EXPECT_EQ(occurrences(fast.out, "cancelled"), 3) << fast;
        }
    }
}

// The full pipe comes first, because it shows a fault at once, and the empty one only by a hang.
std::vector<Arguments> ways_to_close(const Arguments &kinds = {"pinned", "multiplexed"},
                                     const Arguments &events = {}) {
    std::vector<Arguments> ways;
    for (const auto &kind : kinds) {
        for (const char *pipe : {"full", "empty"})
            for (const char *state : {"stopped", "running"})
                ways.push_back(fault("closed_for_pipe", {kind, pipe, state}, events));
        for (const char *occasion : {"new_set", "fork"})
            ways.push_back(fault("closed_for_event", {kind, occasion}, events));
    }
    return ways;
}

TEST_F(Simulated, ReusedDescriptorsInTheUserTier) {
    for (const Arguments &way : ways_to_close())
        compare_fast(way, simulator());
}

// A multiplexed set then reads its counters in user space, and its times from the kernel.
TEST_F(Simulated, ReusedDescriptorsWithoutAUserClock) {
    const Conditions conditions = simulator().with(verbose).with({{"SIMPMU_USER_TIME", "0"}});
    for (const Arguments &way : ways_to_close())
        EXPECT_GT(compare(way, conditions).fast["hot.rdpmcs"], 0);
}

TEST_F(Simulated, ReusedDescriptorsInTheSyscallTier) {
    const Conditions conditions = simulator().with(verbose).with({{"SIMPMU_RDPMC", "0"}});
    for (const Arguments &way : ways_to_close())
        EXPECT_TRUE(announces(compare(way, conditions).fast, "syscall"));
}

// PAPI multiplexes only where there are hardware counters.
TEST_F(OnKernel, ReusedDescriptors) {
    for (const Arguments &way : ways_to_close({"pinned"}, page_faults))
        compare_on_kernel(way);
}

// Each multiplexed event is disabled through a descriptor of its own.
TEST_F(Simulated, OneReusedDescriptorOfSeveral) {
    for (const char *kind : {"pinned", "multiplexed"})
        compare_fast(fault("closed_for_event", {kind, "second_only"}), simulator());
}

TEST_F(Simulated, NoMessageGoesToAReusedStderr) {
    compare_fast(fault("reused_stderr"), simulator().with(verbose));
}

TEST_F(Simulated, AChildWithoutForkHandlers) {
    const TempDir logs;
    for (const Environment &settings : {Environment{}, Environment{{"PAPIFAST_STATS", logs.path()}},
                                        Environment{{"PAPIFAST_PATCH", "off"}}})
        for (const char *way : {"clone", "_Fork"})
            for (const char *kind : {"pinned", "multiplexed"})
                compare_fast(fault("bare_child", {way, kind}), simulator().with(settings));
    EXPECT_FALSE(list_directory(logs.path()).empty());
}

TEST_F(Simulated, AnUntestedGroupSwallowsNoStart) {
    for (const char *patch : {"on", "off"})
        for (const char *set : {"new", "used"})
            compare_fast(fault("untested_group", {set}),
                         simulator().with({{"PAPIFAST_PATCH", patch}}));
}

TEST(RealKernel, Lifetimes) {
    SKIP_WITHOUT(software_rig());
    for (const char *name : {"exec_parked", "exit_handlers", "few_descriptors", "signal_handlers"})
        compare_on_kernel(scenario(name, page_faults));
}

// Initial-exec storage comes out of a small reserve that all libraries share.
TEST(Binary, HasAtMost256BytesOfThreadLocalStorage) {
    const Outcome headers = run({{"readelf", "--program-headers", "--wide", library_path()}});
    const size_t at = headers.out.find("\n  TLS ");
    ASSERT_NE(at, std::string::npos) << headers;
    std::istringstream fields(headers.out.substr(at));
    std::string type;
    unsigned long offset = 0, address = 0, physical = 0, in_file = 0, in_memory = 0;
    fields >> type >> std::hex >> offset >> address >> physical >> in_file >> in_memory;
    EXPECT_GT(in_memory, 0U);
    EXPECT_LE(in_memory, 256U);
}

} // namespace
} // namespace preload
