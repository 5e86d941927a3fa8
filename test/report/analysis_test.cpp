// The spread across ranks, phases and trends, on logs whose answers are known.
#include "fixture.hpp"

namespace {

TEST_F(Report, NamesTheWorstRankAndTheMissingOnes) {
    for (const int rank : {0, 1, 2, 6, 7}) {
        Writer log(100 + rank, rank);
        log.host = "node" + std::to_string(rank);
        save(log.thread(1).calls(PAPIFAST_CALL_READ, rank == 6 ? 1 : 0,
                                 {{rank == 6 ? 60 : 20, 1000}}));
    }
    expect_words(report({}),
                 {"The worst of 5 ranks is rank 6 on node6: 60 us in PAPI calls, 3.00 times",
                  "calls below the user tier 0 0 1k rank 6 on node6",
                  "PAPI_read p50 20 ns 20 ns 60 ns rank 6", "Ranks without a log: 3-5."});
    expect_json({}, {{"rank_spread.0.worst_rank", "6"}, {"rank_spread.0.median", "20000.0"}});
}

// Forty intervals with some noise. During a warm-up, calls are few and slow and memory grows.
Writer timeline_log(std::uint32_t pid, std::uint64_t warm_up, bool memory_only = false) {
    constexpr std::uint64_t step = 100'000'000;
    Writer log(pid);
    log.thread(pid).reads({{30, 1}});
    for (std::uint64_t i = 0; i < 40; ++i) {
        const bool cold = i < warm_up && !memory_only;
        log.interval(i * step, step, (10 + 20 * std::min(i, warm_up)) << 20);
        log.reads({{cold ? 60 : 30, (cold ? 100 : 1000) + i * 7 % 10}});
    }
    return log.interval(40 * step, 1000).reads({{30, 5}});
}

TEST_F(Report, ReportsWarmUpAndSteadyStateApart) {
    save(timeline_log(1, 10));
    expect_words(report({"--phases"}),
                 {"Two phases: a warm-up of 1 s", "warm-up PAPI_read user 1,045 60 ns",
                  "steady PAPI_read user 30,140 30 ns"});
    expect_words(report({"--phases", "--format", "html"}), {"warm-up ends"});
    save(timeline_log(2, 20));
    save(timeline_log(3, 0));
    save(timeline_log(4, 15, true));
    expect_words(report({"--phases"}), {"Two phases in 3 of 4 processes"});
    expect_json({"--phases"},
                {{"processes.1.warm_up_ns", "2000000000"}, {"processes.2.warm_up_ns", "null"}});
}

TEST_F(Report, ARunWithOnePhaseIsReportedAsOne) {
    save(Writer(1).thread(1).reads({{9, 1}}));
    const Outcome untimed = papifast({"report", "--phases", logs_.path()});
    EXPECT_EQ(untimed.status, 1);
    expect_words(untimed.err, {"--phases needs a timeline"});
    save(timeline_log(2, 0));
    expect_words(report({"--phases"}),
                 {"One phase", "1 log has under 8 intervals", "single PAPI_read"});
}

TEST_F(Report, FindsTheModelOfEachTrend) {
    for (std::int64_t n = 1; n <= 8; ++n)
        for (const int rank : {0, 1}) {
            Writer log(static_cast<std::uint32_t>(10 * n + rank), rank);
            log.job = std::to_string(n);
            log.tag("n", std::to_string(n))
                .set(0, "", {{"CURVE", 50 * n * n}, {"DOUBLING", 100 << n}, {"FLAT", 7}});
            save(log.thread(1).reads({{10 + 5 * n, 100}}));
        }
    expect_words(report({"--trend", "n"}),
                 {"8 runs at 8 values of n",
                  "PAPI_read p50 linear 1.000 15 ns 50 ns rises 10 + 5 n",
                  "CURVE quadratic 1.000 100 6.4k", "DOUBLING exponential 1.000",
                  "200 exp(0.6931 n)", "left out: run time, PAPI_read calls, FLAT."});
    expect_words(report({"--trend", "n", "--format", "csv"}), {"DOUBLING,event,exponential,"});
    expect_words(report({"--trend", "n", "--format", "html"}), {"CURVE against n: quadratic"});
    expect_json({"--trend", "n"},
                {{"trends.#", "6"}, {"trends.4.model", "quadratic"}, {"trends.4.y.1", "400.0"}});
}

TEST_F(Report, RunsInOneJobStayApartAndKeepTheirChildren) {
    for (std::uint32_t run = 0; run < 4; ++run)
        for (std::uint32_t member = 0; member < 3; ++member) {
            Writer log(100 + 10 * run + member, member == 1 ? 1 : 0); // Two ranks, and a child.
            log.job = "interactive";
            log.process.parent_pid = member == 2 ? 100 + 10 * run : 1;
            log.process.start_unix_ns += run * 2 * log.process.run_ns + member;
            save(log.tag("n", run < 2 ? "1" : "2").set(0, "", {{"EVENT", run < 2 ? 10 : 20}}));
        }
    expect_words(report({"--trend", "n"}),
                 {"4 runs, 2 ranks, 12 processes", "EVENT linear 1.000 30 60"});
}

TEST_F(Report, ATrendNeedsNumbersThatDiffer) {
    save(Writer(1).tag("n", "4"));
    save(Writer(2).tag("n", "4k"));
    save(Writer(3).tag("size", "1"));
    const Outcome outcome = papifast({"report", "--trend", "n", logs_.path()});
    EXPECT_EQ(outcome.status, 1);
    expect_words(outcome.err, {"1.pflog: tag 'n' is '4k'", "2.pflog: no tag 'n', only size",
                               "every log has n=4"});
}

} // namespace
