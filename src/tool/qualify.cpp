// papifast qualify: may this kind of node use papifast, and with which settings?
#include "commands.hpp"
#include "doctor/present.hpp"
#include "qualify/record.hpp"
#include "qualify/version.h"
#include "render/terminal.hpp"
#include "render/text.hpp"

#include <fmt/format.h>

namespace papifast {
namespace {

using namespace doctor;
using namespace qualify;

std::string joined(const std::vector<std::string> &words, const char *separator) {
    std::string text;
    for (const std::string &word : words)
        text += (&word == words.data() ? "" : separator) + word;
    return text;
}

std::string verdict_as_text(const Verdict &verdict) {
    std::string text = verdict.qualified
                           ? "QUALIFIED: the user tier ran, and every count agreed.\n"
                           : "NOT QUALIFIED, because of these failures; each has its fix above:\n";
    for (const std::string &cause : verdict.causes)
        text += fmt::format("  {}\n", escape_terminal(cause));
    if (!verdict.warnings.empty())
        text += fmt::format("Warnings to read: {}\n", joined(verdict.warnings, ", "));
    if (verdict.qualified || !verdict.settings.empty())
        text += fmt::format("Settings for this kind of node: {}\n",
                            verdict.settings.empty() ? "none" : joined(verdict.settings, " "));
    return text;
}

std::string as_text(const Record &record) {
    Table header{{{""}, {""}},
                 {{"date", record.node.date},
                  {"host", record.node.host},
                  {"CPU", record.node.cpu},
                  {"kernel", record.node.kernel},
                  {"PAPI", record.papi()},
                  {"papifast", PAPIFAST_RELEASE}}};
    if (!record.command.empty())
        header.add({"command", joined(record.command, " ")});
    return "Node\n" + header.text(2) + "\n" + doctor::as_text(record.diagnosis) +
           verdict_as_text(record.verdict);
}

std::string as_json(const Record &record) {
    Json document{{"version", 1},
                  {"qualified", record.verdict.qualified},
                  {"causes", record.verdict.causes},
                  {"settings", record.verdict.settings},
                  {"date", record.node.date},
                  {"host", record.node.host},
                  {"cpu", record.node.cpu},
                  {"kernel", record.node.kernel},
                  {"papi", record.papi()},
                  {"papifast", PAPIFAST_RELEASE},
                  {"command", record.command}};
    add_to_json(document, record.diagnosis);
    return json_text(document, 2) + '\n';
}

} // namespace

int execute(const QualifyCommand &command) {
    const Record record =
        examine({command.program,
                 std::chrono::duration_cast<std::chrono::milliseconds>(command.time), command.runs},
                warn);
    print(command.format == "json" ? as_json(record) : as_text(record));
    return record.verdict.qualified ? 0 : 1;
}

} // namespace papifast
