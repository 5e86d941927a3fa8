// Parses the command line, and hands over to one subcommand.
#include "commands.hpp"
#include "input/duration.hpp"
#include "input/words.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace papifast {
namespace {

using namespace std::chrono_literals;
using Arguments = std::vector<std::string>;
using std::chrono::nanoseconds;

constexpr int usage_status = 2;

// CLI11 would read a padded number, as `seq -w` prints it, as octal.
std::string as_decimal(std::string digits) {
    while (digits.size() > 1 && digits[0] == '0')
        digits.erase(0, 1);
    return digits;
}

// Binding the optional itself would take an empty value for none.
CLI::Option *add_text(CLI::App &app, const char *name, std::optional<std::string> &target,
                      const char *help) {
    return app.add_option_function<std::string>(
        name, [&target](const std::string &text) { target = text; }, help);
}

void add_interval(CLI::App &app, std::optional<nanoseconds> &target, nanoseconds least,
                  const char *help) {
    const auto store = [&target, least](const std::string &text) {
        target = parse_duration(text);
        if (!target || *target < least || *target > 24h)
            throw CLI::ValidationError(
                "--interval",
                fmt::format("'{}' is not a time from {} to 24 h, such as 500ms or 1m", text,
                            format_duration(static_cast<double>(least.count()))));
    };
    app.add_option_function<std::string>("--interval", store, help)
        ->type_name("T")
        ->default_str("1s");
}

CLI::Option *add_choice(CLI::App &app, const char *name, std::string &target, const char *help,
                        const Arguments &choices) {
    const std::string shown = fmt::format("{{{}}}", fmt::join(choices, "|"));
    return app.add_option(name, target, help)
        ->check(CLI::IsMember(choices).description(shown))
        ->capture_default_str();
}

void add_segments(CLI::App &app, std::string &target) {
    app.add_option("--segments", target, "Where processes keep their segments")
        ->type_name("DIR")
        ->capture_default_str();
}

void add_tags(CLI::App &app, Arguments &target) {
    app.add_option("--tag", target, "Label the logs, for 'papifast report --trend'")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false)
        ->take_all();
}

void add_against(CLI::App &app, Arguments &target) {
    const auto store = [&target](const std::string &text) {
        try {
            target = split_command(text);
        } catch (const std::invalid_argument &error) {
            throw CLI::ValidationError("--against", error.what());
        }
    };
    app.add_option_function<std::string>("--against", store,
                                         "Run this too, as B; quote it as one argument")
        ->type_name("COMMAND");
}

CLI::Option *add_runs(CLI::App &app, std::size_t &target, const char *help) {
    return app.add_option("--runs", target, help)
        ->type_name("N")
        ->transform(as_decimal)
        ->check(CLI::Range(1, 100'000).description(""));
}

void declare(CLI::App &app, RunCommand &command) {
    app.description("Run a program, and record what its PAPI calls cost");
    app.positionals_at_end();
    app.add_option("PROGRAM", command.program, "The program and its arguments")->take_all();
    add_text(app, "--stats", command.stats,
             "Write a log for each process into DIR, in which\n"
             "%h is the host, %p the pid, %r the rank and\n%q{VAR} a variable")
        ->type_name("DIR");
    add_interval(app, command.interval, 1ms, "Log histograms and resident memory this often");
    add_tags(app, command.tags);
    app.footer(R"(Examples:
  papifast run -- ./app
  papifast run --stats logs --interval 100ms --tag size=1024 -- ./app 1024
  mpirun -n 4 papifast run --stats logs -- ./app

Exit status: the program's; 125 if papifast fails, 126 if the program
cannot be run, 127 if it is not found.)");
}

void declare(CLI::App &app, ReportCommand &command) {
    app.description("Show what the PAPI calls in statistics logs cost");
    // Those after "--" are there already.
    const auto add_paths = [&all = command.paths](const Arguments &paths) {
        all.insert(all.end(), paths.begin(), paths.end());
    };
    app.add_option_function<Arguments>("PATH", add_paths,
                                       "A log, a directory of logs, or - for standard input")
        ->take_all();
    add_choice(app, "--format", command.format, "What to print",
               {"table", "csv", "json", "hlog", "html"});
    add_choice(
        app, "--by", command.by, "Split the calls and event totals",
        {"thread", "process", "rank", "region", "thread,region", "process,region", "rank,region"});
    add_choice(app, "--weight", command.weight, "What the histograms show", {"count", "time"});
    app.add_option("--slow", command.slow, "List the N slowest calls")
        ->type_name("N")
        ->transform(as_decimal)
        ->check(CLI::Range(0, 10'000).description(""))
        ->capture_default_str();
    app.add_flag("--phases", command.phases, "Report warm-up and steady state apart");
    add_text(app, "--trend", command.trend, "Fit latencies and event totals against a tag")
        ->type_name("NAME");
    app.footer(R"(Examples:
  papifast report logs
  papifast report --by rank --format csv logs > ranks.csv
  papifast report --phases --format html logs > report.html

Exit status: 0 if every log was read; 1 if one was not, though the others are
still reported; 2 for a bad command line.)");
}

void declare(CLI::App &app, TopCommand &command) {
    app.description("Show the PAPI calls of your running processes, live");
    add_interval(app, command.interval, 10ms, "Refresh this often");
    app.add_option("--count", command.count,
                   "Stop after N refreshes; the default is 1 if the\noutput is not a terminal")
        ->type_name("N")
        ->transform(as_decimal)
        ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description(""));
    add_segments(app, command.segments);
    app.footer("Shows the processes that record statistics, the busiest first. CALLS is\n"
               "the total; the columns after it are since the last refresh. q quits.");
}

void declare(CLI::App &app, CollectCommand &command) {
    app.description("Turn the statistics of your dead processes into logs");
    add_text(app, "--stats", command.stats, "Write the logs here, not where each process would")
        ->type_name("DIR");
    add_segments(app, command.segments);
    app.footer("Prints the path of each log, and leaves running processes alone.\n\n"
               "Exit status: 0, or 1 if a segment could not be collected; it is kept.");
}

void declare(CLI::App &app, CompareCommand &command) {
    using compare::DecimalMark;
    app.description("Say whether two sets of runs really differ");
    app.add_option("PATH", command.paths, "A, the baseline, and B; or give -- PROGRAM [ARGS...]")
        ->take_all();
    add_choice(app, "--format", command.format, "What to print", {"table", "csv", "json", "html"});
    app.add_option("--confidence", command.criteria.confidence, "Of intervals and tests")
        ->type_name("LEVEL")
        ->check(CLI::Range(0.5, 0.9999).description(""))
        ->capture_default_str();
    app.add_flag("--fail-on-regression", command.fail_on_regression,
                 "Exit with 1 if B is significantly slower");
    app.add_option("--tolerance", command.criteria.tolerance_percent,
                   "A slowdown of up to this is no regression")
        ->type_name("PERCENT")
        ->check(CLI::Range(0.0, HUGE_VAL).description(""));
    add_choice(app, "--latency", command.loading.latency, "What stands for the calls of one run",
               {"median", "mean", "p99"});
    app.add_flag("--higher-is-better", command.criteria.higher_is_better,
                 "The numbers are rates, not times");
    const auto set_mark = [&command](const std::string &mark) {
        command.loading.decimal_mark = mark == "comma" ? DecimalMark::comma : DecimalMark::point;
    };
    app.add_option_function<std::string>("--decimal", set_mark,
                                         "The decimal mark, for numbers like 1,234")
        ->check(CLI::IsMember(Arguments{"point", "comma"}).description("{point|comma}"));
    app.add_option("--column", command.loading.columns,
                   "Read this column of both files; twice, for\nA's and B's")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->take_all();
    add_against(app, command.plan.against);
    add_runs(app, command.plan.runs, "How often to run PROGRAM on each side")
        ->capture_default_str()
        ->each([&command](const std::string &) { command.runs_given = true; });
    app.add_flag("--times-only", command.plan.times_only,
                 "Skip the runs that record latencies and totals");
    app.add_option("--keep", command.plan.directory,
                   "Keep PROGRAM's times and logs in a new directory")
        ->type_name("DIR");
    app.footer(R"(A and B are two logs or directories of logs, or two files with one number a line
(at most 1,000,000 lines and 32 MiB; - is standard input). With a PROGRAM, A is
stock PAPI and B is papifast, unless --against gives B.

Examples:
  papifast compare -- ./app input.dat
  papifast compare --against './app-new input.dat' -- ./app input.dat
  papifast compare --fail-on-regression before.txt after.txt
  papifast compare --format html old-logs new-logs > comparison.html

Exit status: 0, 1 for a regression under --fail-on-regression, 2 for trouble.)");
}

void declare(CLI::App &app, SweepCommand &command) {
    app.description("Count many events in a program's own regions");
    app.positionals_at_end();
    app.add_option("PROGRAM", command.program, "The program and its arguments")->take_all();
    app.add_option("--events", command.events,
                   "Names and patterns between commas, or presets\n(the default), or all")
        ->type_name("LIST")
        ->allow_extra_args(false)
        ->take_all();
    add_against(app, command.against);
    add_runs(app, command.runs, "Of each batch; 5, or with --against enough\nto show a difference");
    add_choice(app, "--format", command.format, "What to print", {"table", "csv", "json", "html"});
    add_text(app, "--stats", command.stats, "Keep the logs in DIR, or in DIR/a and DIR/b")
        ->type_name("DIR");
    add_tags(app, command.tags);
    app.add_option("--papi", command.papi, "Take the events from this libpapi")
        ->type_name("LIBRARY");
    app.footer(R"(Runs the program again and again, with as many events at a time as fit. Its own
counts are then meaningless, so its output is shown only if it fails.

Examples:
  papifast sweep -- ./app
  papifast sweep --events all --against './app-new 1024' -- ./app 1024
  papifast sweep --events 'PAPI_L?_*' --stats logs --tag size=1024 -- ./app 1024

Exit status: 0; 1 if a batch was given up; 2 for trouble, such as a failed run.)");
}

void declare(CLI::App &app, DoctorCommand &command) {
    app.description("Check whether papifast works here, and by how much");
    add_text(app, "PROGRAM", command.program,
             "Also check this program or library, and try its PAPI");
    add_choice(app, "--format", command.format, "What to print", {"text", "json"});
    app.add_option("--papi", command.papi, "Self-test this libpapi, not the loader's")
        ->type_name("LIBRARY");
    app.footer(R"(Examples:
  papifast doctor
  papifast doctor ./app
  papifast doctor --format json

Exit status: 0 all is well, 1 a warning, 2 a failure, 3 doctor cannot tell.)");
}

void declare(CLI::App &app, QualifyCommand &command) {
    app.description("Test this node's counters thoroughly, before a roll-out");
    app.positionals_at_end();
    app.add_option("PROGRAM", command.program, "Use its PAPI, and also verify and time it")
        ->take_all();
    add_choice(app, "--format", command.format, "What to print", {"text", "json"});
    const auto set_time = [&command](const std::string &text) {
        const auto time = parse_duration(text);
        if (!time || *time > 24h)
            throw CLI::ValidationError(
                "--time",
                fmt::format("'{}' is not a time of up to 24 h, such as 30s or 10m", text));
        command.time = *time;
    };
    app.add_option_function<std::string>("--time", set_time,
                                         "Repeat the checks for about this long")
        ->type_name("T")
        ->default_str("45s");
    app.add_option("--runs", command.runs, "How often to time PROGRAM on each side")
        ->type_name("N")
        ->transform(as_decimal)
        ->check(CLI::Range(1, 100'000).description(""))
        ->capture_default_str();
    app.footer(R"(Examples:
  papifast qualify
  papifast qualify --format json -- ./app input.dat > node.json

Exit status: 0 the node qualifies, 1 it does not, 2 qualify cannot tell.)");
}

// CLI11 takes "[a,b]" for a list of two, and "++" for the end of a subcommand. A final NUL, which
// no argument holds, keeps them whole until the option takes it off.
void keep_values_whole(CLI::App &app, Arguments &arguments) {
    for (std::string &argument : arguments)
        if (argument.ends_with(']') || argument == "++")
            argument += '\0';
    for (CLI::App *command : app.get_subcommands({}))
        for (CLI::Option *option : command->get_options())
            option->transform([option](const std::string &value) {
                if (value == "--" && option->nonpositional()) // As in `--stats $UNSET -- ./app`.
                    throw CLI::ValidationError("needs a value");
                return value.substr(0, value.find('\0'));
            });
}

// Takes off what follows "--". CLI11 would hand that back to the parent of the subcommand.
Arguments after_dashes(Arguments &arguments) {
    const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
    Arguments rest(dashes + (dashes == arguments.end() ? 0 : 1), arguments.end());
    arguments.erase(dashes, arguments.end());
    return rest;
}

// Newer versions of CLI11 would run a footer's examples together as one paragraph.
void keep_footers_as_written(auto &formatter) {
    if constexpr (requires { formatter.enable_footer_formatting(false); })
        formatter.enable_footer_formatting(false);
}

class CommandLine {
public:
    CommandLine() {
        app_.set_version_flag("--version", "papifast " PAPIFAST_VERSION);
        app_.require_subcommand(0, 1);
        app_.option_defaults()->take_last();
        app_.get_formatter()->column_width(27);
        app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
        keep_footers_as_written(*app_.get_formatter());
        add("run", run_);
        add("report", report_);
        add("top", top_);
        add("collect", collect_);
        add("compare", compare_);
        add("sweep", sweep_);
        add("doctor", doctor_);
        add("qualify", qualify_);
        app_.footer("Example:\n  papifast run --stats logs -- ./app\n  papifast report logs\n\n"
                    "See 'papifast COMMAND --help', papifast(1) and papifast(7).");
    }

    int run(Arguments arguments) {
        if (arguments.empty()) {
            std::fputs(app_.help().c_str(), stderr);
            return usage_status;
        }
        if (arguments[0] == "help")
            arguments = {arguments.size() > 1 ? arguments[1] : "--help", "--help"};
        const std::string name = arguments[0];
        const auto found = trouble_statuses_.find(name);
        const bool known = found != trouble_statuses_.end();
        const int trouble_status = known ? found->second : 1;
        try {
            if (!known && name != "-h" && name != "--help" && name != "--version")
                throw UsageError(fmt::format("'{}' is not a command; use one of run, report, top, "
                                             "collect, compare, sweep, doctor, qualify",
                                             name));
            parse_and_execute(std::move(arguments));
            flush_output();
            return status_;
        } catch (const UsageError &error) {
            warn(error.what());
            fmt::print(stderr, "Try 'papifast {}--help'.\n", known ? name + " " : "");
            return std::max(trouble_status, usage_status);
        } catch (const std::bad_alloc &) {
            warn(name +
                 " ran out of memory; give it less, or raise the limit (ulimit -v, or the job's)");
            return trouble_status;
        } catch (const std::exception &error) {
            warn(error.what());
            return trouble_status;
        }
    }

private:
    template <typename Command> void add(const char *name, Command &command) {
        CLI::App &app = *app_.add_subcommand(name)->group("Commands");
        declare(app, command);
        app.callback([this, &command] { status_ = execute(command); });
        trouble_statuses_[name] = Command::trouble_status;
    }

    void parse_and_execute(Arguments arguments) {
        if (arguments[0] == "compare")
            compare_.plan.program = after_dashes(arguments);
        else if (arguments[0] == "report")
            report_.paths = after_dashes(arguments);
        keep_values_whole(app_, arguments);
        try {
            app_.parse(Arguments(arguments.rbegin(), arguments.rend()));
        } catch (const CLI::Success &request) {
            std::ostringstream text;
            app_.exit(request, text);
            print(text.str());
        } catch (const CLI::ParseError &error) {
            throw UsageError(error.what());
        }
    }

    CLI::App app_{"Make unmodified PAPI programs fast, and see what measuring cost.", "papifast"};
    RunCommand run_;
    ReportCommand report_;
    TopCommand top_;
    CollectCommand collect_;
    CompareCommand compare_;
    SweepCommand sweep_;
    DoctorCommand doctor_;
    QualifyCommand qualify_;
    std::map<std::string, int> trouble_statuses_;
    int status_ = 0;
};

} // namespace
} // namespace papifast

int main(int argc, char **argv) try {
    return papifast::CommandLine().run({argv + std::min(argc, 1), argv + argc});
} catch (const std::exception &error) {
    papifast::warn(error.what());
    return 1;
}
