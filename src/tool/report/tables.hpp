// The tables and sentences that the terminal and the page share. All of it is raw text.
#pragma once

#include "render/terminal.hpp"
#include "report/report.hpp"

namespace papifast {

std::string command_line(const Report &report);
Table overview_table(const Report &report);
// Of the calls, as a percentage.
std::string user_tier_share(const Report &report);
std::string percentage(double part, double whole);

const char *split_name(const Report &report);
std::string group_name(const Report &report, const Group &group);

constexpr std::size_t most_histograms = 24; // More than a report that is not split can have.
struct TitledHistogram {
    std::string title;
    Histogram histogram;
};
// Those with timed calls: one for each group, if that makes no more than `most`, or else merged.
// One call's groups are next to each other, so that they can be compared.
std::multimap<CallAndTier, TitledHistogram> histograms_to_draw(const Report &report,
                                                               std::size_t most);

// The rows of at most `most_groups` groups.
Table calls_table(const Report &report, std::size_t most_groups = SIZE_MAX);

Table sets_table(const Report &report);

std::string slow_calls_summary(const Report &report);
std::vector<std::string> cause_names(unsigned causes);
// With `stacks`, each further frame has a row below its call.
Table slow_calls_table(const Report &report, bool stacks);

std::string worst_rank_sentence(const Report &report);

std::string phases_sentence(const Report &report);
Table phases_table(const Report &report);

std::string trends_sentence(const Trends &trends);
std::string constants_sentence(const Trends &trends);
Table trends_table(const Trends &trends);

const char *mode_name(const papifast_process &process);
std::string papi_version(const papifast_process &process); // Empty if it is not known.

} // namespace papifast
