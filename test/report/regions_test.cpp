// Regions in the report, on logs whose answers are known.
#include "fixture.hpp"

#include <papifast/reason.h>

namespace {

// A long region whose work is `scale` times the usual, a short one, and some that did not fit.
Writer regions_log(std::int32_t rank = -1, std::int64_t scale = 1, std::uint64_t shift = 0,
                   const std::string &program = "/gone/app") {
    Writer log(static_cast<std::uint32_t>(200 + rank + 10 * scale), rank);
    log.module(1, program, "build" + std::to_string(shift));
    log.set(PAPIFAST_TIER_USER, "", {{"PAPI_L1_DCM", 57}, {"PAPI_TOT_INS", 9000 * scale + 1200}});
    log.thread(1).reads({{30, 60}});
    log.region(0x200 + shift, 10, 1000, {2, 1000}, {0, 80});
    log.region(0x100 + shift, 5, 8000, {50, 9000 * scale}, {0, 80});
    return log.region(0, 3, 1000, {5, 200});
}

TEST_F(Report, OpensWithTheCostliestRegionAndThoseThatAreMostlyOverhead) {
    save(regions_log());
    const std::string text = report({});
    EXPECT_TRUE(text.starts_with("The costliest region is app+0x100-0x110: 8 us, 80.0%")) << text;
    expect_words(text, {"the measuring itself is 80.0% of PAPI_TOT_INS in app+0x200-0x210.",
                        "app+0x100-0x110 start-stop 5 8 us 80.0% PAPI_L1_DCM 50 10 0.0% "
                        "PAPI_TOT_INS 9,000 1.8k 4.4%",
                        "other 3 1 us 10.0% PAPI_L1_DCM 5 1.67 -"});
    expect_json({}, {{"regions.#", "3"},
                     {"regions.0.name", "app+0x100-0x110"},
                     {"regions.0.begin.call", "PAPI_start"},
                     {"regions.0.end.address", "0x110"},
                     {"regions.0.count", "5"},
                     {"regions.0.events.1", "PAPI_TOT_INS"},
                     {"regions.0.totals.1", "9000"},
                     {"regions.0.overhead.1", "400"},
                     {"regions.1.name", "other"},
                     {"regions.1.overhead.0", "null"}});
    expect_words(report({"--by", "region", "--format", "csv"}),
                 {"region,begin,begin_call,end,end_call,count,ns,event,total,overhead",
                  "app+0x200-0x210,app+0x200,PAPI_start,app+0x210,PAPI_stop,10,1000.0,"
                  "PAPI_TOT_INS,1000,800",
                  "other,,,,,3,1000.0,PAPI_TOT_INS,200, "});
    expect_words(report({"--format", "html"}), {"PAPI_TOT_INS, by region", "overhead: 800, 80.0%"});
}

TEST_F(Report, ARegionsNameStaysText) {
    save(regions_log(-1, 1, 0, "/gone/=<b>,\x1b[2J"));
    EXPECT_FALSE(contains(report({}), "\x1b"));
    EXPECT_FALSE(contains(report({"--format", "html"}), "<b>,"));
    EXPECT_FALSE(contains(report({"--by", "region", "--format", "csv"}), "\n="));
}

TEST_F(Report, NamesTheRankThatDidTheMostWork) {
    for (int rank = 0; rank < 8; ++rank)
        save(regions_log(rank, rank == 5 ? 4 : 1));
    expect_words(report({}), {"Rank 5 on node1 did the most work: 37.2k PAPI_TOT_INS, 3.65 times "
                              "the median. Its excess is greatest in app+0x100-0x110.",
                              "PAPI_TOT_INS in app+0x100-0x110 9k 9k 36k rank 5 on node1 2.91"});
    expect_words(report({"--by", "rank"}), {"Event totals by rank", "rank 5 37,200 34.3%"});
    expect_json({"--by", "rank"}, {{"event_sets.0.groups.5.totals.1", "37200"},
                                   {"regions.0.groups.5.rank", "5"},
                                   {"regions.0.groups.5.totals.1", "36000"}});
    expect_words(report({"--by", "rank,region", "--format", "csv"}), {"PAPI_TOT_INS,36000,400,5 "});
}

TEST_F(Report, ALogWithoutRegionsStillSplitsItsTotals) {
    save(example(100, 3));
    expect_json({"--by", "rank"}, {{"regions.#", "0"}, {"event_sets.0.groups.0.totals.1", "3000"}});
    expect_words(report({"--by", "rank,region", "--format", "csv"}),
                 {"other,,,,,0,0.0,PAPI_TOT_INS,3000,,3"});
    expect_words(report({"--by", "region"}), {"No log has a region."});
}

TEST_F(Report, ATrendFollowsARegionAcrossBuilds) {
    for (std::int64_t n = 1; n <= 4; ++n)
        save(regions_log(-1, n, 0x1000 * n).tag("n", std::to_string(n)));
    expect_words(report({"--trend", "n"}), {"PAPI_TOT_INS in region[1-2] linear 1.000 9k 36k"});
}

TEST_F(Report, SaysWhenAFewStallsAreMostOfTheTime) {
    save(Writer(1).thread(1).reads({{20, 1000}, {2'000'000, 2}}));
    expect_words(report({}), {"Most of the time in PAPI, 99.5%, is 2 stalls"});
    save(Writer(2).thread(1).reads({{20, 1'000'000}}));
    EXPECT_FALSE(contains(report({}), "stall"));
}

TEST_F(Report, AFixFollowsTheReasonsCodeAndNotItsWords) {
    save(Writer(1).set(PAPIFAST_TIER_FORWARD, "a software event", {{"E", 1}},
                       PAPIFAST_REASON_INHERITED));
    expect_json({}, {{"findings.1.fix", papifast_reason_fix(PAPIFAST_REASON_INHERITED)},
                     {"event_sets.0.reason_code", "INHERITED"}});
}

TEST_F(Report, AVerifyRunIsJudgedByItsDisagreements) {
    Writer log(1);
    log.process.mode = PAPIFAST_MODE_VERIFY;
    log.set(PAPIFAST_TIER_USER, "", {{"E", 1}})
        .add(PAPIFAST_SECTION_VERIFY, raw(papifast_verify{900, 3}));
    save(log.thread(1).calls(PAPIFAST_CALL_READ, PAPIFAST_TIER_SYSCALL, {{900'000, 900}}));
    expect_words(report({}), {"checked 900 values", "found 3 disagreements", "Do not trust"});
    expect_json({}, {{"findings.#", "2"}, {"findings.1.kind", "verify"}});
}

} // namespace
