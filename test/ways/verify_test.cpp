// PAPIFAST_MODE=verify judges the values that the program is given, by every way in.
#include "ways.hpp"

namespace ways {
namespace {

using Verify = WithArchives;

const Environment verify{{"PAPIFAST_MODE", "verify"}};

struct Verdict {
    long checked = -1;
    long disagreements = -1;
};

Verdict verdict_of(const Report &report) {
    Verdict verdict;
    for (const auto &line : messages(report))
        sscanf(line.c_str(), "papifast: verify: %ld reads checked, %ld", &verdict.checked,
               &verdict.disagreements);
    return verdict;
}

void expect_no_alarm(const Conditions &conditions, const std::string &features) {
    SCOPED_TRACE(features);
    for (const auto &runs :
         compare_sequences(conditions.with(verify), features, 2, skylake_events(), {0, 0})) {
        EXPECT_GT(verdict_of(runs.fast).checked, 200) << runs.fast.err;
        EXPECT_EQ(verdict_of(runs.fast).disagreements, 0) << runs.fast.err;
    }
}

TEST_F(Verify, RightValuesRaiseNoAlarm) {
    expect_no_alarm(simulator(), most_features + "h");
    expect_no_alarm(with_sequence({built("sequence-fixed")}), most_features);
    for (const Environment &setting :
         {Environment{{"PAPIFAST_PATCH", "off"}}, Environment{{"PAPIFAST_STOP", "real"}}})
        expect_no_alarm(simulator().with(setting), "semth");
    expect_no_alarm(simulator().with({{"SIMPMU_RDPMC", "0"}}), "semt");
}

// No hook can survive that, but the first start notices it.
TEST_F(Verify, ASetIsForwardedIfAToolGoesRoundAHook) {
    const Conditions conditions = simulator().with({{"PAPIFAST_VERBOSE", "1"}});
    const Report fast = compare({built("rebinder"), "bypass", "first"}, conditions).fast;
    EXPECT_TRUE(announces(fast, "forward", "imports")) << fast;
}

TEST_F(Verify, WrongValuesReachTheReport) {
    const TempDir logs;
    const Conditions conditions =
        simulator().with(verify).with({{"PAPIFAST_STATS", logs.path()}, {"SIMPMU_LIE", "1"}});
    const Report report = finish(scenario("every_call"), conditions.for_fast());
    EXPECT_GT(verdict_of(report).disagreements, 10) << report;

    const Report mended =
        compare({built("rebinder"), "replace", "first"}, simulator().with(verify)).fast;
    EXPECT_GT(verdict_of(mended).checked, 10) << mended;
    EXPECT_EQ(verdict_of(mended).disagreements, 0) << mended;

    const std::string command = build_path("src/tool/papifast");
    if (!exists(command))
        GTEST_SKIP() << "the command was not built, so its findings are not checked";
    const Outcome findings = run({{command, "report", logs.path()}});
    const std::string number = std::to_string(verdict_of(report).disagreements);
    EXPECT_TRUE(contains(findings.out, " " + number + " disagreements")) << findings;
}

} // namespace
} // namespace ways
