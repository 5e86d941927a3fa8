#include "report/region_tables.hpp"

#include "render/format.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

namespace papifast {
namespace {

using Row = std::vector<std::string>;
constexpr auto right = Table::right;
constexpr std::size_t most_regions = 20;
constexpr double least_imbalance = 1.05; // Below it, no rank stands out.

std::string calls_of(const RegionKey &key) {
    const auto short_name = [](const RegionEnd &end) {
        return std::string_view(papifast_call_name(end.call)).substr(sizeof "PAPI_" - 1);
    };
    return key.place
               ? fmt::format("{}-{}", short_name(key.place->begin), short_name(key.place->end))
               : "";
}

void add_rows(Table &table, const Report &report, Row row, const RegionKey &key,
              const RegionSum &sum) {
    row.insert(row.end(), {format_count(sum.count), format_duration(sum.ns),
                           percentage(sum.ns, report.region_ns)});
    const auto passes = static_cast<double>(sum.count);
    for (std::size_t i = 0; i < key.events.size(); ++i) {
        const auto total = static_cast<double>(sum.totals[i]);
        const std::optional<long double> overhead = sum.overhead(i);
        const std::size_t leading = row.size();
        row.insert(row.end(), {key.events[i], format_total(sum.totals[i]),
                               passes > 0 ? format_quantity(total / passes) : "-",
                               overhead ? percentage(static_cast<double>(*overhead), total) : "-"});
        table.add(std::exchange(row, Row(leading)));
    }
}

int likeness_to_work(std::string event) {
    std::ranges::transform(event, event.begin(), [](unsigned char c) { return std::toupper(c); });
    constexpr const char *words[] = {"TOT_INS", "INST_RETIRED", "RETIRED_INST", "::INSTRUCTIONS",
                                     "TOT_CYC", "CYCLES",       "CLOCK"};
    event.insert(0, "::");
    return static_cast<int>(std::end(words) - std::ranges::find_if(words, [&](const char *word) {
                                return event.find(word) != std::string::npos;
                            }));
}

// The region in which the busiest rank is furthest above the median.
const Spread *greatest_excess(const Report &report, const Spread &work) {
    const Spread *found = nullptr;
    for (const Spread &one : report.spreads)
        if (one.quantity.subject == work.quantity.subject && !one.quantity.region.empty() &&
            one.worst_rank() == work.worst_rank() &&
            (found == nullptr || one.most() - one.median > found->most() - found->median))
            found = &one;
    return found;
}

} // namespace

std::string format_total(long double total) {
    const long double size = std::abs(total);
    return (total < 0 ? "-" : "") + (size < 0x1p64L ? format_count(static_cast<std::uint64_t>(size))
                                                    : format_quantity(static_cast<double>(size)));
}

std::span<const ReportRegion *const> regions_shown(const Report &report) {
    return std::span(report.regions)
        .first(std::min(report.regions.size(), report.options.by_region ? SIZE_MAX : most_regions));
}

std::string regions_sentence(const Report &report) {
    const std::size_t shown = regions_shown(report).size();
    const std::string meaning = "Overhead is the part of a total that empty regions would count.";
    return shown == report.regions.size()
               ? meaning
               : fmt::format("The costliest {} of {}; --by region lists all. {}", shown,
                             format_count(report.regions.size()), meaning);
}

Table regions_table(const Report &report) {
    Table table{{{"region"},
                 {"calls"},
                 {"count", right},
                 {"time", right},
                 {"share", right},
                 {"event"},
                 {"total", right},
                 {"each", right},
                 {"overhead", right}}};
    for (const ReportRegion *region : regions_shown(report)) {
        const auto &[key, sum] = *region;
        add_rows(table, report, {key.name(), calls_of(key)}, key, sum);
        if (report.options.by_region)
            for (const auto &[group, part] : sum.groups)
                add_rows(table, report, {"  " + group_name(report, group), ""}, key, part);
    }
    return table;
}

Table group_totals_table(const Report &report, std::size_t most_groups) {
    Table table{
        {{"set", right}, {"event"}, {split_name(report)}, {"total", right}, {"share", right}}};
    std::size_t number = 0;
    for (const auto &[set, sum] : report.sets) {
        ++number;
        for (std::size_t i = 0; i < set.events.size(); ++i) {
            std::size_t rows = 0;
            for (const auto &[group, totals] : sum.groups) {
                if (rows++ == most_groups)
                    break;
                table.add({rows == 1 ? format_count(number) : "", rows == 1 ? set.events[i] : "",
                           group_name(report, group), format_total(totals[i]),
                           percentage(static_cast<double>(totals[i]),
                                      static_cast<double>(sum.totals[i]))});
            }
        }
    }
    return table;
}

const Spread *work_spread(const Report &report) {
    const auto merit = [](const Spread &spread) {
        return std::tuple(spread.ranks.size(), likeness_to_work(spread.quantity.subject),
                          spread.most());
    };
    const Spread *best = nullptr;
    for (const Spread &one : report.spreads)
        if (one.quantity.kind == Quantity::event && one.quantity.region.empty() && one.most() > 0 &&
            (best == nullptr || merit(one) > merit(*best)))
            best = &one;
    return best;
}

std::string work_sentence(const Report &report, const Spread &work) {
    const std::string amount = format_quantity(work.most()) + " " + work.quantity.subject;
    if (work.least() == work.most())
        return fmt::format("Every rank did the same work: {}.", amount);
    const bool stands_out = work.imbalance() >= least_imbalance;
    std::string text = fmt::format("{} {} on {} did the most work: {}",
                                   stands_out ? "Rank" : "The ranks are in balance, and rank",
                                   work.worst_rank(), report.ranks.host(work.worst_rank()), amount);
    if (work.median > 0)
        text += fmt::format(", {:.2f} times the median", work.most() / work.median);
    if (const Spread *excess = stands_out ? greatest_excess(report, work) : nullptr)
        text += ". Its excess is greatest in " + excess->quantity.region;
    return text + ".";
}

Table ranks_table(const Report &report) {
    Table table{{{"quantity"},
                 {"least", right},
                 {"median", right},
                 {"most", right},
                 {"worst"},
                 {"imbalance", right}}};
    const auto add_those_of = [&](const std::string &region) {
        for (const Spread &spread : report.spreads) {
            const Quantity &quantity = spread.quantity;
            const int worst = spread.worst_rank();
            if (quantity.region == region)
                table.add({quantity.name(), quantity.format(spread.least()),
                           quantity.format(spread.median), quantity.format(spread.most()),
                           spread.least() == spread.most()
                               ? "-"
                               : fmt::format("rank {} on {}", worst, report.ranks.host(worst)),
                           fmt::format("{:.2f}", spread.imbalance())});
        }
    };
    add_those_of("");
    std::set<std::string> names;
    for (const ReportRegion *region : regions_shown(report))
        if (names.insert(region->first.name()).second)
            add_those_of(region->first.name());
    return table;
}

} // namespace papifast
