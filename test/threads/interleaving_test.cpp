// Stops the owner of a set at every instruction of its calls, and intrudes. See interleave.c.
#include "preload/on_simulator.hpp"
#include "programs.hpp"

#include <gtest/gtest.h>
#include <iostream>

namespace preload {
namespace {

const Arguments every_call = {"start", "stop", "read", "accum", "reset"};
const Arguments other_thread = {"read", "accum", "reset", "stop", "start", "state", "rival-start"};
const Arguments looks = {"read", "state", "rival-start"};
const Arguments edits = {"edit"};
const Arguments handlers = {"handler-read", "option-handler-read", "handler-reset"};
const Arguments jumps = {"jump", "jump-alone"};
const Arguments forks = {"fork", "handler-fork"};

// What the undisturbed call must look like, for the test to be about the fast path.
enum class Path {
    user,         // rdpmc, no system call, and nothing of PAPI.
    without_papi, // Nothing of PAPI.
    via_papi,     // rdpmc and no system call.
    slow,         // Into PAPI, with rdpmc or with nothing asked of the kernel.
    kernel,       // System calls, and no rdpmc.
};

struct Plan {
    std::string shape = "pair";
    Arguments calls = every_call;
    Path path = Path::user;
    Environment settings = {};
    long most = 0; // Instructions to sample from each call; 0 for all.
    bool only_plausible = false;
    bool at_unlock = false; // The handler waits for the call to release a lock.
};

std::string listed(const Arguments &words) {
    std::string list;
    for (const auto &word : words)
        list += (list.empty() ? "" : ",") + word;
    return list;
}

Arguments command_for(const Plan &plan, const Arguments &intrusions) {
    Arguments arguments = {build_path("test/threads/interleave")};
    if (plan.most != 0)
        arguments.push_back("-m" + std::to_string(plan.most * effort("SEED_FACTOR", 1)));
    if (plan.only_plausible)
        arguments.emplace_back("-p");
    if (plan.at_unlock)
        arguments.emplace_back("-u");
    arguments.insert(arguments.end(), {plan.shape, listed(plan.calls), listed(intrusions)});
    return arguments;
}

void expect_path(const Report &report, const std::string &name, Path path) {
    if (path == Path::user || path == Path::via_papi)
        require_user_tier(report, name);
    if (path == Path::user || path == Path::without_papi) {
        EXPECT_EQ(report[name + ".in_papi"], 0) << name;
    } else if (path == Path::slow) {
        EXPECT_GT(report[name + ".in_papi"], 0) << name;
        EXPECT_TRUE(report[name + ".rdpmcs"] > 0 || report[name + ".kernel"] == 0) << name;
    } else if (path == Path::kernel) {
        EXPECT_GT(report[name + ".kernel"], 0) << name;
        EXPECT_EQ(report[name + ".rdpmcs"], 0) << name;
    }
}

// The program judges the results, and fails if one is wrong.
void try_all(const Plan &plan, const Arguments &intrusions) {
    const Report report =
        finish(command_for(plan, intrusions), simulator().with(plan.settings).for_fast());
    long tried = 0;
    for (const auto &call : plan.calls) {
        for (const auto &intrusion : intrusions) {
            const std::string name = std::string(call).append(".").append(intrusion);
            expect_path(report, name, plan.path);
            EXPECT_GT(report[name + ".tried"], 20) << name;
            EXPECT_GT(report[name + ".acts"], 0) << name;
            EXPECT_EQ(report[name + ".missed"], 0) << name;
            tried += report[name + ".tried"];
        }
    }
    std::cout << tried << " interleavings\n";
}

// One plan's failure does not hide the next one's.
void interleave(const Plan &plan, const Arguments &intrusions) {
    EXPECT_NO_THROW(try_all(plan, intrusions));
}

const Plan pair = {};
const Plan three = {.shape = "three"};
const Plan switch_to = {.shape = "switch-to", .calls = {"start"}};
const Plan switch_from = {.shape = "switch-from", .calls = {"start"}};
const Plan multiplexed = {
    .shape = "multiplexed", .calls = {"start", "stop", "read", "reset"}, .most = 40};
// Like stock PAPI's, it is a read and then a reset.
const Plan multiplexed_accum = {
    .shape = "multiplexed", .calls = {"accum"}, .most = 40, .only_plausible = true};
const Plan syscall_tier = {.path = Path::without_papi, .settings = {{"SIMPMU_RDPMC", "0"}}};
// The other calls are as they are with redirected entries.
const Plan unpatched = {.calls = {"start", "stop"},
                        .path = Path::via_papi,
                        .settings = {{"PAPIFAST_PATCH", "off"}},
                        .only_plausible = true};

const Plan first_start = {
    .shape = "new", .calls = {"start"}, .path = Path::slow, .most = 200, .only_plausible = true};
const Plan replay = {.shape = "switch-to", .calls = {"write"}, .path = Path::slow, .most = 200};

// These begin a region with real resets or end it inside PAPI, and so promise what stock PAPI does.
Plan through_the_kernel(const std::string &shape, const Environment &settings = {}) {
    return {.shape = shape,
            .calls = {"stop", "read", "accum", "reset"},
            .path = Path::kernel,
            .settings = settings,
            .most = 60,
            .only_plausible = true};
}
const Plan cold = through_the_kernel("cold");
const Plan warming = through_the_kernel("warming");
const Plan forwarded = through_the_kernel("inherited");
const Plan multiplexed_syscall_tier = through_the_kernel("multiplexed", {{"SIMPMU_RDPMC", "0"}});

Plan sampled(Plan plan, long most) {
    plan.most = most;
    return plan;
}

// As in stock PAPI, a RESET cannot be taken back when another thread's call overtakes it. After a
// stop that is plausible; of two starts at once, the later RESET takes counts from the earlier.
void interleave_beside_real_resets(Plan plan) {
    interleave(plan, {"read", "accum", "reset", "state", "rival-start"});
    for (const std::string &call : Arguments(plan.calls)) {
        plan.calls = {call};
        for (const std::string intrusion : {"start", "stop"}) {
            plan.only_plausible = call == "reset" && intrusion == "stop";
            if (call != "start" || intrusion != "start")
                interleave(plan, {intrusion});
        }
    }
}

using Interleaving = OnSimulator;

TEST_F(Interleaving, AnotherThreadOnAPair) {
    interleave(pair, other_thread);
}

TEST_F(Interleaving, AnotherThreadOnThreeEvents) {
    interleave(three, other_thread);
}

TEST_F(Interleaving, AnotherThreadOnMultiplexedEvents) {
    interleave(multiplexed, other_thread);
    interleave(multiplexed_accum, other_thread);
}

TEST_F(Interleaving, AnotherThreadOnTheSetThatASwitchGoesTo) {
    interleave(switch_to, other_thread);
}

TEST_F(Interleaving, AnotherThreadOnTheSetThatASwitchLeaves) {
    interleave(switch_from, other_thread);
}

TEST_F(Interleaving, AnotherThreadInTheSyscallTier) {
    interleave_beside_real_resets(syscall_tier);
}

// Stock PAPI has no lock, and gets no other calls right in the middle of its start and stop.
TEST_F(Interleaving, AnotherThreadWhileStartAndStopRunThroughPapi) {
    interleave(unpatched, looks);
}

// This shows that the model, and the choice above, ask no more than stock PAPI gives.
TEST_F(Interleaving, StockPapiPassesWhereItIsTheStandard) {
    const auto on_stock = [](const Plan &plan, const Arguments &intrusions) {
        return finish(command_for(plan, intrusions), simulator().for_stock());
    };
    EXPECT_GT(on_stock(unpatched, looks)["stop.read.tried"], 100);
    EXPECT_GT(on_stock(pair, handlers)["stop.handler-reset.tried"], 100);
    EXPECT_GT(on_stock(pair, {"reset-handler-read"})["reset.reset-handler-read.tried"], 20);
}

// A second set that runs keeps the first from parking, so the owner's calls make system calls.
TEST_F(Interleaving, AnotherThreadStopsASecondSet) {
    interleave({.calls = {"start", "stop"}, .path = Path::without_papi, .most = 200},
               {"rival-stop"});
    interleave({.calls = {"read", "accum", "reset"}}, {"rival-stop"});
}

TEST_F(Interleaving, AnotherThreadEdits) {
    for (const Plan &plan :
         {pair, three, switch_to, switch_from, multiplexed, multiplexed_accum, syscall_tier})
        interleave(plan, edits);
}

TEST_F(Interleaving, SignalHandlers) {
    for (const Plan &plan :
         {pair, three, switch_to, switch_from, multiplexed, multiplexed_accum, syscall_tier})
        interleave(plan, handlers);
    interleave(unpatched, {"handler-read"});
}

TEST_F(Interleaving, AHandlerAfterAnotherThreadsChange) {
    for (const Plan &plan : {pair, three, switch_to, switch_from, multiplexed, multiplexed_accum})
        interleave(plan, {"reset-handler-read", "restart-handler-read"});
    Plan plan = syscall_tier;
    interleave(plan, {"reset-handler-read"});
    std::erase(plan.calls, "start"); // Two starts at once, as above.
    interleave(plan, {"restart-handler-read"});
}

TEST_F(Interleaving, AHandlerAsALateCallReleasesTheLock) {
    for (Plan plan : {pair, sampled(syscall_tier, 30)}) {
        plan.calls = {"stop", "accum", "reset"};
        plan.at_unlock = true;
        interleave(plan, {"restart-handler-read"});
    }
}

TEST_F(Interleaving, CallsOnAStoppedSetWhileAnotherRuns) {
    const Plan plan = {.shape = "beside", .calls = {"read", "reset"}, .path = Path::without_papi};
    interleave(plan, {"read", "reset", "stop", "handler-read", "option-handler-read",
                      "reset-handler-read"});
}

// The stop ends its lease, so the handler's read is given one on the other set.
TEST_F(Interleaving, AHandlerReadsASecondSet) {
    interleave({.calls = {"start", "stop"}, .path = Path::without_papi}, {"rival-handler-read"});
}

TEST_F(Interleaving, JumpsOutOfHotCalls) {
    for (const Plan &plan :
         {pair, three, switch_to, multiplexed, multiplexed_accum, syscall_tier, unpatched})
        interleave(plan, jumps);
}

TEST_F(Interleaving, CallsThroughTheKernel) {
    for (const Plan &plan : {cold, warming, forwarded, multiplexed_syscall_tier}) {
        SCOPED_TRACE(plan.shape);
        interleave(plan, {"read", "state", "handler-read", "handler-reset"});
        interleave(plan, jumps);
    }
    interleave(cold, {"reset-handler-read", "restart-handler-read"});
}

TEST_F(Interleaving, AMultiplexedStartThatReadsItsTimes) {
    for (const std::string mood : {"SIMPMU_RDPMC", "SIMPMU_USER_TIME"}) {
        const Plan plan = {.shape = "multiplexed",
                           .calls = {"start"},
                           .path = Path::without_papi,
                           .settings = {{mood, "0"}},
                           .most = 60};
        interleave_beside_real_resets(plan);
        for (const Arguments &intrusions : {handlers, jumps})
            interleave(plan, intrusions);
    }
}

// As in stock PAPI, the set runs a moment before its ENABLE, so a second start may lose counts.
TEST_F(Interleaving, RealStopsAndTheStartsAfterThem) {
    for (const std::string shape : {"one", "multiplexed"}) {
        for (const std::string rdpmc : {"0", "1"}) {
            SCOPED_TRACE(shape + rdpmc);
            const Plan plan = {.shape = shape,
                               .calls = {"start", "stop"},
                               .path = Path::without_papi,
                               .settings = {{"PAPIFAST_STOP", "real"}, {"SIMPMU_RDPMC", rdpmc}},
                               .most = 60,
                               .only_plausible = true};
            for (const Arguments &intrusions : {looks, {"accum", "reset", "stop"}, handlers, jumps})
                interleave(plan, intrusions);
        }
    }
}

TEST_F(Interleaving, ALoneEventInTheSyscallTier) {
    Plan plan = sampled(syscall_tier, 60);
    plan.shape = "one";
    interleave_beside_real_resets(plan);
    for (const Arguments &intrusions : {handlers, jumps})
        interleave(plan, intrusions);
}

TEST_F(Interleaving, AFirstStart) {
    interleave(sampled(first_start, 500), jumps);
    interleave(first_start, looks);
    interleave(first_start, {"handler-read", "fork"});
}

TEST_F(Interleaving, AnotherThreadDuringAReplay) {
    interleave(replay, {"read", "reset", "stop", "state"});
}

TEST_F(Interleaving, SignalsDuringAReplay) {
    interleave(replay, {"handler-read", "jump", "jump-alone"});
}

TEST_F(Interleaving, ForksDuringAReplay) {
    interleave(replay, {"fork"});
}

TEST_F(Interleaving, Forks) {
    for (const Plan &plan : {pair, switch_to, sampled(syscall_tier, 60), sampled(unpatched, 100)})
        interleave(plan, forks);
}

} // namespace
} // namespace preload
