// A simulator that grew kinder would fail no other test. The facts are in check.c.
#include "support/support.hpp"

#include <gtest/gtest.h>

namespace {

using namespace support;

void expect(const std::string &fact, const Environment &mood = {}) {
    SKIP_WITHOUT(simulated_rig());
    const Outcome outcome =
        run({{build_path("test/rigs/simpmu/check"), fact}, simulated_rig().stock + mood});
    EXPECT_TRUE(outcome.ok()) << fact << ": " << outcome;
}

TEST(Simulator, IsAsHarshAsLinux) {
    for (const char *fact : {"offsets", "permission", "pinning", "descriptors"})
        expect(fact);
}

TEST(Simulator, HasMoods) {
    expect("no_time", {{"SIMPMU_USER_TIME", "0"}});
    expect("real_time", {{"SIMPMU_USER_TIME", "2"}});
    expect("stale_pages", {{"SIMPMU_STALE_PAGES", "1"}});
    expect("hybrid", {{"SIMPMU_HYBRID", "1"}});
}

TEST(Simulator, ForTimingAgreesWithItsPages) {
    const Environment timing = {{"LD_PRELOAD", build_path("test/rigs/simpmu/libsimpmu-timing.so")}};
    expect("bracket", timing);
    expect("no_time", timing + Environment{{"SIMPMU_USER_TIME", "0"}});
}

} // namespace
