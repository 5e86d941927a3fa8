// papifast report: merges logs, and prints them in one of five formats.
#include "report/report.hpp"
#include "commands.hpp"
#include "render/terminal.hpp"

namespace papifast {
namespace {

ReportOptions options_of(const ReportCommand &command) {
    const std::map<std::string, Split> splits{{"", Split::none},
                                              {"rank", Split::rank},
                                              {"process", Split::process},
                                              {"thread", Split::thread}};
    if (command.paths.empty())
        throw UsageError("PATH is required");
    // "region", alone or with a comma after one of the others.
    const bool by_region = command.by.ends_with("region");
    const std::string split =
        command.by == "region" ? "" : command.by.substr(0, command.by.find(','));
    if (by_region && (command.phases || command.format == "hlog"))
        throw UsageError("regions have no timeline; use --by region without --phases or an hlog");
    if (command.phases && command.by == "thread")
        throw UsageError("the timeline does not tell threads apart; use --phases with --by "
                         "process or rank");
    if (command.trend == "")
        throw UsageError("--trend needs the name of a tag");
    if (command.trend && (command.phases || !command.by.empty()))
        throw UsageError("--trend fits whole runs; leave out --by and --phases");
    if (command.trend && command.format == "hlog")
        throw UsageError("an hlog cannot hold a trend; use another --format");
    const bool lists_slow_calls = command.format == "json" || command.format == "html" ||
                                  (command.format == "table" && !command.trend);
    return {.split = splits.at(split),
            .phases = command.phases,
            .trend = command.trend,
            .weight_by_time = command.weight == "time",
            .slow_calls = lists_slow_calls ? command.slow : 0,
            .names_regions = lists_slow_calls || by_region,
            .by_region = by_region};
}

} // namespace

int execute(const ReportCommand &command) {
    const Report report(command.paths, options_of(command));
    if (command.format == "csv" || command.format == "hlog") // Neither has a place for notes.
        for (const std::string &note : report.notes)
            warn(note);
    const std::map<std::string, void (*)(const Report &)> printers{{"table", print_text},
                                                                   {"csv", print_csv},
                                                                   {"json", print_json},
                                                                   {"hlog", print_hlog},
                                                                   {"html", print_html}};
    printers.at(command.format)(report);
    return report.reading.errors.empty() ? 0 : ReportCommand::trouble_status;
}

} // namespace papifast
