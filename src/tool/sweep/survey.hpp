// What a sweep found: from the counters' totals in each run to those of the chosen events.
#pragma once

#include "compare/comparison.hpp"
#include "sweep/runs.hpp"

namespace papifast::sweep {

struct Survey {
    compare::Experiment experiment; // With one program, B is empty.
    std::vector<Event> not_counted; // Each with its obstacle.
};

// `events` are all that were chosen, in a batch or not.
Survey survey_of(const Plan &plan, const std::vector<Event> &events,
                 const std::vector<Batch> &batches, const Swept &swept);

// Sentences on the events that stayed at zero, which it takes out, and on those not counted. The
// experiment's own notes follow.
std::vector<std::string> set_aside(Survey &survey, std::string_view format);

} // namespace papifast::sweep
