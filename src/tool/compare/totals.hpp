// From runs to each event's totals: in the whole program, and in each region.
#pragma once

#include "compare/comparison.hpp"
#include "log/runs.hpp"

namespace papifast::compare {

// A run gives values for the events that it counted. What only one side has is left out, with a
// note, unless there is no run of B at all.
void add_totals(Experiment &experiment, const std::vector<RunTotals> &a,
                const std::vector<RunTotals> &b);

} // namespace papifast::compare
