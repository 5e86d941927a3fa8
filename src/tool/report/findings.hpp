// The answer that a report opens with, in every format that has a place for sentences.
#pragma once

#include "report/report.hpp"

namespace papifast {

struct ReportFinding {
    enum Kind { time_in_papi, missed_tier, distortion, stalls, verify, region, overhead, work };

    Kind kind;
    std::string text;
    std::string fix; // Empty if there is nothing to mend.
    Cost cost;
    double share; // Of the run time; for the kinds from a distortion on, of what the text names.
    std::optional<SetKey> set = {}; // Its events are empty for calls that belong to no logged set.
    bool shares_cost = false;       // With other sets of its tier.
};

// In the order of their kinds, and within one the costliest first. Sets past `most_sets` are only
// counted, in one more finding.
std::vector<ReportFinding> findings_of(const Report &report, std::size_t most_sets = SIZE_MAX);

// For people: what the program did comes before what PAPI cost, and few sets are named.
std::vector<ReportFinding> opening_of(const Report &report);

} // namespace papifast
