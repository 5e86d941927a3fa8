#include "doctor/present.hpp"

#include "render/format.hpp"
#include "render/terminal.hpp"
#include "render/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace papifast::doctor {
namespace {

std::string finding_as_text(const Finding &finding) {
    constexpr std::size_t indent = 11;
    std::string text = fmt::format("  {:9}{:21}{}\n", meaning(finding.status).name, finding.id,
                                   escape_terminal(finding.value));
    const std::size_t width = std::max<std::size_t>(terminal_width(), 60) - indent;
    for (const std::string &line :
         {finding.detail, finding.fix.empty() ? "" : "Fix: " + finding.fix})
        if (!line.empty())
            text +=
                std::string(indent, ' ') + wrap_words(escape_terminal(line), width, indent) + "\n";
    return text;
}

} // namespace

std::string as_text(const Diagnosis &diagnosis) {
    std::string text;
    for (const Section &section : diagnosis.sections) {
        text += fmt::format("{}\n", section.title);
        for (const Finding &finding : section.findings)
            text += finding_as_text(finding);
        text += "\n";
    }
    Table speeds{{{"call"},
                  {"stock PAPI", Table::right},
                  {"papifast", Table::right},
                  {"speed-up", Table::right}}};
    for (const auto &[call, stock, fast] : diagnosis.test.speeds)
        speeds.add({call, format_duration(stock), format_duration(fast),
                    fmt::format("{:.1f}x", stock / fast)});
    if (!speeds.rows.empty())
        text += "Speed, with the self-test's two events\n" + speeds.text(2) + "\n";
    return text;
}

void add_to_json(Json &document, const Diagnosis &diagnosis) {
    Json findings = Json::array();
    for (const Section &section : diagnosis.sections)
        for (const Finding &finding : section.findings)
            findings.push_back(Json::object({{"section", section.id},
                                             {"id", finding.id},
                                             {"status", meaning(finding.status).name},
                                             {"value", finding.value},
                                             {"detail", text_or_null(finding.detail)},
                                             {"fix", text_or_null(finding.fix)}}));
    Json speeds = Json::array();
    for (const auto &[call, stock, fast] : diagnosis.test.speeds)
        speeds.push_back(Json::object({{"call", call},
                                       {"stock_ns", stock},
                                       {"papifast_ns", fast},
                                       {"speedup", stock / fast}}));
    document["tier"] = diagnosis.test.tier;
    document["findings"] = findings;
    document["speed"] = speeds;
}

} // namespace papifast::doctor
