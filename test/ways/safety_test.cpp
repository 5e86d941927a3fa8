// Redirecting PAPI's entries harms nothing, and where it cannot be done the answers stay right.
#include "ways.hpp"

#include <algorithm>

namespace ways {
namespace {

using Fallbacks = OnSimulator;
using Company = OnSimulator;
using Entries = OnSimulator;
using ArchiveSafety = WithArchives;

void expect_exports_alone(const Conditions &conditions, const std::string &reason, int seeds = 1) {
    compare_sequences(conditions, "sem", 1, skylake_events());
    // Calls through the handle are not all fast.
    for (const auto &runs : compare_sequences(verbose(conditions), most_features + "h", seeds,
                                              skylake_events(), {30, 30}))
        expect_way(runs.fast, linked_papi().name, exports_alone + reason);
}

// The same calls reach the kernel, with stock PAPI's own user-space reads allowed.
void expect_as_stock(const Arguments &arguments, Conditions conditions, const std::string &reason) {
    conditions.stock_rdpmc = true;
    const auto [stock, fast] = compare(arguments, verbose(conditions));
    for (const char *name : {"hot0.kernel", "hot0.rdpmcs"})
        EXPECT_EQ(fast[name], stock[name]) << name;
    EXPECT_GT(fast["hot0.kernel"], 0);
    expect_way(fast, "the program", not_reached + reason);
    EXPECT_EQ(messages(fast).size(), 1U) << fast;
}

const Environment patch_off{{"PAPIFAST_PATCH", "off"}};
const std::string policy = "a security policy forbids changing code";

TEST_F(Fallbacks, PatchOff) {
    const Conditions conditions = simulator().with(patch_off);
    expect_exports_alone(conditions, "PAPIFAST_PATCH=off", 3);
    compare_sequences(conditions, "semhtb", 2, skylake_events(), {30, 30});
    compare_sequences(with_sequence({program("sequence"), by_read}, conditions), "sevthK", 2,
                      skylake_events(), {30, 30});
}

TEST_F(Fallbacks, PatchOffWithCallersThatGoRoundTheExports) {
    const StandIn papi(linked_papi().path);
    papi.alter("symbolic");
    compare_sequences(papi.in(simulator().with(patch_off)), most_features + "h", 2,
                      skylake_events(), {10, 10});
    const Report fast =
        compare({program("loading"), "deepbind", program("libplugin.so"), "threads"},
                verbose(with_papi_loaded().with(patch_off)))
            .fast;
    expect_way(fast, linked_papi().name, exports_alone + "PAPIFAST_PATCH=off");
}

#define SKIP_WITHOUT_MDWE()                                                                        \
    if (run({{built("forbid"), "true"}}).status == 77)                                             \
    GTEST_SKIP() << "PR_SET_MDWE needs Linux 6.3"

TEST_F(Fallbacks, CodeMayNotBeChanged) {
    SKIP_WITHOUT_MDWE();
    expect_exports_alone(with_sequence({built("forbid"), program("sequence")}), policy);
}

// The programs never call this function.
TEST_F(Fallbacks, UnknownPrologue) {
    const StandIn papi(linked_papi().path);
    papi.alter("PAPI_sprofil:e310"); // jrcxz, which has no longer form.
    expect_exports_alone(papi.in(simulator()), "a PAPI function starts with an instruction that");
}

TEST_F(Fallbacks, Breakpoint) {
    const StandIn papi(linked_papi().path);
    papi.alter("PAPI_sprofil:cc");
    expect_exports_alone(papi.in(simulator()), "a breakpoint or probe is at the start");
}

TEST_F(Fallbacks, LoopIntoThePrologue) {
    const StandIn papi(linked_papi().path);
    papi.alter("PAPI_sprofil:5353535353ebfa"); // Five pushes, and a jump to the second.
    const Report fast = compare_fast(scenario("every_call"), verbose(papi.in(simulator()))).fast;
    expect_way(fast, linked_papi().name, exports_alone + "a PAPI function branches back");
}

TEST_F(Fallbacks, APapiThatIsOnlyForwardedToKeepsItsEntries) {
    const auto expect_forwarded = [](Conditions conditions, const std::string &reason) {
        conditions.stock_rdpmc = true;
        const auto [stock, fast] = compare(scenario("every_call"), verbose(conditions));
        expect_way(fast, linked_papi().name, exports_alone + reason);
        EXPECT_EQ(fast["hot.kernel"], stock["hot.kernel"]);
    };
    expect_forwarded(simulator().with({{"PAPIFAST_MODE", "off"}}), "PAPIFAST_MODE=off");

    const StandIn incomplete(linked_papi().path), odd_import(linked_papi().path);
    incomplete.alter("~PAPI_get_eventset_component");
    expect_forwarded(incomplete.in(simulator()), "this PAPI is older than 5.1, or parts of it");
    odd_import.alter("munmap=munlock");
    expect_forwarded(odd_import.in(simulator()), "this PAPI reaches the kernel through imports");
}

TEST_F(ArchiveSafety, PatchOffRunsAsStock) {
    for (const char *name : {"caller-pie", "caller-exported"})
        expect_as_stock({built(name), "c"}, simulator().with(patch_off), "PAPIFAST_PATCH=off");
}

TEST_F(ArchiveSafety, CodeThatMayNotBeChangedRunsAsStock) {
    SKIP_WITHOUT_MDWE();
    expect_as_stock({built("forbid"), built("caller-fixed"), "c"}, simulator(), policy);
}

TEST_F(ArchiveSafety, StrippedRunsAsStock) {
    const TempDir directory;
    const std::string stripped = copy_into(directory, built("caller-pie"));
    ASSERT_TRUE(run({{"strip", stripped}}).ok());
    expect_as_stock({stripped, "c"}, simulator(), "it is stripped; keep its symbols");
}

// The section headers come last, and the loader has no use for them.
TEST_F(ArchiveSafety, TruncatedRunsAsStock) {
    const TempDir directory;
    const std::string truncated = copy_into(directory, built("caller-pie"));
    ASSERT_TRUE(run({{"truncate", "--size=-1000", truncated}}).ok());
    expect_as_stock({truncated, "c"}, simulator(), "its file is unreadable, or has been replaced");
}

TEST_F(ArchiveSafety, StrippedButExportedIsFast) {
    const TempDir directory;
    const std::string stripped = copy_into(directory, built("caller-exported"));
    ASSERT_TRUE(run({{"strip", stripped}}).ok());
    require_fast_crowd(compare({stripped, "c"}, simulator()).fast);
}

// test/run may have put a newer libpfm.so in the search path.
bool libpfm_archive_knows_cpu() {
    return run({{build_path("test/rigs/probe"), "perf::PAGE-FAULTS"}, {{"LD_LIBRARY_PATH", ""}}})
        .ok();
}

TEST_F(ArchiveSafety, FullyStaticRunsAsStock) {
    SKIP_WITHOUT(software_rig());
    if (!libpfm_archive_knows_cpu())
        GTEST_SKIP() << "libpfm.a does not know this CPU";
    const Report fast = compare({built("caller-all-static"), "faults"}, verbose({})).fast;
    EXPECT_TRUE(contains(fast.out, "stop = 0: 16 16")) << fast;
    EXPECT_EQ(fast.err, "");
}

TEST_F(ArchiveSafety, TheProgramsOwnSystemCallsAreUntouched) {
    const Conditions conditions = simulator();
    for (const char *name : {"caller-pie", "caller-fixed", "caller-exported"}) {
        compare_fast({built(name), "own"}, conditions);
        compare({built(name), "own"}, conditions.with(patch_off));
    }
}

// PAPI_profil's callers take their range from it. The simulator would split the mappings itself.
TEST_F(ArchiveSafety, PapiReportsTheSameRangesOfCode) {
    for (const char *name : {"caller", "caller-pie", "caller-fixed"}) {
        const Report fast = compare({built(name), "layout"}, verbose({})).fast;
        EXPECT_TRUE(contains(fast.out, " bytes of code in ")) << fast;
        EXPECT_TRUE(contains(fast.err, skips_papi)) << fast;
    }
}

TEST_F(Company, UnloadingLeaksNothing) {
    for (const char *how : {"cycle", "cycle_unseen"}) {
        for (const std::string &library : {linked_papi().path, program("libplugin.so")}) {
            SCOPED_TRACE(how + (" " + library));
            const auto [stock, fast] = compare_fast({program("loading"), how, library}, verbose());
            EXPECT_EQ(occurrences(fast.err, skips_papi), 9) << fast;
            EXPECT_EQ(occurrences(fast.err, "fact hot.kernel 0\n"), 9) << fast;
            EXPECT_GT(fast["same_address"], 0);
            EXPECT_EQ(fast["grown_kib"], stock["grown_kib"]);
        }
    }
}

TEST_F(Company, ThreadsLoadAndUnloadAtOnce) {
    const Report fast =
        compare_fast({program("loading"), "race", linked_papi().path}, verbose()).fast;
    EXPECT_GT(occurrences(fast.err, skips_papi), 1);
    EXPECT_EQ(occurrences(fast.err, "not redirected"), 0);
}

TEST_F(Company, ATracerRewritesPapisImports) {
    compare_fast({program("loading"), "traced", linked_papi().path}, simulator());
    compare({program("loading"), "traced", linked_papi().path}, simulator().with(patch_off));
}

// A new namespace has no preloads.
TEST_F(Company, AnotherNamespaceRunsAsStock) {
    SKIP_WITHOUT(software_rig());
    const Report fast =
        compare({program("loading"), "namespace", program("libplugin.so")}, verbose({})).fast;
    EXPECT_TRUE(contains(fast.out, "stop = 0: 16 16")) << fast;
    EXPECT_EQ(fast.err, "");
}

TEST_F(Company, APreloadThatWrapsPapiSeesEveryCall) {
    for (const char *patch : {"on", "off"}) {
        Conditions conditions = simulator().with({{"PAPIFAST_PATCH", patch}});
        conditions.preloads = {program("libspy-papi.so"), simulator_path()};
        for (conditions.position = 0; conditions.position <= 1; ++conditions.position) {
            SCOPED_TRACE(patch + (" at " + std::to_string(conditions.position)));
            for (const auto &[stock, fast] :
                 compare_sequences(conditions, "semtabf", 1, skylake_events()))
                for (const char *name : {"spy.reads", "spy.starts", "spy.others"})
                    EXPECT_EQ(fast[name], stock[name]) << name;
        }
    }
}

TEST_F(Company, AddressSanitizerInTheProgram) {
    // PAPI leaks, and the simulator needs SIGSEGV and to be loaded first.
    const Conditions conditions =
        verbose().with({{"ASAN_OPTIONS", "detect_leaks=0:handle_segv=0:verify_asan_link_order=0"}});
    if (!exists(built("caller-asan")) ||
        !run({{built("caller-asan"), "c"}, conditions.for_stock()}).ok())
        GTEST_SKIP() << "AddressSanitizer is missing, or does not run on this kernel";
    for (const char *name : {"caller-asan", "caller-asan-static"})
        if (exists(built(name)))
            require_fast_crowd(compare({built(name), "c"}, conditions).fast);

    SKIP_WITHOUT(software_rig());
    // Without the simulator, and so with no option about the order of libraries.
    const Report fast = finish({built("caller-asan"), "faults"},
                               verbose({}).with({{"ASAN_OPTIONS", "detect_leaks=0"}}).for_fast());
    expect_way(fast, linked_papi().name, skips_papi);
    EXPECT_TRUE(announces(fast, "syscall")) << fast;
}

// Valgrind has no rdpmc.
TEST_F(ArchiveSafety, Valgrind) {
    if (!on_path("valgrind"))
        GTEST_SKIP() << "valgrind is not installed";
    const Conditions conditions = verbose().with({{"SIMPMU_RDPMC", "0"}});
    for (const char *name : {"caller", "caller-fixed"}) {
        const Report fast = finish({"valgrind", "--quiet", "--error-exitcode=9",
                                    "--read-inline-info=no", built(name), "c"},
                                   conditions.for_fast());
        const Report stock = finish({built(name), "c"}, conditions.for_stock());
        EXPECT_EQ(fast.out, stock.out);
        EXPECT_TRUE(contains(fast.err, "reached through its entries")) << fast;
        EXPECT_TRUE(announces(fast, "syscall")) << fast;
        EXPECT_LT(fast["hot0.ioctls"], stock["hot0.ioctls"]);
    }
}

class Debugger : public WithArchives {
protected:
    void SetUp() override {
        WithArchives::SetUp();
        SKIP_WITHOUT(software_rig());
        if (!on_path("gdb"))
            GTEST_SKIP() << "gdb is not installed";
    }

    static std::string with_archive() {
        return libpfm_archive_knows_cpu() ? "caller-fixed" : "caller-pie";
    }

    // The program must run to its end once the commands are done and the breakpoints deleted.
    static Outcome debug(const std::string &name, const Arguments &commands) {
        Arguments all = {
            "set debuginfod enabled off",         "set debug-file-directory /nonexistent",
            "set startup-with-shell off",         "set breakpoint pending on",
            "set environment PAPIFAST_VERBOSE=1", "set environment LD_PRELOAD=" + library_path()};
        all.insert(all.end(), commands.begin(), commands.end());
        all.insert(all.end(), {"delete", "continue"});
        Arguments arguments = {"gdb", "-nx", "-batch"};
        for (const std::string &command : all)
            arguments.insert(arguments.end(), {"-ex", command});
        arguments.insert(arguments.end(), {"--args", built(name), "faults"});
        Outcome outcome = run({arguments});
        EXPECT_TRUE(contains(outcome.out, "stop = 0: 16 16\n")) << outcome;
        EXPECT_TRUE(contains(outcome.out, "exited normally")) << outcome;
        return outcome;
    }
};

TEST_F(Debugger, ABreakpointFromTheStart) {
    const Outcome shared = debug("caller", {"break PAPI_start", "run", "backtrace"});
    EXPECT_TRUE(contains(shared.out, " PAPI_start (") && contains(shared.out, " main (")) << shared;
    expect_way(shared, linked_papi().name, exports_alone + "a breakpoint or probe");
    EXPECT_TRUE(contains(shared.err, "tier syscall")) << shared;

    const Outcome archive = debug(with_archive(), {"break PAPI_start", "run", "backtrace"});
    EXPECT_TRUE(contains(archive.out, " PAPI_start (") && contains(archive.out, " main ("))
        << archive;
    expect_way(archive, "the program", not_reached + "a breakpoint or probe");
}

TEST_F(Debugger, BreakpointsOnAndBelowARedirectedCall) {
    for (const std::string &name : Arguments{"caller", with_archive()}) {
        const Outcome outcome =
            debug(name, {"break make_pair", "run", "tbreak pfm_get_os_event_encoding", "continue",
                         "backtrace", "break PAPI_start", "continue", "backtrace", "continue"});
        EXPECT_TRUE(contains(outcome.err, "reached through its entries")) << outcome;
        EXPECT_TRUE(contains(outcome.err, "tier syscall")) << outcome;
        EXPECT_TRUE(contains(outcome.out, " PAPI_add_named_event (")) << outcome;
        EXPECT_GE(occurrences(outcome.out, " PAPI_start ("), 3) << outcome;
        EXPECT_EQ(occurrences(outcome.out, " main ("), 2) << outcome;
    }
}

struct Classed {
    std::string name;
    std::string kind;
};

std::vector<Classed> classed_functions() {
    std::vector<Classed> all;
    for (const std::string &line : lines(read_file(source_path("src/preload/api/entries.def")))) {
        const size_t comma = line.find(", ");
        if (line.starts_with("ENTRY("))
            all.push_back({"PAPI_" + line.substr(6, comma - 6),
                           line.substr(comma + 2, line.rfind(',') - comma - 2)});
    }
    return all;
}

// The library searches it by halves.
TEST(EntriesFile, IsSorted) {
    const auto all = classed_functions();
    ASSERT_GT(all.size(), 80U);
    for (size_t i = 1; i < all.size(); ++i)
        EXPECT_LT(all[i - 1].name, all[i].name);
}

TEST(EntriesFile, ClassesEveryFunctionOfEveryPapi) {
    Arguments libraries = {linked_papi().path, cache_path("papi/python/pypapi/_papi.abi3.so")};
    for (const std::string &rig : list_directory(cache_path("papi")))
        libraries.push_back(rig + "/lib/libpapi.so");
    for (const std::string &rig : list_directory(cache_path("guest")))
        libraries.push_back(rig + "/usr/lib/aarch64-linux-gnu/libpapi.so");
    std::erase_if(libraries, [](const std::string &path) { return !exists(path); });

    const auto all = classed_functions();
    for (const std::string &library : libraries) {
        int functions = 0;
        for (const std::string &line : lines(run({{"readelf", "--dyn-syms", "-W", library}}).out)) {
            const std::string name = line.substr(line.rfind(' ') + 1);
            if (!name.starts_with("PAPI_") || !contains(line, " FUNC ") || contains(line, " UND "))
                continue;
            ++functions;
            EXPECT_TRUE(std::any_of(all.begin(), all.end(),
                                    [&](const Classed &entry) { return entry.name == name; }))
                << name << " of " << library << " needs a class in entries.def";
        }
        EXPECT_GT(functions, 80) << library;
    }
}

// A later PAPI, with these functions under names that papifast has never seen.
class LaterPapi {
public:
    explicit LaterPapi(const Arguments &names) {
        for (const std::string &name : names) {
            papi_.alter("~" + name);
            alter(sequence_, "~" + name);
        }
    }

    [[nodiscard]] Conditions conditions() const {
        return with_sequence({sequence_}, papi_.in(simulator()));
    }

private:
    StandIn papi_{linked_papi().path};
    TempDir directory_;
    std::string sequence_ = copy_into(directory_, program("sequence"));
};

TEST_F(Entries, UnknownFunctionsGetStocksAnswers) {
    const LaterPapi papi({"PAPI_add_event", "PAPI_remove_event", "PAPI_cleanup_eventset",
                          "PAPI_set_multiplex", "PAPI_set_opt", "PAPI_attach", "PAPI_detach",
                          "PAPI_write", "PAPI_ipc"});
    for (const char *features : {"sedm", "sedmtoabc"})
        for (const auto &runs :
             compare_sequences(verbose(papi.conditions()), features, 2, skylake_events(), {30, 30}))
            expect_way(runs.fast, linked_papi().name, runs_papi);
}

} // namespace
} // namespace ways
