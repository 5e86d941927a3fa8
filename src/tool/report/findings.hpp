// The answer that a report opens with, in every format that has a place for sentences.
#pragma once

#include "report/report.hpp"

namespace papifast {

struct ReportFinding {
    enum Kind { time_in_papi, missed_tier, distortion };

    Kind kind;
    std::string text;
    std::string fix; // Empty if there is nothing to mend.
    Cost cost;
    double share; // Of the run time; for a distortion, of the stretch that the text names.
    std::optional<SetKey> set = {}; // Its events are empty for calls that belong to no logged set.
    bool shares_cost = false;       // With other sets of its tier.
};

// The time in PAPI; then the sets outside the user tier, costliest first; then any distortion.
// Sets past `most_sets` are only counted, in one more finding.
std::vector<ReportFinding> findings_of(const Report &report, std::size_t most_sets = SIZE_MAX);

constexpr std::size_t most_sets_told = 5; // In the terminal and on the page.

} // namespace papifast
