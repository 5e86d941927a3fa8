// papifast sweep: counts many events in a program's own regions, a few in each run.
#include "commands.hpp"
#include "compare/present.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"
#include "sweep/choice.hpp"
#include "sweep/present.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace papifast {
namespace {

namespace fs = std::filesystem;
using namespace sweep;

constexpr int incomplete_status = 1;

std::size_t count_events(const std::vector<Batch> &batches) {
    std::size_t count = 0;
    for (const Batch &batch : batches)
        count += batch.events.size();
    return count;
}

// Against another command, a difference must be able to outlast the correction for the number of
// comparisons, which is not known until the regions are.
std::size_t default_runs(const SweepCommand &command, std::size_t events) {
    constexpr std::size_t runs_alone = 5;
    constexpr double regions_expected = 10;
    const double alpha = (1 - command.criteria.confidence) / (double(events) * regions_expected);
    return command.against.empty() ? runs_alone : analysis::fewest_runs(alpha);
}

[[noreturn]] void fail_for_want_of_events(const std::vector<Event> &events) {
    Survey survey{{}, events};
    for (const std::string &note : set_aside(survey, "table"))
        warn(note);
    throw std::runtime_error("none of these events can be counted here; try --events all");
}

std::vector<fs::path> make_log_directories(const fs::path &root, bool two_sides) {
    std::vector<fs::path> directories =
        two_sides ? std::vector{root / "a", root / "b"} : std::vector{root};
    for (const fs::path &directory : directories)
        if (std::error_code error; !fs::create_directories(directory, error) && error)
            throw std::runtime_error(
                fmt::format("cannot write {}: {}; choose another place with --stats",
                            directory.string(), error.message()));
    return directories;
}

void announce(const Plan &plan, const std::vector<Batch> &batches, std::size_t chosen) {
    const std::size_t counted = count_events(batches);
    warn(fmt::format(
        "{} in {}, {} of each{}: at most {}{}", format_counted(counted, "event"),
        format_counted(batches.size(), "batch", "batches"), format_counted(plan.runs, "run"),
        plan.programs.size() > 1 ? " a side" : "",
        format_counted(plan.runs * batches.size() * plan.programs.size(), "run"),
        counted == chosen ? "" : fmt::format("; {} more cannot be counted", chosen - counted)));
}

std::string show(const SweepCommand &command, Survey survey) {
    if (!command.against.empty())
        survey.experiment.notes = set_aside(survey, command.format);
    if (command.format == "csv") // It has no place for them.
        std::ranges::for_each(survey.experiment.notes, warn);
    if (command.against.empty())
        return present(std::move(survey), command.format);
    return compare::present(judge(std::move(survey.experiment), command.criteria), command.format);
}

// Returns the exit status.
int conclude(const SweepCommand &command, const Plan &plan, const Swept &swept, Survey survey) {
    const bool has_results = !survey.experiment.measurements.empty();
    if (has_results || !swept.failure) {
        print(show(command, std::move(survey)));
        flush_output();
    }
    if (!swept.failure) {
        fs::remove_all(plan.scratch);
        const auto was_given_up = [](const BatchRuns &batch) { return !batch.obstacle.empty(); };
        return std::ranges::any_of(swept.batches, was_given_up) ? incomplete_status : 0;
    }
    const int status = swept.failure->report(SweepCommand::trouble_status);
    if (swept.runs > 0)
        warn(fmt::format("kept the logs of {} in {}", format_counted(swept.runs, "run"),
                         command.stats.value_or(plan.scratch / "logs")));
    if (swept.runs == 0 || command.stats)
        fs::remove_all(plan.scratch);
    return status;
}

} // namespace

int execute(const SweepCommand &command) {
    if (command.program.empty())
        throw UsageError("give the program to run, as in 'papifast sweep -- ./app'");
    if (command.stats && command.stats->empty())
        throw UsageError("--stats: the directory is empty; give one, such as logs");
    Plan plan{.programs = {command.program}, .environment = compare::without_papifast()};
    if (!command.against.empty())
        plan.programs.push_back(command.against);
    if (!command.tags.empty())
        plan.environment.set("PAPIFAST_TAGS", tags_setting(command.tags));

    std::vector<Event> events =
        choose(Catalog(command.papi, command.program.front()),
               command.events.empty() ? std::vector<std::string>{"presets"} : command.events);
    const std::vector<Batch> batches = make_batches(events);
    if (batches.empty())
        fail_for_want_of_events(events);
    plan.runs = command.runs > 0 ? command.runs : default_runs(command, count_events(batches));
    const bool two_sides = !command.against.empty();
    if (command.stats)
        plan.logs = make_log_directories(*command.stats, two_sides);
    plan.scratch = compare::make_unique_directory(compare::temporary_files() / "papifast-sweep-");
    if (!command.stats)
        plan.logs = make_log_directories(plan.scratch / "logs", two_sides);

    announce(plan, batches, events.size());
    const Swept swept = run_batches(plan, batches);
    return conclude(command, plan, swept, survey_of(plan, events, batches, swept));
}

} // namespace papifast
