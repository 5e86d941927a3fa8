// doctor and qualify on real kernels, with emulated counters.
#include "findings.hpp"
#include "guest/boot.hpp"

#include <cstdlib>
#include <filesystem>

using namespace support;

namespace {

constexpr const char *checks[] = {"calls",        "full_set", "sets_in_turn",
                                  "multiplexing", "sampling", "sleeps",
                                  "preemption",   "threads",  "fork"};
const std::string qualify = "tool/papifast qualify --time=0 --runs=1 ";

// As in a build directory.
void arrange(guest::Boot &boot) {
    boot.prepare("mkdir -p tool/doctor preload; mv papifast tool; mv papifast-self* tool/doctor");
    boot.prepare("cp $PRELOAD preload");
}

void copy_command(guest::Boot &boot) {
    for (const char *file : {"src/tool/papifast", "src/tool/doctor/papifast-selftest",
                             "src/tool/doctor/papifast-selftest.so", "test/doctor/app",
                             "test/doctor/monitor", "test/doctor/libmiscount.so"})
        boot.copy(build_path(file));
    arrange(boot);
}

void cross_compile_command(guest::Boot &boot) {
    // As one unit, so that the C++ library's headers are read once.
    const TempDir scratch;
    std::string unit;
    for (const std::string name :
         {"doctor/capture", "doctor/dependencies", "doctor/diagnosis", "doctor/elf_file",
          "doctor/machine", "doctor/messages", "doctor/program", "doctor/self_test", "doctor/trial",
          "qualify/checks", "qualify/node", "qualify/program_runs", "qualify/record",
          "qualify/verdict", "input/settings", "render/format", "sidecar/launch",
          "../../test/doctor/guest_main"})
        unit += "#include \"" + name + ".cpp\"\n";
    write_file(scratch / "doctor.cpp", unit);
    boot.compile("papifast",
                 {"-std=c++20", "-O0", "-DFMT_HEADER_ONLY", "-I" + source_path("src/tool"),
                  "-I" + build_path("src/tool"), "-I" + source_path("src/preload"),
                  scratch / "doctor.cpp", source_path("src/preload/config/parse.c"),
                  "-l:libstdc++.so.6", "-shared-libgcc", "-l:libelf.so.1"});
    Arguments helper{"-D_GNU_SOURCE"};
    for (const std::string &file : list_directory(source_path("src/tool/doctor/selftest")))
        if (file.ends_with(".c") && !file.ends_with("takeover.c"))
            helper.push_back(file);
    boot.compile("papifast-selftest", helper);
    boot.compile("app", {source_path("test/doctor/app.c")});
    arrange(boot);
}

// Stock PAPI's faults are notes, and papifast must have none.
void expect_qualified(const Outcome &outcome) {
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_TRUE(finds(outcome, "ok", "tier", "user"));
    for (const char *check : checks)
        EXPECT_TRUE(finds(outcome, "ok", check, " within ") ||
                    finds(outcome, "note", check, " within "))
            << check << outcome;
}

TEST(Arm64, DoctorIsRightAndQualifyPasses) {
    guest::Boot boot(12);
    SKIP_WITHOUT(boot);
    if (!on_path("aarch64-linux-gnu-g++"))
        GTEST_SKIP() << "install g++-aarch64-linux-gnu";
    cross_compile_command(boot);
    boot.add("qualify", "as-user tool/papifast qualify ./app PAPI_TOT_INS");
    boot.add("on", "as-user tool/papifast doctor papi_cost");
    boot.add("off", "sysctl -w kernel.perf_user_access=0; as-user tool/papifast doctor");
    boot.add("paranoid", "sysctl -w kernel.perf_event_paranoid=3; as-user tool/papifast doctor");
    boot.add("no_papi", "rm /usr/lib/*/libpapi.so*; tool/papifast doctor papi_cost");

    expect_qualified(boot.outcome("qualify"));
    EXPECT_TRUE(explains(boot.outcome("qualify"), "CPU implementer 0x41"));

    const Outcome on = boot.outcome("on");
    EXPECT_EQ(on.status, 0) << on;
    EXPECT_TRUE(finds(on, "ok", "libpfm4", "arm_ac57"));
    EXPECT_TRUE(finds(on, "ok", "tier", "user"));
    EXPECT_TRUE(finds(on, "ok", "reads", "reads checked, 0 disagreements"));
    EXPECT_TRUE(finds(on, "ok", "workload", "instructions of "));
    EXPECT_TRUE(finds(on, "ok", "program_papi", "libpapi.so.7.0"));

    const Outcome off = boot.outcome("off");
    EXPECT_EQ(off.status, 1) << off;
    EXPECT_TRUE(finds(off, "warning", "perf_user_access", "0"));
    EXPECT_TRUE(contains(off.out, "Fix: sysctl -w kernel.perf_user_access=1")) << off;
    EXPECT_TRUE(finds(off, "warning", "tier", "syscall"));
    EXPECT_TRUE(finds(off, "ok", "workload"));

    EXPECT_TRUE(finds(boot.outcome("paranoid"), "failure", "perf_event_paranoid", "3"));
    EXPECT_TRUE(finds(boot.outcome("no_papi"), "failure", "papi", "not found"));
    EXPECT_TRUE(finds(boot.outcome("no_papi"), "failure", "program_papi", "not found"));
}

TEST(X86, QualifyTellsGoodNodesFromBad) {
    guest::Boot boot({.pmu = "zen2"});
    SKIP_WITHOUT(boot);
    copy_command(boot);
    boot.add("monitored", "./monitor as-user " + qualify + "-- ./app PAPI_TOT_CYC PAPI_TOT_INS");
    boot.add("miscounting", "as-user env LD_PRELOAD=/job/libmiscount.so " + qualify);
    boot.add("denied", "user-access 0; as-user " + qualify + "--format=json");

    const Outcome monitored = boot.outcome("monitored");
    expect_qualified(monitored);
    EXPECT_TRUE(finds(monitored, "ok", "full_set", "6 events"));
    EXPECT_TRUE(finds(monitored, "ok", "program_verify", "reads checked, 0 disagreements"));
    EXPECT_TRUE(finds(monitored, "ok", "program_time", "with papifast"));
    EXPECT_TRUE(monitored.out.ends_with("node: PAPIFAST_STOP=real\n")) << monitored;
    EXPECT_TRUE(contains(monitored.err, "step 14 of 14")) << monitored;

    const Outcome miscounting = boot.outcome("miscounting");
    EXPECT_EQ(miscounting.status, 1);
    EXPECT_TRUE(finds(miscounting, "failure", "sleeps", "with papifast: PAPI_read gave"));
    EXPECT_EQ(occurrences(miscounting.out, "\n  failure"), 1) << miscounting;
    EXPECT_TRUE(finds(miscounting, "warning", "fork", "stock PAPI fails too"));
    EXPECT_TRUE(finds(miscounting, "note", "cores"));
    EXPECT_TRUE(explains(miscounting, "Nothing else was seen counting on this node."));
    EXPECT_TRUE(miscounting.out.ends_with("PAPIFAST_MODE=off\n")) << miscounting;

    const Outcome denied = boot.outcome("denied");
    EXPECT_EQ(denied.status, 1);
    expect_json(denied, "not d['qualified'] and d['causes'][0].startswith('tier: syscall')");
    expect_json(denied, "all(d[k] for k in ['date', 'host', 'papifast']) and 'family 23' in "
                        "d['cpu'] and 'Linux 6.1.' in d['kernel'] and 'libpapi.so' in d['papi']");
    expect_json(denied, "[s['stock_ns'] > 0 < s['papifast_ns'] for s in d['speed']] == [1] * 5");
    EXPECT_TRUE(explains(denied, "echo 1 > /sys/bus/event_source/devices/cpu/rdpmc"));
}

// With a libpapi.a, which the checks then use.
void expect_qualified_on(const guest::Machine &machine) {
    SCOPED_TRACE(machine.pmu + " " + machine.kernel + " " + machine.append);
    guest::Boot boot(machine);
    SKIP_WITHOUT(boot);
    copy_command(boot);
    boot.compile("static", {source_path("test/doctor/app.c"), "-l:libpapi.a", "-lsde"});
    if (machine.pmu == "alderlake") // Debian 12's libpfm4 does not know it.
        boot.prepare("export LIBPFM_FORCE_PMU=icl");
    const char *event =
        machine.pmu.starts_with("zen") ? "RETIRED_INSTRUCTIONS" : "INST_RETIRED:ANY_P";
    boot.add("qualify", "as-user " + qualify + "-- taskset 1 ./static " + event);
    const Outcome outcome = boot.outcome("qualify");
    expect_qualified(outcome);
    EXPECT_TRUE(finds(outcome, "ok", "papi", "libpapi.a in /job/static"));
    EXPECT_TRUE(outcome.out.ends_with("Settings for this kind of node: none\n")) << outcome;
    const std::string cpus = std::to_string(machine.cpus);
    EXPECT_TRUE(explains(outcome, "moves among " + cpus + " of " + cpus + " CPUs"));
}

class X86EveryPmu : public testing::Test {
    void SetUp() override {
        if (std::getenv("GUEST_EVERY_PMU") == nullptr)
            GTEST_SKIP() << "it takes minutes: set GUEST_EVERY_PMU=1";
    }
};

TEST_F(X86EveryPmu, QualifyCountsOnBothKindsOfCore) {
    guest::Boot boot({.pmu = "alderlake", .cpus = 2});
    SKIP_WITHOUT(boot);
    const std::string newer = cache_path("papi/7.2/lib/"); // Older ones do not know this CPU.
    if (!std::filesystem::exists(newer))
        GTEST_SKIP() << "test/rigs/fetch-papi has not fetched PAPI 7.2";
    copy_command(boot);
    boot.copy(newer + "libpapi.so");
    boot.copy(newer + "libpfm.so.4");
    boot.add("qualify", "as-user env LD_LIBRARY_PATH=/job " + qualify);
    const Outcome outcome = boot.outcome("qualify");
    expect_qualified(outcome);
    EXPECT_TRUE(explains(outcome, "moves among 2 of 2 CPUs: 16 counts"));
    EXPECT_FALSE(explains(outcome, "counted nothing"));
}

TEST_F(X86EveryPmu, QualifyPasses) {
    expect_qualified_on({.pmu = "alderlake", .cpus = 2});
    expect_qualified_on({.pmu = "zen2", .cpus = 2, .append = "nmi_watchdog=1"});
    expect_qualified_on({.pmu = "zen3", .append = "tsc=unstable"});
    expect_qualified_on({.pmu = "zen4"});
    expect_qualified_on({.pmu = "skylake", .kernel = "newest"});
    expect_qualified_on({.pmu = "icelake"});
}

} // namespace
