#include "sweep/present.hpp"

#include "compare/summary_json.hpp"
#include "compare/wording.hpp"
#include "render/format.hpp"
#include "render/html.hpp"
#include "render/json.hpp"
#include "render/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace papifast::sweep {
namespace {

using analysis::Summary;
using compare::format_total;
using compare::Measurement;

struct Row {
    std::string name;
    std::string description;
    Summary summary;
};

// The whole program, or one region.
struct Part {
    std::string region;
    std::vector<Row> rows; // The largest first.
};

// The whole program is first, even if it has no rows.
std::vector<Part> parts_of(const Survey &survey) {
    std::vector<Part> parts(1);
    for (Measurement one : survey.experiment.measurements) {
        auto part = std::ranges::find(parts, one.region, &Part::region);
        if (part == parts.end())
            part = parts.insert(part, {one.region, {}});
        std::ranges::sort(one.a);
        part->rows.push_back({one.name, one.description, analysis::summarise(one.a, 0.95)});
    }
    for (Part &part : parts)
        std::ranges::stable_sort(part.rows, {}, [](const Row &row) { return -row.summary.median; });
    return parts;
}

// `room` is for the description, which a region's table does not repeat.
Table table_of(const Part &part, std::size_t room) {
    Table table{{{"event"},
                 {"median", Table::right},
                 {"min", Table::right},
                 {"max", Table::right},
                 {"runs", Table::right},
                 {""}}};
    for (const auto &[name, description, runs] : part.rows)
        table.add({name, format_total(runs.median), format_total(runs.min), format_total(runs.max),
                   format_count(runs.count),
                   part.region.empty() && room > 0 ? shortened(description, room) : ""});
    return table;
}

std::string as_text(const Survey &survey, const std::vector<std::string> &notes) {
    std::vector<Part> parts = parts_of(survey);
    const std::string whole = survey.experiment.label_a + ", in " +
                              (parts.size() == 2 ? parts[1].region : "all its regions");
    if (parts.size() == 2)
        parts.pop_back();
    std::string text;
    for (const Part &part : parts) {
        if (part.rows.empty())
            continue;
        const std::size_t used = table_of(part, 0).text().find('\n') + 4;
        const std::size_t room = std::max(terminal_width(), used + 40) - used;
        text += fmt::format("{}\n{}\n", escape_terminal(part.region.empty() ? whole : part.region),
                            table_of(part, room).text(2));
    }
    for (const std::string &note : notes)
        text += wrap_words(escape_terminal(note), terminal_width(), 2) + '\n';
    return text;
}

std::string as_csv(const Survey &survey) {
    std::string text =
        "event,region,runs,min,q1,median,q3,max,mean,stddev,description,not_counted\n";
    for (const Part &part : parts_of(survey))
        for (const auto &[name, description, s] : part.rows)
            text += fmt::format("{},{},{},{},{},{},{},{},{},{},{},\n", escape_csv(name),
                                escape_csv(part.region), s.count, s.min, s.q1, s.median, s.q3,
                                s.max, s.mean, s.count > 1 ? fmt::format("{}", s.stddev) : "",
                                escape_csv(description));
    for (const Event &event : survey.not_counted)
        text += fmt::format("{},,0,,,,,,,,{},{}\n", escape_csv(event.name),
                            escape_csv(event.description), escape_csv(event.obstacle));
    return text;
}

Json json_of(const Part &part) {
    Json events = Json::array();
    for (const auto &[name, description, summary] : part.rows) {
        events.push_back(Json::object({{"name", name}, {"description", description}}));
        events.back().update(compare::summary_json(summary));
    }
    return events;
}

std::string as_json(const Survey &survey) {
    const std::vector<Part> parts = parts_of(survey);
    Json regions = Json::array();
    for (auto part = parts.begin() + 1; part != parts.end(); ++part)
        regions.push_back(Json::object({{"name", part->region}, {"events", json_of(*part)}}));
    Json not_counted = Json::array();
    for (const Event &event : survey.not_counted)
        not_counted.push_back(Json::object({{"name", event.name}, {"reason", event.obstacle}}));
    const Json document{{"version", 1},
                        {"program", survey.experiment.label_a},
                        {"notes", survey.experiment.notes},
                        {"events", json_of(parts.front())},
                        {"regions", std::move(regions)},
                        {"not_counted", std::move(not_counted)}};
    return json_text(document, 2) + '\n';
}

Figure chart_of(const Part &part) {
    constexpr std::size_t most_rows = 30;
    const auto rows = std::span(part.rows).first(std::min(part.rows.size(), most_rows));
    std::vector<std::string> names;
    double high = 10;
    for (const Row &row : rows) {
        names.push_back(shortened(row.name, 58));
        high = std::max(high, row.summary.max);
    }
    Chart chart(Axis::logarithmic(1, high, format_quantity), Axis::categories(names).reversed(),
                Chart::full_width, 36 + 22 * int(rows.size()));
    double y = 0;
    for (const auto &[name, description, runs] : rows) {
        const std::string tip = fmt::format("{}. {}", format_total(runs.median), description);
        chart.rectangle({1, y - 0.35}, {runs.median, y + 0.35}, {0, tip});
        chart.line({{runs.min, y}, {runs.max, y}}, {Mark::neutral, tip});
        ++y;
    }
    return {"The largest medians, and a line from the least run to the greatest", std::move(chart)};
}

std::string as_html(const Survey &survey, const std::vector<std::string> &notes) {
    HtmlPage page("papifast sweep", survey.experiment.label_a);
    const std::vector<Part> parts = parts_of(survey);
    page.section("Events");
    if (!parts.front().rows.empty()) {
        page.figures({chart_of(parts.front())});
        page.table(table_of(parts.front(), SIZE_MAX));
    }
    for (const std::string &note : notes)
        page.note(note);
    if (parts.size() > 1)
        page.section("Regions");
    for (auto part = parts.begin() + 1; part != parts.end(); ++part)
        page.folded_table(part->region, table_of(*part, 0));
    return page.html();
}

} // namespace

std::string present(Survey survey, std::string_view format) {
    if (format == "json")
        return as_json(survey);
    if (format == "csv")
        return as_csv(survey);
    const std::vector<std::string> notes = set_aside(survey, format);
    return format == "html" ? as_html(survey, notes) : as_text(survey, notes);
}

} // namespace papifast::sweep
