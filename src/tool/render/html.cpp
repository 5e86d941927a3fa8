#include "render/html.hpp"

#include "render/text.hpp"

#include <fmt/format.h>

namespace papifast {
namespace {

// The series colours stay distinct under the common kinds of colour blindness.
constexpr std::string_view style_sheet = R"css(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2330; --dim: #5b6676;
        --rule: #e2e6ec; --accent: #1668b8; --alert: #b4500a }
.s0 { --c: #2a7bd0 } .s1 { --c: #e08a00 } .s2 { --c: #12a07a } .s3 { --c: #c9629f }
.s4 { --c: #7a63d2 } .s5 { --c: #d5532a } .s6 { --c: #45b1d8 } .s7 { --c: #8f9420 }
.neutral { --c: var(--ink) }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #12161c; --card: #1a2029; --ink: #e4e9f0; --dim: #98a4b5; --rule: #2c3542;
          --accent: #6db1f5; --alert: #f0a050 }
}
* { box-sizing: border-box }
body { max-width: 1130px; margin: 0 auto; padding: 28px 20px 60px; background: var(--page);
       color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word }
h1 { margin: 0; font-size: 26px } h2 { margin: 0 0 8px; font-size: 19px }
p { margin: 8px 0 }
header > p { margin: 2px 0 10px; color: var(--dim); font-family: ui-monospace, monospace }
nav { display: flex; flex-wrap: wrap; gap: 2px 18px }
nav a { color: var(--accent); text-decoration: none } nav a:hover { text-decoration: underline }
section, .facts > div { background: var(--card); border: 1px solid var(--rule); border-radius: 8px }
section { margin-top: 18px; padding: 18px 22px }
section:empty { display: none }
section.opening { padding: 0; border: 0; background: none }
.lead { font-size: 18px; font-weight: 600 }
.note { color: var(--dim); font-size: 13.5px }
.warning { padding: 6px 12px; border-left: 4px solid var(--alert); background: var(--card) }
.facts { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px;
         margin: 12px 0 }
.facts > div { padding: 12px 16px; color: var(--dim); font-size: 13.5px }
.facts b { display: block; color: var(--ink); font-size: 22px }
.scroll, figure { overflow-x: auto }
table { width: 100%; margin: 6px 0; border-collapse: collapse; font-size: 14px;
        font-variant-numeric: tabular-nums }
th, td { padding: 5px 10px; border-bottom: 1px solid var(--rule); text-align: left;
         vertical-align: top }
th { color: var(--dim); font-weight: 600; white-space: nowrap }
td { white-space: nowrap } td.long { min-width: 16em; white-space: normal; overflow-wrap: anywhere }
tr:last-child td { border: 0 } tbody tr:hover { background: var(--page) }
.right { text-align: right } .right + :not(.right) { padding-left: 24px }
summary { margin-top: 6px; color: var(--accent); font-size: 14px; cursor: pointer }
.legend { display: flex; flex-wrap: wrap; gap: 0 18px; font-size: 13.5px }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 6px;
            border-radius: 2px; background: var(--c) }
.figures { display: flex; flex-wrap: wrap; gap: 14px 36px; width: 100%; margin-top: 12px }
figure { max-width: 100%; margin: 0; break-inside: avoid }
figcaption { font-size: 14px; font-weight: 600 }
.tabs { display: flex; flex-wrap: wrap; gap: 0 6px; margin-top: 10px }
.tabs > input { position: absolute; opacity: 0 }
.tabs > label { padding: 3px 14px; border: 1px solid var(--rule); border-radius: 14px;
                color: var(--dim); font-size: 14px; cursor: pointer }
.tabs > input:checked + label { border-color: var(--accent); color: var(--accent) }
.tabs > input:focus-visible + label { outline: 2px solid var(--accent) }
.tabs > .figures { display: none; order: 1 }
.tabs > input:checked + label + .figures { display: flex }
svg { display: block; width: 100% }
svg text { fill: var(--dim); font-size: 12px }
svg .label { fill: var(--ink); stroke: var(--card); stroke-width: 3px; paint-order: stroke }
svg .grid { stroke: var(--rule) } svg .axis { stroke: var(--dim) }
rect, polygon, circle { fill: var(--c) }
rect.faint, polygon.faint, circle.faint { fill-opacity: .3 }
polygon.faint, circle.faint { stroke: var(--c) }
polyline { fill: none; stroke: var(--c); stroke-width: 1.8; stroke-linejoin: round }
polyline.faint { stroke-width: 1.2; stroke-dasharray: 4 3 }
rect:hover, circle:hover { opacity: .7 }
)css";

// A cell wider than this may wrap.
constexpr std::size_t long_cell = 36;

std::string element(std::string_view tag, std::string_view style, std::string_view text) {
    const std::string attribute = style.empty() ? "" : fmt::format(R"( class="{}")", style);
    return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, escape_html(text));
}

} // namespace

HtmlPage::HtmlPage(std::string_view title, std::string_view subtitle)
    : title_(title), subtitle_(subtitle) {}

void HtmlPage::section(std::string_view heading) {
    const int id = next_id_++;
    navigation_ += fmt::format(R"(<a href="#section{}">{}</a>)", id, escape_html(heading));
    body_ +=
        fmt::format("</section>\n<section id=\"section{}\">{}\n", id, element("h2", "", heading));
}

void HtmlPage::lead(std::string_view text) {
    body_ += element("p", "lead", text) + '\n';
}

void HtmlPage::paragraph(std::string_view text) {
    body_ += element("p", "", text) + '\n';
}

void HtmlPage::note(std::string_view text) {
    body_ += element("p", "note", text) + '\n';
}

void HtmlPage::warning(std::string_view text) {
    body_ += element("p", "warning", text) + '\n';
}

void HtmlPage::facts(const std::vector<Fact> &facts) {
    body_ += R"(<div class="facts">)";
    for (const Fact &fact : facts)
        body_ += "<div>" + element("b", "", fact.value) + escape_html(fact.label) + "</div>";
    body_ += "</div>\n";
}

void HtmlPage::table(const Table &table) {
    std::string titles;
    bool titled = false;
    for (const Table::Column &column : table.columns) {
        titles += element("th", column.align == Table::right ? "right" : "", column.title);
        titled = titled || !column.title.empty();
    }
    body_ += R"(<div class="scroll"><table>)";
    if (titled)
        body_ += "<thead><tr>" + titles + "</tr></thead>";
    body_ += "<tbody>\n";
    for (const auto &row : table.rows) {
        body_ += "<tr>";
        for (std::size_t i = 0; i < row.size(); ++i) {
            const char *left_style = display_width(row[i]) > long_cell ? "long" : "";
            body_ += element("td", table.columns.at(i).align == Table::right ? "right" : left_style,
                             row[i]);
        }
        body_ += "</tr>\n";
    }
    body_ += "</tbody></table></div>\n";
}

void HtmlPage::folded_table(std::string_view summary, const Table &table) {
    body_ += "<details>" + element("summary", "", summary);
    this->table(table);
    body_ += "</details>\n";
}

void HtmlPage::legend(const std::vector<std::string> &names) {
    body_ += R"(<div class="legend">)";
    for (std::size_t i = 0; i < names.size(); ++i)
        if (!names[i].empty())
            body_ += "<span>" + element("i", series_class(static_cast<int>(i)), "") +
                     escape_html(names[i]) + "</span>";
    body_ += "</div>\n";
}

void HtmlPage::figures(const std::vector<Figure> &figures) {
    body_ += R"(<div class="figures">)";
    for (const Figure &figure : figures)
        body_ += fmt::format("<figure style=\"width:{}px\">{}{}</figure>\n", figure.chart.width(),
                             element("figcaption", "", figure.caption),
                             figure.chart.svg(figure.caption));
    body_ += "</div>\n";
}

void HtmlPage::tabs(const std::vector<Tab> &tabs) {
    const int group = next_id_++;
    body_ += R"(<div class="tabs">)";
    for (const Tab &tab : tabs) {
        body_ += fmt::format(
            R"(<input type="radio" name="tabs{0}" id="tab{1}"{2}><label for="tab{1}">{3}</label>)",
            group, next_id_++, &tab == &tabs.front() ? " checked" : "", escape_html(tab.name));
        figures(tab.figures);
    }
    body_ += "</div>\n";
}

std::string HtmlPage::html() const {
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<header><h1>{0}</h1><p>{2}</p><nav>{3}</nav></header>
<section class="opening">{4}</section>
</body>
</html>
)",
                       escape_html(title_), style_sheet, escape_html(subtitle_), navigation_,
                       body_);
}

} // namespace papifast
