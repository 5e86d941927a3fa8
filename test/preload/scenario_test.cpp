// One test for each trap. The scenarios are in programs/scenario/.
#include "comparison.hpp"
#include "on_simulator.hpp"

#include <csignal>
#include <gtest/gtest.h>

namespace preload {
namespace {

const Environment verbose = {{"PAPIFAST_VERBOSE", "1"}};
const Arguments page_faults = {"perf::PAGE-FAULTS", "perf::MINOR-FAULTS"};

using HotPath = OnSimulator;
using Kernel = OnSimulator;
using Costs = OnSimulator;
using Threads = OnSimulator;
using Processes = OnSimulator;
using Forwarded = OnSimulator;

// The scenario's output is stock PAPI's, and its "hot" part ran in user space.
Report same_and_fast(const std::string &name, const Environment &more = {}) {
    return compare_fast(scenario(name), simulator().with(more)).fast;
}

// Compares with PAPI at its best, reading with rdpmc itself.
Comparison against_rdpmc(const std::string &name) {
    Conditions conditions = simulator();
    conditions.stock_rdpmc = true;
    return {finish(scenario(name), conditions.for_stock()),
            compare(scenario(name), simulator()).fast};
}

void expect_no_system_call(const Conditions &conditions) {
    const Outcome stock = run({scenario("no_system_call"), conditions.for_stock()});
    EXPECT_EQ(stock.out, "armed\n");
    EXPECT_EQ(stock.signal, SIGSYS) << stock;
    finish(scenario("no_system_call"), conditions.for_fast());
}

TEST_F(HotPath, EachCallReadsEachCounterOnce) {
    const Report fast = compare(scenario("each_call"), simulator()).fast;
    for (const std::string call : {"start", "read", "read_ts", "accum", "reset", "stop"}) {
        EXPECT_EQ(fast[call + ".kernel"], 0) << call;
        EXPECT_EQ(fast[call + ".rdpmcs"], 2) << call;
    }
}

TEST_F(HotPath, MakesNoSystemCall) {
    expect_no_system_call(timing_simulator());
}

TEST(RealCounters, MakeNoSystemCall) {
    SKIP_WITHOUT(hardware_rig());
    if (!announces(finish(scenario("every_call"), hardware_rig().fast + verbose), "user"))
        GTEST_SKIP() << "this host denies user-space reads";
    expect_no_system_call({});
}

TEST_F(HotPath, TakesNoPageFault) {
    const auto [stock, fast] = against_rdpmc("first_read");
    EXPECT_GE(stock["first_read_faults"], 2);
    EXPECT_EQ(fast["first_read_faults"], 0);
    EXPECT_EQ(fast["hot_faults"], 0);
}

TEST_F(HotPath, TakesNoLockAndAllocatesNothing) {
    const auto [stock, fast] = compare({program("single-step")}, timing_simulator());
    EXPECT_GT(stock["create.atomics"], 0);
    EXPECT_GT(stock["create.allocations"], 0);
    EXPECT_LT(fast["hot.instructions"], stock["hot.instructions"]);
    EXPECT_EQ(fast["hot.atomics"], 0);
    EXPECT_EQ(fast["hot.allocations"], 0);
}

TEST_F(HotPath, ReadsInSignalHandlers) {
    EXPECT_GT(compare(scenario("signal_handlers"), simulator()).fast["hot.rdpmcs"], 500);
    finish(scenario("signal_handlers"), timing_simulator().for_fast());
}

TEST_F(HotPath, PerSecondAndInfixEvents) {
    same_and_fast("per_second",
                  {{"PAPI_USER_EVENTS_FILE", source_path("test/programs/user-events.csv")}});
}

TEST_F(HotPath, MultiplexedSetsKeepPapisEstimates) {
    same_and_fast("multiplexed");
}

TEST_F(HotPath, SetsPastTheLimitStillCount) {
    const auto runs = compare(scenario("very_wide_set"), simulator().with(verbose));
    EXPECT_TRUE(announces(runs.fast, "forward")) << runs.fast;
}

TEST_F(Kernel, CountsWrapAndOutgrowTheCounter) {
    same_and_fast("huge_counts");
    same_and_fast("huge_counts", {{"SIMPMU_WIDTH", "32"}});
}

TEST_F(Kernel, AReadRetriesAndThenAsksTheKernel) {
    const Report fast = compare_fast(scenario("rescheduled_reads"), simulator(), "calm").fast;
    EXPECT_GT(fast["first.rdpmcs"], 2);
    EXPECT_GT(fast["second.rdpmcs"], 2);
    EXPECT_GE(fast["endless.reads"], 1);
    EXPECT_LT(fast["endless.rdpmcs"], 1000);
}

TEST_F(Kernel, NeverReadsBlindly) {
    const auto denied =
        compare(scenario("every_call"), simulator().with(verbose).with({{"SIMPMU_RDPMC", "0"}}));
    EXPECT_TRUE(announces(denied.fast, "syscall", "denied")) << denied.fast;
    EXPECT_EQ(denied.fast["hot.kernel"], 6); // One for each call on the running set.
    EXPECT_EQ(compare(scenario("rdpmc_withdrawn"), simulator()).fast["denied.rdpmcs"], 0);
}

TEST_F(Kernel, ARefusedMappingCostsOneSetOnly) {
    const Report fast = same_and_fast("few_pages", verbose + Environment{{"SIMPMU_PAGES", "3"}});
    EXPECT_TRUE(announces(fast, "syscall", "mmap")) << fast;
    EXPECT_EQ(fast["fast_counter_read"], 0); // PAPI is never to read a counter itself.
}

TEST_F(Kernel, SoftwareEventsAreReadByTheKernelAndNeverMapped) {
    SKIP_WITHOUT(software_rig());
    for (const char *first : {"perf::INSTRUCTIONS", "perf::TASK-CLOCK"}) {
        const Report fast = compare(scenario("every_call", {first, "perf::PAGE-FAULTS"}),
                                    native_simulator().with(verbose))
                                .fast;
        EXPECT_TRUE(announces(fast, "syscall", "software event")) << fast;
        EXPECT_EQ(fast["hot.kernel"], 6); // One for each call on the running set.
        EXPECT_EQ(fast["software_maps"], 0);
    }
}

TEST_F(Costs, OneSoftwareEventIsResetByIoctl) {
    SKIP_WITHOUT(software_rig());
    const auto runs = compare(scenario("each_call", {"perf::PAGE-FAULTS"}), native_simulator());
    EXPECT_EQ(runs.fast["reset.ioctls"], 1);
    EXPECT_EQ(runs.fast["reset.reads"], 0);
    EXPECT_EQ(runs.fast["stop.kernel"], 1);
}

TEST_F(Costs, ShortLivedOpensAskNoMoreOfTheKernel) {
    for (const char *name : {"set_per_task", "alternating_sets"}) {
        const auto [stock, fast] = against_rdpmc(name);
        EXPECT_LE(fast["pattern.kernel"], stock["pattern.kernel"]) << name;
        EXPECT_LE(fast["pattern.maps"], stock["pattern.maps"]) << name;
        const bool reused = name == std::string("alternating_sets");
        EXPECT_EQ(fast["pattern.opens"], reused ? 0 : stock["pattern.opens"]) << name;
        EXPECT_EQ(fast["remaps"], 0) << name;
        require_user_tier(fast, "hot");
    }
}

TEST_F(Costs, AColdSetThatIsUsedOftenGetsItsPages) {
    const Report fast = same_and_fast("long_life_after_tasks");
    EXPECT_EQ(fast["cold.rdpmcs"], 0);
    EXPECT_EQ(fast["warming.maps"], 2);
}

TEST_F(Costs, AddsAndSampledSetsAskNoMoreOfTheKernel) {
    for (const auto &[name, part] : Environment{{"growing_set", "fourth.ioctls"},
                                                {"first_event", "add.ioctls"},
                                                {"lone_sampled_event", "switch.ioctls"}}) {
        const auto [stock, fast] = compare(scenario(name), simulator());
        EXPECT_GT(stock[part], 0) << name;
        EXPECT_LE(fast[part], stock[part]) << name;
    }
}

TEST_F(Kernel, AnAddThatOnlyReopensIsTested) {
    compare(scenario("growing_overflow_set"), simulator());
}

TEST_F(Costs, AReaderThatBypassesTheWrappers) {
    const Report fast = compare_fast(scenario("bypassing_reader"), simulator(), "pattern").fast;
    EXPECT_EQ(fast["remaps"], 0);
}

TEST_F(Costs, ASetTakesAtMostFourKiB) {
    const auto [stock, fast] = against_rdpmc("memory_per_set");
    EXPECT_LE(fast["bytes_per_set"] - stock["bytes_per_set"], 4096);
}

// PAPI's own growth is allowed for. The slack is less than a small allocation for each repeat.
void expect_flat(const Arguments &arguments, const Conditions &conditions) {
    const auto [stock, fast] = compare(arguments, conditions);
    EXPECT_LE(fast["grown_kib"], std::max(stock["grown_kib"], 0L) + 128);
    EXPECT_LE(fast["grown_mappings"], stock["grown_mappings"] + 2);
    EXPECT_EQ(fast["grown_descriptors"], 0);
}

// CYCLES=1000000 in the environment makes this the long run.
TEST_F(Costs, NothingLeaksAsSetsComeAndGo) {
    expect_flat(scenario("set_churn", {}, effort("CYCLES", 10000)), timing_simulator());
}

TEST_F(Threads, NothingLeaksAsTenThousandComeAndGo) {
    expect_flat(scenario("thread_churn", {}, 10000), timing_simulator());
}

TEST_F(Threads, TwoHundredAndFiftySixAtOnce) {
    compare_fast(scenario("many_threads", {}, 256), simulator());
}

TEST_F(Threads, OpenMp) {
    same_and_fast("openmp");
}

TEST_F(Threads, AnotherThreadNeverReadsTheCountersItself) {
    const Report fast = same_and_fast("other_thread");
    EXPECT_EQ(fast["borrowed.rdpmcs"], 0);
    compare(scenario("concurrent_reader", {}, 5000), simulator());
}

TEST_F(Threads, ASetThatRanThroughAnUnregisteringStillYields) {
    same_and_fast("unregistered_while_running");
}

TEST_F(Threads, ASetThatRanThroughAnUnregisteringIsNotCrowdedOut) {
    same_and_fast("unregistered_beside_multiplexed");
}

TEST_F(Threads, UnregisteringFreesTheCounters) {
    EXPECT_EQ(same_and_fast("unregistered_thread")["busy_counters"], 0);
}

TEST_F(Threads, SetsOutliveTheirThreads) {
    EXPECT_EQ(same_and_fast("abandoned_sets")["heir.rdpmcs"], 0);
}

TEST_F(Threads, AStoppedSetDoesNotCrowdOutARunningOne) {
    same_and_fast("two_running_sets");
}

TEST_F(Threads, AStoppedSetDoesNotCrowdOutOneStartedElsewhere) {
    same_and_fast("started_elsewhere");
}

TEST_F(Threads, AStartBesideAStoppedSetDoesNotCrowdOutARunningOne) {
    const auto [stock, fast] = compare(scenario("start_beside_running_and_parked"), simulator());
    EXPECT_EQ(stock["busy_counters"], 2);
    EXPECT_EQ(fast["busy_counters"], 5);
}

TEST_F(Threads, AMultiplexedSetThatStopsBesideARunningOneKeepsItsTimes) {
    same_and_fast("multiplexed_stop_beside_running");
}

TEST_F(Threads, StartingAnotherThreadsSetLeavesOnesOwnCounting) {
    same_and_fast("start_of_another_threads_set");
}

TEST_F(Threads, AHandlerReadsASecondRunningSetInTheMiddleOfARead) {
    EXPECT_EQ(same_and_fast("handler_reads_other_set")["handler_reads"], 1);
}

TEST_F(Threads, WithoutThreadInit) {
    EXPECT_EQ(same_and_fast("without_thread_init")["heir.rdpmcs"], 0);
}

TEST_F(Threads, CallsFromAThreadsDestructor) {
    same_and_fast("thread_destructor");
}

TEST_F(Processes, ForkWithARunningSet) {
    require_user_tier(same_and_fast("fork_running"), "child");
}

TEST_F(Processes, ForkWithAParkedSet) {
    require_user_tier(same_and_fast("fork_parked"), "child");
}

TEST_F(Processes, AForkFreesEveryThreadsCounters) {
    EXPECT_EQ(compare(scenario("fork_from_another_thread"), simulator()).fast["busy_counters"], 2);
}

TEST_F(Processes, ASetThatACloneStoppedCountsAgain) {
    same_and_fast("clone_stops");
    const Conditions kernel_reads = simulator().with(verbose).with({{"SIMPMU_RDPMC", "0"}});
    EXPECT_TRUE(announces(compare(scenario("clone_stops"), kernel_reads).fast, "syscall"));
}

TEST_F(Processes, NoGroupHoldsCountersAfterExec) {
    EXPECT_EQ(same_and_fast("exec_parked")["surviving_events"], 0);
}

TEST_F(Processes, SpawningAndAFailedExecChangeNothing) {
    same_and_fast("spawn_and_failed_exec");
}

TEST_F(Processes, ShutdownAndASecondInit) {
    same_and_fast("second_init");
}

TEST_F(Processes, CallsFromExitHandlers) {
    same_and_fast("exit_handlers");
}

TEST_F(Processes, ALowDescriptorLimit) {
    same_and_fast("few_descriptors");
}

TEST_F(Processes, TheProgramsOwnEventsAreUntouched) {
    const auto [stock, fast] =
        compare(scenario("own_events"), simulator().with({{"PAPIFAST_STOP", "real"}}));
    EXPECT_EQ(fast["own_events_counting"], 6);
    EXPECT_EQ(fast["own.kernel"], stock["own.kernel"]);
}

TEST(RealKernel, NoThreadHandlerDescriptorOrOutput) {
    SKIP_WITHOUT(software_rig());
    const auto [stock, fast] = compare(scenario("traces", page_faults), {});
    EXPECT_EQ(fast.err, stock.err);
    EXPECT_TRUE(announces(finish(scenario("traces", page_faults), software_rig().fast + verbose),
                          "syscall", "software event"));
}

TEST(RealKernel, DeniedEventsGivePapisErrors) {
    SKIP_WITHOUT(software_rig());
    const auto [stock, fast] = compare(scenario("denied", page_faults), {});
    EXPECT_EQ(fast.err, stock.err);
}

TEST(RealKernel, OverflowsArriveOnlyWhileTheSetRuns) {
    SKIP_WITHOUT(software_rig());
    const auto [stock, fast] = compare(scenario("overflows_arrive", page_faults), {});
    EXPECT_EQ(stock["overflows"], 10);
    EXPECT_EQ(fast["overflows"], 10);
}

TEST_F(Forwarded, AHotSetIsSwitchedThereAndBack) {
    for (const auto &[name, reason] :
         Environment{{"attach", "attached"}, {"cpu_wide", "CPU-wide"}, {"inherit", "inherit"}}) {
        SCOPED_TRACE(name);
        const auto [stock, fast] = compare_fast(scenario(name), simulator().with(verbose));
        require_user_tier(fast, "before");
        EXPECT_EQ(fast["forwarded.ioctls"], stock["forwarded.ioctls"]);
        EXPECT_EQ(fast["busy_counters"], 0);
        EXPECT_TRUE(announces(fast, "forward", reason)) << testing::PrintToString(messages(fast));
    }
}

TEST_F(Forwarded, SetsWithAnOverflowHandlerOrAProfile) {
    for (const char *name : {"overflow", "profile", "software_overflow"}) {
        SCOPED_TRACE(name);
        const auto [stock, fast] = compare_fast(scenario(name), simulator().with(verbose));
        EXPECT_TRUE(announces(fast, "forward", "overflow")) << fast;
        // A timer's overflows leave the events as they are, so the hooks still answer PAPI.
        const bool by_timer = name == std::string("software_overflow");
        EXPECT_EQ(fast["forwarded.kernel"], by_timer ? 0 : stock["forwarded.kernel"]);
        EXPECT_EQ(fast["busy_counters"], by_timer ? 2 : 0);
    }
}

TEST_F(Forwarded, SoftwareMultiplexing) {
    const Report fast = same_and_fast("software_multiplexing", verbose);
    EXPECT_TRUE(announces(fast, "forward", "software multiplexing")) << fast;
}

TEST_F(Forwarded, AnotherComponent) {
    Conditions conditions = simulator().with(verbose);
    conditions.preloads.emplace_back("libsde.so.1");
    if (run({scenario("other_component"), conditions.for_stock()}).status == 1)
        GTEST_SKIP() << "this PAPI has no software-defined events";
    const Report fast = compare_fast(scenario("other_component"), conditions).fast;
    EXPECT_TRUE(announces(fast, "forward", "component")) << fast;
}

TEST_F(Forwarded, Topdown) {
    const auto [stock, fast] =
        compare(scenario("every_call", {"TOPDOWN:SLOTS", "INST_RETIRED:ANY_P"}),
                simulator().with(verbose).with({{"LIBPFM_FORCE_PMU", "icl"}}));
    EXPECT_TRUE(announces(fast, "forward", "topdown")) << fast;
    EXPECT_EQ(fast["hot.ioctls"], stock["hot.ioctls"]);
}

} // namespace
} // namespace preload
