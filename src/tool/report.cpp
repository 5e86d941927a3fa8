// papifast report: merges logs, and prints them in one of five formats.
#include "report/report.hpp"
#include "command.hpp"
#include "render/terminal.hpp"

namespace papifast {
namespace {

class ReportCommand : public Command {
public:
    Description describe() override {
        return {
            .name = "report",
            .summary = "Show what the PAPI calls in statistics logs cost",
            .usage = "[OPTIONS] PATH...",
            .footer =
                "Examples:\n"
                "  papifast report logs\n"
                "  papifast report --by rank --format csv logs > ranks.csv\n"
                "  papifast report --phases --format html logs > report.html\n\n"
                "Exit status: 0 if every log was read; 1 if one was not, though the others are\n"
                "still reported; 2 for a bad command line.",
            .options = {
                {.name = "PATH",
                 .target = &paths_,
                 .help = "A log, a directory to search for logs, or - for standard input",
                 .required = true},
                {.name = "--format",
                 .target = &format_,
                 .help = "What to print",
                 .value_name = "FORMAT",
                 .choices = {"table", "csv", "json", "hlog", "html"}},
                {.name = "--by",
                 .target = &by_,
                 .help = "Split the calls by",
                 .value_name = "UNIT",
                 .choices = {"thread", "process", "rank"}},
                {.name = "--weight",
                 .target = &weight_,
                 .help = "Weight the histograms by",
                 .value_name = "WEIGHT",
                 .choices = {"count", "time"}},
                {.name = "--slow",
                 .target = &slow_,
                 .help = "List the N slowest calls",
                 .value_name = "N",
                 .minimum = 0,
                 .maximum = 10000},
                {.name = "--phases",
                 .target = &phases_,
                 .help = "Report warm-up and steady state apart"},
                {.name = "--trend",
                 .target = &trend_,
                 .help =
                     "Fit latencies and event totals against the tag NAME of 'papifast run --tag'",
                 .value_name = "NAME",
                 .given = &trend_given_},
            }};
    }

    int run() override {
        const Report report(paths_, options());
        if (format_ == "csv" || format_ == "hlog") // Neither has a place for notes.
            for (const std::string &note : report.notes)
                warn(note);
        const std::map<std::string, void (*)(const Report &)> printers{{"table", print_text},
                                                                       {"csv", print_csv},
                                                                       {"json", print_json},
                                                                       {"hlog", print_hlog},
                                                                       {"html", print_html}};
        printers.at(format_)(report);
        return report.reading.errors.empty() ? 0 : 1;
    }

private:
    ReportOptions options() const {
        const std::map<std::string, Split> splits{{"", Split::none},
                                                  {"rank", Split::rank},
                                                  {"process", Split::process},
                                                  {"thread", Split::thread}};
        if (phases_ && by_ == "thread")
            throw UsageError("the timeline does not tell threads apart; use --phases with --by "
                             "process or rank");
        if (trend_given_ && trend_.empty())
            throw UsageError("--trend needs the name of a tag");
        if (trend_given_ && (phases_ || !by_.empty()))
            throw UsageError("--trend fits whole runs; leave out --by and --phases");
        if (trend_given_ && format_ == "hlog")
            throw UsageError("an hlog cannot hold a trend; use another --format");
        const bool lists_slow_calls =
            format_ == "json" || format_ == "html" || (format_ == "table" && !trend_given_);
        return {.split = splits.at(by_),
                .phases = phases_,
                .trend = trend_given_ ? std::optional(trend_) : std::nullopt,
                .weight_by_time = weight_ == "time",
                .slow_calls = lists_slow_calls ? static_cast<std::size_t>(slow_) : 0};
    }

    std::vector<std::string> paths_;
    std::string format_ = "table";
    std::string by_;
    std::string weight_ = "count";
    std::int64_t slow_ = 10;
    bool phases_ = false;
    std::string trend_;
    bool trend_given_ = false;
};

const Registration<ReportCommand> registration;

} // namespace
} // namespace papifast
