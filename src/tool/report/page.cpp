// The report as one HTML page. A call has the same colour in every chart.
#include "render/format.hpp"
#include "render/html.hpp"
#include "render/text.hpp"
#include "report/findings.hpp"
#include "report/region_tables.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace papifast {
namespace {

// Past these a page is too long to read; the other formats have no limit.
constexpr std::size_t most_table_groups = 256;
constexpr std::size_t most_boxes = 96;
constexpr std::size_t most_points = 1024;
constexpr std::size_t most_tabs = 8;
constexpr std::size_t most_errors = 10;

int colour(unsigned call) {
    return static_cast<int>(call);
}

Axis latency_axis(const Histograms &histograms) {
    const Histogram all = merged(histograms);
    return Axis::logarithmic(std::max(1.0, all.min_ns * 0.9), all.max_ns * 1.1, format_duration);
}

void add_opening(HtmlPage &page, const Report &report) {
    bool has_lead = false;
    for (const ReportFinding &finding : opening_of(report)) {
        if (!finding.fix.empty() || finding.kind == ReportFinding::missed_tier)
            page.warning(finding.text + (finding.fix.empty() ? "" : " Fix: " + finding.fix));
        else if (std::exchange(has_lead, true))
            page.paragraph(finding.text);
        else
            page.lead(finding.text);
    }
    const Histogram all = merged(report.histograms);
    page.facts(
        {{format_count(all.calls), "PAPI calls"},
         {user_tier_share(report), "on the user tier"},
         {format_duration(all.quantile(0.5)), "median call"},
         {format_duration(all.quantile(0.99)), "99th percentile"},
         {format_duration(all.total_ns),
          fmt::format("in PAPI, {} of run time", percentage(all.total_ns, report.thread_ns))}});
    const std::vector<std::string> &errors = report.reading.errors;
    for (std::size_t i = 0; i < std::min(errors.size(), most_errors); ++i)
        page.warning("Skipped " + errors[i]);
    if (errors.size() > most_errors)
        page.warning(fmt::format("Skipped {} more.", format_count(errors.size() - most_errors)));
    for (const std::string &note : report.notes)
        page.warning(note);
}

void draw_box(Chart &chart, double row, unsigned call, const Histogram &histogram) {
    const auto at = [&](double fraction) { return histogram.quantile(fraction); };
    const auto tip = [&](const char *name, double fraction) {
        return fmt::format("{} {}", name, format_duration(at(fraction)));
    };
    const Mark plain{colour(call)};
    chart.line({{at(0), row}, {at(0.25), row}}, plain);
    chart.line({{at(0.75), row}, {at(0.99), row}}, plain);
    chart.line({{at(0.99), row}, {at(1), row}}, {.series = colour(call), .faint = true});
    for (const auto &[name, fraction] : {std::pair{"min", 0.0}, {"p99", 0.99}})
        chart.line({{at(fraction), row - 0.17}, {at(fraction), row + 0.17}},
                   {colour(call), tip(name, fraction)});
    chart.rectangle(
        {at(0.25), row - 0.28}, {at(0.75), row + 0.28},
        {colour(call), tip("p25", 0.25) + ", " + tip("p50", 0.5) + ", " + tip("p75", 0.75)});
    chart.line({{at(0.5), row - 0.36}, {at(0.5), row + 0.36}}, {Mark::neutral, tip("p50", 0.5)});
    chart.dot({at(0.999), row}, {colour(call), tip("p99.9", 0.999), true});
    chart.dot({at(1), row}, {colour(call), tip("max", 1)});
}

Figure box_plots(const Report &report) {
    const auto boxes = histograms_to_draw(report, most_boxes);
    std::vector<std::string> names;
    names.reserve(boxes.size());
    for (const auto &[key, box] : boxes)
        names.push_back(box.title);
    Chart chart(latency_axis(report.histograms), Axis::categories(names).reversed(),
                Chart::full_width, 40 + 28 * static_cast<int>(boxes.size()));
    double row = 0;
    for (const auto &[key, box] : boxes)
        draw_box(chart, row++, key.call, box.histogram);
    return {"Latency", chart};
}

Figure histogram_figure(const Axis &axis, CallAndTier key, const TitledHistogram &titled,
                        bool by_time) {
    const Histogram &histogram = titled.histogram;
    const double doublings = std::log2(axis.high() / axis.low());
    const std::vector<Band> all = bands(histogram, doublings > 8 ? 4 : 8);
    double calls = 0;
    double ns = 0;
    double tallest = 0;
    for (const Band &band : all) {
        calls += band.calls;
        ns += band.ns;
        tallest = std::max(tallest, by_time ? band.ns : band.calls);
    }
    const double whole = std::max(1.0, by_time ? ns : calls);
    const auto percent = [](double value) { return fmt::format("{:g}%", value); };
    Chart chart(axis, Axis::linear(0, 100 * tallest / whole, percent), Chart::half_width, 170);
    for (const Band &band : all)
        if (band.calls > 0)
            chart.rectangle({band.low_ns, 0},
                            {band.high_ns * 0.99, 100 * (by_time ? band.ns : band.calls) / whole},
                            {colour(key.call),
                             fmt::format("{} to {}: {} timed ({}), {} of the time",
                                         format_duration(band.low_ns),
                                         format_duration(band.high_ns), format_quantity(band.calls),
                                         percentage(band.calls, calls), percentage(band.ns, ns))});
    return {fmt::format("{}: {}, median {}", titled.title, format_counted(histogram.calls, "call"),
                        format_duration(histogram.quantile(0.5))),
            chart};
}

void add_calls(HtmlPage &page, const Report &report) {
    page.section("Calls");
    if (report.histograms.empty())
        return page.paragraph("No call was recorded.");
    const Table table = calls_table(report, most_table_groups);
    if (table.rows.size() > most_boxes)
        page.folded_table(format_counted(table.rows.size(), "row"), table);
    else
        page.table(table);
    if (report.groups.size() > most_table_groups)
        page.note(fmt::format("These are the first {} of {} groups; --format csv has them all.",
                              most_table_groups, format_count(report.groups.size())));
    if (merged(report.histograms).timed == 0)
        return;
    page.figures({box_plots(report)});
    page.note("The box spans the quartiles, with the median in it. The whiskers reach the minimum "
              "and the 99th percentile. The open dot is the 99.9th, and the full dot the maximum.");

    page.section("Histograms");
    page.note("By count shows the usual call. By time shows where the time went, which may be "
              "in a few slow ones.");
    std::vector<HtmlPage::Tab> tabs{{"By count", {}}, {"By time", {}}};
    const Axis axis = latency_axis(report.histograms);
    for (const auto &[key, one] : histograms_to_draw(report, most_histograms)) {
        tabs[0].figures.push_back(histogram_figure(axis, key, one, false));
        tabs[1].figures.push_back(histogram_figure(axis, key, one, true));
    }
    if (report.options.weight_by_time)
        std::swap(tabs[0], tabs[1]);
    page.tabs(tabs);
}

struct Bar {
    std::string name;
    double value;
    double overhead = 0;
};

Figure bar_figure(std::string caption, const std::vector<Bar> &bars, const Axis::Format &format) {
    constexpr std::size_t longest_name = 56;
    std::vector<std::string> names;
    double most = 0;
    for (const Bar &bar : bars) {
        names.push_back(shortened(bar.name, longest_name));
        most = std::max(most, bar.value);
    }
    Chart chart(Axis::linear(0, most, format), Axis::categories(names).reversed(),
                Chart::full_width, 40 + 28 * static_cast<int>(bars.size()));
    double row = 0;
    for (const Bar &bar : bars) {
        chart.rectangle({0, row - 0.3}, {bar.value, row + 0.3},
                        {0, bar.name + ": " + format(bar.value)});
        if (bar.overhead > 0)
            chart.rectangle({0, row - 0.3}, {bar.overhead, row + 0.3},
                            {1, fmt::format("overhead: {}, {}", format(bar.overhead),
                                            percentage(bar.overhead, bar.value))});
        ++row;
    }
    return {std::move(caption), chart};
}

void add_regions(HtmlPage &page, const Report &report) {
    std::vector<Bar> times;
    std::map<std::string, std::vector<Bar>> events;
    for (const ReportRegion *region : regions_shown(report)) {
        const auto &[key, sum] = *region;
        if (times.size() == most_boxes)
            break;
        times.push_back({key.name(), sum.ns});
        for (std::size_t i = 0; i < key.events.size(); ++i)
            events[key.events[i]].push_back({key.name(), static_cast<double>(sum.totals[i]),
                                             static_cast<double>(sum.overhead(i).value_or(0))});
    }
    std::vector<HtmlPage::Tab> tabs{
        {"Time", {bar_figure("Time, by region", times, format_duration)}}};
    for (const auto &[event, bars] : events)
        if (tabs.size() < most_tabs)
            tabs.push_back({event, {bar_figure(event + ", by region", bars, format_quantity)}});
    page.section("Regions");
    page.tabs(tabs);
    page.legend({"the program", "overhead"});
    page.table(regions_table(report));
    page.note(regions_sentence(report));
}

Figure ranks_figure(const Report &report, const Spread &spread, std::string caption) {
    const auto format = [&](double value) { return spread.quantity.format(value); };
    const auto [first, last] = std::minmax_element(spread.ranks.begin(), spread.ranks.end());
    const auto whole = [](double rank) {
        return rank >= 0 && rank == std::floor(rank) ? fmt::format("{:.0f}", rank) : "";
    };
    std::vector<std::string> names;
    const bool few = last->first - first->first < 32;
    for (int offset = 0; few && offset <= last->first - first->first; ++offset)
        names.push_back(std::to_string(first->first + offset));
    Chart chart(few ? Axis::categories(names) : Axis::linear(first->first, last->first, whole),
                Axis::linear(0, spread.most(), format), Chart::full_width);
    // Ranks come least first, so that each column ends up with its worst.
    const double per_column = std::ceil((last->first - first->first + 1.0) / most_points);
    std::map<double, std::pair<int, double>> columns;
    for (const auto &rank : spread.ranks)
        columns[std::floor(rank.first / per_column)] = rank;
    for (const auto &[column, entry] : columns) {
        const auto [rank, value] = entry;
        const double x = few ? rank - first->first : rank;
        chart.rectangle(
            {x - 0.4 * per_column, 0}, {x + 0.4 * per_column, value},
            {rank == spread.worst_rank() ? 5 : 0,
             fmt::format("rank {} on {}: {}", rank, report.ranks.host(rank), format(value))});
    }
    chart.line({{chart.x().low(), spread.median}, {chart.x().high(), spread.median}},
               {Mark::neutral, "median", true});
    return {std::move(caption), chart};
}

void add_ranks(HtmlPage &page, const Report &report) {
    page.section("Ranks");
    if (const Spread *work = work_spread(report)) {
        page.paragraph(work_sentence(report, *work));
        page.figures({ranks_figure(report, *work, work->quantity.name() + ", by rank")});
    }
    page.paragraph(worst_rank_sentence(report));
    page.figures({ranks_figure(report, report.spreads.front(), "Time in PAPI calls, by rank")});
    page.table(ranks_table(report));
    page.note("Imbalance is the most over the mean.");
}

// One value a slot for each series; NaN leaves a gap.
using Series = std::map<int, std::vector<double>>;

Figure timeline_figure(const Report &report, const std::vector<Timeline::Slot> &slots,
                       std::string caption, const Series &series, bool logarithmic,
                       const Axis::Format &format) {
    double least = INFINITY;
    double most = 0;
    for (const auto &[number, values] : series)
        for (const double value : values) {
            least = value > 0 ? std::min(least, value) : least;
            most = std::fmax(most, value);
        }
    Chart chart(Axis::elapsed(report.timeline.end_ns()),
                logarithmic ? Axis::logarithmic(std::min(least, most), most, format)
                            : Axis::linear(0, most, format));
    for (const auto &[number, values] : series) {
        std::vector<Point> steps;
        for (std::size_t i = 0; i <= slots.size(); ++i) {
            if (i < slots.size() && !std::isnan(values[i])) {
                steps.push_back({slots[i].start_ns, values[i]});
                steps.push_back({slots[i].start_ns + slots[i].duration_ns, values[i]});
            } else if (!steps.empty()) {
                const Mark mark{number, number < 0 ? "" : papifast_call_name(number)};
                chart.line(steps, mark);
                if (steps.size() == 2) // A lone slot can be too narrow to see.
                    chart.dot({(steps[0].x + steps[1].x) / 2, steps[0].y}, mark);
                steps.clear();
            }
        }
    }
    if (const auto warm_up = report.phases.find(Phase::warm_up); warm_up != report.phases.end()) {
        const double end =
            warm_up->second.duration_ns / static_cast<double>(warm_up->second.processes);
        chart.line({{end, chart.y().low()}, {end, chart.y().high()}},
                   {.series = Mark::neutral, .faint = true});
        chart.label({end, chart.y().high()}, "warm-up ends");
    }
    return {std::move(caption), chart};
}

void add_timeline(HtmlPage &page, const Report &report) {
    page.section("Timeline");
    const std::vector<Timeline::Slot> slots = report.timeline.slots_to_draw();
    if (slots.empty())
        return page.note(
            "These logs have no intervals. Record with 'papifast run --stats DIR' for a timeline.");
    std::vector<std::string> legend(PAPIFAST_CALLS);
    for (const auto &[key, histogram] : report.histograms)
        legend[key.call] = papifast_call_name(key.call);
    Series rates;
    Series medians;
    Series tails;
    Series resident;
    for (const Timeline::Slot &slot : slots) {
        auto calls = merged_by_call(slot.histograms);
        for (unsigned call = 0; call < PAPIFAST_CALLS; ++call) {
            if (legend[call].empty())
                continue;
            rates[colour(call)].push_back(slot.calls_per_second(call));
            medians[colour(call)].push_back(calls[call].quantile(0.5));
            tails[colour(call)].push_back(calls[call].quantile(0.99));
        }
        resident[Mark::neutral].push_back(slot.resident_bytes() / 0x1p20);
    }
    if (report.processes.size() > 1)
        page.note("Time counts from the start of each process. Rates are summed, and memory is the "
                  "mean of a process.");
    page.legend(legend);
    page.figures(
        {timeline_figure(report, slots, "Calls a second", rates, false, format_quantity),
         timeline_figure(report, slots, "Resident memory, MiB", resident, false, format_quantity),
         timeline_figure(report, slots, "Median latency", medians, true, format_duration),
         timeline_figure(report, slots, "99th percentile", tails, true, format_duration)});
}

Figure trend_figure(const FittedTrend &trend, const std::string &tag) {
    constexpr int segments = 48;
    const auto format = [&](double value) { return trend.quantity.format(value); };
    const auto [least, most] = std::minmax_element(trend.y.begin(), trend.y.end());
    Chart chart(Axis::linear(trend.x.front(), trend.x.back(),
                             [](double x) { return fmt::format("{:g}", x); }),
                Axis::linear(std::min(0.0, *least), *most, format), Chart::half_width, 190);
    std::vector<Point> curve;
    for (int i = 0; i <= segments; ++i) {
        const double x =
            std::lerp(trend.x.front(), trend.x.back(), static_cast<double>(i) / segments);
        curve.push_back({x, trend.best.at(x)});
    }
    chart.line(curve, {.series = Mark::neutral, .faint = !trend.is_significant()});
    for (std::size_t i = 0; i < trend.x.size(); i += trend.x.size() / most_points + 1)
        chart.dot({trend.x[i], trend.y[i]},
                  {0, fmt::format("{}={}: {}", tag, trend.x[i], format(trend.y[i]))});
    return {fmt::format("{} against {}: {}, R² {:.3f}", trend.quantity.name(), tag,
                        name(trend.best.model), trend.best.r_squared),
            chart};
}

void add_trends(HtmlPage &page, const Trends &trends) {
    page.section("Trends");
    page.paragraph(trends_sentence(trends));
    if (!trends.fitted.empty())
        page.table(trends_table(trends));
    page.note(constants_sentence(trends));
    std::vector<HtmlPage::Tab> tabs{{"Shown beyond noise", {}}, {"Unproven", {}}};
    for (const FittedTrend &trend : trends.fitted)
        tabs[trend.is_significant() ? 0 : 1].figures.push_back(trend_figure(trend, trends.tag));
    std::erase_if(tabs, [](const HtmlPage::Tab &tab) { return tab.figures.empty(); });
    page.tabs(tabs);
}

void add_slow_calls(HtmlPage &page, const Report &report) {
    page.section("Slow calls");
    page.paragraph(slow_calls_summary(report));
    if (report.slow_calls.empty())
        return;
    page.table(slow_calls_table(report, false));
    const Table stacks = slow_calls_table(report, true);
    if (stacks.rows.size() > report.slow_calls.size())
        page.folded_table("With call stacks", stacks);
}

} // namespace

void print_html(const Report &report) {
    HtmlPage page("papifast report", command_line(report));
    add_opening(page, report);
    if (report.trends)
        add_trends(page, *report.trends);
    if (report.options.phases) {
        page.section("Phases");
        page.paragraph(phases_sentence(report));
        page.table(phases_table(report));
    }
    if (!report.regions.empty())
        add_regions(page, report);
    add_calls(page, report);
    add_timeline(page, report);
    if (!report.spreads.empty())
        add_ranks(page, report);
    if (!report.sets.empty()) {
        page.section("Event sets");
        page.table(sets_table(report));
        if (const Table totals = group_totals_table(report, most_table_groups);
            !totals.rows.empty())
            page.table(totals);
    }
    add_slow_calls(page, report);
    page.section("Run");
    page.table(overview_table(report));
    print(page.html());
}

} // namespace papifast
