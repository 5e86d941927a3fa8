#include "compare/changes.hpp"

#include "compare/wording.hpp"
#include "render/format.hpp"
#include "render/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace papifast::compare {
namespace {

using Events = std::span<const Comparison>;

constexpr std::size_t least_rows = 20;
constexpr std::size_t most_bars = 30;

// All that differ, and then the nearest misses.
Events leading(Events events) {
    const auto differing = std::size_t(std::ranges::count_if(events, &Comparison::differs));
    return events.first(std::min(events.size(), std::max(differing, least_rows)));
}

std::string format_change(const Comparison &event) {
    const double a = event.a.summary.median;
    const double b = event.b.summary.median;
    if (a == b)
        return "0%";
    if (a <= 0)
        return "from " + format_total(a);
    return b / a >= 2 ? format_ratio(b / a) + "x" : fmt::format("{:+.3g}%", (b / a - 1) * 100);
}

Table changes_table(Events events, bool described) {
    const bool has_regions =
        std::ranges::any_of(events, [](const Comparison &one) { return !one.region.empty(); });
    Table table{{{"event"},
                 {"A", Table::right},
                 {"B", Table::right},
                 {"change", Table::right},
                 {"p", Table::right},
                 {"verdict on B"},
                 {has_regions ? "region" : ""}}};
    if (described)
        table.columns.push_back({""});
    for (const Comparison &event : events) {
        table.add({event.name, format_total(event.a.summary.median),
                   format_total(event.b.summary.median), format_change(event),
                   format_p(event.median.adjusted_p), words_of(event.median.verdict),
                   event.region});
        if (described)
            table.rows.back().push_back(event.region.empty() ? event.description : "");
    }
    return table;
}

// A bar from no change to B's median over A's.
Figure changes_chart(Events events, std::string caption) {
    constexpr int row_height = 24;
    std::vector<std::string> names;
    double low = 0.9;
    double high = 1.1;
    for (const Comparison &event : events) {
        names.push_back(shortened(full_name(event), 58));
        low = std::min(low, event.change());
        high = std::max(high, event.change());
    }
    const Axis::Format times = [](double ratio) { return fmt::format("{:g}x", ratio); };
    Chart chart(high / low > 5 ? Axis::logarithmic(low, high, times)
                               : Axis::linear(low, high, times),
                Axis::categories(names).reversed(), Chart::full_width,
                36 + row_height * int(events.size()));
    double row = 0;
    for (const Comparison &event : events) {
        const int series = !event.differs() ? Mark::neutral : event.change() > 1 ? 1 : 0;
        const std::string tip =
            fmt::format("{}: {} to {}. {}", full_name(event), format_total(event.a.summary.median),
                        format_total(event.b.summary.median), event.description);
        chart.rectangle({1, row - 0.35}, {event.change(), row + 0.35},
                        {series, tip, !event.differs()});
        chart.label({std::max(1.0, event.change()), row - 0.33}, format_change(event));
        ++row;
    }
    return {std::move(caption), std::move(chart)};
}

} // namespace

Events events_of(const Findings &findings) {
    const Events all = findings.comparisons;
    return {std::ranges::find(all, Kind::event, &Comparison::kind), all.end()};
}

std::string changes_as_text(Events events) {
    const Events shown = leading(events);
    std::string text = changes_table(shown, false).text();
    if (shown.size() < events.size())
        text += fmt::format("The other {} show no difference; --format csv has them all.\n",
                            format_count(events.size() - shown.size()));
    Table meanings{{{""}, {""}}};
    for (const Comparison &event : shown.first(std::min(shown.size(), least_rows)))
        if (event.differs() && event.region.empty() && !event.description.empty())
            meanings.add({event.name, shortened(event.description, 160)});
    return meanings.rows.empty() ? text : text + "\n" + meanings.text();
}

void add_changes(HtmlPage &page, Events events) {
    const Events shown = leading(events);
    page.legend({"lower in B", "higher in B"});
    page.figures({changes_chart(shown.first(std::min(shown.size(), most_bars)),
                                "B's median over A's; grey is no significant difference")});
    page.table(changes_table(shown, true));
    if (shown.size() < events.size())
        page.folded_table(fmt::format("The other {}", format_count(events.size() - shown.size())),
                          changes_table(events.subspan(shown.size()), true));
}

} // namespace papifast::compare
