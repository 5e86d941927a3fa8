// The library's builds under the sanitizers.
#include "programs.hpp"

#include <gtest/gtest.h>

namespace preload {
namespace {

// Builds the library with its state assertions and a sanitizer, whose runtime is preloaded first.
class Sanitizers : public testing::Test {
protected:
    void build(const std::string &sanitizers, const std::string &runtime) {
        SKIP_WITHOUT(simulated_rig());
        runtime_ = lines(run({{"gcc", "-print-file-name=" + runtime}}).out + "\n").at(0);
        if (!run({{"true"}, {{"LD_PRELOAD", runtime_}}}).ok() || !runtime_.starts_with("/"))
            GTEST_SKIP() << runtime << " is missing, or does not run on this kernel";
        const Outcome configure = run(
            {{"meson", "setup", directory_.path(), source_path(""), "-Db_sanitize=" + sanitizers,
              "-Db_lundef=false", "-Dbuildtype=plain", "-Dc_args=-g1", "-Dtool=false",
              "-Dtests=false", "-Dbenchmarks=false", "-Dchecks=true"},
             {{"CC", "gcc"}},
             "",
             "",
             300});
        ASSERT_TRUE(configure.ok()) << configure;
        const Outcome compile = run(
            {{"ninja", "-C", directory_.path(), "src/preload/libpapifast.so"}, {}, "", "", 600});
        ASSERT_TRUE(compile.ok()) << compile;
    }

    [[nodiscard]] Conditions sanitized(Conditions conditions) const {
        conditions.library = runtime_ + ":" + directory_ / "src/preload/libpapifast.so";
        // PAPI leaks, and the simulator needs SIGSEGV. Other tests look for our own leaks.
        return conditions.with(
            {{"ASAN_OPTIONS", "detect_leaks=0:handle_segv=0"},
             {"UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"},
             {"TSAN_OPTIONS", "handle_segv=0:ignore_noninstrumented_modules=1"}});
    }

private:
    TempDir directory_;
    std::string runtime_;
};

TEST_F(Sanitizers, AddressAndUndefinedBehavior) {
    build("address,undefined", "libasan.so");
    if (IsSkipped() || HasFailure())
        return;
    const Conditions conditions = sanitized(simulator().with({{"PAPIFAST_VERBOSE", "1"}}));
    compare_sequences(conditions, "sedmt", 3, skylake_events());
    for (const char *name :
         {"multiplexed", "huge_counts", "other_thread", "openmp", "unregistered_thread",
          "abandoned_sets", "thread_destructor", "fork_running", "fork_parked", "second_init",
          "exit_handlers", "set_per_task", "overflow", "attach"})
        compare_fast(scenario(name), conditions);
    compare_fast({program("loading"), "reload", program("libplugin.so")}, conditions);
    compare_fast(fault("long_names"), conditions);
    compare_fast(fault("unknown_thread"), conditions);
    compare_fast(fault("bare_child", {"clone"}), conditions);
}

// On the real kernel and the timing simulator: the other one's lock would put all calls in order.
TEST_F(Sanitizers, Thread) {
    SKIP_WITHOUT(software_rig());
    build("thread", "libtsan.so");
    if (IsSkipped() || HasFailure())
        return;
    const Environment environment = sanitized({}).with({{"PAPIFAST_VERBOSE", "1"}}).for_fast();
    for (const char *name : {"concurrent_reader", "many_threads", "thread_churn", "abandoned_sets",
                             "thread_destructor"})
        EXPECT_TRUE(
            announces(finish(scenario(name, software_rig().events, 16), environment), "syscall"));
    EXPECT_TRUE(
        announces(finish(fault("contended", {}, software_rig().events), environment), "syscall"));

    const Environment user_tier =
        sanitized(timing_simulator()).with({{"PAPIFAST_VERBOSE", "1"}}).for_fast();
    for (const char *shape : {"pair", "three", "two_sets"})
        EXPECT_TRUE(announces(finish(fault("contended", {shape}), user_tier), "user")) << shape;
}

} // namespace
} // namespace preload
