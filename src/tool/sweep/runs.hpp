// Runs each batch on each side, a round at a time, so that a sweep that is cut short is still even.
#pragma once

#include "compare/runner.hpp"
#include "log/runs.hpp"
#include "sweep/batches.hpp"

#include <array>
#include <set>

namespace papifast::sweep {

struct Plan {
    std::vector<std::vector<std::string>> programs; // A, and perhaps B.
    Environment environment;
    std::size_t runs = 0;
    std::vector<std::filesystem::path> logs = {}; // A directory for each side.
    std::filesystem::path scratch = {};
};

struct BatchRuns {
    std::array<std::vector<RunTotals>, 2> sides;
    std::string obstacle; // Why it was given up, if it was.
};

struct Swept {
    std::vector<BatchRuns> batches;
    std::size_t runs = 0;           // That were kept.
    std::set<std::string> refusals; // The library's, of event sets.
    std::optional<compare::Failure> failure;
};

Swept run_batches(const Plan &plan, const std::vector<Batch> &batches);

} // namespace papifast::sweep
