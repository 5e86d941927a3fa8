// The shipped library on a real arm64 kernel, under Debian 12's PAPI 7.0 and Debian 13's 7.1.
#include "guest/boot.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <sstream>

using namespace support;

namespace {

// Who runs a program, and whether the kernel lets it read counters in user space.
struct Setting {
    std::string name;
    bool root;
    bool user_access;

    [[nodiscard]] std::string prefix() const {
        return std::string("echo ") + (user_access ? "1" : "0") +
               " >/proc/sys/kernel/perf_user_access; " + (root ? "env " : "as-user env ");
    }
    [[nodiscard]] std::string tier() const { return user_access ? "user" : "syscall"; }
};
const Setting usual{"root", true, true};
const Setting denied{"root_denied", true, false}; // Stock PAPI's read() path: the reference.
const Setting settings[] = {usual, denied, {"user", false, true}, {"user_denied", false, false}};

const std::string preload = "LD_PRELOAD=$PRELOAD PAPIFAST_VERBOSE=1 ";

struct Scenario {
    std::string name;
    bool in_every_setting = false;
    std::string environment = {};
    bool two_cpus = false;
    std::string leaves_user_tier = {}; // The reason that one of its sets is given, if any does.
};
const std::string user_events = "PAPI_USER_EVENTS_FILE=user_events.csv ";
const Scenario scenarios[] = {
    {"armed_sets_make_no_system_call", true},
    {.name = "first_read_takes_no_page_fault", .leaves_user_tier = "short"},
    {"known_loop_counts_exactly", true},
    {"stopped_time_is_not_counted"},
    {"counts_survive_wraps"},
    {"counts_survive_context_switches"},
    {.name = "counts_survive_migration", .two_cpus = true},
    {"signal_handlers_may_read"},
    {"domains_count_their_own_part"},
    {"derived_events_use_their_formula", false, user_events},
    {.name = "software_events_mix_with_hardware", .leaves_user_tier = "software event"},
    {"reset_of_a_running_set"},
    {.name = "late_mapping_of_a_running_set", .leaves_user_tier = "short"},
    {"bypassing_reader_then_resets"},
    {"pinned_group_loses_its_counters"},
    {.name = "user_access_granted_during_a_run", .leaves_user_tier = "denied"},
    {.name = "locked_memory_runs_out", .leaves_user_tier = "mmap"},
    {"another_thread_reads_stops_and_destroys"},
    {"threads_count_their_own_work"},
    {"fork_with_a_running_set"},
    {"fork_with_a_parked_set"},
    {"child_leaves_a_restarted_set_alone"},
    {"exec_with_a_parked_set"},
    {"exec_with_a_parked_set_and_a_child"},
    {"exec_with_a_running_set"},
    {"spawn_with_a_running_set"},
    {"parked_group_blocks_nothing"},
    {"real_stop_frees_the_counters", false, "PAPIFAST_STOP=real "},
    {"real_restarts_count_from_zero", true, "PAPIFAST_STOP=real "},
    {"hot_set_turns_to_overflow_and_back"},
    {"attached_and_inherited_sets_count_the_child"},
    {"multiplexed_reads_give_papis_estimates", true},
    {"multiplexed_intervals_add_up"},
    {"multiplexed_reads_make_no_system_call"},
    {"a_single_region_frees_the_counters"},
    {"restarts_of_a_lone_sampled_event", true},
    {"overflow_of_a_lone_event"},
    {"overflow_of_the_leader"},
    {"overflow_of_a_member"},
    {"profiled_sets_read_in_user_space"},
    {"rates_leave_a_short_sleep_out_of_the_cpu_time"},
    {"high_level_regions_make_no_system_call", false, "PAPI_EVENTS=PAPI_TOT_INS,PAPI_TOT_CYC "},
};

// Only events that the emulator counts, and one that it never does.
const std::string sequence_events = " PAPI_TOT_INS PAPI_TOT_CYC INST_RETIRED:u=1 BUS_ACCESS";

std::string sequence_command(const Setting &setting, int steps = 1000) {
    constexpr int seeds[] = {2, 3, 4, 7}; // Each of these gets sets to count.
    const int seed = seeds[2 * setting.root + setting.user_access];
    return "./sequence -f eht -l -q 500000 " + std::to_string(seed) + " " + std::to_string(steps) +
           sequence_events;
}

void add_scenario(guest::Boot &boot, const Scenario &scenario, int debian) {
    const std::string command = scenario.environment + "./scenarios " + scenario.name + " ";
    if (debian == 12) // Once is enough to show that a scenario asks only for PAPI's answers.
        boot.add(scenario.name + ".stock", denied.prefix() + command + "stock");
    for (const Setting &setting : settings)
        if (scenario.in_every_setting || setting.name == usual.name)
            boot.add(scenario.name + "." + setting.name,
                     (setting.prefix() + preload).append(command).append(setting.tier()));
}

void add_other_jobs(guest::Boot &boot, int debian) {
    boot.compile("sequence",
                 {source_path("test/programs/sequence.c"), source_path("test/programs/harness.c")});
    for (const Setting &setting : settings) {
        const std::string command = sequence_command(setting);
        boot.add("sequence.stock." + setting.name,
                 Setting{"", setting.root, false}.prefix() + command);
        boot.add("sequence." + setting.name, setting.prefix() + "LD_PRELOAD=$PRELOAD " + command);
        // Apart, since describing the sets takes enough instructions to show in a count.
        boot.add("sequence.tiers." + setting.name,
                 setting.prefix() + preload + sequence_command(setting, 60));
    }
    const std::string fast = usual.prefix() + preload;
    boot.add("off", fast + "PAPIFAST_MODE=off ./scenarios armed_sets_make_no_system_call user");
    boot.add("verify", fast + "PAPIFAST_MODE=verify ./scenarios counts_survive_wraps any");
    // Stepping is slow, so each boot takes one way into the library.
    boot.add("edges", fast + user_events + (debian == 12 ? "" : "PAPIFAST_PATCH=off ") +
                          "./scenarios edges_are_fenced_and_a_read_is_not user");
    boot.add("one_call",
             denied.prefix() + preload + "./scenarios a_start_makes_one_system_call syscall");
    for (const Setting &setting : {usual, denied}) {
        for (const std::string name : {"empty_regions", "opens_for_user_access"}) {
            const std::string job = name + "." + setting.name;
            const std::string command = "./scenarios " + name + " any";
            if (name == "empty_regions" || !setting.user_access)
                boot.add(job + ".stock", setting.prefix() + command);
            boot.add(job, setting.prefix() + "LD_PRELOAD=$PRELOAD " + command);
        }
    }
    boot.add("untouched", "./scenarios untouched_page_faults stock");
}

guest::Boot &boot_of(int debian, bool two_cpus = false) {
    static std::map<std::pair<int, bool>, std::unique_ptr<guest::Boot>> boots;
    auto &boot = boots[{debian, two_cpus}];
    if (boot)
        return *boot;
    boot = std::make_unique<guest::Boot>(debian, Arguments{two_cpus ? "--smp=2" : "--smp=1"});
    // Lazy binding would add page faults and instructions to a first call.
    Arguments sources{"-Wall", "-Wextra", "-Werror", "-Wl,-z,now",
                      source_path("test/hardware/trap.c")};
    for (const std::string &path : list_directory(source_path("test/guest/scenarios")))
        if (path.ends_with(".c"))
            sources.push_back(path);
    boot->compile("scenarios", sources);
    boot->copy(source_path("test/guest/scenarios/user_events.csv"));
    for (const Scenario &scenario : scenarios)
        if (scenario.two_cpus == two_cpus)
            add_scenario(*boot, scenario, debian);
    if (!two_cpus)
        add_other_jobs(*boot, debian);
    return *boot;
}

struct Case {
    int debian;
    Scenario scenario;
};
std::ostream &operator<<(std::ostream &stream, const Case &test) {
    return stream << test.scenario.name;
}

std::vector<Case> cases(int debian) {
    std::vector<Case> all;
    for (const Scenario &scenario : scenarios)
        all.push_back({debian, scenario});
    return all;
}

void expect_finished(const Outcome &outcome) {
    EXPECT_TRUE(outcome.ok() && outcome.out.ends_with("finished\n")) << outcome;
}

// Some scenarios check only counts, which a slower tier would get right too.
void expect_tier(const Outcome &outcome, const Setting &setting, const std::string &excuse) {
    int in_tier = 0;
    for (const std::string &line : lines(outcome.err)) {
        const bool excused = !excuse.empty() && contains(line, excuse);
        in_tier += excused || contains(line, "tier " + setting.tier());
        EXPECT_TRUE(excused || !contains(line, setting.user_access ? "tier syscall" : "tier user"))
            << line;
    }
    EXPECT_GT(in_tier, 0) << outcome;
}

class Scenarios : public testing::TestWithParam<Case> {};

TEST_P(Scenarios, Hold) {
    const auto &[debian, scenario] = GetParam();
    guest::Boot &boot = boot_of(debian, scenario.two_cpus);
    SKIP_WITHOUT(boot);
    if (debian == 12)
        expect_finished(boot.outcome(scenario.name + ".stock"));
    for (const Setting &setting : settings) {
        if (!scenario.in_every_setting && setting.name != usual.name)
            continue;
        SCOPED_TRACE(setting.name);
        const Outcome outcome = boot.outcome(scenario.name + "." + setting.name);
        expect_finished(outcome);
        expect_tier(outcome, setting, scenario.leaves_user_tier);
    }
}

INSTANTIATE_TEST_SUITE_P(Papi70, Scenarios, testing::ValuesIn(cases(12)),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Papi71, Scenarios, testing::ValuesIn(cases(13)),
                         testing::PrintToStringParamName());

class Guest : public testing::TestWithParam<int> {
protected:
    void SetUp() override { SKIP_WITHOUT(boot_of(GetParam())); }
    static Outcome outcome(const std::string &job) { return boot_of(GetParam()).outcome(job); }
};

// A transcript's line: the call with its status and errno, and the values in quanta.
struct Step {
    std::string call;
    std::vector<long long> values;

    explicit Step(const std::string &line) {
        std::istringstream words(line);
        for (std::string word; !call.ends_with("= ") && words >> word;)
            call += word + " ";
        std::string status;
        words >> status >> std::ws;
        call += status;
        if (std::string label, error; words.peek() == 'e' && words >> label >> error)
            call += " errno " + error;
        for (long long value = 0; words >> value;)
            values.push_back(value);
        // An accum that adds exactly 0 leaves the driver's filler, which is not printed.
        values.resize(64, -7);
    }
};

// Work comes in pairs of quanta, so a lost piece shows as 2 or more. The calls' own cost, which
// differs by design, can only tip the rounding by 1.
void expect_same_transcript(const Arguments &fast, const Arguments &stock) {
    ASSERT_EQ(fast.size(), stock.size());
    int counted = 0;
    for (std::size_t i = 0; i < stock.size(); i++) {
        const Step ours(fast[i]);
        const Step theirs(stock[i]);
        const auto close = [](long long a, long long b) { return std::abs(a - b) <= 1; };
        ASSERT_TRUE(ours.call == theirs.call &&
                    std::ranges::equal(ours.values, theirs.values, close))
            << "step " << i << "\n  papifast: " << fast[i] << "\n  stock:    " << stock[i];
        counted += theirs.values[0] > 0;
    }
    EXPECT_GE(counted, 20);
}

TEST_P(Guest, RandomCallsGiveStockPapisTranscript) {
    for (const Setting &setting : settings) {
        SCOPED_TRACE(setting.name + ": " + sequence_command(setting));
        const Outcome stock = outcome("sequence.stock." + setting.name);
        const Outcome fast = outcome("sequence." + setting.name);
        ASSERT_TRUE(stock.ok() && stock.out.ends_with("end\n")) << stock;
        EXPECT_TRUE(fast.ok()) << fast;
        expect_same_transcript(lines(fast.out), lines(stock.out));
        const Outcome tiers = outcome("sequence.tiers." + setting.name);
        EXPECT_TRUE(contains(tiers.err, "tier " + setting.tier())) << tiers;
    }
}

TEST_P(Guest, VerboseNamesWhyASetLeftTheUserTier) {
    for (const auto &[job, reason] :
         {std::pair{"armed_sets_make_no_system_call.root_denied", "denied"},
          {"locked_memory_runs_out.root", "mmap"},
          {"software_events_mix_with_hardware.root", "software event"},
          {"attached_and_inherited_sets_count_the_child.root", "attached"},
          {"attached_and_inherited_sets_count_the_child.root", "inherit"}})
        EXPECT_TRUE(contains(outcome(job).err, reason)) << job << ": " << outcome(job);
}

TEST_P(Guest, VerifyModeAgreesWithTheKernelAcrossWraps) {
    const Outcome verified = outcome("verify");
    ASSERT_TRUE(verified.ok()) << verified;
    EXPECT_TRUE(contains(verified.err, " reads checked, 0 disagreements")) << verified;
    EXPECT_FALSE(contains(verified.err, "verify: 0 reads")) << verified;
}

TEST_P(Guest, EdgesAreFencedAndAReadIsNot) {
    expect_finished(outcome("edges"));
}

TEST_P(Guest, WithoutUserAccessAStartMakesOneSystemCall) {
    expect_finished(outcome("one_call"));
}

// The "NAME NUMBER" lines of a scenario.
std::map<std::string, long> figures(const Outcome &outcome) {
    expect_finished(outcome);
    std::map<std::string, long> all;
    std::istringstream words(outcome.out);
    std::string name;
    for (long number = 0; words >> name >> number;)
        all[name] = number;
    return all;
}

TEST_P(Guest, NoEmptyRegionCountsMoreThanStock) {
    constexpr size_t uses = 12, edges = 7, events = 1 + 2 + 5;
    for (const Setting &setting : {usual, denied}) {
        const auto stock = figures(outcome("empty_regions." + setting.name + ".stock"));
        const auto fast = figures(outcome("empty_regions." + setting.name));
        ASSERT_EQ(stock.size(), uses * edges * events);
        ASSERT_EQ(fast.size(), stock.size());
        for (const auto &[region, count] : fast) {
            SCOPED_TRACE(setting.name + "." + region);
            EXPECT_GT(count, 0);
            EXPECT_LE(count, stock.at(region));
        }
        if (setting.user_access) {
            EXPECT_LT(2 * fast.at("reused.start-stop.1_of_1"),
                      stock.at("reused.start-stop.1_of_1"));
        }
    }
}

TEST_P(Guest, UserAccessIsAskedForOnlyWhereItIsOn) {
    const auto on = figures(outcome("opens_for_user_access.root"));
    const auto off = figures(outcome("opens_for_user_access.root_denied"));
    const auto stock = figures(outcome("opens_for_user_access.root_denied.stock"));
    EXPECT_GT(on.at("opens"), 0);
    EXPECT_EQ(on.at("for_user_access"), on.at("opens"));
    EXPECT_EQ(off, stock);
}

TEST_P(Guest, ScenariosFailWithoutTheFastPath) {
    EXPECT_TRUE(contains(outcome("off").err, "system_calls() - before is")) << outcome("off");
    EXPECT_TRUE(outcome("untouched").ok()) << outcome("untouched");
}

INSTANTIATE_TEST_SUITE_P(Papi70, Guest, testing::Values(12));
INSTANTIATE_TEST_SUITE_P(Papi71, Guest, testing::Values(13));

// Runs papi_examples.py, which fails unless all that passes on stock PAPI passes with papifast.
void expect_examples_pass(Arguments arguments, const Environment &environment,
                          const Arguments &accelerated) {
    arguments.insert(arguments.begin(),
                     {source_path("test/guest/papi_examples.py"), "--timeout=120"});
    arguments.insert(arguments.end(), accelerated.begin(), accelerated.end());
    const Outcome outcome = run({arguments, environment, "", "", 1200});
    if (outcome.status == 77)
        GTEST_SKIP() << outcome.err;
    EXPECT_TRUE(outcome.ok()) << outcome;
    for (std::string name : accelerated) {
        name.resize(56, ' ');
        EXPECT_TRUE(contains(outcome.out, name + "both passed, accelerated")) << outcome;
    }
}

TEST(PapisOwnTests, QuickOnesPassInTheGuest) {
    expect_examples_pass({"ctests/attach_cpu", "ctests/forkexec2", "ctests/multiattach2",
                          "ctests/overflow", "ctests/profile"},
                         {},
                         {"ctests/first", "ctests/johnmay2", "ctests/mendes-alt",
                          "ctests/remove_events", "ctests/reset", "ctests/serial_hl",
                          "ctests/zero_fork", "ctests/zero_omp", "ctests/zero_pthreads",
                          "validation_tests/papi_tot_ins"});
}

TEST(PapisOwnTests, FortranOnesPassOnTheHost) {
    const bool real = hardware_rig().unavailable.empty();
    const Rig &rig = real ? hardware_rig() : simulated_rig();
    SKIP_WITHOUT(rig);
    const Environment simulated{{"LIBPFM_FORCE_PMU", "skl"}, {"SIMPMU_TICK", "1000"}};
    expect_examples_pass(
        {"--host", library_path(), "--beneath", real ? "" : simulator_path(), "ftests"},
        real ? Environment{} : simulated, {"ftests/accum", "ftests/openmp", "ftests/zero"});
}

} // namespace
