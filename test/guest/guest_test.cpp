// The shipped library on real kernels. guests.hpp says what runs where.
#include "guest/guests.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

namespace guest {
namespace {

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
    EXPECT_TRUE(contains(outcome.err, excuse.empty() && !setting.user_access ? "denied" : excuse))
        << outcome;
}

struct Case {
    Guest guest;
    Scenario scenario;
};
std::ostream &operator<<(std::ostream &stream, const Case &test) {
    return stream << test.guest << '_' << test.scenario.name;
}

std::vector<Case> cases() {
    std::vector<Case> all;
    for (const Guest &guest : guests)
        for (const Scenario &scenario : scenarios)
            if ((scenario.runs & guest.runs) != 0)
                all.push_back({guest, scenario});
    return all;
}

class Scenarios : public testing::TestWithParam<Case> {};

TEST_P(Scenarios, Hold) {
    const auto &[guest, scenario] = GetParam();
    Boot &boot = boot_of(guest);
    SKIP_WITHOUT(boot);
    for (const Setting &setting : settings_of(guest, scenario)) {
        SCOPED_TRACE(setting.name);
        const Outcome outcome = boot.outcome(scenario.name + "." + setting.name);
        expect_finished(outcome);
        expect_tier(outcome, setting, scenario.leaves_user_tier);
        if (outcome.ok() && runs_on_stock(guest, scenario)) {
            const Outcome stock = boot.outcome(scenario.name + ".stock");
            expect_finished(stock);
            EXPECT_EQ(outcome.out, stock.out);
        }
    }
}

INSTANTIATE_TEST_SUITE_P(, Scenarios, testing::ValuesIn(cases()),
                         testing::PrintToStringParamName());

class InGuest : public testing::TestWithParam<Guest> {
protected:
    void SetUp() override { SKIP_WITHOUT(boot_of(GetParam())); }
    static Outcome outcome(const std::string &job) { return boot_of(GetParam()).outcome(job); }
};

// Those guests that make any of the runs.
#define SUITE_FOR(Suite, any_of)                                                                   \
    struct Suite : InGuest {}; /* NOLINT(bugprone-macro-parentheses) */                            \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(guests_with(any_of)),                      \
                             testing::PrintToStringParamName())
SUITE_FOR(Differential, full | smoke);
SUITE_FOR(Library, full);
SUITE_FOR(Arm64Library, only_arm64);
SUITE_FOR(Regions, regions);
SUITE_FOR(Parking, only_x86);
SUITE_FOR(Emulator, only_x86);
SUITE_FOR(RealCounters, only_x86);
SUITE_FOR(Advice, only_x86 | hybrid);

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

TEST_P(Differential, RandomCallsGiveStockPapisTranscript) {
    for (const Setting &setting : sequence_settings(GetParam())) {
        SCOPED_TRACE(setting.name + ": " + sequence_command(GetParam(), setting));
        const Outcome stock = outcome("sequence.stock." + setting.name);
        const Outcome fast = outcome("sequence." + setting.name);
        ASSERT_TRUE(stock.ok() && stock.out.ends_with("end\n")) << stock;
        EXPECT_TRUE(fast.ok()) << fast;
        expect_same_transcript(lines(fast.out), lines(stock.out));
        const Outcome tiers = outcome("sequence.tiers." + setting.name);
        EXPECT_TRUE(contains(tiers.err, "tier " + setting.tier())) << tiers;
    }
}

TEST_P(Library, VerifyModeAgreesWithTheKernelAcrossWraps) {
    const Outcome verified = outcome("verify");
    ASSERT_TRUE(verified.ok()) << verified;
    EXPECT_TRUE(contains(verified.err, " reads checked, 0 disagreements")) << verified;
    EXPECT_FALSE(contains(verified.err, "verify: 0 reads")) << verified;
}

TEST_P(Library, EdgesAreFencedAndAReadIsNot) {
    expect_finished(outcome("edges"));
}

TEST_P(Library, WithoutUserAccessAStartMakesOneSystemCall) {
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

// A set is hot from its third region, if it is in the user tier, is not filled anew, and need not
// give up its counters to another.
bool is_hot(const std::string &region) {
    const std::string use = region.substr(0, region.find('.'));
    return !contains(region, ".first_") && !contains(region, ".second_") &&
           (use == "reused" || (use == "alternating" && !region.ends_with("_of_5")) ||
            use == "multiplexed" || use == "multiplexed_alternating");
}

TEST_P(Regions, EmptyOnesCountNoMoreThanStockIfHotAndAtMost200MoreIfNot) {
    constexpr size_t uses = 12, edges = 7, events = 1 + 2 + 5;
    for (const Setting &setting : {usual, denied}) {
        const auto stock = figures(outcome("empty_regions." + setting.name + ".stock"));
        const auto fast = figures(outcome("empty_regions." + setting.name));
        ASSERT_EQ(stock.size(), uses * edges * events);
        ASSERT_EQ(fast.size(), stock.size());
        std::ostringstream misses;
        for (const auto &[region, count] : fast) {
            const long allowance = setting.user_access && is_hot(region) ? 0 : 200;
            if (count <= 0 || count > stock.at(region) + allowance)
                misses << region << ": " << count << ", for stock's " << stock.at(region) << " + "
                       << allowance << '\n';
        }
        EXPECT_TRUE(misses.str().empty()) << setting.name << ":\n" << misses.str();
        if (setting.user_access) { // So the fast path ran.
            EXPECT_LT(2 * fast.at("reused.start-stop.1_of_1"),
                      stock.at("reused.start-stop.1_of_1"));
        }
    }
}

TEST_P(Parking, CostsTheProgramLittle) {
    const auto stock = figures(outcome("costs_of_parking.root.stock"));
    const auto fast = figures(outcome("costs_of_parking.root"));
    const auto ratio = [&](const std::string &name) {
        return static_cast<double>(fast.at(name)) / static_cast<double>(stock.at(name));
    };
    EXPECT_GT(ratio("round_trip.1_pairs"), 1.05); // So it was parked.
    for (const std::string parked : {"1_pairs", "2_pairs", "3_pairs", "many_sets"})
        EXPECT_LT(ratio("round_trip." + parked), 2) << parked;
    EXPECT_LT(ratio("page_fault.many_sets"), 1.25);
    EXPECT_EQ(fast.at("profiler.1_pairs"), 100);
    for (const std::string parked : {"2_pairs", "3_pairs"})
        EXPECT_GE(fast.at("profiler." + parked), 20) << parked;
}

TEST_P(Arm64Library, UserAccessIsAskedForOnlyWhereItIsOn) {
    const auto on = figures(outcome("opens_for_user_access.root"));
    const auto off = figures(outcome("opens_for_user_access.root_denied"));
    const auto stock = figures(outcome("opens_for_user_access.root_denied.stock"));
    EXPECT_GT(on.at("opens"), 0);
    EXPECT_EQ(on.at("for_user_access"), on.at("opens"));
    EXPECT_EQ(off, stock);
}

TEST_P(Library, ScenariosFailWithoutTheFastPath) {
    EXPECT_TRUE(contains(outcome("off").err, "made is")) << outcome("off");
}

TEST_P(Arm64Library, AnUntouchedControlPageWouldFault) {
    expect_finished(outcome("untouched"));
}

TEST_P(Advice, NamesASwitchThatExists) {
    const Outcome advice = outcome("advice");
    EXPECT_TRUE(advice.ok() && contains(advice.out, "/rdpmc")) << advice;
}

TEST_P(Emulator, CountsExactly) {
    const Outcome check = outcome("check");
    EXPECT_TRUE(check.ok() && contains(check.out, "ok the estimate")) << check;
}

// The host's test programs find real counters in the guest. None of these tests may skip.
void expect_passed(const Outcome &outcome, int tests) {
    EXPECT_TRUE(outcome.ok() && occurrences(outcome.out, "[       OK ]") == tests) << outcome;
}

TEST_P(RealCounters, TheLibrarysTestsPass) {
    expect_passed(outcome("real_counters"), 3);
}

TEST_P(RealCounters, DoctorsTestPasses) {
    if (!has_the_command())
        GTEST_SKIP() << "the command is not built";
    expect_passed(outcome("real_doctor"), 1);
}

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
} // namespace guest
