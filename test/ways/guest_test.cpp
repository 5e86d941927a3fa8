// The ways into PAPI on a real arm64 kernel.
#include "guest/boot.hpp"
#include "ways.hpp"

namespace ways {
namespace {

TEST(InGuest, EveryWayCountsRightAndCostsLittleMore) {
    guest::Boot boot(12);
    SKIP_WITHOUT(boot);
    const auto compile = [&](const std::string &name, Arguments options) {
        options.insert(options.begin(), {"-Wl,-z,now", source_path("test/ways/in_guest.c"),
                                         source_path("test/guest/scenarios/harness.c")});
        boot.compile(name, options);
    };
    compile("shared", {});
    compile("archive", {"-l:libpapi.a", "-l:libpfm.a"});
    compile("plugin.so", {"-shared", "-fPIC"});
    boot.compile("loading", {"-O0", source_path("test/programs/loading.c"),
                             source_path("test/programs/harness.c")});
    const std::map<std::string, std::string> commands = {
        {"exports", "./shared by_name"},
        {"handle", "./shared by_handle"},
        {"deepbind", "./loading deepbind ./plugin.so main by_name"},
        {"archive", "./archive by_name"},
    };
    for (const auto &[way, command] : commands)
        boot.add(way, "LD_PRELOAD=$PRELOAD PAPIFAST_VERBOSE=1 " + command + " user");

    const Report exports{boot.outcome("exports")};
    for (const auto &[way, command] : commands) {
        const Report report{boot.outcome(way)};
        SCOPED_TRACE(testing::Message() << way << ": " << report);
        ASSERT_TRUE(report.ok() && report.out.ends_with("finished\n"));
        EXPECT_TRUE(contains(report.err, skips_papi));
        EXPECT_TRUE(announces(report, "user"));
        EXPECT_EQ(report["system_calls"], 0);
        for (const char *call : {"read", "accum", "reset"})
            EXPECT_LE(report[call], exports[call] + 10) << call;
        EXPECT_LE(report["pair"], exports["pair"] + 20);
    }
}

} // namespace
} // namespace ways
