// Threads that run at once. Each program judges its own answers, and must pass under stock PAPI
// too. test/soak raises RACE_CALLS.
#include "guest/boot.hpp"
#include "preload/comparison.hpp"

#include <algorithm>
#include <filesystem>
#include <gtest/gtest.h>
#include <iostream>

namespace preload {
namespace {

// Switches of context happen in the kernel, so the user domain counts none.
const Arguments faults = {"faults", "perf::PAGE-FAULTS", "perf::CONTEXT-SWITCHES", "perf::FAULTS"};
const Arguments simulated = {"simulated", "PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L1_TCM",
                             "PAPI_BR_INS"};
const Arguments instructions = {"instructions", "PAPI_TOT_INS", "PAPI_TOT_CYC"};

// With its state checks, for this host and the x86 guest.
std::string checked_library() {
    const Arguments build = {source_path("test/rigs/guest/guest.py"), "library", "--checks",
                             "--pmu=zen2"};
    const Outcome built = run({.arguments = build, .timeout_seconds = 900});
    if (!built.ok())
        throw std::runtime_error("cannot build the library with its checks:\n" + built.err);
    return lines(built.out).back();
}

Conditions verbose(const Conditions &conditions) {
    return conditions.with({{"PAPIFAST_VERBOSE", "1"}});
}

using support::operator+; // NOLINT(misc-unused-using-decls): the one below would hide it.
Arguments operator+(Arguments first, const Arguments &rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
}

// Stock PAPI's own user-space read is wrong on another thread's set, so it is denied that.
void add_job(guest::Boot &boot, const std::string &name, bool stock, const Arguments &words) {
    std::string command = stock ? "user-access 0; timeout -s KILL 600 env"
                                : "user-access 1; timeout -s KILL 600 env PAPIFAST_VERBOSE=1 "
                                  "LD_PRELOAD=$PRELOAD";
    for (const auto &word : Arguments{"OMP_WAIT_POLICY=passive"} + words)
        command.append(" ").append(word);
    boot.add(name, command);
}

const Arguments cases = {"openmp_teams",
                         "unregister_in_destructor",
                         "destroy_and_create",
                         "global_option",
                         "monitor",
                         "handlers",
                         "paused_owner_read",
                         "paused_owner_state",
                         "paused_owner_fork",
                         "paused_owner_init",
                         "clone_with_parents_pid"};
// PAPI lets a set be attached or inherited only where there are hardware counters.
const Arguments forwarded_cases = {"failed_stop", "jump_from_read"};

class Case : public testing::TestWithParam<std::string> {
protected:
    static void passes(const Conditions &conditions, const Arguments &work, const char *tier) {
        const Arguments arguments = Arguments{build_path("test/racing/cases"), GetParam()} + work;
        const Environment passive = {{"OMP_WAIT_POLICY", "passive"}};
        const Outcome stock = run({arguments, conditions.for_stock() + passive});
        if (stock.status == 77)
            GTEST_SKIP() << stock.err;
        ASSERT_TRUE(stock.ok() && stock.out == "end\n") << "stock PAPI: " << stock;
        const Report fast{run({arguments, verbose(conditions).for_fast() + passive})};
        ASSERT_TRUE(fast.ok() && fast.out == "end\n") << fast;
        EXPECT_TRUE(announces(fast, tier)) << fast;
    }
};

TEST_P(Case, OnTheKernel) {
    SKIP_WITHOUT(software_rig());
    passes({}, faults, "syscall");
}

TEST_P(Case, OnTheSimulator) {
    SKIP_WITHOUT(simulated_rig());
    passes(simulator(), simulated, "user");
}

INSTANTIATE_TEST_SUITE_P(Threads, Case, testing::ValuesIn(cases),
                         [](const auto &info) { return info.param; });

// What a heat under papifast runs beneath. There are seven, so each meets every kind of team.
const std::vector<Arguments> moods = {{},
                                      {},
                                      {"./without-membarrier"},
                                      {"PAPIFAST_STOP=real"},
                                      {"PAPIFAST_PATCH=off"},
                                      {"PAPIFAST_MODE=verify"},
                                      {"PAPIFAST_STATS=logs"}};

// One process's race. Each is short, since it may abandon only so many sets.
struct Heat {
    long seed;
    long calls;
    bool stock;

    [[nodiscard]] std::string name() const {
        return (stock ? "stock-" : "fast-") + std::to_string(seed);
    }
    // Words for env(1).
    [[nodiscard]] Arguments arguments() const {
        return (stock ? Arguments{"./race", "-s"}
                      : moods.at(seed % moods.size()) + Arguments{"./race"}) +
               Arguments{"-t", std::to_string(2 + seed % 3), seed % 2 ? "small" : "self",
                         std::to_string(seed), std::to_string(calls)};
    }
};

// Stock PAPI runs the first two, one with each kind of thread ID.
std::vector<Heat> heats(long heats_in_ci, long calls, long stock_calls) {
    const long first = effort("RACE_SEED", 1);
    std::vector<Heat> all = {{first, stock_calls, true}, {first + 1, stock_calls, true}};
    for (long i = 0; i * calls < effort("RACE_CALLS", heats_in_ci * calls); i++)
        all.push_back({first + i, calls, false});
    return all;
}

// Adds up what the heats under papifast covered.
class Coverage {
public:
    void add(const Heat &heat, const Report &report, const std::string &tier) {
        ASSERT_TRUE(report.ok() && report.out == "end\n")
            << testing::PrintToString(heat.arguments()) << ": " << report;
        if (heat.stock) {
            EXPECT_EQ(report["quiet_bursts"], 0) << "stock PAPI was not on its read() path";
            return;
        }
        EXPECT_TRUE(announces(report, tier)) << report;
        for (auto &[name, total] : totals_)
            total += report[name];
    }

    // A quiet burst is of at least 24 regions without a read(2), which only the user tier gives.
    void require_all_but(const Arguments &impossible) const {
        if (testing::Test::HasFailure())
            return;
        for (const auto &[name, total] : totals_) {
            std::cout << name << ' ' << total << '\n';
            EXPECT_TRUE(total > 0 || std::ranges::count(impossible, name)) << "no " << name;
        }
    }

private:
    std::map<std::string, long> totals_ = {
        {"calls", 0},     {"visits", 0},           {"handler_reads", 0},  {"pauses", 0},
        {"forks", 0},     {"options", 0},          {"abandoned", 0},      {"unregistrations", 0},
        {"overflows", 0}, {"disturbed_values", 0}, {"watched_bursts", 0}, {"quiet_bursts", 0}};
};

void race_on_host(Conditions conditions, const Arguments &work, const std::string &tier,
                  const Arguments &impossible) {
    conditions.library = checked_library();
    const TempDir directory;
    for (const std::string program : {"race", "without-membarrier"})
        std::filesystem::create_symlink(build_path("test/racing/" + program), directory / program);
    Coverage coverage;
    for (const Heat &heat : heats(std::ssize(moods), 40000, 40000)) {
        const Command command{Arguments{"env"} + heat.arguments() + work,
                              heat.stock ? conditions.for_stock() : conditions.for_fast(), "",
                              directory.path(), 600};
        coverage.add(heat, Report{run(command)}, tier);
    }
    coverage.require_all_but(impossible);
}

TEST(HostRace, SoftwareEvents) {
    SKIP_WITHOUT(software_rig());
    race_on_host(verbose({}), faults, "syscall", {"quiet_bursts"});
}

TEST(HostRace, SimulatedPmu) {
    SKIP_WITHOUT(simulated_rig());
    race_on_host(verbose(simulator()), simulated, "user", {"overflows"});
}

void race_in_guest(guest::Boot &boot, const Arguments &work) {
    const std::vector<Heat> all = heats(2, 400000, 5000);
    boot.timeout_seconds += 100 * static_cast<int>(all.size());
    for (const Heat &heat : all)
        add_job(boot, heat.name(), heat.stock, heat.arguments() + work);
    Coverage coverage;
    for (const Heat &heat : all)
        coverage.add(heat, Report{boot.outcome(heat.name())}, "user");
    coverage.require_all_but({});
}

// The cases share its boot.
TEST(GuestRace, X86) {
    guest::Boot boot({.pmu = "zen2", .cpus = 2}, {"--library=" + checked_library()});
    SKIP_WITHOUT(boot);
    for (const std::string program : {"race", "cases", "without-membarrier"})
        boot.copy(build_path("test/racing/" + program));
    for (const std::string &name : forwarded_cases)
        for (const bool stock : {true, false})
            add_job(boot, (stock ? "stock-" : "fast-") + name, stock,
                    Arguments{"./cases", name} + instructions);
    race_in_guest(boot, instructions + Arguments{"PAPI_BR_INS"});
    for (const std::string &name : forwarded_cases) {
        for (const char *side : {"stock-", "fast-"}) {
            const Outcome outcome = boot.outcome(side + name);
            EXPECT_TRUE(outcome.ok() && outcome.out == "end\n") << side << name << ": " << outcome;
        }
    }
}

TEST(GuestRace, Arm64) {
    guest::Boot boot({.pmu = "arm64", .cpus = 2}, {"--checks"});
    SKIP_WITHOUT(boot);
    Arguments sources = {source_path("test/programs/harness.c")};
    for (const char *name : {"owning.c", "race.c", "visiting.c", "workload.c"})
        sources.push_back(source_path("test/racing/") + name);
    boot.compile("race", sources);
    boot.compile("without-membarrier", {source_path("test/racing/without_membarrier.c")});
    race_in_guest(boot, instructions);
}

} // namespace
} // namespace preload
