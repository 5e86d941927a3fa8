// The guests that the tests boot, and the jobs that each is given.
#pragma once

#include "guest/boot.hpp"

#include <cstdlib>
#include <gtest/gtest.h>
#include <memory>
#include <ostream>
#include <unistd.h>

namespace guest {

using namespace support;

// A guest makes some of these runs, and a scenario is in some.
enum Run : unsigned {
    full = 1 << 0,
    smoke = 1 << 1,
    two_cpus = 1 << 2,
    watchdog = 1 << 3,
    hybrid = 1 << 4,
    no_clock = 1 << 5,
    only_arm64 = 1 << 6,
    only_x86 = 1 << 7,
    regions = 1 << 8,
    throttling = 1 << 9,
};

struct Guest {
    std::string name;
    Machine machine;
    unsigned runs;
    bool on_stock = true; // Which shows that the scenarios ask only for PAPI's answers.
};
inline std::ostream &operator<<(std::ostream &stream, const Guest &guest) {
    return stream << guest.name;
}

inline std::string chosen(const char *variable, const char *otherwise) {
    const char *value = getenv(variable);
    return value != nullptr ? value : otherwise;
}

inline const Guest guests[] = {
    {"arm64", {}, full | only_arm64 | regions},
    {"arm64smp", {.cpus = 2}, two_cpus},
    {"debian13", {.debian = 13}, smoke, false},
    {"x86",
     {chosen("GUEST_PMU", "zen2"), chosen("GUEST_KERNEL", "6.1")},
     full | only_x86 | regions},
    {"newest", {"skylake", "newest"}, full | only_x86, false},
    {"x86smp", {.pmu = "zen2", .cpus = 2, .append = "nmi_watchdog=1"}, two_cpus | watchdog},
    {"hybrid", {.pmu = "alderlake", .cpus = 2}, hybrid},
    // Throttling spoils a page far more often on AMD, and only on a new kernel.
    {"noclock",
     {.pmu = "zen2", .kernel = "newest", .append = "tsc=unstable"},
     no_clock | throttling,
     false},
};

inline std::vector<Guest> guests_with(unsigned runs) {
    std::vector<Guest> some;
    for (const Guest &guest : guests)
        if ((guest.runs & runs) != 0)
            some.push_back(guest);
    return some;
}

// Who runs a program, and whether the kernel lets it read counters in user space.
struct Setting {
    std::string name;
    bool root;
    bool user_access;

    [[nodiscard]] std::string prefix() const {
        return std::string("user-access ") + (user_access ? "1; " : "0; ") +
               (root ? "env " : "as-user env ");
    }
    [[nodiscard]] std::string tier() const { return user_access ? "user" : "syscall"; }
};
using Settings = std::vector<Setting>;
inline const Setting usual{"root", true, true};
inline const Setting denied{"root_denied", true, false}; // Stock PAPI's read() path: the reference.
inline const Settings every_setting{
    usual, denied, {"user", false, true}, {"user_denied", false, false}};

struct Scenario {
    std::string name;
    unsigned runs = full;
    Settings settings = {usual}; // In a full run.
    std::string environment = {};
    std::string leaves_user_tier = {}; // The reason that one of its sets must be given, if any.
    bool always_on_stock = false;      // What it prints is its result.
};
inline const std::string user_events = "PAPI_USER_EVENTS_FILE=user_events.csv ";
inline const std::string real_stops = "PAPIFAST_STOP=real ";
inline const Scenario scenarios[] = {
    {"armed_sets_make_no_system_call", full | smoke | no_clock, every_setting},
    {.name = "without_patching_only_starts_and_stops_make_system_calls",
     .environment = "PAPIFAST_PATCH=off "},
    {.name = "first_read_takes_no_page_fault", .leaves_user_tier = "short"},
    {"known_loop_counts_exactly", full | smoke | no_clock, every_setting},
    {"stopped_time_is_not_counted"},
    {"counts_survive_wraps"},
    {"counts_survive_context_switches"},
    {"counts_survive_migration", two_cpus},
    {"signal_handlers_may_read"},
    {"domains_count_their_own_part"},
    {.name = "derived_events_use_their_formula", .environment = user_events},
    {.name = "software_events_mix_with_hardware", .leaves_user_tier = "software event"},
    {"reset_of_a_running_set", full | smoke},
    {.name = "late_mapping_of_a_running_set", .leaves_user_tier = "short"},
    {.name = "late_mapping_leaves_a_childs_stop_alone", .leaves_user_tier = "short"},
    {.name = "late_mapping_leaves_a_pause_by_prctl_alone", .leaves_user_tier = "short"},
    {"bypassing_reader_then_resets", full | smoke},
    {.name = "user_access_granted_during_a_run", .leaves_user_tier = "denied"},
    {.name = "locked_memory_runs_out", .leaves_user_tier = "mmap"},
    {"another_thread_reads_stops_and_destroys"},
    {"threads_count_their_own_work"},
    {"fork_with_a_running_set", full | smoke},
    {"fork_with_a_parked_set"},
    {"child_leaves_a_restarted_set_alone"},
    {"exec_with_a_parked_set"},
    {"exec_with_a_parked_set_and_a_child"},
    {"exec_with_a_running_set"},
    {"spawn_with_a_running_set"},
    {"parked_group_blocks_nothing"},
    {.name = "real_stop_frees_the_counters", .environment = real_stops},
    {"real_restarts_count_from_zero", full, {usual, denied}, real_stops},
    {"a_single_region_frees_the_counters"},
    {.name = "attached_sets_count_the_child", .leaves_user_tier = "attached"},
    {.name = "inherited_sets_count_the_child", .leaves_user_tier = "inherit"},

    {"two_sets_in_turn_make_no_system_call", full | smoke | no_clock},
    {"several_parked_sets_leave_a_counter_free", full, {usual, denied}},
    {"a_running_set_keeps_counting_beside_one_rival", full, {usual, denied}},
    {"a_running_set_keeps_counting_on_the_watchdogs_cpu", watchdog},
    {"sets_in_turn_outlive_many_rivals", full, {usual, denied}},
    {"parked_sets_outlive_the_loss_of_every_counter", full, {usual, denied}},
    {.name = "a_running_set_that_loses_every_counter_fails_as_under_stock",
     .settings = {usual, denied},
     .always_on_stock = true},
    // This libpfm4 does not know a hybrid CPU, and an older name gives the large cores' events.
    {"a_set_counts_only_on_its_own_kind_of_core", hybrid, {usual}, "LIBPFM_FORCE_PMU=skl "},

    {"multiplexed_reads_give_papis_estimates", full | smoke | no_clock, every_setting},
    {"multiplexed_intervals_add_up", full | no_clock},
    {"multiplexed_reads_make_no_system_call"},

    {.name = "hot_set_turns_to_overflow_and_back", .leaves_user_tier = "overflow"},
    {"restarts_of_a_lone_sampled_event", full, {usual, denied}, "", "overflow"},
    {"overflow_of_a_lone_event", full, {usual}, "", "overflow"},
    {"overflow_of_the_leader", full | smoke, {usual}, "", "overflow"},
    {"overflow_of_a_member", full, {usual}, "", "overflow"},
    {"profiled_sets_count_and_sample", full, {usual}, "", "overflow"},
    {"throttled_sampling_gives_no_impossible_count",
     only_x86 | throttling,
     {usual, denied},
     "",
     "overflow",
     true},
    {"rates_leave_a_short_sleep_out_of_the_cpu_time"},
    {.name = "high_level_regions_make_no_system_call",
     .environment = "PAPI_EVENTS=PAPI_TOT_INS,PAPI_TOT_CYC "},
};

inline Settings settings_of(const Guest &guest, const Scenario &scenario) {
    return (guest.runs & full) != 0 ? scenario.settings : Settings{usual};
}

inline bool runs_on_stock(const Guest &guest, const Scenario &scenario) {
    return guest.on_stock || scenario.always_on_stock;
}

inline const std::string preload = "LD_PRELOAD=$PRELOAD PAPIFAST_VERBOSE=1 ";

inline void add_scenario(Boot &boot, const Guest &guest, const Scenario &scenario) {
    const std::string command = scenario.environment + "./scenarios " + scenario.name + " ";
    if (runs_on_stock(guest, scenario))
        boot.add(scenario.name + ".stock", denied.prefix() + command + "stock");
    for (const Setting &setting : settings_of(guest, scenario))
        boot.add(scenario.name + "." + setting.name,
                 (setting.prefix() + preload).append(command).append(setting.tier()));
}

inline Settings sequence_settings(const Guest &guest) {
    return (guest.runs & full) != 0 ? Settings{usual, every_setting.back()} : Settings{usual};
}

// Events that the emulator counts as it does instructions, and one that it never counts.
inline std::string sequence_command(const Guest &guest, const Setting &setting, int steps = 1000) {
    const int seed = setting.root ? 4 : 2; // Each of these gets sets to count.
    const std::string natives = !guest.machine.is_x86() ? "INST_RETIRED:u=1 BUS_ACCESS"
                                : guest.machine.pmu.starts_with("zen")
                                    ? "RETIRED_INSTRUCTIONS:u=1 RETIRED_BRANCH_INSTRUCTIONS:i=1:c=1"
                                    : "INST_RETIRED:ANY_P:u=1 BR_INST_RETIRED:NEAR_CALL:i=1:c=1";
    return "./sequence -f eht -l -q 500000 " + std::to_string(seed) + " " + std::to_string(steps) +
           " PAPI_TOT_INS PAPI_TOT_CYC " + natives;
}

inline void add_sequences(Boot &boot, const Guest &guest) {
    if (guest.machine.is_x86())
        boot.copy(build_path("test/programs/sequence"));
    else
        boot.compile("sequence", {source_path("test/programs/sequence.c"),
                                  source_path("test/programs/sequence/calls.c"),
                                  source_path("test/programs/sequence/edits.c"),
                                  source_path("test/programs/harness.c")});
    for (const Setting &setting : sequence_settings(guest)) {
        const std::string command = sequence_command(guest, setting);
        boot.add("sequence.stock." + setting.name,
                 Setting{"", setting.root, false}.prefix() + command);
        boot.add("sequence." + setting.name, setting.prefix() + "LD_PRELOAD=$PRELOAD " + command);
        // Apart, since describing the sets takes enough instructions to show in a count.
        boot.add("sequence.tiers." + setting.name,
                 setting.prefix() + preload + sequence_command(guest, setting, 60));
    }
}

// For a scenario whose figures the tests compare with stock PAPI's.
inline void add_figures(Boot &boot, const std::string &name, const Settings &settings) {
    for (const Setting &setting : settings) {
        const std::string job = name + "." + setting.name;
        const std::string command = "./scenarios " + name + " any";
        boot.add(job + ".stock", setting.prefix() + command);
        boot.add(job, setting.prefix() + "LD_PRELOAD=$PRELOAD " + command);
    }
}

inline void add_library_jobs(Boot &boot) {
    const std::string fast = usual.prefix() + preload;
    boot.add("off", fast + "PAPIFAST_MODE=off ./scenarios armed_sets_make_no_system_call user");
    boot.add("verify", fast + "PAPIFAST_MODE=verify ./scenarios counts_survive_wraps any");
    boot.add("edges", fast + user_events + "./scenarios edges_are_fenced_and_a_read_is_not user");
    boot.add("one_call",
             denied.prefix() + preload + "./scenarios a_start_makes_one_system_call syscall");
}

inline bool has_the_command() {
    return access(tool_path().c_str(), X_OK) == 0;
}

inline void add_real_counter_tests(Boot &boot) {
    for (const char *file :
         {"src/preload/libpapifast.so", "test/preload/preload_test", "test/programs/libspy.so",
          "test/programs/scenario-runner", "test/programs/sequence", "test/rigs/probe"})
        boot.mirror(build_path(file));
    // Emulated counts are exact, so the work need not dwarf any noise.
    boot.add("real_counters", usual.prefix() + "SEEDS=1 QUANTUM=3000000 '" +
                                  build_path("test/preload/preload_test") +
                                  "' --gtest_color=no '--gtest_filter=*RealCounters*'");
    if (!has_the_command())
        return;
    for (const char *file :
         {"src/tool/papifast", "src/tool/doctor/papifast-selftest", "test/doctor/doctor_test"})
        boot.mirror(build_path(file));
    boot.add("real_doctor", usual.prefix() + "'" + build_path("test/doctor/doctor_test") +
                                "' --gtest_color=no '--gtest_filter=Host.RealCounters*'");
}

// Lists each path in the advice that a set gets when user-space reads are denied.
inline void add_advice_job(Boot &boot, const Guest &guest) {
    const std::string pmu = (guest.runs & hybrid) != 0 ? "LIBPFM_FORCE_PMU=skl " : "";
    boot.add("advice", denied.prefix() + preload + pmu +
                           "taskset 1 ./scenarios stopped_time_is_not_counted any 2>log; "
                           "cat log >&2; ls $(grep -o '/sys/[^ ]*rdpmc' log)");
}

inline void add_scenario_program(Boot &boot, const Machine &machine) {
    static std::map<int, std::string> cross_compiled;
    boot.copy(source_path("test/guest/scenarios/user_events.csv"));
    if (machine.is_x86()) {
        boot.copy(build_path("test/guest/scenarios"));
    } else if (cross_compiled.contains(machine.debian)) {
        boot.copy(cross_compiled[machine.debian]);
    } else {
        // Lazy binding would add page faults and instructions to a first call.
        Arguments sources{"-Wall", "-Wextra", "-Werror", "-Wl,-z,now",
                          source_path("test/hardware/trap.c")};
        for (const std::string &path : list_directory(source_path("test/guest/scenarios")))
            if (path.ends_with(".c"))
                sources.push_back(path);
        cross_compiled[machine.debian] = boot.compile("scenarios", sources);
    }
}

// Whether --gtest_filter has left a test whose full name starts so, and ends with the parameter.
inline bool will_run(const std::string &start, const std::string &parameter) {
    const testing::UnitTest &all = *testing::UnitTest::GetInstance();
    for (int i = 0; i < all.total_test_suite_count(); i++) {
        const testing::TestSuite &suite = *all.GetTestSuite(i);
        for (int j = 0; j < suite.total_test_count(); j++) {
            const testing::TestInfo &test = *suite.GetTestInfo(j);
            const std::string name = std::string(suite.name()) + "." + test.name();
            if (test.should_run() && name.starts_with(start) && name.ends_with("/" + parameter))
                return true;
        }
    }
    return false;
}

// A boot has only the jobs of the tests that will run.
inline Boot &boot_of(const Guest &guest) {
    static std::map<std::string, std::unique_ptr<Boot>> boots;
    auto &slot = boots[guest.name];
    if (slot)
        return *slot;
    Boot &boot = *(slot = std::make_unique<Boot>(guest.machine));
    add_scenario_program(boot, guest.machine);
    if (will_run("Emulator.", guest.name)) {
        boot.copy(build_path("test/guest/check"));
        boot.add("check", "./check");
    }
    if (will_run("RealCounters.", guest.name))
        add_real_counter_tests(boot);
    if (will_run("Differential.", guest.name))
        add_sequences(boot, guest);
    if (will_run("Library.", guest.name))
        add_library_jobs(boot);
    if (will_run("Regions.", guest.name))
        add_figures(boot, "empty_regions", {usual, denied});
    if (will_run("Parking.", guest.name))
        add_figures(boot, "costs_of_parking", {usual});
    if (will_run("Advice.", guest.name))
        add_advice_job(boot, guest);
    if (will_run("Arm64Library.", guest.name)) {
        add_figures(boot, "opens_for_user_access", {usual, denied});
        boot.add("untouched", "./scenarios untouched_page_faults stock");
    }
    for (const Scenario &scenario : scenarios)
        if (will_run("Scenarios.", guest.name + "_" + scenario.name))
            add_scenario(boot, guest, scenario);
    return boot;
}

} // namespace guest
