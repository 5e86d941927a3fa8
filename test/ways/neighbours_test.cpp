// Other tools in the process change what papifast changes, and wrap what it calls.
#include "ways.hpp"

namespace ways {
namespace {

using Neighbours = WithArchives;

const Environment off{{"PAPIFAST_MODE", "off"}};

Comparison compare_rebound(const Arguments &arguments, const Conditions &conditions = simulator()) {
    Comparison runs = compare_fast(arguments, conditions);
    require_user_tier(runs.fast, "later");
    return runs;
}

void expect_tool_works(const Arguments &arguments, const Conditions &conditions) {
    SCOPED_TRACE(testing::PrintToString(arguments));
    const Report fast = compare_rebound(arguments, conditions).fast;
    EXPECT_EQ(fast["tool.reads"], 1);
    EXPECT_EQ(fast["tool.closes"], 1);
    EXPECT_GT(fast["tool.ioctls"], 0) << "it sees the calls that are made for PAPI";
}

TEST_F(Neighbours, AToolRebindsLibcsCalls) {
    for (const char *how : {"replace", "chain", "probe"}) {
        for (const char *name : {"rebinder", "rebinder-static"}) {
            expect_tool_works({built(name), how}, simulator());
            expect_tool_works({built(name), how, "first"}, simulator());
        }
        expect_tool_works({built("rebinder"), how}, simulator().with({{"PAPIFAST_PATCH", "off"}}));
    }
}

TEST_F(Neighbours, AToolKnowsTheSlotsWithoutTheirRelocations) {
    for (const char *name : {"rebinder", "rebinder-static"}) {
        compare_rebound({built(name), "by_file"});
        compare_rebound({built(name), "by_file", "first"});
    }
    compare_rebound({built("rebinder-static"), "restore"});
}

TEST_F(Neighbours, WhatAToolMadeWritableStaysSo) {
    compare_rebound({built("rebinder-static"), "opens"});
    const Arguments host = {built("host"), "writable", built("libplugin-now.so")};
    compare_fast(host, simulator());
    compare(host, simulator().with(off));
}

TEST_F(Neighbours, AHostWithAStaleListOfObjects) {
    const Arguments host = {built("host"), "cached", built("libplugin-now.so")};
    expect_way(compare_fast(host, verbose()).fast, linked_papi().name, skips_papi);
    compare(host, simulator().with(off));
}

TEST_F(Neighbours, WrappersThatAreNotReadyOrNotTransparent) {
    SKIP_WITHOUT(software_rig());
    Conditions conditions{{}, {built("libwrappers.so")}};
    if (!run({{"/bin/true"}, conditions.for_stock()}).ok())
        GTEST_SKIP() << "the wrapper of dlsym needs glibc 2.34";
    for (conditions.position = 0; conditions.position <= 1; ++conditions.position) {
        SCOPED_TRACE(conditions.position);
        for (const Conditions &mode : {conditions, conditions.with(off)})
            EXPECT_TRUE(run({{"/bin/true"}, mode.for_fast()}).ok());
        for (const char *name : {"caller", "caller-pie"}) {
            const Report fast = compare({built(name), "faults"}, verbose(conditions)).fast;
            EXPECT_TRUE(contains(fast.err, skips_papi) && announces(fast, "syscall")) << fast;
            compare({built(name), "faults"}, conditions.with(off));
        }
    }
}

TEST_F(Neighbours, TheProgramsOwnPapiNamesAreLeftAlone) {
    const Report fast = compare_fast({built("own-names")}, verbose()).fast;
    EXPECT_TRUE(contains(fast.out, "200 10 3 5050 5050\n")) << fast;
    expect_way(fast, "the program", runs_papi);
}

TEST_F(Neighbours, OffChangesNothing) {
    const auto changes = [](const std::string &name, const Conditions &conditions) {
        return occurrences(finish({built(name), "inspect"}, conditions.for_fast()).out,
                           " changed: 1");
    };
    for (const char *name : {"rebinder", "rebinder-static"}) {
        EXPECT_EQ(changes(name, simulator()), 2) << name;
        EXPECT_EQ(changes(name, simulator().with(off)), 0) << name;
    }
    Conditions conditions = simulator().with(off).with({{"SIMPMU_RDPMC", "0"}});
    const auto [stock, fast] = compare({built("rebinder"), "replace"}, conditions);
    EXPECT_EQ(fast.err, stock.err);
    for (const char *how : {"local", "reload"})
        compare({program("loading"), how, program("libplugin-tail.so")}, conditions);
}

} // namespace
} // namespace ways
