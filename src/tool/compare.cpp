// papifast compare: is a difference real?
#include "commands.hpp"
#include "compare/gather.hpp"
#include "compare/present.hpp"
#include "compare/sources.hpp"
#include "input/words.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

namespace papifast {
namespace {

using namespace compare;

constexpr int regression_status = 1;
constexpr int trouble_status = CompareCommand::trouble_status;

void refuse_rates(const CompareCommand &command) {
    if (command.criteria.higher_is_better)
        throw UsageError("--higher-is-better is only for files of numbers");
}

void print_findings(const CompareCommand &command, const Findings &findings) {
    print(present(findings, command.format));
    flush_output();
}

int gate(const Findings &findings) {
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

int conclude(const CompareCommand &command, Loaded loaded) {
    if (loaded.experiment.measurements.front().kind != Kind::number)
        refuse_rates(command);
    const Findings findings = judge(std::move(loaded.experiment), command.criteria);
    print_findings(command, findings);
    if (loaded.skipped_logs)
        return trouble_status;
    return command.fail_on_regression ? gate(findings) : 0;
}

Loaded load_gathered(const CompareCommand &command, const Gathered &gathered) {
    Loaded loaded = load(gathered.a, gathered.b, command.loading);
    const bool alone = command.plan.against.empty();
    loaded.experiment.label_a = alone ? "stock PAPI" : join_command(command.plan.program);
    loaded.experiment.label_b = alone ? "papifast" : join_command(command.plan.against);
    loaded.experiment.program = alone ? join_command(command.plan.program) : "";
    std::vector<std::string> &notes = loaded.experiment.notes;
    if (gathered.saw_papi)
        notes.emplace_back("Run times were taken with statistics off, the rest in extra runs.");
    else if (!command.plan.times_only && !gathered.failure)
        notes.push_back(fmt::format("papifast recorded no PAPI call. If the program makes any, "
                                    "papifast doctor {} may tell why.",
                                    command.plan.program.front()));
    return loaded;
}

int report_failure(const CompareCommand &command, const Gathered &gathered,
                   const Failure &failure) {
    if (gathered.timed_rounds > 0)
        print_findings(command,
                       judge(load_gathered(command, gathered).experiment, command.criteria));
    const int status = failure.report(trouble_status);
    if (gathered.timed_rounds > 0)
        warn(fmt::format("kept {} a side in {} and {}",
                         format_counted(gathered.timed_rounds, "run"), gathered.a, gathered.b));
    else if (command.plan.directory.empty() && failure.last_output.empty() &&
             std::filesystem::is_empty(gathered.a))
        std::filesystem::remove_all(gathered.directory);
    else
        warn("kept what there is in " + gathered.directory);
    return status;
}

int compare_program(const CompareCommand &command) {
    refuse_rates(command);
    if (!command.loading.columns.empty())
        throw UsageError("--column is only for files of numbers");
    const Gathered gathered = gather(command.plan);
    if (gathered.failure)
        return report_failure(command, gathered, *gathered.failure);
    const int status = conclude(command, load_gathered(command, gathered));
    if (command.plan.directory.empty())
        std::filesystem::remove_all(gathered.directory);
    return status;
}

} // namespace

int execute(const CompareCommand &command) {
    if (std::isnan(command.criteria.confidence + command.criteria.tolerance_percent))
        throw UsageError("--confidence and --tolerance take numbers, and NaN is not one");
    if (!command.plan.program.empty()) {
        if (!command.paths.empty())
            throw UsageError("give either A and B, or -- PROGRAM, but not both");
        return compare_program(command);
    }
    if (command.runs_given || command.plan.times_only || !command.plan.directory.empty() ||
        !command.plan.against.empty())
        throw UsageError(
            "--against, --runs, --times-only and --keep need a program: put -- before it");
    if (command.paths.size() != 2)
        throw UsageError("give A and B, with each side's logs in one directory, or -- PROGRAM");
    if (command.loading.columns.size() > 2)
        throw UsageError("give --column once for both files, or once for each");
    if (command.paths[0] == "-" && command.paths[1] == "-")
        throw UsageError("only one side can come from standard input");
    return conclude(command, load(command.paths[0], command.paths[1], command.loading));
}

} // namespace papifast
