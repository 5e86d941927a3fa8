// The report for a terminal.
#include "render/format.hpp"
#include "render/text.hpp"
#include "report/findings.hpp"
#include "report/region_tables.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace papifast {
namespace {

constexpr std::size_t indent = 2;

void heading(std::string_view text) {
    print(fmt::format("\n{}\n", escape_terminal(text)));
}

void sentence(std::string_view text) {
    if (!text.empty())
        print(fmt::format("  {}\n", escape_terminal(text)));
}

// The finest bands that leave the histogram short enough to take in.
std::vector<Band> readable_bands(const Histogram &histogram) {
    constexpr std::ptrdiff_t most_rows = 12;
    for (const int per_doubling : {4, 2}) {
        std::vector<Band> all = bands(histogram, per_doubling);
        if (std::count_if(all.begin(), all.end(), [](auto &band) { return band.calls > 0; }) <=
            most_rows)
            return all;
    }
    return bands(histogram, 1);
}

void print_histogram(const std::string &title, const Histogram &histogram, bool by_time) {
    const std::vector<Band> all = readable_bands(histogram);
    const auto weight = [&](const Band &band) { return by_time ? band.ns : band.calls; };
    double sum = 0;
    double tallest = 0;
    for (const Band &band : all) {
        sum += weight(band);
        tallest = std::max(tallest, weight(band));
    }
    const std::size_t bar_width = std::clamp<std::size_t>(terminal_width(), 60, 90) - 50;
    Table table{{{"", Table::right},
                 {""},
                 {"", Table::right},
                 {"", Table::right},
                 {"", Table::right},
                 {""}}};
    for (std::size_t i = 0; i < all.size(); ++i) {
        // A run of empty bands takes one row. The last band is never empty.
        const double low = all[i].low_ns;
        while (all[i].calls == 0 && all[i + 1].calls == 0)
            ++i;
        const Band &band = all[i];
        const std::string amount =
            by_time ? format_duration(band.ns)
                    : format_count(static_cast<std::uint64_t>(std::min(band.calls, 0x1p63)));
        const bool empty = band.calls == 0;
        table.add({format_duration(low), "-", format_duration(band.high_ns), empty ? "" : amount,
                   empty ? "" : percentage(weight(band), sum),
                   bar(weight(band) / tallest, bar_width)});
    }
    heading(fmt::format("{}: {} by latency", title, by_time ? "time" : "timed calls"));
    print(table.text(indent));
}

void print_findings(const Report &report) {
    const std::size_t width = std::clamp<std::size_t>(terminal_width(), 60, 100);
    for (const ReportFinding &finding : opening_of(report)) {
        print(wrap_words(escape_terminal(finding.text), width) + "\n");
        if (!finding.fix.empty())
            print("  " + wrap_words("Fix: " + finding.fix, width - indent, indent) + "\n");
    }
    print("\n");
}

void print_trends(const Trends &trends) {
    heading("Trends");
    sentence(trends_sentence(trends));
    if (!trends.fitted.empty())
        print(trends_table(trends).text(indent));
    sentence(constants_sentence(trends));
}

} // namespace

void print_text(const Report &report) {
    print_findings(report);
    Table overview = overview_table(report);
    if (!report.reading.errors.empty())
        overview.add({"Skipped", format_counted(report.reading.errors.size(), "bad path")});
    for (const std::string &note : report.notes)
        overview.add({"Note", note});
    print(overview.text());

    if (report.trends)
        return print_trends(*report.trends);
    if (report.options.phases) {
        heading("Phases");
        sentence(phases_sentence(report));
        print(phases_table(report).text(indent));
    }
    if (!report.regions.empty()) {
        heading("Regions");
        sentence(regions_sentence(report));
        print(regions_table(report).text(indent));
    }
    heading("Calls");
    if (report.histograms.empty())
        sentence("No call was recorded.");
    else
        print(calls_table(report).text(indent));
    if (!report.spreads.empty()) {
        heading("Ranks");
        if (const Spread *work = work_spread(report))
            sentence(work_sentence(report, *work));
        sentence(worst_rank_sentence(report));
        sentence("Imbalance is the most over the mean.");
        print(ranks_table(report).text(indent));
    }
    for (const auto &[key, one] : histograms_to_draw(report, most_histograms))
        print_histogram(one.title, one.histogram, report.options.weight_by_time);
    if (!report.sets.empty()) {
        heading("Event sets");
        print(sets_table(report).text(indent));
    }
    if (const Table totals = group_totals_table(report); !totals.rows.empty()) {
        heading(fmt::format("Event totals by {}", split_name(report)));
        print(totals.text(indent));
    }
    heading("Slow calls");
    sentence(slow_calls_summary(report));
    if (!report.slow_calls.empty())
        print(slow_calls_table(report, true).text(indent));
}

} // namespace papifast
