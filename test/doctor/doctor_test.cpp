// The command on each rig, and on machines that we can only describe.
#include "doctor/machine.hpp"
#include "findings.hpp"

#include <filesystem>

using namespace support;
using papifast::doctor::Status;

namespace {

TEST(Host, WithoutAPmuWarnsAndStillMeasures) {
    SKIP_WITHOUT(software_rig());
    if (std::filesystem::exists("/sys/bus/event_source/devices/cpu") ||
        hardware_rig().unavailable.empty())
        GTEST_SKIP() << "this host has a PMU";
    const Outcome outcome = doctor();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(finds(outcome, "warning", "pmu", "none"));
    EXPECT_TRUE(finds(outcome, "warning", "tier", "syscall"));
    EXPECT_TRUE(finds(outcome, "ok", "workload", "page faults"));

    const Outcome json = doctor({"--format", "json"});
    expect_json(json, "(d['version'], d['status'], d['tier']) == (1, 'warning', 'syscall')");
    expect_json(json, "all(f['value'] and (f['status'] == 'ok') != bool(f['fix']) "
                      "for f in d['findings'])");
    expect_json(json, "[s['speedup'] == s['stock_ns'] / s['papifast_ns'] > 0 "
                      "for s in d['speed']] == [True] * 5");
}

TEST(Host, RealCountersPassTheSelfTest) {
    SKIP_WITHOUT(hardware_rig());
    const Outcome outcome = doctor();
    EXPECT_TRUE(finds(outcome, "ok", "pmu"));
    EXPECT_TRUE(finds(outcome, "ok", "reads"));
}

TEST(Host, SelfTestIgnoresASiteModule) {
    SKIP_WITHOUT(software_rig());
    const TempDir logs;
    const Outcome outcome = doctor({}, {{"LD_PRELOAD", library_path()},
                                        {"PAPIFAST_MODE", " Off "},
                                        {"PAPIFAST_STATS", logs.path()},
                                        {"PAPIFAST_SEGMENTS", logs / "missing"}});
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_TRUE(finds(outcome, "warning", "settings", "PAPIFAST_MODE=off"));
    EXPECT_TRUE(finds(outcome, "warning", "tmpfs", "No such file"));
    EXPECT_TRUE(finds(outcome, "ok", "reads"));
    EXPECT_TRUE(list_directory(logs.path()).empty());
}

TEST(Host, NamesTheSettingsThatCostSpeed) {
    const auto with = [](const char *name, const char *value) {
        return doctor({"--papi", "/nonexistent"}, {{name, value}});
    };
    EXPECT_TRUE(finds(with("PAPIFAST_MODE", "SYSCALL"), "warning", "settings", "MODE=syscall"));
    EXPECT_TRUE(finds(with("PAPIFAST_PATCH", " no"), "warning", "settings", "PATCH=off"));
    EXPECT_TRUE(finds(with("PAPIFAST_PATCH", "1"), "ok", "settings"));
}

TEST(Host, ChecksTheTmpfsThatTheLibraryWouldUse) {
    const Outcome outcome = doctor({"--papi", "/nonexistent"}, {{"PAPIFAST_SEGMENTS", "relative"}});
    EXPECT_TRUE(contains(outcome.out, "/dev/shm") && !contains(outcome.out, "relative")) << outcome;
}

TEST(Host, SurvivesAContainerThatDeniesPerfEvents) {
    SKIP_WITHOUT(software_rig());
    for (const auto &[action, value] :
         {std::pair{"deny", "not permitted"}, {"kill", "signal 31"}}) {
        const Outcome outcome =
            run({{build_path("test/doctor/sandbox"), action, tool_path(), "doctor"}});
        EXPECT_EQ(outcome.status, 2) << outcome;
        EXPECT_TRUE(finds(outcome, "failure", "perf_events", value));
        EXPECT_TRUE(contains(outcome.out, "seccomp")) << outcome;
    }
}

TEST(Host, SendsTheReaderOnlyToFindingsThatFailed) {
    const Outcome unknown_cpu = doctor({}, {{"LIBPFM_FORCE_PMU", "perf"}});
    if (!finds(unknown_cpu, "ok", "perf_events") ||
        !finds(unknown_cpu, "ok", "perf_event_paranoid"))
        GTEST_SKIP() << "this host denies perf events";
    EXPECT_TRUE(finds(unknown_cpu, "failure", "papi"));
    EXPECT_TRUE(explains(unknown_cpu, "Fix: Use a PAPI whose libpfm4 knows this CPU."));
    EXPECT_FALSE(explains(unknown_cpu, "above"));
    EXPECT_TRUE(explains(run({{build_path("test/doctor/sandbox"), "deny", tool_path(), "doctor"}}),
                         "Fix: Mend perf_events, above."));
}

TEST(Host, StartsWithoutPapi) {
    EXPECT_FALSE(contains(run({{"readelf", "-d", tool_path()}}).out, "libpapi.so"));
    const Outcome outcome = doctor({"--papi", "/nonexistent/libpapi.so"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(finds(outcome, "failure", "papi", "not found"));
}

TEST(Host, TestsOtherVersionsOfPapi) {
    SKIP_WITHOUT(software_rig());
    for (const std::string version : {"6.0", "7.2"}) {
        const std::string library = cache_path("papi/" + version + "/lib/libpapi.so");
        if (!std::filesystem::exists(library))
            GTEST_SKIP() << "test/rigs/fetch-papi has not fetched PAPI " << version;
        const Outcome outcome = doctor({"--papi", library});
        EXPECT_TRUE(contains(outcome.out, version + ".0 (") && contains(outcome.out, library))
            << outcome;
    }
}

TEST(SimulatedPmu, ReachesTheUserTier) {
    SKIP_WITHOUT(simulated_rig());
    const Outcome outcome = doctor({}, simulated_rig().stock + Environment{{"SIMPMU_TICK", "10"}});
    EXPECT_TRUE(finds(outcome, "ok", "pmu"));
    EXPECT_TRUE(finds(outcome, "ok", "libpfm4", "skl"));
    EXPECT_TRUE(finds(outcome, "ok", "tier", "user"));
    EXPECT_TRUE(finds(outcome, "ok", "reads", "reads checked, 0 disagreements"));
    // Its counters do not follow the instructions, and that is not papifast's fault.
    EXPECT_TRUE(finds(outcome, "warning", "workload"));
}

TEST(SimulatedPmu, ThatLiesIsAFailure) {
    SKIP_WITHOUT(simulated_rig());
    const Outcome outcome = doctor({}, simulated_rig().stock + Environment{{"SIMPMU_LIE", "1000"}});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_TRUE(finds(outcome, "failure", "reads", "disagreements"));
}

TEST(SimulatedPmu, WithoutRdpmcFallsToTheSyscallTier) {
    SKIP_WITHOUT(simulated_rig());
    const Outcome outcome = doctor({}, simulated_rig().stock + Environment{{"SIMPMU_RDPMC", "0"}});
    EXPECT_TRUE(finds(outcome, "warning", "tier", "syscall, for PAPI_TOT_INS"));
}

// Machines that we do not have, as the files that their kernels show.
TEST(Machine, ReadsTheKernelsSwitches) {
    const std::string pmus = "sys/bus/event_source/devices/";
    const std::string kernel = "proc/sys/kernel/";
    const struct {
        std::map<std::string, std::string> files;
        std::string id;
        Status status;
        std::string value;
        std::string fix;
    } machines[] = {
        {{{pmus + "cpu/rdpmc", "2"}}, "rdpmc", Status::ok, "2", ""},
        {{{pmus + "cpu/rdpmc", "0"}}, "rdpmc", Status::warning, "0", "cpu/rdpmc"},
        {{{pmus + "cpu/type", "4"}}, "rdpmc", Status::note, "root only", "cpu/rdpmc"},
        {{{pmus + "cpu_core/cpus", "0-7"}, {pmus + "cpu_atom/cpus", "8-15"}},
         "rdpmc",
         Status::note,
         "root only",
         "cpu_atom/rdpmc"},
        {{{pmus + "cpu_core/cpus", "0-7"}, {pmus + "cpu_atom/cpus", "8-15"}},
         "hybrid",
         Status::note,
         "cpu_atom on CPUs 8-15; cpu_core on CPUs 0-7",
         "taskset"},
        {{{"proc/cpuinfo", "Features: fp"}},
         "perf_user_access",
         Status::warning,
         "missing",
         "5.17"},
        {{{kernel + "nmi_watchdog", "1"}}, "nmi_watchdog", Status::note, "1", "nmi_watchdog=0"},
        {{{kernel + "perf_event_paranoid", "-1"}}, "perf_event_paranoid", Status::ok, "-1", ""},
        {{{kernel + "perf_event_paranoid", "4"}},
         "perf_event_paranoid",
         Status::warning,
         "4",
         "=2"},
        {{{kernel + "perf_event_mlock_kb", "0"}},
         "perf_event_mlock_kb",
         Status::note,
         "0 events",
         "mlock_kb="},
        {{}, "pmu", Status::warning, "none", "dmesg"},
        {{{"proc/cpuinfo", "flags: fpu hypervisor"}}, "pmu", Status::warning, "virtual", "pmu=on"},
        {{}, "libpfm4", Status::warning, "does not know", "newer"},
    };
    const papifast::doctor::Trial probed{
        {{"software_errno", "0"}, {"hardware_errno", "2"}, {"libpfm4", ""}}, "", ""};
    for (auto [files, id, status, value, fix] : machines) {
        SCOPED_TRACE(testing::Message() << id << " " << value);
        const TempDir root;
        files.emplace("proc/cpuinfo", "flags: fpu");
        for (const auto &[name, content] : files) {
            std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
            write_file(root / name, content + "\n");
        }
        papifast::doctor::Finding found{};
        for (const auto &finding : papifast::doctor::check_machine(probed, root.path()))
            if (finding.id == id)
                found = finding;
        // How much a low perf_event_mlock_kb matters depends on this process's ulimit -l.
        EXPECT_TRUE(found.status == status || (id.ends_with("kb") && found.status > status));
        EXPECT_TRUE(contains(found.value, value)) << found.value;
        EXPECT_TRUE(contains(found.fix, fix)) << found.fix;
    }
}

TEST(Machine, FollowsWhatEachPapiDoesAboveParanoid2) {
    const struct {
        const char *papi;
        const char *level;
        bool kernel_allows;
        bool papi_allows;
        Status status;
        const char *detail;
    } cases[] = {
        {"5.5.1", "3", true, true, Status::warning, "ordinary users may not"},
        {"5.5.1", "3", false, false, Status::failure, "kernels then deny"},
        {"5.6.0", "3", true, false, Status::failure, "At 3, PAPI 5.6 to 7.2 refuses"},
        {"7.1.0", "4", true, true, Status::warning, "ordinary users may not"},
        {"7.1.0", "4", false, false, Status::failure, "kernels then deny"},
        {"7.2.0", "3", true, false, Status::failure, "PAPI 7.2 refuses to count, even for root"},
        {"7.2.0", "4", true, false, Status::failure, "PAPI 7.2 refuses to count, even for root"},
        {"7.3.0", "3", true, true, Status::warning, "ordinary users may not"},
        {"7.10.0", "4", true, false, Status::failure, "only for root, or with CAP_PERFMON"},
    };
    const TempDir root;
    std::filesystem::create_directories(root / "proc/sys/kernel");
    for (const auto &[papi, level, kernel_allows, papi_allows, status, detail] : cases) {
        SCOPED_TRACE(testing::Message() << papi << " at " << level);
        write_file(root / "proc/sys/kernel/perf_event_paranoid", level);
        papifast::doctor::Trial probed;
        probed.facts = {{"software_errno", kernel_allows ? "0" : "13"},
                        {"hardware_errno", "2"},
                        {"papi_version", papi}};
        if (!papi_allows)
            probed.facts["papi_disabled"] = "refused";
        const auto found = papifast::doctor::check_machine(probed, root.path()).at(1);
        EXPECT_EQ(found.status, status);
        EXPECT_TRUE(contains(found.detail, detail)) << found.detail;
    }
}

} // namespace
