// papifast compare: is a difference real?
#include "command.hpp"
#include "compare/gather.hpp"
#include "compare/present.hpp"
#include "compare/sources.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace papifast {
namespace {

using namespace compare;

// As diff(1) has them.
constexpr int regression_status = 1;
constexpr int trouble_status = 2;

constexpr const char *footer =
    R"(A and B are two logs or directories of logs, or two files with one number a line
(at most 1,000,000 lines and 32 MiB; - is standard input). A is the baseline.

Examples:
  papifast compare -- ./app input.dat
  papifast compare --fail-on-regression before.txt after.txt
  papifast compare --format html old-logs new-logs > comparison.html

Exit status: 0, 1 for a regression under --fail-on-regression, 2 for trouble.)";

class Compare : public Command {
    Description describe() override {
        return {.name = "compare",
                .summary = "Say whether a difference between two sets of runs is real",
                .usage = "[OPTIONS] A B\n[OPTIONS] [--runs N] -- PROGRAM [ARGS...]",
                .footer = footer,
                .options = options(),
                .program = &plan_.program,
                .usage_status = trouble_status,
                .failure_status = trouble_status};
    }

    std::vector<Option> options() {
        return {
            {"PATH", &paths_, "A, the runs of the baseline; then B, those to judge"},
            {"--format", &format_, "What to print", "FORMAT", {"table", "json", "html"}},
            {"--confidence",
             &criteria_.confidence,
             "Of intervals and tests",
             "LEVEL",
             {},
             0.5,
             0.9999},
            {"--fail-on-regression", &fail_on_regression_,
             "Exit with status 1 if B is significantly slower in anything"},
            {"--tolerance",
             &criteria_.tolerance_percent,
             "A slowdown of up to this is no regression",
             "PERCENT",
             {},
             0},
            {"--latency",
             &loading_.latency,
             "What stands for the calls of one run",
             "WHICH",
             {"median", "mean", "p99"}},
            {"--higher-is-better", &criteria_.higher_is_better, "The numbers are rates, not times"},
            {"--decimal",
             &decimal_,
             "The decimal mark, for numbers like 1,234",
             "MARK",
             {"point", "comma"}},
            {.name = "--runs",
             .target = &runs_,
             .help = "How often to run PROGRAM on each side",
             .value_name = "N",
             .minimum = 1,
             .maximum = 100'000,
             .given = &runs_given_},
            {"--times-only", &plan_.times_only,
             "Skip the extra runs that record latencies and event totals"},
            {"--keep", &plan_.directory, "Keep PROGRAM's times and logs in a new directory", "DIR"},
        };
    }

    int run() override {
        if (!decimal_.empty())
            loading_.decimal_mark = decimal_ == "comma" ? DecimalMark::comma : DecimalMark::point;
        if (!plan_.program.empty()) {
            if (!paths_.empty())
                throw UsageError("give either A and B, or -- PROGRAM, but not both");
            return compare_program();
        }
        if (runs_given_ || plan_.times_only || !plan_.directory.empty())
            throw UsageError("--runs, --times-only and --keep need a program: put -- before it");
        if (paths_.size() != 2)
            throw UsageError("give A and B, with each side's logs in one directory, or -- PROGRAM");
        if (paths_[0] == "-" && paths_[1] == "-")
            throw UsageError("only one side can come from standard input");
        return conclude(load(paths_[0], paths_[1], loading_));
    }

    int compare_program() {
        refuse_rates();
        plan_.runs = std::size_t(runs_);
        const Gathered gathered = gather(plan_);
        if (!gathered.failure.empty())
            return report_failure(gathered);
        const int status = conclude(load_gathered(gathered));
        if (plan_.directory.empty())
            std::filesystem::remove_all(gathered.directory);
        return status;
    }

    [[nodiscard]] Loaded load_gathered(const Gathered &gathered) const {
        Loaded loaded = load(gathered.stock, gathered.fast, loading_);
        loaded.experiment.label_a = "stock PAPI";
        loaded.experiment.label_b = "papifast";
        std::vector<std::string> &notes = loaded.experiment.notes;
        if (gathered.saw_papi)
            notes.emplace_back("Run times were taken with statistics off, the rest in extra runs.");
        else if (!plan_.times_only && gathered.failure.empty())
            notes.push_back(fmt::format("papifast recorded no PAPI call. If the program makes any, "
                                        "papifast doctor {} may tell why.",
                                        plan_.program.front()));
        return loaded;
    }

    [[nodiscard]] int report_failure(const Gathered &gathered) const {
        const int status =
            gathered.interrupted_by != 0 ? 128 + gathered.interrupted_by : trouble_status;
        if (gathered.timed_rounds > 0)
            print_findings(judge(load_gathered(gathered).experiment, criteria_));
        warn(gathered.failure);
        for (const std::string &line : gathered.last_output)
            warn("  | " + line);
        if (gathered.timed_rounds > 0)
            warn(fmt::format("kept {} a side in {} and {}",
                             format_counted(gathered.timed_rounds, "run"), gathered.stock,
                             gathered.fast));
        else if (plan_.directory.empty() && gathered.last_output.empty() &&
                 std::filesystem::is_empty(gathered.stock))
            std::filesystem::remove_all(gathered.directory);
        else
            warn("kept what there is in " + gathered.directory);
        return status;
    }

    void refuse_rates() const {
        if (criteria_.higher_is_better)
            throw UsageError("--higher-is-better is only for files of numbers");
    }

    void print_findings(const Findings &findings) const {
        print(format_ == "json"   ? as_json(findings)
              : format_ == "html" ? as_html(findings)
                                  : as_text(findings));
        flush_output();
    }

    [[nodiscard]] int conclude(Loaded loaded) const {
        if (loaded.experiment.measurements.front().kind != Kind::number)
            refuse_rates();
        const Findings findings = judge(std::move(loaded.experiment), criteria_);
        print_findings(findings);
        if (loaded.skipped_logs)
            return trouble_status;
        return fail_on_regression_ ? gate(findings) : 0;
    }

    static int gate(const Findings &findings) {
        const Comparison &first = findings.comparisons.front();
        // A check that could never fail must not pass in silence.
        if (first.median.verdict == Verdict::too_few_runs && !findings.regression())
            throw std::runtime_error(
                fmt::format("too few runs to rule out a regression; give at least {} a side",
                            first.runs_needed.value_or(0)));
        for (const Comparison &comparison : findings.comparisons)
            if (comparison.regression)
                warn(fmt::format("regression in {}: B is significantly slower", comparison.name));
        return findings.regression() ? regression_status : 0;
    }

    std::vector<std::string> paths_;
    std::string format_ = "table";
    std::string decimal_;
    bool fail_on_regression_ = false;
    std::int64_t runs_ = 31;
    bool runs_given_ = false;
    Criteria criteria_;
    Loading loading_;
    Plan plan_;
};

const Registration<Compare> registration;

} // namespace
} // namespace papifast
