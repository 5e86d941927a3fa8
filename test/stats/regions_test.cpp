// What the library records of regions, as the report names them.
#include "guest/boot.hpp"
#include "report/report.hpp"
#include "stats/recording.hpp"

#include <cmath>
#include <csignal>

namespace stats_test {
namespace {

using papifast::Report;
using papifast::ReportRegion;

const std::string every_pair = "start_to_stop read_to_read reset_to_read reset_to_accum";
const std::string shared_kernel = build_path("test/stats/kernel");
const std::string static_kernel = build_path("test/stats/kernel-static");

// The one within a function, between two kinds of call, that counted the most.
const ReportRegion &region_in(const Report &report, const std::string &function, unsigned begin,
                              unsigned end) {
    const ReportRegion *found = nullptr;
    for (const ReportRegion *region : report.regions) {
        const auto &place = region->first.place;
        if (place && place->begin.where.function == function &&
            place->end.where.function == function && place->begin.call == begin &&
            place->end.call == end &&
            (found == nullptr || region->second.totals[0] > found->second.totals[0]))
            found = region;
    }
    if (found == nullptr)
        throw std::runtime_error("no such region in " + function);
    return *found;
}

void expect_region(const ReportRegion &region, unsigned passes, double faults) {
    SCOPED_TRACE(region.first.name());
    EXPECT_EQ(region.second.count, passes);
    EXPECT_NEAR(region.second.totals[0], faults, 0.05 * faults);
    EXPECT_GT(region.second.ns, 0);
    EXPECT_TRUE(contains(region.first.name(), " (kernel.c:"));
}

void expect_every_pair(const Report &report) {
    expect_region(region_in(report, "start_to_stop", PAPIFAST_CALL_START, PAPIFAST_CALL_STOP), 3,
                  300);
    expect_region(region_in(report, "read_to_read", PAPIFAST_CALL_READ, PAPIFAST_CALL_READ), 4,
                  800);
    expect_region(region_in(report, "reset_to_read", PAPIFAST_CALL_RESET, PAPIFAST_CALL_READ), 5,
                  400);
    expect_region(region_in(report, "reset_to_accum", PAPIFAST_CALL_RESET, PAPIFAST_CALL_ACCUM), 6,
                  600);
}

class Regions : public Recording {
protected:
    Outcome kernel(const std::string &steps, const Environment &more = {},
                   const std::string &program = shared_kernel) const {
        return run({joined({program}, words(steps)), preloaded() + more});
    }

    Report report(papifast::Split split = papifast::Split::none) const {
        return {{logs}, {.split = split, .trend = {}, .names_regions = true}};
    }
};

class RegionsByWay : public Regions, public testing::WithParamInterface<std::string> {
protected:
    void SetUp() override {
        Regions::SetUp();
        if (GetParam() == "static" && access(static_kernel.c_str(), X_OK) != 0)
            GTEST_SKIP() << "needs libpapi.a";
    }

    void take(const std::string &steps, Environment more = {}) const {
        if (GetParam() == "unpatched")
            more["PAPIFAST_PATCH"] = "off";
        else if (GetParam() == "verify")
            more["PAPIFAST_MODE"] = "verify";
        else if (GetParam() == "forwarded")
            more["PAPIFAST_MODE"] = "off";
        const Outcome outcome =
            kernel(steps, more, GetParam() == "static" ? static_kernel : shared_kernel);
        EXPECT_TRUE(outcome.ok()) << outcome;
    }
};
INSTANTIATE_TEST_SUITE_P(Ways, RegionsByWay,
                         testing::Values("shared", "static", "unpatched", "verify", "forwarded"),
                         [](const auto &way) { return way.param; });

TEST_P(RegionsByWay, EachPairOfCallsCountsItsOwnWork) {
    take(every_pair);
    expect_every_pair(report());
}

TEST_P(RegionsByWay, PapisOwnCallsBelongToTheProgram) {
    take("fortran high_level",
         {{"PAPI_EVENTS", "perf::PAGE-FAULTS"}, {"PAPI_OUTPUT_DIRECTORY", scratch.path()}});
    const Report found = report();
    expect_region(region_in(found, "fortran", PAPIFAST_CALL_START, PAPIFAST_CALL_READ), 2, 200);
    expect_region(region_in(found, "high_level", PAPIFAST_CALL_READ_TS, PAPIFAST_CALL_READ_TS), 7,
                  700);
    for (const ReportRegion *region : found.regions)
        EXPECT_EQ(occurrences(region->first.name(), "kernel.c:"), 1) << region->first.name();
}

TEST_F(Regions, ATailCallStaysInItsFunction) {
    ASSERT_TRUE(kernel("tail_calls").ok());
    const Report found = report();
    EXPECT_EQ(found.regions.size(), 1U);
    expect_region(region_in(found, "ends_with_stop", PAPIFAST_CALL_START, PAPIFAST_CALL_STOP), 2,
                  200);
}

TEST_F(Regions, OutliveAKill) {
    EXPECT_EQ(kernel(every_pair + " killed").signal, SIGKILL);
    ASSERT_TRUE(run(tool({"collect"})).ok());
    EXPECT_TRUE(only_log().incomplete);
    expect_every_pair(report());
}

TEST_F(Regions, ThoseThatDoNotFitAreSummedAsOther) {
    std::istringstream given(kernel("many").out);
    const Report found = report();
    papifast::Totals sum(2);
    std::uint64_t passes = 0, other = 0;
    for (const ReportRegion *region : found.regions) {
        passes += region->second.count;
        other += region->first.place ? 0 : region->second.count;
        for (std::size_t event = 0; event < sum.size(); ++event)
            sum[event] += region->second.totals[event];
    }
    papifast::Totals expected(2);
    given >> expected[0] >> expected[1];
    EXPECT_GE(expected[0], 64 * 64);
    EXPECT_EQ(sum, expected);
    EXPECT_EQ(found.sets.begin()->second.totals, expected);
    EXPECT_EQ(passes, 2 * 64 * 64 + 1U);
    EXPECT_GT(other, passes / 2);
    EXPECT_GT(only_log().threads.at(0).regions.size(), 400U);
}

TEST_F(Regions, SampledCallsGiveTotalsAndNoRegions) {
    ASSERT_TRUE(kernel(every_pair, {{"PAPIFAST_SAMPLE", "8"}}).ok());
    const Report found = report();
    EXPECT_TRUE(found.regions.empty());
    EXPECT_NEAR(found.sets.begin()->second.totals[0], 2150, 50);
}

TEST_F(Regions, ASampledSetKeepsItsLastReadWhenNeverStopped) {
    const Log log =
        log_of("start touch 300 stop start touch 200 read 1", {{"PAPIFAST_SAMPLE", "8"}});
    EXPECT_NEAR(log.sets.at(0).totals.at(0), 500, 10);
}

TEST_F(Regions, EachThreadHasItsOwnTotals) {
    ASSERT_TRUE(kernel("threads").ok());
    const Report found = report(papifast::Split::thread);
    std::set<long> hundreds;
    for (const auto &[thread, totals] : found.sets.begin()->second.groups)
        hundreds.insert(std::lround(totals[0] / 100));
    EXPECT_EQ(hundreds, (std::set<long>{1, 3}));
}

TEST_F(Regions, TheOpeningNamesTheCostliestAndTheBusiestRank) {
    for (int rank = 0; rank < 4; ++rank)
        kernel(every_pair, {{"PMI_RANK", std::to_string(rank)},
                            {"SCALE", rank == 2 ? "100" : "25"},
                            {"SECOND_EVENT", "perf::MAJOR-FAULTS"}});
    const std::string text = run(tool({"report", logs})).out;
    EXPECT_TRUE(text.starts_with("The costliest region is read_to_read (kernel.c:")) << text;
    EXPECT_TRUE(contains(text.substr(0, text.find("\n\n")), "\nRank 2 on ")) << text;
}

TEST_F(Regions, AStrippedProgramGetsModuleAndOffset) {
    ASSERT_TRUE(run({{"strip", "-o", scratch / "bare", shared_kernel}}).ok());
    ASSERT_TRUE(kernel("start_to_stop", {}, scratch / "bare").ok());
    EXPECT_TRUE(report().regions.at(0)->first.name().starts_with("bare+0x"));
}

TEST_F(Regions, ASetIsLoggedOnceInItsTrueTier) {
    const Rig &rig = simulated_rig();
    SKIP_WITHOUT(rig);
    const Log log = log_of("start read 3 stop start stop",
                           rig.fast + Environment{{"FIRST_EVENT", rig.events[0]},
                                                  {"SECOND_EVENT", rig.events[1]},
                                                  {"PAPIFAST_MODE", "syscall"}});
    ASSERT_EQ(log.sets.size(), 1U);
    EXPECT_EQ(log.sets[0].tier, PAPIFAST_TIER_SYSCALL);
    EXPECT_EQ(log.sets[0].reason_code, PAPIFAST_REASON_MODE_SYSCALL);
    for (const auto &[key, histogram] : log.histograms)
        EXPECT_EQ(key.tier, PAPIFAST_TIER_SYSCALL) << papifast_call_name(key.call);
}

TEST_F(Regions, VerifysResultOpensTheReport) {
    const Rig &rig = simulated_rig();
    SKIP_WITHOUT(rig);
    record("start read 200 stop", rig.fast + Environment{{"FIRST_EVENT", rig.events[0]},
                                                         {"SECOND_EVENT", rig.events[1]},
                                                         {"PAPIFAST_MODE", "verify"}});
    EXPECT_GE(only_log().verify.value_or(papifast_verify{}).checked, 2 * 200U);
    const std::string text = run(tool({"report", logs})).out;
    EXPECT_TRUE(text.starts_with("PAPIFAST_MODE=verify checked")) << text;
    EXPECT_FALSE(contains(text, "Fix:")) << text;
}

class Overhead : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Guest, Overhead, testing::Values("zen2", "arm64"),
                         [](const auto &pmu) { return pmu.param; });

unsigned call_named(const std::string &name) {
    unsigned call = 0;
    while (call < PAPIFAST_CALLS && papifast_call_name(call) != "PAPI_" + name)
        ++call;
    return call;
}

// `printed` has a line for each empty region: its function, and its count of instructions.
void expect_estimates(const std::string &printed, const std::string &logs, int expected) {
    const Report report({logs}, {.trend = {}, .names_regions = true});
    std::istringstream input(printed);
    int regions = 0;
    std::string function;
    for (double real = 0; input >> function >> real; ++regions) {
        const std::string calls = function.substr(function.find('_') + 1);
        const std::size_t middle = calls.ends_with("_ts") ? calls.size() / 2 : calls.find('_');
        const papifast::RegionSum &sum =
            region_in(report, function, call_named(calls.substr(0, middle)),
                      call_named(calls.substr(middle + 1)))
                .second;
        EXPECT_GE(sum.count, 199U) << function;
        EXPECT_NEAR(sum.estimates.at(0) / sum.count, real, 0.05 * real) << function;
        EXPECT_NEAR(sum.totals[0] / sum.count, real, 0.05 * real) << function;
    }
    EXPECT_EQ(regions, expected);
}

TEST_P(Overhead, IsEstimatedWithinFivePercentOfAnEmptyRegion) {
    guest::Boot boot(guest::Machine{.pmu = GetParam()});
    SKIP_WITHOUT(boot);
    const TempDir scratch;
    const std::string program =
        GetParam() == "arm64"
            ? boot.compile("kernel", {"-g", "-Wl,-z,now", source_path("test/stats/kernel.c")})
            : shared_kernel;
    // The report finds a program's symbols at the path that it ran from.
    boot.mirror(program);
    std::map<std::string, std::string> jobs{
        {"user", program + " empty"},
        {"syscall", "PAPIFAST_MODE=syscall " + program + " empty"},
        {"forward", "PAPIFAST_MODE=off " + program + " empty"},
        {"fortran", program + " fortran_read_read"}};
    if (GetParam() != "arm64" && access(static_kernel.c_str(), X_OK) == 0) {
        boot.mirror(static_kernel);
        jobs["static"] = static_kernel + " empty";
    }
    const char *settings =
        " FIRST_EVENT=PAPI_TOT_INS SECOND_EVENT=PAPI_TOT_CYC LD_PRELOAD=$PRELOAD ";
    for (const auto &[job, command] : jobs) {
        boot.add(job, ("PAPIFAST_STATS=logs/" + job).append(settings).append(command));
        boot.add(job + ".log", "cat logs/" + job + "/*");
    }
    for (const auto &[job, command] : jobs) {
        SCOPED_TRACE(job);
        const Outcome outcome = boot.outcome(job);
        ASSERT_TRUE(outcome.ok()) << outcome;
        write_file(scratch / job, boot.outcome(job + ".log").out);
        EXPECT_EQ(papifast_tier_name(papifast::read_log(scratch / job).sets.at(0).tier),
                  job == "static" || job == "fortran" ? "user" : job);
        expect_estimates(outcome.out, scratch / job, job == "fortran" ? 1 : 8);
    }
}

} // namespace
} // namespace stats_test
