// A test's own directories for logs and segments, and ways to fill and read them.
#pragma once

#include "log/files.hpp"
#include "support/support.hpp"

#include <gtest/gtest.h>
#include <sstream>
#include <unistd.h>

namespace stats_test {

using namespace support;
using papifast::Log;
using support::operator+;

inline Arguments joined(Arguments first, const Arguments &second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

inline Arguments words(const std::string &text) {
    Arguments result;
    std::istringstream stream(text);
    for (std::string word; stream >> word;)
        result.push_back(word);
    return result;
}

inline Arguments workload(const std::string &steps) {
    return joined({build_path("test/stats/workload")}, words(steps));
}

inline std::uint64_t calls(const papifast::Histograms &histograms, unsigned call) {
    return papifast::merged_by_call(histograms)[call].calls;
}

inline std::uint64_t reads(const Log &log) {
    return calls(log.histograms, PAPIFAST_CALL_READ);
}

inline std::vector<Log> logs_in(const std::string &directory) {
    std::vector<Log> logs;
    for (const std::string &path : list_directory(directory))
        logs.push_back(papifast::read_log(path));
    return logs;
}

template <typename Condition> bool eventually(Condition condition) {
    for (int attempt = 0; attempt < 3000 && !condition(); ++attempt)
        usleep(10'000);
    return condition();
}

class Recording : public testing::Test {
protected:
    void SetUp() override { SKIP_WITHOUT(software_rig()); }

    Environment without_preload() const {
        return {{"PAPIFAST_SEGMENTS", segments.path()},
                {"FIRST_EVENT", "perf::PAGE-FAULTS"},
                {"SECOND_EVENT", "perf::TASK-CLOCK"}};
    }

    Environment preloaded() const {
        return without_preload() +
               Environment{{"LD_PRELOAD", library_path()}, {"PAPIFAST_STATS", logs}};
    }

    Outcome record(const std::string &steps, const Environment &more = {}) const {
        return run({workload(steps), preloaded() + more});
    }

    Command tool(const Arguments &arguments) const {
        return {joined({tool_path()}, arguments), without_preload()};
    }

    Arguments sidecar(const std::string &options = "") const {
        return joined(joined({tool_path(), "run", "--stats", logs}, words(options)), {"--"});
    }

    Log only_log() const {
        std::vector<Log> found = logs_in(logs);
        if (found.size() != 1)
            throw std::runtime_error(std::to_string(found.size()) + " logs where one belongs");
        return found[0];
    }

    // The log of a run that has to succeed without a word.
    Log log_of(const std::string &steps, const Environment &more = {}) const {
        const Outcome outcome = record(steps, more);
        EXPECT_TRUE(outcome.ok() && outcome.err.empty()) << outcome;
        return only_log();
    }

    bool segments_are_freed() const { return list_directory(segments.path()).empty(); }

    TempDir scratch;
    TempDir segments{"/dev/shm"};
    std::string logs = scratch / "logs";
};

} // namespace stats_test
