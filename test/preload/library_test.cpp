// The library as a file, and its settings.
#include "comparison.hpp"
#include "on_simulator.hpp"

#include <cstdio>
#include <gtest/gtest.h>

namespace preload {
namespace {

// The lines of a tool's output about the library that hold the word.
std::vector<std::string> inspect(Arguments tool, const std::string &word) {
    tool.push_back(library_path());
    const Outcome outcome = run({tool, {{"LC_ALL", "C"}}});
    EXPECT_TRUE(outcome.ok()) << outcome;
    auto result = lines(outcome.out);
    std::erase_if(result, [&](const std::string &line) { return !contains(line, word); });
    return result;
}

// Not PAPI_library_init, by which programs probe for PAPI.
TEST(Binary, ExportsOnlyItsWrappers) {
    const Arguments expected = {
        "PAPI_accum",
        "PAPI_create_eventset",
        "PAPI_overflow",
        "PAPI_read",
        "PAPI_read_ts",
        "PAPI_reset",
        "PAPI_shutdown",
        "PAPI_start",
        "PAPI_stop",
        "PAPI_unregister_thread",
        "__asan_default_options",
        "__gmon_start__",
        "dlclose",
    };
    EXPECT_EQ(inspect({"nm", "--dynamic", "--defined-only", "--just-symbols"}, ""), expected);
}

TEST(Binary, NeedsOnlyLibc) {
    const auto needed = inspect({"readelf", "--dynamic"}, "NEEDED");
    ASSERT_EQ(needed.size(), 1U) << testing::PrintToString(needed);
    EXPECT_TRUE(contains(needed[0], "libc.so.6"));
}

TEST(Binary, BindsEverythingAtLoad) {
    EXPECT_FALSE(inspect({"readelf", "--dynamic"}, "NOW").empty());
}

// 2.17 is the glibc of Enterprise Linux 7, and the first for arm64.
TEST(Binary, UsesNoSymbolNewerThanGlibc217) {
    const auto imports = inspect({"nm", "--dynamic", "--undefined-only"}, "@GLIBC_2.");
    EXPECT_FALSE(imports.empty());
    for (const auto &import : imports)
        EXPECT_LE(std::stoi(import.substr(import.find("@GLIBC_2.") + 9)), 17) << import;
}

TEST(Binary, IgnoresSettingsInPrivilegedPrograms) {
    EXPECT_FALSE(inspect({"nm", "--dynamic", "--undefined-only"}, "secure_getenv").empty());
}

TEST(Binary, CannotEndItsHostOrTakeItsSignals) {
    for (const auto &import :
         inspect({"nm", "--dynamic", "--undefined-only", "--just-symbols"}, ""))
        for (const char *name : {"exit", "_exit", "abort", "__assert_fail", "sigaction", "signal",
                                 "pthread_create", "__tls_get_addr"})
            EXPECT_NE(import.substr(0, import.find('@')), name);
}

TEST(Binary, LeavesAProcessWithoutPapiAlone) {
    const Conditions conditions =
        Conditions{}.with({{"PAPIFAST_VERBOSE", "1"}, {"PAPIFAST_MISSPELT", "1"}});
    const Report fast = compare({program("loading"), "nothing"}, conditions).fast;
    EXPECT_LT(fast["start"], 0);
    EXPECT_EQ(compare({"sh", "-c", "ls /proc/self/fd; echo end"}, conditions).fast.err, "");
}

using Settings = OnSimulator;

Report with_settings(const Environment &settings, const std::string &name = "every_call") {
    return compare(scenario(name), simulator().with(settings)).fast;
}

TEST_F(Settings, DefaultsAreFastLazyAndSilent) {
    for (const char *value : {"", "  "}) {
        const Report fast = with_settings(
            {{"PAPIFAST_MODE", value}, {"PAPIFAST_STOP", value}, {"PAPIFAST_VERBOSE", value}});
        require_user_tier(fast, "hot");
        EXPECT_EQ(fast["busy_counters"], 2);
        EXPECT_EQ(messages(fast), Arguments{});
    }
}

TEST_F(Settings, OffForwardsEveryCall) {
    Conditions conditions =
        simulator().with({{"PAPIFAST_MODE", " Off\t"}, {"PAPIFAST_VERBOSE", "1"}});
    conditions.stock_rdpmc = true;
    const auto [stock, fast] = compare(scenario("every_call"), conditions);
    EXPECT_EQ(fast["hot.kernel"], stock["hot.kernel"]);
    EXPECT_EQ(fast["hot.rdpmcs"], stock["hot.rdpmcs"]);
    EXPECT_TRUE(announces(fast, "forward", "PAPIFAST_MODE=off")) << fast;
}

TEST_F(Settings, ARealStopFreesTheCounters) {
    const Report fast = with_settings({{"PAPIFAST_STOP", "REAL"}});
    EXPECT_EQ(fast["busy_counters"], 0);
    EXPECT_EQ(fast["hot.reads"], 0);
}

TEST_F(Settings, Booleans) {
    for (const char *yes : {"1", "true", "YES", " On "})
        EXPECT_TRUE(announces(with_settings({{"PAPIFAST_VERBOSE", yes}}), "user")) << yes;
    for (const char *no : {"0", "False", "no", "off "})
        EXPECT_EQ(messages(with_settings({{"PAPIFAST_VERBOSE", no}})), Arguments{}) << no;
}

TEST_F(Settings, VerboseNamesEachDistinctSetOnce) {
    const auto said = messages(with_settings({{"PAPIFAST_VERBOSE", "1"}}, "set_per_task"));
    ASSERT_EQ(said.size(), 3U) << testing::PrintToString(said);
    EXPECT_TRUE(contains(said[0], "libpapi.so") &&
                contains(said[0], "reached through its entries"));
    EXPECT_TRUE(contains(said[1], "[PAPI_TOT_INS, PAPI_TOT_CYC] tier user: ")) << said[1];
    EXPECT_TRUE(contains(said[2], "] tier syscall: ") && contains(said[2], "short-lived"))
        << said[2];
}

TEST_F(Settings, ABadValueGetsOneWarningAndTheProgramRunsOn) {
    const struct {
        std::string name, value, allowed;
    } cases[] = {
        {"PAPIFAST_MODE", "quick", "verify"},
        {"PAPIFAST_MODE", "fast off", "verify"},
        {"PAPIFAST_MODE", "%s%n\nsecond line", "verify"},
        {"PAPIFAST_MODE", std::string(100000, 'x'), "verify"},
        {"PAPIFAST_STOP", "rea", "lazy"},
        {"PAPIFAST_VERBOSE", "2", "true"},
        {"PAPIFAST_SAMPLE", "0", "1"},
        {"PAPIFAST_SAMPLE", "-3", "1"},
        {"PAPIFAST_SAMPLE", "99999999999999999999999", "1"},
        {"PAPIFAST_SLOW", "20 furlongs", "us"},
        {"PAPIFAST_STATS", "logs/%z", "%p"},
        {"PAPIFAST_VERBOZE", "1", "VERBOSE"},
    };
    for (const auto &[name, value, allowed] : cases) {
        SCOPED_TRACE(name + "=" + value.substr(0, 30));
        const Report fast = with_settings({{name, value}}, "second_init");
        require_user_tier(fast, "hot");
        const auto said = messages(fast);
        ASSERT_EQ(said.size(), 1U) << testing::PrintToString(said);
        EXPECT_TRUE(contains(said[0], name) && contains(said[0], allowed)) << said[0];
    }
}

struct Verdict {
    long checked = -1;
    long disagreements = -1;
};

Verdict verify(const Arguments &arguments, const Environment &environment) {
    const auto said =
        messages(finish(arguments, environment + Environment{{"PAPIFAST_MODE", "verify"}}));
    Verdict verdict;
    if (!said.empty())
        sscanf(said.back().c_str(), "papifast: verify: %ld reads checked, %ld", &verdict.checked,
               &verdict.disagreements);
    return verdict;
}

TEST_F(Settings, VerifyTrustsAnHonestPmu) {
    for (const char *name : {"every_call", "multiplexed", "huge_counts", "openmp"}) {
        const Verdict verdict =
            verify(scenario(name), simulator().with({{"SIMPMU_TICK", "3"}}).for_fast());
        EXPECT_GT(verdict.checked, 100) << name;
        EXPECT_EQ(verdict.disagreements, 0) << name;
    }
}

TEST_F(Settings, VerifyCatchesAPmuThatLies) {
    for (const char *lie : {"1", "-1"}) {
        const Verdict verdict =
            verify(scenario("every_call"), simulator().with({{"SIMPMU_LIE", lie}}).for_fast());
        EXPECT_GT(verdict.disagreements, 100) << lie;
    }
}

TEST(RealCounters, AgreeWithTheKernel) {
    SKIP_WITHOUT(hardware_rig());
    const Verdict verdict = verify(scenario("every_call"), hardware_rig().fast);
    if (verdict.checked == 0)
        GTEST_SKIP() << "this host denies user-space reads";
    EXPECT_EQ(verdict.disagreements, 0);
}

} // namespace
} // namespace preload
