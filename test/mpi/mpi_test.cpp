// Real launchers, on this host only.
#include "sidecar/segment.hpp"
#include "stats/recording.hpp"

#include <csignal>
#include <set>

namespace stats_test {
namespace {

// What the launcher or the sidecar calls the launch.
std::string launch_name(const Log &log) {
    if (!log.job.empty())
        return "job " + log.job;
    return log.session.empty() ? "process " + std::to_string(log.process.id)
                               : "session " + log.session;
}

class Mpi : public Recording, public testing::WithParamInterface<const char *> {
protected:
    void SetUp() override {
        Recording::SetUp();
        if (!on_path(launcher) || access(program.c_str(), X_OK) != 0)
            GTEST_SKIP() << GetParam() << " or its development package is not installed";
    }

    bool is_open_mpi() const { return launcher.ends_with("openmpi"); }

    // Shared memory and the loopback interface only. The ranks from Slurm are decoys.
    Command mpirun(const Arguments &arguments) const {
        const Arguments options = words(
            is_open_mpi() ? "--allow-run-as-root --oversubscribe --host localhost:4 --mca pml ob1 "
                            "--mca btl self,vader --mca oob_tcp_if_include lo "
                            "--mca mpi_yield_when_idle 1"
                          : "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1");
        return {joined(joined({launcher, "-n", "4"}, options), arguments),
                without_preload() +
                    Environment{{"SLURM_PROCID", "0"},
                                {"PMIX_RANK", "0"},
                                {"UCX_TLS", "self,sm"},
                                {"HWLOC_COMPONENTS", "-gl,-opencl"},
                                {"TMPDIR", scratch.path()},
                                {"OMPI_MCA_btl_vader_backing_directory", scratch.path()}}};
    }

    Arguments preload_options() const {
        if (is_open_mpi())
            return {"-x", "LD_PRELOAD=" + library_path(), "-x", "PAPIFAST_STATS=" + logs};
        return {"-genv", "LD_PRELOAD", library_path(), "-genv", "PAPIFAST_STATS", logs};
    }

    void expect_one_log_a_rank(bool incomplete) const {
        std::multiset<int> ranks;
        for (const Log &log : logs_in(logs)) {
            ranks.insert(log.process.rank);
            EXPECT_EQ(reads(log), 1000U * (log.process.rank + 1));
            EXPECT_EQ(log.histograms.count({PAPIFAST_CALL_READ, PAPIFAST_TIER_SYSCALL}), 1U);
            EXPECT_EQ(log.incomplete, incomplete);
        }
        EXPECT_EQ(ranks, (std::multiset<int>{0, 1, 2, 3}));
        EXPECT_TRUE(segments_are_freed());
    }

    std::set<std::string> runs() const {
        std::set<std::string> names;
        for (const Log &log : logs_in(logs))
            names.insert(launch_name(log));
        return names;
    }

    std::string launcher = std::string("mpirun.") + GetParam();
    std::string program = build_path(std::string("test/mpi/ranks-") + GetParam());
};

TEST_P(Mpi, ASidecarForEachRank) {
    const Command launch = mpirun(joined(sidecar(), {program}));
    const Outcome outcome = run(launch);
    ASSERT_TRUE(outcome.ok()) << outcome;
    expect_one_log_a_rank(false);
    const Outcome report = run(tool({"report", logs}));
    EXPECT_TRUE(report.ok() && contains(report.out, "4 ranks")) << report;
    EXPECT_TRUE(contains(report.out, "worst") || contains(report.out, "Worst")) << report;

    EXPECT_EQ(runs().size(), 1U) << "the ranks of a launch are one run";
    ASSERT_TRUE(run(launch).ok());
    EXPECT_EQ(runs().size(), 2U);
}

TEST_P(Mpi, TheBarePreload) {
    const Outcome outcome = run(mpirun(joined(preload_options(), {program})));
    ASSERT_TRUE(outcome.ok()) << outcome;
    expect_one_log_a_rank(false);
    EXPECT_EQ(runs().size(), 1U);
}

TEST_P(Mpi, AJobKilledAtItsTimeLimitKeepsItsStatistics) {
    for (const Arguments &form : {sidecar("--interval 50ms"), preload_options()}) {
        Process job(mpirun(joined(form, {program, "hang"})));
        ASSERT_TRUE(job.await_output("ready")) << job.wait();
        EXPECT_NE(access(logs.c_str(), F_OK), 0) << "a running rank touched the log directory";

        // As a batch system does: SIGTERM to the launcher, then SIGKILL to whatever remains.
        job.signal(SIGTERM);
        usleep(200'000);
        for (const std::string &path : papifast::list_segment_files(segments.path()))
            if (const auto segment = papifast::Segment::open(path);
                segment && segment->state() == papifast::Segment::State::running)
                kill(static_cast<pid_t>(segment->head().process.pid), SIGKILL);
        job.wait();
        EXPECT_TRUE(
            eventually([&] { return run(tool({"collect"})).ok() && segments_are_freed(); }));
        // A sidecar that was killed as it wrote leaves a temporary file, which is no log.
        run({{"find", logs, "-name", ".*.tmp", "-delete"}});
        expect_one_log_a_rank(true);
        run({{"rm", "-r", logs}});
    }
}

INSTANTIATE_TEST_SUITE_P(Launchers, Mpi, testing::Values("openmpi", "mpich"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace stats_test
