// The tables and sentences about what was counted: by region, by group and by rank. All raw text.
#pragma once

#include "render/terminal.hpp"
#include "report/report.hpp"

#include <span>

namespace papifast {

std::string format_total(long double total); // "1,234,567"

// The costliest, or all of them under --by region.
std::span<const ReportRegion *const> regions_shown(const Report &report);
std::string regions_sentence(const Report &report);
Table regions_table(const Report &report);

// Each set's totals, for at most `most_groups` groups. No rows unless the report splits them.
Table group_totals_table(const Report &report, std::size_t most_groups = SIZE_MAX);

// Of the event that best stands for work: instructions, or else cycles or time, or else the most
// frequent. Null if no two ranks counted anything.
const Spread *work_spread(const Report &report);
std::string work_sentence(const Report &report, const Spread &work);

Table ranks_table(const Report &report);

} // namespace papifast
