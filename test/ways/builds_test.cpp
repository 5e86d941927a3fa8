// PAPI as distributions and sites build it. See rigs/build-papi.
#include "ways.hpp"

namespace ways {
namespace {

class Builds : public OnSimulator {
protected:
    void SetUp() override {
        OnSimulator::SetUp();
        if (!exists(cache_path("papi/built")))
            GTEST_SKIP() << "these builds of PAPI are not in the cache: run test/rigs/build-papi";
    }

    static std::string library(const std::string &build, const std::string &name = "libpapi.so") {
        return cache_path("papi/built/" + build + "/lib/" + name);
    }

    static void check_shared(const std::string &build, const std::string &way) {
        const StandIn papi(library(build));
        const Conditions conditions = papi.in(simulator());
        for (const char *calls : {"c", "fortran"}) {
            const Report fast = compare({built("caller"), calls}, verbose(conditions)).fast;
            require_fast_crowd(fast);
            expect_way(fast, linked_papi().name, way);
        }
        const Arguments regions = {built("caller"), "high_level"};
        EXPECT_EQ(high_level_report(regions, conditions.for_fast(), false),
                  high_level_report(regions, conditions.for_stock(), false));
        const HotShare least = way == skips_papi ? HotShare{} : HotShare{10, 10};
        compare_sequences(conditions, most_features + "h", 2, skylake_events(), least);
        compare_sequences(conditions.with({{"PAPIFAST_PATCH", "off"}}), "semh", 1, skylake_events(),
                          {10, 10});
    }

    [[nodiscard]] std::string link(const std::string &name, const std::string &build,
                                   Arguments flags = {"-fno-lto"}) const {
        std::string path = directory_ / name;
        flags.insert(flags.begin(),
                     {"gcc", "-o", path, "-Wl,--whole-archive", built("lib" + name + ".a"),
                      "-Wl,--no-whole-archive", program("libharness.a"),
                      library(build, "libpapi.a"), "-lpfm", "-ldl", "-pthread"});
        const Outcome outcome = run({.arguments = flags, .timeout_seconds = 600});
        if (!outcome.ok())
            throw std::runtime_error("cannot link " + name + ": " + outcome.err);
        return path;
    }

    // Stock PAPI's read() of an event would count as I/O, so it reads in user space here.
    static void expect_appios_counts(const std::string &path, Conditions conditions,
                                     const std::string &counts) {
        conditions.stock_rdpmc = true;
        const Report fast = compare_fast({path}, conditions).fast;
        EXPECT_TRUE(contains(fast.out, "appio = 0: " + counts + "\n")) << fast;
    }

    void check_archive(const std::string &build) const {
        const std::string caller = link("caller", build);
        const Report fast = compare({caller, "c"}, verbose()).fast;
        require_fast_crowd(fast);
        expect_way(fast, "the program", skips_papi);
        compare_fast({caller, "own"}, simulator());
        compare_sequences(with_sequence({link("sequence-objects", build)}), most_features, 1,
                          skylake_events());
        expect_appios_counts(link("appio", build), simulator(), "7 700");
    }

private:
    TempDir directory_;
};

TEST_F(Builds, RedHatsKind) {
    check_shared("redhat", skips_papi);
}

TEST_F(Builds, RedHatsKindAsAnArchive) {
    check_archive("redhat");
}

// Unless the program exports them, the optimiser drops functions without which PAPI is left alone.
TEST_F(Builds, AnArchiveThatIsOptimisedAtTheLink) {
    const std::string sequence = link("sequence-objects", "redhat", {"-flto", "-rdynamic"});
    for (const auto &runs : compare_sequences(verbose(with_sequence({sequence})), most_features, 2,
                                              skylake_events(), {10, 10}))
        expect_way(runs.fast, "the program", runs_papi);
}

TEST_F(Builds, AppioThatExportsItsCalls) {
    for (const char *build : {"exported", "symbolic"}) {
        SCOPED_TRACE(build);
        check_shared(build, skips_papi);
    }
    check_archive("exported");
}

// The simulator's read would come before appio's.
TEST_F(Builds, SharedAppioCountsTheProgramsOwnReads) {
    for (const char *build : {"exported", "symbolic"}) {
        SCOPED_TRACE(build);
        const StandIn papi(library(build));
        Conditions conditions = papi.in(simulator());
        conditions.preloads.insert(conditions.preloads.begin(), papi.path());
        expect_appios_counts(built("appio-shared"), conditions, "7 700");
        compare_sequences(conditions, "sem", 1, skylake_events());
    }
}

TEST_F(Builds, InlinedCalls) {
    check_shared("inlined", runs_papi);
}

// glibc then turns the jumps through PAPI's imports into direct ones, which would miss the hooks.
TEST_F(Builds, AMarkedPltThatGlibcRewrites) {
    const std::string glibc = cache_path("papi/built/glibc");
    if (!exists(glibc))
        GTEST_SKIP() << "no linker with -z mark-plt was at hand";
    const Arguments caller = {glibc + "/ld-linux-x86-64.so.2", "--library-path",
                              glibc + ":" + library("exported", ""), built("caller"), "c"};
    const Conditions bound = verbose().with({{"LD_BIND_NOW", "1"}});
    require_fast_crowd(compare(caller, bound).fast);
    const Conditions rewritten =
        bound.with({{"GLIBC_TUNABLES", "glibc.cpu.plt_rewrite=1"}, {"SIMPMU_RDPMC", "0"}});
    EXPECT_TRUE(announces(compare(caller, rewritten).fast, "forward", "imports"));
}

} // namespace
} // namespace ways
