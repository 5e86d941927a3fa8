// `papifast qualify` where it must refuse, and how it judges. guest_test.cpp has where it passes.
#include "findings.hpp"
#include "qualify/checks.hpp"
#include "qualify/node.hpp"
#include "qualify/program_runs.hpp"

using namespace support;
using papifast::doctor::Status;
using papifast::doctor::Trial;

namespace {

Outcome qualify(Arguments arguments, const Environment &environment = {}) {
    arguments.insert(arguments.begin(), {tool_path(), "qualify"});
    return run({arguments, environment});
}

std::string app() {
    return build_path("test/doctor/app");
}

Environment simulator(const char *mood, const char *value) {
    return simulated_rig().stock + Environment{{mood, value}};
}

TEST(Qualify, RefusesAHostWithoutCounters) {
    if (!finds(doctor({"--papi=/nonexistent"}), "warning", "pmu", "none"))
        GTEST_SKIP() << "this host has a PMU";
    const Outcome outcome = qualify({});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(explains(outcome, "NOT QUALIFIED"));
    EXPECT_TRUE(contains(outcome.out, "\n  pmu: none")) << outcome;
}

TEST(Qualify, PassesOnRealCounters) {
    SKIP_WITHOUT(hardware_rig());
    const Outcome outcome = qualify({"--time=0", "--", app(), "PAPI_TOT_INS"});
    if (!finds(outcome, "ok", "tier") && !finds(outcome, "failure", "reads"))
        GTEST_SKIP() << "this host denies user-space reads";
    EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Qualify, RefusesAPmuThatLies) {
    SKIP_WITHOUT(simulated_rig());
    const Arguments arguments{"--format=json", "--", app(), "PAPI_TOT_INS"};
    const Outcome lying = qualify(arguments, simulator("SIMPMU_LIE", "1000"));
    EXPECT_EQ(lying.status, 1);
    expect_json(lying, "not d['qualified'] and d['settings'] == ['PAPIFAST_MODE=syscall']");
    expect_json(lying, "{'reads', 'program_verify'} <= {c.split(':')[0] for c in d['causes']}");
    EXPECT_TRUE(explains(lying, "User-space reads differ from the kernel's"));

    // Without the lie, its only fault is that its counters do not follow the instructions.
    const Outcome honest = qualify(arguments, simulator("SIMPMU_TICK", "10"));
    EXPECT_EQ(honest.status, 1);
    expect_json(honest, "[c.split(':')[0] for c in d['causes']] == ['workload']");
    expect_json(honest, "d['settings'] == []");
}

TEST(Qualify, RefusesAProgramThatChecksNothingOrFails) {
    SKIP_WITHOUT(simulated_rig());
    const Environment environment = simulator("SIMPMU_TICK", "10");
    EXPECT_TRUE(finds(qualify({"--", app()}, environment), "failure", "program_verify",
                      "no read was checked"));
    const Outcome failing = qualify({"--", app(), "no\x1b[2Jevent"}, environment);
    EXPECT_TRUE(finds(failing, "failure", "program_verify", "exited with status 1"));
    EXPECT_TRUE(explains(failing, "It fails without papifast too. Its last message: "));
    EXPECT_FALSE(contains(failing.out, "\x1b") || contains(failing.out, "own output")) << failing;
    EXPECT_TRUE(explains(qualify({"--", "sh", "-c", "[ $PAPIFAST_MODE = off ]"}, environment),
                         "It succeeds without papifast."));
}

TEST(Qualify, CannotTellWithABadCommandLine) {
    const struct {
        Arguments arguments;
        const char *cause;
    } cases[] = {{{"--time=soon"}, "'soon' is not a time"},
                 {{"--time=25h"}, "up to 24 h"},
                 {{"--runs=0"}, "--runs"},
                 {{"--format=csv"}, "--format"},
                 {{"--", "/nonexistent"}, "cannot read the program '/nonexistent'"},
                 {{"--", library_path() + "/.."}, "cannot read the program"}};
    for (const auto &[arguments, cause] : cases) {
        const Outcome outcome = qualify(arguments);
        EXPECT_EQ(outcome.status, 2) << outcome;
        EXPECT_TRUE(contains(outcome.err, cause) && outcome.out.empty()) << outcome;
    }
}

TEST(Qualify, BlamesPapifastOnlyForFaultsThatStockPapiLacks) {
    const std::string fast = "papifast: [PAPI_TOT_INS] tier user: readable\n";
    const Trial right{{}, fast, ""};
    const Trial high{{{"wrong", "high"}, {"wrong_at", "read"}, {"wrong_by", "0.5"}}, fast, ""};
    const Trial low{{{"wrong", "low"}, {"wrong_at", "read"}, {"wrong_by", "-0.5"}}, fast, ""};
    const Trial crashed{{}, fast, "was killed"};
    const Trial slow{{}, "papifast: [PAPI_TOT_INS] tier syscall: no page\n", ""};
    const Trial caught{{}, fast + "papifast: verify: 9 reads checked, 1 disagreements\n", ""};
    const struct {
        papifast::qualify::Runs runs;
        Status status;
    } cases[] = {
        {{right, right, right}, Status::ok},       {{high, right, right}, Status::note},
        {{high, high, high}, Status::warning},     {{right, slow, slow}, Status::warning},
        {{right, high, right}, Status::failure},   {{right, right, high}, Status::failure},
        {{low, high, high}, Status::failure},      {{high, crashed, right}, Status::failure},
        {{right, right, caught}, Status::failure}, {{high, high, crashed}, Status::failure},
    };
    for (const auto &one : cases)
        EXPECT_EQ(papifast::qualify::judge("calls", one.runs, true).status, one.status)
            << "case " << &one - cases;
}

TEST(Qualify, WarnsOnlyOfASlowdownThatMatters) {
    const auto judge = [](const std::vector<double> &stock, const std::vector<double> &fast) {
        return papifast::qualify::judge_run_times(stock, fast).status;
    };
    EXPECT_EQ(judge({1e6, 1e6, 1e6, 1e6}, {2e6, 2e6, 2e6, 2e6}), Status::ok);
    EXPECT_EQ(judge({100e9, 100e9, 100e9, 100e9}, {101e9, 101e9, 101e9, 101e9}), Status::ok);
    EXPECT_EQ(judge({1e9, 3e9, 1e9, 1e9}, {2e9, 2e9, 2e9, 2e9}), Status::note);
    EXPECT_EQ(judge({1e9}, {2e9}), Status::note);
    EXPECT_EQ(judge({1e9, 1e9, 1e9, 1e9}, {2e9, 2e9, 2e9, 2e9}), Status::warning);
}

TEST(Qualify, NamesTheCpuByItsNumbers) {
    const TempDir dir;
    const auto cpu = [&](const std::string &cpuinfo) {
        write_file(dir / "cpuinfo", cpuinfo);
        return papifast::qualify::describe_node(dir / "cpuinfo").cpu;
    };
    EXPECT_EQ(cpu("cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: EPYC\n\nmodel\t\t: 2\n"),
              "EPYC, family 25, model 1");
    EXPECT_EQ(cpu("CPU implementer\t: 0x41\nCPU part\t: 0xd40\n"), "implementer 0x41, part 0xd40");
    EXPECT_EQ(cpu(""), "unknown");
}

} // namespace
