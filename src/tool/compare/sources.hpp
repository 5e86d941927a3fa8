// Where the runs of the two sides come from: files of numbers, or logs.
#pragma once

#include "compare/comparison.hpp"
#include "compare/numbers.hpp"

namespace papifast::compare {

// In a directory that `compare --runs` filled: run times in seconds, beside a directory a run.
inline constexpr std::string_view run_times_file = "run-times.txt";

struct Loading {
    DecimalMark decimal_mark = DecimalMark::detect;
    std::vector<std::string> columns; // None, one for both files, or A's and B's.
    std::string latency = "median";   // What stands for a run's calls: median, mean or p99.
};

struct Loaded {
    Experiment experiment;
    bool skipped_logs = false; // Each has been reported.
};

// Throws if the two cannot be compared at all.
Loaded load(const std::string &path_a, const std::string &path_b, const Loading &loading);

} // namespace papifast::compare
