// Every way into PAPI gets the whole fast path, stock's answers, and a place in the statistics.
#include "ways.hpp"

#include <array>
#include <cstring>
#include <papifast/log.h>

namespace ways {
namespace {

using Ways = OnSimulator;
using Archives = WithArchives;

using Calls = std::array<uint64_t, PAPIFAST_CALLS>;

// The calls in the only log of a directory: all, and those of the user tier.
std::pair<Calls, Calls> recorded_calls(const std::string &directory) {
    const auto logs = list_directory(directory);
    if (logs.size() != 1)
        throw std::runtime_error(std::to_string(logs.size()) + " logs where one belongs");
    const std::string log = read_file(logs[0]);
    Calls all{}, user{};
    papifast_section section{};
    for (size_t at = sizeof(papifast_log_header); at < log.size();
         at += sizeof section + papifast_padded(section.size)) {
        memcpy(&section, &log[at], sizeof section);
        if (section.type != PAPIFAST_SECTION_HISTOGRAM)
            continue;
        papifast_histogram histogram{};
        memcpy(&histogram, &log[at + sizeof section], sizeof histogram);
        all.at(histogram.call) += histogram.calls;
        user.at(histogram.call) += histogram.tier == PAPIFAST_TIER_USER ? histogram.calls : 0;
    }
    return {all, user};
}

// Each call counts once, and nearly all in the user tier. A set that is started once is not hot.
void expect_recorded(const Arguments &arguments, const Environment &fast, const Calls &expected) {
    const TempDir logs, segments("/dev/shm");
    finish(arguments, fast + Environment{{"PAPIFAST_STATS", logs.path()},
                                         {"PAPIFAST_SEGMENTS", segments.path()}});
    const auto [all, user] = recorded_calls(logs.path());
    EXPECT_EQ(all, expected);
    for (unsigned call = 0; call < PAPIFAST_CALLS; ++call) {
        if (all[call] > crowd) {
            EXPECT_GE(user[call] * 10, all[call] * 9) << papifast_call_name(call);
        }
    }
}

// For a program whose threads each call heat() and measure().
void expect_whole_fast_path(const Arguments &arguments, const Conditions &conditions,
                            const std::string &object, const std::string &way) {
    SCOPED_TRACE(testing::PrintToString(arguments));
    const Report fast = compare(arguments, verbose(conditions)).fast;
    require_fast_crowd(fast);
    expect_way(fast, object, way);
    Calls expected;
    expected.fill(33UL * crowd);
    expected[PAPIFAST_CALL_READ] += crowd;
    expect_recorded(arguments, conditions.for_fast(), expected);
}

void expect_fast_regions(const std::string &caller, const Conditions &conditions) {
    const Arguments arguments = {caller, "high_level"};
    const std::string stock = high_level_report(arguments, conditions.for_stock(), false);
    EXPECT_GE(occurrences(stock, "\"PAPI_BR_TKN\":\""), crowd) << stock;
    EXPECT_EQ(high_level_report(arguments, conditions.for_fast(), false), stock);

    const TempDir output;
    const Environment fast =
        conditions.for_fast() + Environment{{"PAPI_OUTPUT_DIRECTORY", output.path()},
                                            {"PAPI_EVENTS", "PAPI_TOT_INS,PAPI_BR_TKN"}};
    require_fast_crowd(finish(arguments, fast));
    Calls expected{};
    expected[PAPIFAST_CALL_START] = expected[PAPIFAST_CALL_STOP] = crowd;
    expected[PAPIFAST_CALL_READ_TS] = 101UL * crowd;
    expect_recorded(arguments, fast, expected);
}

TEST_F(Ways, Exports) {
    expect_whole_fast_path({built("caller"), "c"}, simulator(), linked_papi().name, skips_papi);
}

TEST_F(Ways, OnlyAHandle) {
    const Dependency papi = linked_papi();
    expect_whole_fast_path({program("loading"), "local", papi.path, "threads"}, simulator(),
                           papi.name, skips_papi);
}

TEST_F(Ways, DeepBinding) {
    expect_whole_fast_path({program("loading"), "deepbind", program("libplugin.so"), "threads"},
                           with_papi_loaded(), linked_papi().name, skips_papi);
}

// Stock PAPI would go round the simulator here, so its answers come from a plain load.
TEST_F(Ways, DeepBindingOfPapiItself) {
    const std::string plugin = program("libplugin.so");
    const Report fast =
        finish({program("loading"), "deepbind", plugin, "threads"}, simulator().for_fast());
    require_fast_crowd(fast);
    EXPECT_EQ(
        fast.out,
        finish({program("loading"), "local", plugin, "threads"}, simulator().for_stock()).out);
}

TEST_F(Ways, PapiBoundToItself) {
    const StandIn papi(linked_papi().path);
    papi.alter("symbolic");
    expect_whole_fast_path({built("caller"), "fortran"}, papi.in(simulator()), linked_papi().name,
                           skips_papi);
    expect_fast_regions(built("caller"), papi.in(simulator()));
    compare_sequences(papi.in(simulator()), most_features + "h", 2, skylake_events());
}

TEST_F(Ways, DifferentialInAPlugin) {
    for (const char *how : {"local", "deepbind"}) {
        const Arguments command = {program("loading"), how, built("libsequence.so"), "main"};
        const Conditions conditions = how[0] == 'd' ? with_papi_loaded() : simulator();
        compare_sequences(with_sequence(command, conditions), most_features + "h", 2,
                          skylake_events());
    }
}

TEST_F(Ways, APluginThatExportsNothingKeepsItsOwnCopy) {
    compare_two_copies(built("libplugin-mute.so"));
}

TEST_F(Ways, ProgramBuiltForGprof) {
    const TempDir directory;
    const Conditions conditions = simulator().with({{"GMON_OUT_PREFIX", directory / "gmon"}});
    expect_whole_fast_path({built("caller-pg"), "c"}, conditions, linked_papi().name, skips_papi);
    compare_fast({built("loading-pg"), "local", program("libplugin.so")}, conditions);
    EXPECT_EQ(list_directory(directory.path()).size(), 5U) << "a profile for each run";
}

TEST_F(Ways, PapiWithoutInit) {
    const StandIn papi(linked_papi().path);
    papi.alter("no_init");
    const Conditions conditions = papi.in(simulator());
    expect_whole_fast_path({built("caller"), "c"}, conditions, linked_papi().name, skips_papi);

    // Loaded later, it is first seen at a call, by when a thread may be running it.
    const Report fast =
        compare_fast({program("loading"), "local", program("libplugin.so")}, verbose(conditions))
            .fast;
    expect_way(fast, linked_papi().name, exports_alone + "it was in use before papifast found it");
}

TEST_F(Archives, InAProgram) {
    for (const char *name :
         {"caller-pie", "caller-fixed", "caller-exported", "caller-partly-exported"})
        expect_whole_fast_path({built(name), "c"}, simulator(), "the program", skips_papi);
}

// Link-time optimisation leaves no lookup function, and an old PAPI has no thread-local master.
TEST_F(Archives, ThatMayNotFallBehind) {
    for (const char *symbol : {"_papi_hwi_lookup_EventSet", "_papi_hwi_my_thread"}) {
        const TempDir directory;
        const std::string caller = copy_into(directory, built("caller-pie"));
        const std::string sequence = copy_into(directory, built("sequence-fixed"));
        for (const std::string &path : {caller, sequence})
            ASSERT_TRUE(run({{"objcopy", "--strip-symbol", symbol, path}}).ok());
        expect_whole_fast_path({caller, "c"}, simulator(), "the program", runs_papi);
        compare_sequences(with_sequence({sequence}), most_features, 1, skylake_events());
    }
}

TEST_F(Archives, FortranAndHighLevelCalls) {
    for (const char *name : {"caller-pie", "caller-fixed"}) {
        expect_whole_fast_path({built(name), "fortran"}, simulator(), "the program", skips_papi);
        expect_fast_regions(built(name), simulator());
    }
}

TEST_F(Archives, InAFortranProgram) {
    if (!exists(built("fortran-static")))
        GTEST_SKIP() << "no Fortran compiler was found";
    compare_fast({built("fortran-static")}, simulator());
    expect_recorded({built("fortran-static")}, simulator().for_fast(), {50, 50, 50, 0, 50, 50});
}

TEST_F(Archives, Differential) {
    for (const std::string &path : {program("sequence-static"), built("sequence-fixed")}) {
        for (const std::string &features : Arguments{"sedm", most_features})
            compare_sequences(with_sequence({path}), features, 2, skylake_events());
        compare_sequences(with_sequence({path, by_read}), "sevtbK", 1, skylake_events());
    }
}

TEST_F(Archives, Scenarios) {
    for (const char *name : {"multiplexed", "huge_counts", "other_thread", "openmp", "fork_running",
                             "fork_parked", "set_per_task", "overflow", "attach"})
        compare_fast({built("scenario-static"), name}, simulator());
    const Report fast = compare({built("scenario-static"), "rates"}, simulator()).fast;
    for (const char *rate : {"ipc", "flops", "epc"})
        require_user_tier(fast, rate);
}

// The program's exports come before those of any libpapi, which therefore is never used.
TEST_F(Archives, ExportedBesideASharedPapi) {
    expect_whole_fast_path({built("caller-exported"), "c"}, with_papi_loaded(), "the program",
                           skips_papi);
}

TEST_F(Archives, HiddenBesideASharedPapi) {
    const Report fast = compare({built("caller-pie"), "c"}, verbose(with_papi_loaded())).fast;
    expect_way(fast, linked_papi().name, skips_papi);
    expect_way(fast, "the program", not_reached + "another copy of PAPI came first");
}

// Distributions' libpapi.a cannot go into a shared object. python-papi's module holds one that can,
// and libpfm.a; it stands in for libpapi here.
class InSharedObject : public OnSimulator {
protected:
    void SetUp() override {
        OnSimulator::SetUp();
        if (!exists(module_))
            GTEST_SKIP() << "python-papi is not in the cache: run test/rigs/fetch-papi";
    }

    void check(const Arguments &hidden_prefixes) const {
        const StandIn papi(module_);
        papi.alter("weak");
        const TempDir directory;
        const std::string caller = copy_into(directory, built("caller"));
        const std::string sequence = copy_into(directory, program("sequence"));
        for (const std::string &path : {papi.path(), caller, sequence})
            for (const std::string &prefix : hidden_prefixes)
                alter(path, "~" + prefix);
        const Conditions conditions = papi.in(simulator());
        expect_whole_fast_path({caller, "c"}, conditions, linked_papi().name, skips_papi);
        compare_sequences(with_sequence({sequence}, conditions), "sedmtoabguk", 1,
                          skylake_events());
    }

private:
    std::string module_ = cache_path("papi/python/pypapi/_papi.abi3.so");
};

TEST_F(InSharedObject, Exported) {
    check({});
}

TEST_F(InSharedObject, WithLibpfmHidden) {
    check({"pfm_"});
}

TEST_F(InSharedObject, Hidden) {
    check({"PAPI_", "pfm_"});
}

// Such a CPU has no user-space reads and no jumps.
TEST_F(Ways, LibraryForAnUnknownCpu) {
    const TempDir directory;
    for (const Arguments &step : std::vector<Arguments>{
             {"meson", "setup", directory.path(), source_path(""), "-Dgeneric=true",
              "-Dwerror=true", "-Dbuildtype=plain", "-Dtool=false", "-Dtests=false",
              "-Dbenchmarks=false"},
             {"ninja", "-j2", "-C", directory.path(), "src/preload/libpapifast.so"}}) {
        const Outcome outcome = run({.arguments = step, .timeout_seconds = 600});
        ASSERT_TRUE(outcome.ok()) << outcome;
    }
    Conditions conditions = verbose();
    conditions.library = directory / "src/preload/libpapifast.so";
    for (const std::string &features : Arguments{"semb", most_features + "h"}) {
        for (const auto &[stock, fast] :
             compare_sequences(conditions, features, 1, skylake_events(), {0, 0})) {
            expect_way(fast, linked_papi().name, exports_alone + "functions cannot be redirected");
            EXPECT_TRUE(announces(fast, "syscall") && !announces(fast, "user")) << fast;
            EXPECT_EQ(fast["sequence.rdpmcs"], 0);
            EXPECT_LT(fast["sequence.ioctls"], stock["sequence.ioctls"]);
        }
    }
}

} // namespace
} // namespace ways
