// Every way that a program reaches PAPI, and every PAPI that it may reach.
#include "libraries.hpp"
#include "on_simulator.hpp"

#include <csignal>
#include <gtest/gtest.h>

namespace preload {
namespace {

using Loading = OnSimulator;
using Versions = OnSimulator;

void expect_shortcut(const Conditions &conditions) {
    EXPECT_EQ(run({scenario("outside_papi"), conditions.for_stock()}).signal, SIGSEGV);
    for (const char *event : {"PAPI_TOT_INS", "PAPI_BR_TKN", "PAPI_DP_OPS", "L1D:REPLACEMENT:k=1"})
        finish(scenario("outside_papi", {event, "PAPI_TOT_CYC"}), conditions.for_fast());
}

void expect_inner_calls_are_fast(const Conditions &conditions) {
    const std::string stock =
        high_level_report(scenario("high_level"), conditions.for_stock(), false);
    EXPECT_TRUE(contains(stock, "PAPI_BR_TKN")) << stock;
    EXPECT_EQ(high_level_report(scenario("high_level"), conditions.for_fast(), true), stock);

    const Report fast = compare(scenario("rates"), conditions).fast;
    for (const char *rate : {"ipc", "flops", "epc"})
        require_user_tier(fast, rate);
}

TEST_F(Loading, ReadsSkipPapi) {
    expect_shortcut(simulator());
}

TEST_F(Loading, HighLevelAndRateCalls) {
    expect_inner_calls_are_fast(simulator());
}

TEST_F(Loading, Fortran) {
    if (!exists(program("fortran")))
        GTEST_SKIP() << "no Fortran compiler was found";
    compare_fast({program("fortran")}, simulator());
}

TEST_F(Loading, Plugins) {
    for (const char *plugin : {"libplugin.so", "libplugin-tail.so"})
        for (const char *how : {"local", "global"})
            compare_fast({program("loading"), how, program(plugin)}, simulator());
}

TEST_F(Loading, OnlyThroughAHandle) {
    compare_fast({program("loading"), "local", linked_papi().path}, simulator());
}

TEST_F(Loading, DeepBinding) {
    const Arguments arguments = {program("loading"), "deepbind", program("libplugin.so")};
    // A libpapi that is itself deeply bound would bypass the simulator, so it is loaded before.
    Conditions conditions = simulator();
    conditions.preloads.push_back(linked_papi().path);
    compare_fast(arguments, conditions);

    SKIP_WITHOUT(software_rig());
    const Report fast = compare(arguments, Conditions{}.with({{"PAPIFAST_VERBOSE", "1"}})).fast;
    EXPECT_TRUE(announces(fast, "syscall")) << fast;
}

TEST_F(Loading, UnloadAndReload) {
    compare_fast({program("loading"), "reload", program("libplugin.so")}, simulator());
    compare_fast({program("loading"), "reload", linked_papi().path}, simulator());
}

TEST_F(Loading, TwoCopiesOfPapi) {
    compare_two_copies(program("libplugin.so"));
}

TEST_F(Loading, TwoCopiesOfPapiReachedByTailCalls) {
    compare_two_copies(program("libplugin-tail.so"));
}

TEST_F(Loading, PapiBoundToItself) {
    const StandIn papi(linked_papi().path);
    papi.alter("symbolic");
    compare_sequences(papi.in(simulator()), "semt", 2, skylake_events());
    expect_inner_calls_are_fast(papi.in(simulator()));
    if (exists(program("fortran")))
        compare_fast({program("fortran")}, papi.in(simulator()));
}

TEST_F(Loading, OtherKindsOfImport) {
    for (const char *how : {"lazy", "mmap=mmap64"}) {
        const StandIn papi(linked_papi().path);
        papi.alter(how);
        compare_fast(scenario("every_call"), papi.in(simulator()));
        compare_sequences(papi.in(simulator()), "seh", 1, skylake_events());
    }
}

TEST_F(Loading, AnImportThatCannotBeRedirectedLeavesPapiAlone) {
    SKIP_WITHOUT(software_rig());
    const StandIn papi(linked_papi().path);
    papi.alter("munmap=munlock");
    // Without the system's directory, which would hide a newer libpfm4.
    const std::string directory = papi.path().substr(0, papi.path().rfind('/'));
    const auto [stock, fast] =
        compare(scenario("every_call", {"perf::PAGE-FAULTS", "perf::MINOR-FAULTS"}),
                {{{"LD_LIBRARY_PATH", directory}}, {program("libspy.so")}});
    EXPECT_EQ(fast["spy.ioctls"], stock["spy.ioctls"]);
}

TEST_F(Loading, StaticPapiIsLeftAloneWithoutPatching) {
    if (!exists(program("sequence-static")))
        GTEST_SKIP() << "libpapi.a was not found";
    const auto [stock, fast] = compare(
        {program("sequence-static"), "-f", "semt", "1", "1500", "PAPI_TOT_INS", "PAPI_BR_TKN"},
        simulator().with({{"SIMPMU_RDPMC", "0"}, {"PAPIFAST_PATCH", "off"}}));
    EXPECT_EQ(fast.err, stock.err);
}

TEST_F(Loading, OtherPreloadsInAnyOrder) {
    Conditions conditions = simulator();
    conditions.preloads = {program("libspy-papi.so"), simulator_path()};
    for (conditions.position = 0; conditions.position <= 2; ++conditions.position) {
        SCOPED_TRACE(conditions.position);
        const auto [stock, fast] = compare_fast(scenario("set_per_task"), conditions);
        EXPECT_EQ(fast["spy.reads"], stock["spy.reads"]);
        EXPECT_EQ(fast["spy.starts"], stock["spy.starts"]);
        // The one more is the event that keeps the program's own rdpmc allowed.
        EXPECT_EQ(fast["spy.closes"], stock["spy.closes"] + 1);
        EXPECT_GT(fast["spy.ioctls"], 0);
        compare_sequences(conditions, "semh", 1, skylake_events());
    }
}

void test_version(const std::string &version) {
    const std::string library = cache_path("papi/" + version + "/lib/libpapi.so");
    if (!exists(library))
        GTEST_SKIP() << "PAPI " << version << " is not in the cache: run test/rigs/fetch-papi";
    const StandIn papi(library);
    const Conditions conditions = papi.in(simulator());
    ASSERT_TRUE(
        contains(run({{"ldd", program("sequence")}, conditions.environment}).out, "papifast-test"));

    const auto [stock, fast] = compare_fast(scenario("every_call"), conditions);
    EXPECT_EQ(fast["libpfm_mappings"], stock["libpfm_mappings"]) << "a second libpfm4 was loaded";
    compare_sequences(conditions, "sedm", 2, skylake_events());
    compare_sequences(conditions, "sedmhto", 2, skylake_events());
    const bool has_fortran = contains(read_file(library), "papif_start");
    compare_sequences(conditions, has_fortran ? "sedmhtoabguckf" : "sedmhtoabguck", 3,
                      skylake_events());
    // A set with an overflow handler may be left to PAPI, whose own user-space reads are no oracle.
    Conditions by_read = conditions;
    by_read.sequence.emplace_back("-r");
    compare_sequences(by_read, "sevtbK", 1, skylake_events());
    for (const char *name : {"multiplexed", "second_init", "fork_parked", "other_thread"})
        compare_fast(scenario(name), conditions);
    expect_shortcut(conditions);
    expect_inner_calls_are_fast(conditions);
}

TEST_F(Versions, Papi60) {
    test_version("6.0");
}

TEST_F(Versions, Papi72) {
    test_version("7.2");
}

// Symbol versions alone do not show this: an old loader also refuses weak imports that libc lacks.
TEST_F(Versions, Glibc217) {
    const std::string glibc = cache_path("papi/glibc"), papi = cache_path("papi/7.2");
    if (!exists(glibc) || !exists(papi + "/bin"))
        GTEST_SKIP() << "glibc 2.17 and PAPI 7.2 are not in the cache: run test/rigs/fetch-papi";
    const auto on_old_glibc = [&](const Arguments &command) {
        Arguments arguments = {glibc + "/ld-2.17.so", "--library-path",
                               glibc + ":" + papi + "/lib"};
        arguments.insert(arguments.end(), command.begin(), command.end());
        return run({arguments, {{"LD_PRELOAD", library_path()}, {"PAPIFAST_VERBOSE", "1"}}});
    };
    const Outcome without_papi = on_old_glibc({glibc + "/getconf", "GNU_LIBC_VERSION"});
    EXPECT_EQ(without_papi.out, "glibc 2.17\n") << without_papi;
    EXPECT_EQ(without_papi.err, "");

    SKIP_WITHOUT(software_rig());
    const Outcome with_papi = on_old_glibc({papi + "/bin/papi_command_line", "perf::PAGE-FAULTS"});
    EXPECT_TRUE(with_papi.ok()) << with_papi;
    EXPECT_TRUE(contains(with_papi.err, "[perf::PAGE-FAULTS] tier syscall")) << with_papi;
}

TEST_F(Versions, PythonPapi) {
    const std::string packages = cache_path("papi/python");
    if (!exists(packages))
        GTEST_SKIP() << "python-papi is not in the cache: run test/rigs/fetch-papi";
    const auto kernel_calls = [&](const char *regions) {
        const auto runs =
            compare({read_file(packages + "/interpreter"),
                     source_path("test/programs/with_python.py"), regions},
                    simulator().with({{"PYTHONPATH", packages}, {"SIMPMU_REPORT", "1"}}));
        const size_t start = runs.fast.err.rfind("simpmu: ");
        return runs.fast.err.substr(start, runs.fast.err.rfind(" rdpmcs") - start);
    };
    EXPECT_EQ(kernel_calls("200"), kernel_calls("50"));
}

} // namespace
} // namespace preload
