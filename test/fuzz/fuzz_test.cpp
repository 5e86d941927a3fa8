#include "../report/log_writer.hpp"
#include "support/support.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size);

using namespace support;

// The same target without libFuzzer, so that it runs with any compiler. A broken promise aborts.
TEST(Fuzz, EveryByteOfALogTakesExtremeValues) {
    const std::string seed = log_writer::example().bytes();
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
    write_file(corpus / "seed", log_writer::example().bytes());
    // Clang's older sanitizers cannot start when the kernel randomises addresses widely.
    Arguments command{fuzzer, "-seed=1", "-runs=20000", "."};
    if (run({{"setarch", "-R", "true"}}).ok())
        command.insert(command.begin(), {"setarch", "-R"});
    const Outcome outcome = run({command, {}, "", corpus.path(), 240});
    ASSERT_TRUE(outcome.ok()) << outcome;
    EXPECT_TRUE(contains(outcome.err, "Done 20000 runs")) << outcome;
    EXPECT_GT(list_directory(corpus.path()).size(), 50U) << "the fuzzer found few new paths";
}
