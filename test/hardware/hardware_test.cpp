// What real machines and real hosts ask of the library. test/guest has arm64's share.
#include "preload/comparison.hpp"
#include "preload/on_simulator.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <gtest/gtest.h>

namespace preload {
namespace {

const Environment verbose = {{"PAPIFAST_VERBOSE", "1"}};
const Arguments edge_calls = {"start", "reset", "accum", "stop"};

Arguments use(const std::string &name, const std::string &kind = "pair",
              const std::string &program = "uses") {
    return {build_path("test/hardware/" + program), name, kind};
}

// Stock PAPI at its best, reading with rdpmc itself. Its counts are then no oracle.
Comparison beside_rdpmc(const Arguments &arguments, Conditions conditions) {
    conditions.stock_rdpmc = true;
    return {finish(arguments, conditions.for_stock()), finish(arguments, conditions.for_fast())};
}

using Edges = OnSimulator;
using Trust = OnSimulator;
using Machine = OnSimulator;
using Messages = OnSimulator;
using Stack = OnSimulator;

void expect_fences(const Arguments &arguments, const Environment &more, const Arguments &calls) {
    SCOPED_TRACE(arguments[1] + " " + arguments[2] + " " + testing::PrintToString(more));
    const Report fast = finish(arguments, simulator().with(more).for_fast());
    for (const std::string &call : calls) {
        EXPECT_GT(fast[call + ".counter_reads"], 0) << call;
        EXPECT_GT(fast[call + ".fences_first"], 0) << call;
    }
    EXPECT_GT(fast["read.counter_reads"], 0);
    EXPECT_EQ(fast["read.fences"], 0);
}

TEST_F(Edges, AreFencedOnEveryPathAndAReadIsNot) {
    for (const char *kind : {"pair", "1", "3", "4", "5", "derived", "multiplexed3"})
        for (const char *patch : {"on", "off"})
            expect_fences(use("edges", kind), {{"PAPIFAST_PATCH", patch}}, edge_calls);
}

TEST_F(Edges, AreFencedAfterASwitch) {
    for (const char *kind : {"pair", "3", "derived"})
        expect_fences(use("edges_after_a_switch", kind), {}, edge_calls);
}

TEST_F(Edges, AreFencedWhileRecording) {
    const TempDir logs;
    expect_fences(use("edges"),
                  {{"PAPIFAST_STATS", logs / "logs"}, {"PAPIFAST_SEGMENTS", logs.path()}},
                  edge_calls);
}

TEST_F(Edges, AreFencedInASetThatNeverStops) {
    for (const char *kind : {"pair", "multiplexed3"})
        expect_fences(use("edges_of_the_first_region", kind), {}, {"reset", "accum"});
}

TEST_F(Trust, APmuThatLiesGivesRightCountsAndOneWarning) {
    for (const char *kind : {"pair", "derived", "multiplexed8"}) {
        SCOPED_TRACE(kind);
        const Arguments arguments = use("several_sets", kind);
        const Report honest = compare(arguments, simulator()).fast;
        EXPECT_GT(honest["later.rdpmcs"], 0);
        EXPECT_EQ(messages(honest), Arguments{});

        const Report lied_to = compare(arguments, simulator().with({{"SIMPMU_LIE", "7"}})).fast;
        EXPECT_EQ(lied_to["later.rdpmcs"], 0);
        EXPECT_EQ(messages(lied_to).size(), 1U) << lied_to;
        EXPECT_TRUE(contains(lied_to.err, "now reads through the kernel")) << lied_to;
    }
}

// Every rdpmc and read() counts as work here, so a check inside a region would show in its count.
void expect_one_check_before_the_region(const std::string &kind) {
    const Report fast =
        finish(use("first_regions", kind), simulator().with({{"SIMPMU_TICK", "100"}}).for_fast());
    EXPECT_GT(fast["first_start.reads"], fast["second_start.reads"]);
    EXPECT_EQ(fast["second_start.reads"], 0);
    EXPECT_GT(fast["other_start.reads"], 0);
    for (const char *read : {"first_read", "second_read", "other_read"})
        EXPECT_NO_THROW(require_user_tier(fast, read)) << read;
    EXPECT_EQ(fast["first_read"], fast["second_read"]);
}

TEST_F(Trust, AListIsCheckedOnceAndOutsideTheRegion) {
    expect_one_check_before_the_region("pair");
}

TEST_F(Trust, SoIsAMultiplexedOne) {
    expect_one_check_before_the_region("multiplexed2");
}

TEST_F(Trust, SyscallModeReadsNoCounter) {
    const Conditions conditions = simulator().with(verbose).with({{"PAPIFAST_MODE", "syscall"}});
    for (const char *kind : {"derived", "multiplexed8", "overflowing", "attached"})
        EXPECT_EQ(compare(use("each_call", kind), conditions).fast["rdpmcs"], 0) << kind;

    const Report fast = compare(use("each_call"), conditions).fast;
    EXPECT_TRUE(announces(fast, "syscall", "PAPIFAST_MODE=syscall")) << fast;
    EXPECT_EQ(fast["rdpmcs"], 0);
    for (const std::string call : {"start", "read", "reset", "accum", "stop"})
        EXPECT_EQ(fast[call + ".kernel"], 1) << call;
    // Unlike a read(), a RESET takes no data from a descriptor that the program has reused.
    EXPECT_EQ(fast["start.ioctls"], 1);
    EXPECT_EQ(fast["reset.ioctls"], 1);
}

TEST_F(Machine, NoCallFaultsWhenAThreadMovesToASmallerCore) {
    const Conditions hybrid = simulator().with({{"SIMPMU_HYBRID", "1"}});
    for (const char *kind : {"pair", "8", "multiplexed8"}) {
        const Conditions wide = hybrid.with({{"SIMPMU_COUNTERS", "8"}});
        EXPECT_GT(compare(use("migrations", kind), wide).fast["rdpmcs"], 0) << kind;
    }
    // A quarter of the simulator's schedules may use counters that only the larger core has.
    const Report fast = compare(use("migrations"), hybrid).fast;
    EXPECT_LT(fast["calm_system_calls"], fast["calm_reads"] * 2 / 5);
}

// PAPI maps a sampling event, and would read it by itself.
TEST_F(Machine, PapiReadsNoCounterWhereThatIsUnsafeOrForbidden) {
    for (const Environment &machine :
         {Environment{{"SIMPMU_HYBRID", "1"}}, Environment{{"PAPIFAST_MODE", "syscall"}}}) {
        const Conditions conditions =
            simulator().with(verbose).with({{"PAPIFAST_PATCH", "off"}}).with(machine);
        const Report fast = compare(use("migrations", "overflowing"), conditions).fast;
        EXPECT_TRUE(announces(fast, "forward", "overflow")) << fast;
        EXPECT_EQ(fast["rdpmcs"], 0);
    }
}

TEST_F(Machine, ASetThatNeedsTheLargerCoresCountersMakesOneSystemCallARead) {
    const Conditions wide = simulator().with({{"SIMPMU_HYBRID", "1"}, {"SIMPMU_COUNTERS", "8"}});
    const Report fast = finish(use("migrations", "8"), wide.for_fast());
    EXPECT_EQ(fast["calm_system_calls"], fast["calm_reads"]);
}

TEST_F(Machine, AProgramsOwnRdpmcWorksAfterAStart) {
    const Outcome unmapped = run({use("own_rdpmc_without_a_set"), simulator().for_fast()});
    EXPECT_EQ(unmapped.signal, SIGSEGV) << unmapped;
    for (const char *kind : {"pair", "multiplexed2", "attached"})
        EXPECT_GT(beside_rdpmc(use("own_rdpmc", kind), simulator()).fast["unmapped_starts"], 0)
            << kind;
    beside_rdpmc(use("own_rdpmc"), simulator().with({{"PAPIFAST_MODE", "syscall"}}));
    beside_rdpmc(use("own_rdpmc"), simulator().with({{"SIMPMU_HYBRID", "1"}}));
}

TEST_F(Machine, AProgramsOwnRdpmcWorksBesideASoftwareEvent) {
    SKIP_WITHOUT(software_rig());
    const Report fast = beside_rdpmc(use("own_rdpmc", "mixed"), native_simulator()).fast;
    EXPECT_GT(fast["unmapped_starts"], 0);
}

TEST_F(Machine, OnlyARestartedSetKeepsItsCounters) {
    for (const char *kind : {"pair", "derived", "multiplexed3"}) {
        const Report fast = compare_fast(use("profiler", kind), simulator()).fast;
        EXPECT_EQ(fast["busy_after_one_region"], 0) << kind;
        EXPECT_GT(fast["busy_after_a_restart"], 0) << kind;
    }
}

// In a virtual machine an rdpmc may trap, and cost as much as a system call.
TEST_F(Machine, MultiplexingWithoutAUserClockAsksNoMoreThanStock) {
    const Conditions conditions = simulator().with({{"SIMPMU_USER_TIME", "0"}});
    for (const char *kind : {"multiplexed4", "multiplexed8"}) {
        SCOPED_TRACE(kind);
        compare(use("each_call", kind), conditions);
        const auto [stock, fast] = beside_rdpmc(use("each_call", kind), conditions);
        EXPECT_LE(fast["read.rdpmcs"], stock["read.rdpmcs"]);
        const auto trips = [](const Report &report, const std::string &call) {
            return report[call + ".kernel"] + report[call + ".rdpmcs"];
        };
        for (const std::string call : {"start", "read", "reset", "accum", "stop"}) {
            EXPECT_LE(fast[call + ".kernel"], stock[call + ".kernel"]) << call;
            if (call != "start") {
                EXPECT_LE(trips(fast, call), trips(stock, call)) << call;
            }
        }
        // A start reads its totals after its times, to keep those out of the region.
        EXPECT_LE(trips(fast, "start") + trips(fast, "stop"),
                  trips(stock, "start") + trips(stock, "stop"));
        require_user_tier(fast, "reset"); // It needs no times.
    }
}

TEST_F(Machine, ALateMappingAndAForeignResetLeaveCountsRight) {
    const Report fast = compare_fast(use("wrong_offsets"), simulator()).fast;
    EXPECT_GT(fast["warming.reads"], 0);
    EXPECT_GT(fast["warming.maps"], 0);
}

void expect_harmless_messages(const std::string &name) {
    const auto [stock, fast] = compare(use(name), simulator().with(verbose));
    EXPECT_LE(stock["heard"], 0);
    EXPECT_GT(fast["heard"], 0);
}

TEST_F(Messages, StayOutOfAFileThatTookStderrsNumber) {
    expect_harmless_messages("reused_stderr");
}

TEST_F(Messages, RaiseNoSignalOnAClosedPipe) {
    expect_harmless_messages("closed_pipe");
}

TEST_F(Messages, RaiseNoSignalAtTheFileSizeLimit) {
    expect_harmless_messages("file_size_limit");
}

TEST_F(Messages, DoNotStopABackgroundJob) {
    if (!std::filesystem::exists("/dev/ptmx"))
        GTEST_SKIP() << "this host has no pseudo-terminals";
    expect_harmless_messages("background_terminal");
}

// A call may use PAPI's read or stop inside, as whoever starts a set does anyway. Lazy binding
// saves the vector registers on the stack, which would hide a small difference.
TEST_F(Stack, NoCallNeedsAKibibyteMoreThanStock) {
    for (const char *kind : {"pair", "derived", "multiplexed8", "overflowing", "attached"}) {
        for (const char *rdpmc : {"1", "0"}) {
            const auto [stock, fast] =
                compare(use("stack_depths", kind),
                        timing_simulator().with({{"LD_BIND_NOW", "1"}, {"SIMPMU_RDPMC", rdpmc}}));
            for (const char *call :
                 {"fill", "start", "read", "read_ts", "reset", "accum", "stop", "state", "destroy"})
                EXPECT_LT(fast[call], std::max(stock[call], stock["stop"]) + 1024)
                    << call << " of " << kind << ", SIMPMU_RDPMC=" << rdpmc;
        }
    }
}

// Stock PAPI cannot make a multiplexed set on such a thread.
TEST_F(Stack, TheSmallestThreadRuns) {
    for (const char *kind : {"pair", "derived", "overflowing"}) {
        const auto runs = compare(use("smallest_thread", kind), timing_simulator().with(verbose));
        const bool forwarded = kind == std::string("overflowing");
        EXPECT_TRUE(announces(runs.fast, forwarded ? "forward" : "user")) << runs.fast;
    }
}

// Programs that hold no PAPI, as under a site-wide preload.
class OtherPrograms : public testing::Test {
protected:
    // Empty if this host cannot build it.
    std::string build(const std::string &name, const std::string &source, Arguments compiler) {
        compiler.insert(compiler.end(), {"-xc", "-", "-o", directory_ / name});
        return on_path(compiler[0]) && run({compiler, {}, source}).ok() ? directory_ / name : "";
    }
    static Outcome run_preloaded(const std::string &program, const Environment &more = {}) {
        return run({{program}, more + Environment{{"LD_PRELOAD", library_path()}}});
    }
    static void expect_start(const std::string &program, const Environment &more = {}) {
        const Outcome outcome = run_preloaded(program, more);
        EXPECT_TRUE(outcome.ok() && outcome.err.empty()) << outcome;
    }

private:
    TempDir directory_;
};

const std::string empty_program = "int main(void) { return 0; }";

// An audit library takes from the same reserve of thread-local storage as libgomp and a preload.
TEST_F(OtherPrograms, OpenMpUnderAnAuditor) {
    const std::string program =
        build("openmp", "int main(void) {\n#pragma omp parallel\n{ volatile int n = 0; } }",
              {"gcc", "-fopenmp"});
    const std::string auditor =
        build("audit.so",
              "#include <stdlib.h>\n"
              "unsigned la_version(unsigned v) { return getenv(\"UNSET\") ? 0 : v; }",
              {"gcc", "-shared", "-fPIC"});
    if (program.empty() || auditor.empty())
        GTEST_SKIP() << "gcc cannot build an OpenMP program here";
    expect_start(program, {{"LD_AUDIT", auditor}});
}

TEST_F(OtherPrograms, AddressSanitizerStartsAndTheUsersOptionsWin) {
    const std::string program = build("sanitized", empty_program, {"gcc", "-fsanitize=address"});
    if (program.empty() || !run({{program}}).ok())
        GTEST_SKIP() << "AddressSanitizer is missing, or does not run on this kernel";
    expect_start(program);
    expect_start(program, {{"ASAN_OPTIONS", "detect_leaks=0"}});
    const Outcome strict =
        run_preloaded(program, {{"ASAN_OPTIONS", "verify_asan_link_order=1:exitcode=42"}});
    EXPECT_TRUE(strict.status == 42 && contains(strict.err, "does not come first")) << strict;
}

TEST_F(OtherPrograms, Musl) {
    const std::string program = build("musl", empty_program, {"musl-gcc"});
    if (program.empty())
        GTEST_SKIP() << "musl-gcc is missing: install musl-tools";
    expect_start(program);
    const TempDir logs;
    expect_start(program, {{"PAPIFAST_STATS", logs.path()}});
}

// The parameter is the program: linked with libpapi.so, or with libpapi.a.
class Probes : public testing::TestWithParam<std::string> {
protected:
    void SetUp() override {
        SKIP_WITHOUT(simulated_rig());
        if (!std::filesystem::exists(use("", "", GetParam())[0]))
            GTEST_SKIP() << "libpapi.a is missing";
    }
    static Environment output_to(const TempDir &directory) {
        return {{"PAPI_OUTPUT_DIRECTORY", directory.path()},
                {"PAPI_EVENTS", "PAPI_TOT_INS,PAPI_TOT_CYC"}};
    }
    const TempDir output_;
};

#define SKIP_WITHOUT_VDSO(report)                                                                  \
    if ((report)["libc_clock"] != 0)                                                               \
    GTEST_SKIP() << "this host's clock cannot be read in user space"

TEST_P(Probes, RegionsAndRealClocksMakeNoSystemCall) {
    const auto [stock, fast] =
        compare(use("probes", "", GetParam()), timing_simulator().with(output_to(output_)));
    SKIP_WITHOUT_VDSO(stock);
    for (const char *probe : {"regions", "real_clocks"}) {
        EXPECT_GE(stock[probe], 2000) << probe;
        EXPECT_EQ(fast[probe], 0) << probe;
    }
}

// PAPI's JSON has a value on each line. Times differ from run to run, but none may be 0.
Arguments json_without_times(const TempDir &directory) {
    Arguments json = lines(read_file(list_directory(directory / "papi_hl_output").at(0)));
    bool in_times = false; // A region with reads has an object of them.
    for (std::string &line : json) {
        const bool time = contains(line, "\"real_time_nsec\":") || contains(line, "\"cycles\":");
        in_times = time ? line.ends_with('{') : in_times && !contains(line, "}");
        if (!time && !in_times)
            continue;
        const size_t value = line.find(':') + 1;
        EXPECT_FALSE(contains(line, "\"0\"") || contains(line, "\"-")) << line;
        line.resize(value);
    }
    return json;
}

TEST_P(Probes, RegionsGiveTheSameJson) {
    const TempDir stock_output;
    const Arguments arguments = use("regions", "", GetParam());
    finish(arguments, simulator().with(output_to(stock_output)).for_stock());
    require_user_tier(finish(arguments, simulator().with(output_to(output_)).for_fast()), "hot");
    const Arguments json = json_without_times(output_);
    EXPECT_EQ(json, json_without_times(stock_output));
    EXPECT_TRUE(contains(testing::PrintToString(json), "PAPI_TOT_CYC"));
}

TEST_P(Probes, ThreadIdAndClocksAreRightInEveryKindOfChild) {
    const Conditions conditions = timing_simulator().with(output_to(output_)).with(verbose);
    EXPECT_TRUE(announces(compare(use("children", "", GetParam()), conditions).fast, "user"));
}

TEST_P(Probes, RatesAskOnlyForTheCpuTimeAndTheLock) {
    for (const char *call : {"ipc", "epc", "flops"}) {
        const auto [stock, fast] = compare(use("rates", call, GetParam()), timing_simulator());
        SKIP_WITHOUT_VDSO(stock);
        EXPECT_GE(stock["cpu_clock_reads"], 1000) << call;
        EXPECT_EQ(fast["cpu_clock_reads"], stock["cpu_clock_reads"]) << call;
        // Each stops and starts its set, which blocks and unblocks signals twice.
        EXPECT_EQ(fast["rates"], 5 * fast["cpu_clock_reads"]) << call;
    }
}

INSTANTIATE_TEST_SUITE_P(Shared, Probes, testing::Values("uses"));
INSTANTIATE_TEST_SUITE_P(Static, Probes, testing::Values("uses-static"));

} // namespace
} // namespace preload
