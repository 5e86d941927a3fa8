#include "compare/present.hpp"

#include "compare/changes.hpp"
#include "compare/summary_json.hpp"
#include "compare/wording.hpp"
#include "render/format.hpp"
#include "render/html.hpp"
#include "render/json.hpp"
#include "render/terminal.hpp"
#include "render/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace papifast::compare {
namespace {

using analysis::Interval;
using analysis::Summary;
using Comparisons = std::span<const Comparison>;

// Events can run to thousands, so only the first few get more than a line.
constexpr std::size_t events_in_detail = 4;

Comparisons first_of(const Findings &findings, std::size_t events) {
    const Comparisons all = findings.comparisons;
    return all.first(std::min(all.size(), all.size() - events_of(findings).size() + events));
}

std::string_view key_of(Kind kind) {
    constexpr std::string_view keys[] = {"number", "run_time", "call", "event"};
    return keys[std::size_t(kind)];
}

bool is_difference(Verdict verdict) {
    return verdict < Verdict::no_difference;
}

std::string format_speedup(const Estimate &estimate) {
    if (!estimate.speedup)
        return "-";
    std::string text = format_ratio(*estimate.speedup) + "x";
    if (estimate.interval)
        text += fmt::format(" ({} to {})", format_ratio(estimate.interval->low),
                            format_ratio(estimate.interval->high));
    return text;
}

std::string format_confidence(const Findings &findings) {
    return fmt::format("{:.6g}%", findings.criteria.confidence * 100);
}

std::string median_sentence(const Comparison &comparison) {
    const Verdict verdict = comparison.median.verdict;
    const Summary &a = comparison.a.summary;
    const Summary &b = comparison.b.summary;
    if (verdict == Verdict::too_few_runs)
        return fmt::format("Too few runs to tell: A has {} and B has {}, and at least {} a side "
                           "are needed.",
                           a.count, b.count, comparison.runs_needed.value_or(0));
    if (verdict == Verdict::no_difference)
        return "No significant difference between the medians.";
    if (!comparison.median.speedup)
        return fmt::format("B is {} than A.", words_of(verdict));
    const double factor = std::max(a.median / b.median, b.median / a.median);
    if (comparison.kind == Kind::event && factor < 10)
        return fmt::format("B is {:.3g}% {} than A.", std::abs(b.median / a.median - 1) * 100,
                           words_of(verdict));
    return fmt::format("B is {} than A, by {}x in the median.", words_of(verdict),
                       format_ratio(factor));
}

std::string summary_of(const Comparison &comparison) {
    std::string text = median_sentence(comparison);
    const Verdict median = comparison.median.verdict;
    const Verdict mean = comparison.mean.verdict;
    if (median == Verdict::no_difference && comparison.runs_needed)
        text += fmt::format(" A gap as small as that of the means would take about {} runs a side "
                            "to show.",
                            format_count(*comparison.runs_needed));
    if (mean != median && is_difference(mean))
        text += fmt::format(" Yet by the mean, B is {}.", words_of(mean));
    else if (mean != median && mean == Verdict::no_difference)
        text += " The means do not differ significantly.";
    return text;
}

std::string method_of(const Findings &findings) {
    const std::vector<Comparison> &all = findings.comparisons;
    const auto whole = std::ranges::count_if(all, [](auto &one) { return one.region.empty(); });
    const Comparisons others = first_of(findings, 0);
    std::string text = "Medians are tested by Mann-Whitney";
    if (!others.empty())
        text = fmt::format("A speed-up is {}, with its {} confidence interval. {} and means by "
                           "Welch's t",
                           findings.criteria.higher_is_better ? "B / A" : "A / B",
                           format_confidence(findings), text);
    if (all.size() > 1)
        text += fmt::format("; p is corrected for {} (Holm)", format_counted(whole, "comparison"));
    if (std::ssize(all) > whole)
        text += fmt::format(", and in regions for {}", format_count(all.size()));
    text += '.';
    if (std::ranges::any_of(others,
                            [](auto &one) { return one.mean.verdict == Verdict::not_normal; }))
        text += " Runs that are not normally distributed get no p for their means until there are "
                "31 a side.";
    return text;
}

std::string heading_of(const Findings &findings, const std::string &label) {
    return findings.program.empty() ? label : findings.program + ", with " + label;
}

Table spread_table(Comparisons comparisons) {
    Table table{{{""}, {""}}};
    for (const char *title : {"runs", "min", "q1", "median", "q3", "max", "mean", "stddev"})
        table.columns.push_back({title, Table::right});
    for (const Comparison &comparison : comparisons)
        for (const Side *side : {&comparison.a, &comparison.b}) {
            const Summary &s = side->summary;
            const bool first = side == &comparison.a;
            std::vector<std::string> row{first ? full_name(comparison) : "", first ? "A" : "B",
                                         format_count(s.count)};
            for (const double value : {s.min, s.q1, s.median, s.q3, s.max, s.mean})
                row.push_back(format_value(comparison, value));
            row.push_back(s.count > 1 ? format_value(comparison, s.stddev) : "-");
            table.add(std::move(row));
        }
    return table;
}

Table speedup_table(Comparisons comparisons) {
    Table table{{{""},
                 {"median speed-up"},
                 {"p", Table::right},
                 {"mean speed-up"},
                 {"p", Table::right},
                 {"verdict on B"}}};
    for (const Comparison &comparison : comparisons) {
        const bool normal = comparison.mean.verdict != Verdict::not_normal;
        table.add({comparison.name, format_speedup(comparison.median),
                   format_p(comparison.median.adjusted_p), format_speedup(comparison.mean),
                   normal ? format_p(comparison.mean.adjusted_p) : "-",
                   words_of(comparison.median.verdict)});
    }
    return table;
}

// One line for all, where they all say the same: that there are too few runs, for instance.
std::vector<std::string> verdict_lines(const Findings &findings) {
    const Comparisons all = first_of(findings, 1);
    if (all.empty())
        return {"There is nothing to compare."};
    const std::string first = summary_of(all.front());
    if (std::ranges::all_of(findings.comparisons,
                            [&](auto &one) { return summary_of(one) == first; }))
        return {first};
    std::vector<std::string> lines(all.size());
    std::transform(all.begin(), all.end(), lines.begin(),
                   [](const Comparison &one) { return full_name(one) + ": " + summary_of(one); });
    return lines;
}

Json json_of(const std::optional<Interval> &interval) {
    return interval ? Json::array({interval->low, interval->high}) : Json();
}

Json json_of(const Side &side) {
    Json json = summary_json(side.summary);
    json["median_ci"] = json_of(side.summary.median_interval);
    json["mean_ci"] = json_of(side.summary.mean_interval);
    json["shapiro_p"] = side.shapiro_p;
    return json;
}

Json json_of(const Comparison &c) {
    return Json::object({{"name", full_name(c)},
                         {"kind", key_of(c.kind)},
                         {"unit", c.unit},
                         {"event", text_or_null(c.kind == Kind::event ? c.name : "")},
                         {"region", text_or_null(c.region)},
                         {"description", text_or_null(c.description)},
                         {"a", json_of(c.a)},
                         {"b", json_of(c.b)},
                         {"median_speedup", c.median.speedup},
                         {"median_speedup_ci", json_of(c.median.interval)},
                         {"mean_speedup", c.mean.speedup},
                         {"mean_speedup_ci", json_of(c.mean.interval)},
                         {"welch_t", c.welch ? Json(c.welch->t) : Json()},
                         {"welch_df", c.welch ? Json(c.welch->degrees_of_freedom) : Json()},
                         {"welch_p", c.mean.p},
                         {"welch_p_adjusted", c.mean.adjusted_p},
                         {"mann_whitney_u", c.mann_whitney.u},
                         {"mann_whitney_p", c.median.p},
                         {"mann_whitney_p_adjusted", c.median.adjusted_p},
                         {"verdict", key_of(c.median.verdict)},
                         {"mean_verdict", key_of(c.mean.verdict)},
                         {"regression", c.regression},
                         {"runs_needed", c.runs_needed},
                         {"summary", summary_of(c)}});
}

// A Gaussian kernel density between the least and the greatest run, mirrored about `centre`. It is
// estimated in the axis's own coordinates, so that it suits a logarithmic one too.
std::vector<Point> violin_outline(const Side &side, double centre, bool logarithmic) {
    constexpr std::size_t steps = 64;
    constexpr double half_width = 0.4;
    const auto place = [&](double value) { return logarithmic ? std::log(value) : value; };
    const Summary &s = side.summary;
    const double low = place(s.min);
    const double step = (place(s.max) - low) / steps;
    std::vector<double> counts(steps + 1);
    for (const double value : side.sorted)
        ++counts[std::min(steps, std::size_t(std::lround((place(value) - low) / step)))];
    const double silverman = 0.67 * (place(s.q3) - place(s.q1)) * std::pow(double(s.count), -0.2);
    const double bandwidth = std::max(silverman / step, 1.5);
    std::vector<double> density(steps + 1);
    for (std::size_t i = 0; i <= steps; ++i)
        for (std::size_t j = 0; j <= steps; ++j)
            density[i] +=
                counts[j] * std::exp(-std::pow((double(i) - double(j)) / bandwidth, 2) / 2);

    const double peak = *std::max_element(density.begin(), density.end());
    std::vector<Point> outline(2 * density.size());
    for (std::size_t i = 0; i <= steps; ++i) {
        const double at = low + double(i) * step;
        const double y = logarithmic ? std::exp(at) : at;
        const double reach = half_width * density[i] / peak;
        outline[i] = {centre - reach, y};
        outline[outline.size() - 1 - i] = {centre + reach, y};
    }
    return outline;
}

void draw_side(Chart &chart, const Comparison &comparison, int series, bool logarithmic) {
    constexpr std::size_t most_dots = 100;
    const Side &side = series == 0 ? comparison.a : comparison.b;
    const Summary &s = side.summary;
    const double x = series;
    const auto show = [&](double value) { return format_value(comparison, value); };
    const std::string tip =
        fmt::format("{}: median {}, quartiles {} and {}", format_counted(s.count, "run"),
                    show(s.median), show(s.q1), show(s.q3));
    if (chart.y().fraction(s.max) - chart.y().fraction(s.min) > 1e-6)
        chart.polygon(violin_outline(side, x, logarithmic), {series, tip, true});
    // Steps of the golden ratio scatter the dots evenly, and the same way each time.
    for (std::size_t i = 0; s.count <= most_dots && i < s.count; ++i)
        chart.dot({x + 0.24 * (std::fmod(0.5 + double(i) * 0.618034, 1) - 0.5), side.sorted[i]},
                  {series, show(side.sorted[i])});
    for (const double quartile : {s.q1, s.q3})
        chart.line({{x - 0.25, quartile}, {x + 0.25, quartile}}, {series, tip, true});
    chart.line({{x - 0.42, s.median}, {x + 0.42, s.median}}, {series, tip});
}

Figure violins(const Comparison &comparison) {
    const double low = std::min(comparison.a.summary.min, comparison.b.summary.min);
    const double high = std::max(comparison.a.summary.max, comparison.b.summary.max);
    const bool logarithmic = low > 0 && high > 10 * low;
    const Axis::Format format = [&](double value) { return format_value(comparison, value); };
    Chart chart(Axis::categories({"A", "B"}),
                logarithmic ? Axis::logarithmic(low, high, format)
                            : Axis::linear(low, high, format),
                Chart::half_width, 280);
    draw_side(chart, comparison, 0, logarithmic);
    draw_side(chart, comparison, 1, logarithmic);
    return {full_name(comparison) + ": " + words_of(comparison.median.verdict), std::move(chart)};
}

std::string as_text(const Findings &findings) {
    const auto paragraph = [](const std::string &words, std::size_t indent) {
        return wrap_words(escape_terminal(words), terminal_width(), indent) + "\n";
    };
    std::string text =
        fmt::format("A: {}\nB: {}\n\n", escape_terminal(heading_of(findings, findings.label_a)),
                    escape_terminal(heading_of(findings, findings.label_b)));
    if (const Comparisons others = first_of(findings, 0); !others.empty())
        text += spread_table(first_of(findings, events_in_detail)).text() + "\n" +
                speedup_table(others).text() + "\n";
    if (const Comparisons events = events_of(findings); !events.empty())
        text += changes_as_text(events) + "\n";
    for (const std::string &line : verdict_lines(findings))
        text += paragraph(line, 2);
    text += "\n" + paragraph(method_of(findings), 0);
    for (const std::string &note : findings.notes)
        text += paragraph(note, 0);
    return text;
}

std::string as_json(const Findings &findings) {
    Json comparisons = Json::array();
    for (const Comparison &comparison : findings.comparisons)
        comparisons.push_back(json_of(comparison));
    const Json document{{"version", 1},
                        {"a", findings.label_a},
                        {"b", findings.label_b},
                        {"program", text_or_null(findings.program)},
                        {"confidence", findings.criteria.confidence},
                        {"correction", "holm"},
                        {"regression", findings.regression()},
                        {"notes", findings.notes},
                        {"comparisons", std::move(comparisons)}};
    return json_text(document, 2) + '\n';
}

std::string as_csv(const Findings &findings) {
    const auto number = [](const std::optional<double> &value) {
        return value ? fmt::format("{}", *value) : "";
    };
    std::string text = "name,region,kind,unit,runs_a,runs_b,median_a,median_b,median_speedup,"
                       "p_adjusted,verdict,description\n";
    for (const Comparison &c : findings.comparisons)
        text += fmt::format(
            "{},{},{},{},{},{},{},{},{},{},{},{}\n", escape_csv(c.name), escape_csv(c.region),
            key_of(c.kind), escape_csv(c.unit), c.a.summary.count, c.b.summary.count,
            c.a.summary.median, c.b.summary.median, number(c.median.speedup),
            number(c.median.adjusted_p), key_of(c.median.verdict), escape_csv(c.description));
    return text;
}

std::string as_html(const Findings &findings) {
    const std::string heading_a = heading_of(findings, findings.label_a);
    const std::string heading_b = heading_of(findings, findings.label_b);
    HtmlPage page("papifast compare", heading_a + " against " + heading_b);
    page.section("Verdicts");
    if (const Comparisons others = first_of(findings, 0); !others.empty())
        page.table(speedup_table(others));
    for (const std::string &line : verdict_lines(findings))
        page.paragraph(line);
    if (const Comparisons events = events_of(findings); !events.empty())
        add_changes(page, events);
    page.note(method_of(findings));
    for (const std::string &note : findings.notes)
        page.note(note);

    page.section("Runs");
    page.legend({"A: " + heading_a, "B: " + heading_b});
    std::vector<Figure> figures;
    for (const Comparison &comparison : first_of(findings, 2 * events_in_detail))
        figures.push_back(violins(comparison));
    page.figures(figures);
    page.note("A violin is widest where runs are most common. The solid line is the median, the "
              "dashed ones are the quartiles, and a dot is a run.");
    page.section("Spread");
    page.table(spread_table(first_of(findings, 2 * events_in_detail)));
    return page.html();
}

} // namespace

std::string present(const Findings &findings, std::string_view format) {
    return format == "json"   ? as_json(findings)
           : format == "csv"  ? as_csv(findings)
           : format == "html" ? as_html(findings)
                              : as_text(findings);
}

} // namespace papifast::compare
