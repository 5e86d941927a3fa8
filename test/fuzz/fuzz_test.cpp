#include "../report/log_writer.hpp"
#include "support/support.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size);

using namespace support;

static std::string seed_log() {
    return log_writer::example()
        .set(PAPIFAST_TIER_USER, "", {{"EVENT", 1}}, 1)
        .region(0x100, 2, 50, {1990, 2990}, {3, 4})
        .region(0, 1, 5, {10, 10})
        .add(PAPIFAST_SECTION_VERIFY, log_writer::raw(papifast_verify{9, 1}))
        .bytes();
}

// The same target without libFuzzer, so that it runs with any compiler. A broken promise aborts.
TEST(Fuzz, EveryByteOfALogTakesExtremeValues) {
    const std::string seed = seed_log();
    for (std::size_t i = 0; i < seed.size(); ++i)
        for (const int value : {0, 1, 0x7f, 0x80, 0xff}) {
            std::vector<std::uint8_t> input(seed.begin(), seed.end());
            input[i] = static_cast<std::uint8_t>(value);
            ASSERT_EQ(LLVMFuzzerTestOneInput(input.data(), input.size()), 0);
        }
}

TEST(Fuzz, AShortSeededRunFindsNothing) {
    const std::string fuzzer = build_path("test/fuzz/log_fuzzer");
    if (access(fuzzer.c_str(), X_OK) != 0)
        GTEST_SKIP() << "libFuzzer needs clang++ and its runtime (libclang-rt-dev)";
    const TempDir corpus;
    write_file(corpus / "seed", seed_log());
    // Clang's older sanitizers cannot start when the kernel randomises addresses widely.
    Arguments command{fuzzer, "-seed=1", "-runs=20000", "."};
    if (run({{"setarch", "-R", "true"}}).ok())
        command.insert(command.begin(), {"setarch", "-R"});
    const Outcome outcome = run({command, {}, "", corpus.path(), 240});
    ASSERT_TRUE(outcome.ok()) << outcome;
    EXPECT_TRUE(contains(outcome.err, "Done 20000 runs")) << outcome;
    EXPECT_GT(list_directory(corpus.path()).size(), 50U) << "the fuzzer found few new paths";
}
