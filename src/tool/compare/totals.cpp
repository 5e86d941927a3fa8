#include "compare/totals.hpp"

#include "render/format.hpp"
#include "report/region_names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace papifast::compare {
namespace {

// A region's key, empty for the whole program, and an event.
using Subject = std::pair<std::string, std::string>;
using Series = std::map<Subject, std::vector<double>>;
using Regions = std::map<std::string, EventTotals>;

// A run that never entered a region counted 0 there.
Series series_of(const std::vector<RunTotals> &runs, std::span<const Regions> regions) {
    std::map<std::string, std::set<std::string>> regions_of_event;
    for (const Regions &of_run : regions)
        for (const auto &[key, totals] : of_run)
            for (const auto &[event, total] : totals)
                regions_of_event[event].insert(key);
    Series series;
    for (std::size_t run = 0; run < runs.size(); ++run)
        for (const auto &[event, total] : runs[run].events) {
            series[{"", event}].push_back(total);
            for (const std::string &key : regions_of_event[event]) {
                const auto region = regions[run].find(key);
                const bool entered = region != regions[run].end() && region->second.contains(event);
                series[{key, event}].push_back(entered ? region->second.at(event) : 0);
            }
        }
    return series;
}

// Several calls on one line give their regions one name.
std::map<std::string, std::string> distinct(std::map<std::string, std::string> names) {
    std::map<std::string, int> uses;
    for (const auto &[key, name] : names)
        ++uses[name];
    for (auto &[key, name] : names)
        if (uses[name] > 1)
            name += ", " + key;
    return names;
}

void note_unmatched(Experiment &experiment, const char *letter, const Series &side,
                    const Series &other, const std::map<std::string, std::string> &names) {
    constexpr std::size_t most_names = 5;
    std::set<std::string> regions;
    for (const auto &[subject, values] : side) {
        const auto &[key, event] = subject;
        if (key.empty() && !other.contains(subject))
            experiment.notes.push_back(
                fmt::format("{} is only in {}, and is not compared.", event, letter));
        else if (!other.contains(subject) && other.contains({"", event}))
            regions.insert(names.at(key));
    }
    if (regions.empty())
        return;
    const auto end =
        std::next(regions.begin(), std::ptrdiff_t(std::min(regions.size(), most_names)));
    experiment.notes.push_back(fmt::format("Not compared, being only in {}: {}: {}{}.", letter,
                                           format_counted(regions.size(), "region"),
                                           fmt::join(regions.begin(), end, "; "),
                                           end == regions.end() ? "" : "; and others"));
}

} // namespace

void add_totals(Experiment &experiment, const std::vector<RunTotals> &a,
                const std::vector<RunTotals> &b) {
    std::vector<const RunTotals *> all;
    for (const std::vector<RunTotals> *side : {&a, &b})
        for (const RunTotals &run : *side)
            all.push_back(&run);
    const MatchedRegions matched = match_regions(all);
    const std::map<std::string, std::string> names = distinct(matched.names);
    const Series of_a = series_of(a, std::span(matched.runs).first(a.size()));
    const Series of_b = series_of(b, std::span(matched.runs).last(b.size()));
    for (const auto &[subject, values] : of_a) {
        const auto &[key, event] = subject;
        const auto other = of_b.find(subject);
        if (b.empty() || other != of_b.end())
            experiment.measurements.push_back({event, Kind::event, "count", values,
                                               b.empty() ? std::vector<double>() : other->second,
                                               key.empty() ? "" : names.at(key)});
    }
    if (!b.empty()) {
        note_unmatched(experiment, "A", of_a, of_b, names);
        note_unmatched(experiment, "B", of_b, of_a, names);
    }
    experiment.notes.insert(experiment.notes.end(), matched.notes.begin(), matched.notes.end());
}

} // namespace papifast::compare
