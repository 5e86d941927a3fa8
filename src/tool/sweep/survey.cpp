#include "sweep/survey.hpp"

#include "compare/totals.hpp"
#include "input/words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace papifast::sweep {
namespace {

using compare::Measurement;

EventTotals derive(const Batch &batch, const EventTotals &counters) {
    EventTotals totals;
    for (const Event &event : batch.events) {
        std::vector<double> operands;
        for (const Counter &operand : event.operands)
            if (const auto found = counters.find(operand.name); found != counters.end())
                operands.push_back(found->second);
        const std::optional<double> total = evaluate(event.formula, operands);
        if (total && operands.size() == event.operands.size())
            totals[event.name] = *total;
    }
    return totals;
}

RunTotals derive(const Batch &batch, RunTotals run) {
    run.events = derive(batch, run.events);
    for (auto &[sites, totals] : run.regions)
        totals = derive(batch, totals);
    return run;
}

} // namespace

Survey survey_of(const Plan &plan, const std::vector<Event> &events,
                 const std::vector<Batch> &batches, const Swept &swept) {
    const std::size_t sides = plan.programs.size();
    Survey survey{{join_command(plan.programs.front()), join_command(plan.programs.back())}, {}};
    std::array<std::vector<RunTotals>, 2> runs;
    std::map<std::string, std::string> obstacles; // In case an event turns out to have no total.
    for (std::size_t i = 0; i < batches.size(); ++i) {
        const BatchRuns &found = swept.batches[i];
        const bool ran = !found.sides.front().empty() && !found.sides.at(sides - 1).empty();
        for (const Event &event : batches[i].events)
            obstacles[event.name] = !found.obstacle.empty() ? found.obstacle
                                    : ran                   ? "PAPI's formula for it has no value"
                                                            : "the sweep ended before its turn";
        if (ran && !found.obstacle.empty())
            survey.experiment.notes.push_back(fmt::format("The batch of {} has fewer runs, as {}.",
                                                          batches[i].events.front().name,
                                                          found.obstacle));
        for (std::size_t side = 0; ran && side < sides; ++side)
            for (const RunTotals &run : found.sides.at(side))
                runs.at(side).push_back(derive(batches[i], run));
    }
    compare::add_totals(survey.experiment, runs[0], runs[1]);

    std::map<std::string, std::string> descriptions;
    for (const Event &event : events)
        descriptions[event.name] =
            event.aliases.empty()
                ? event.description
                : fmt::format("{} (also {})", event.description, fmt::join(event.aliases, ", "));
    for (Measurement &one : survey.experiment.measurements) {
        one.description = descriptions[one.name];
        obstacles[one.name].clear();
    }
    for (Event event : events) {
        if (event.obstacle.empty())
            event.obstacle = obstacles[event.name];
        if (!event.obstacle.empty())
            survey.not_counted.push_back(std::move(event));
    }
    for (const std::string &refusal : swept.refusals)
        survey.experiment.notes.push_back(refusal + '.');
    return survey;
}

std::vector<std::string> set_aside(Survey &survey, std::string_view format) {
    const auto listed = [&](std::span<const std::string> names) {
        constexpr std::size_t most_in_table = 24;
        if (format != "table" || names.size() <= most_in_table)
            return fmt::format("{}", fmt::join(names, ", "));
        return fmt::format("{}, and {} more that the other formats list",
                           fmt::join(names.first(most_in_table), ", "),
                           names.size() - most_in_table);
    };
    std::vector<std::string> zero;
    std::erase_if(survey.experiment.measurements, [&](const Measurement &one) {
        const auto counts = [](double value) { return value != 0; };
        const bool is_zero =
            std::ranges::none_of(one.a, counts) && std::ranges::none_of(one.b, counts);
        if (is_zero && one.region.empty())
            zero.push_back(one.name);
        return is_zero;
    });
    std::vector<std::string> notes;
    if (!zero.empty())
        notes.push_back(fmt::format("Stayed at zero: {}.", listed(zero)));
    std::map<std::string, std::vector<std::string>> by_obstacle;
    for (const Event &event : survey.not_counted)
        by_obstacle[event.obstacle].push_back(event.name);
    for (const auto &[obstacle, names] : by_obstacle)
        notes.push_back(fmt::format("Not counted, as {}: {}.", obstacle, listed(names)));
    notes.insert(notes.end(), survey.experiment.notes.begin(), survey.experiment.notes.end());
    return notes;
}

} // namespace papifast::sweep
