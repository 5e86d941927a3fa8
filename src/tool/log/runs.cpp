#include "log/runs.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace papifast {
namespace {

// Processes that belong together.
struct Cohort {
    std::string job;
    std::uint64_t start_ns;
    std::uint64_t end_ns = 0;
    std::set<int> ranks = {};
    std::size_t run = 0;
};

std::uint64_t end_of(const Identity &one) {
    return saturating_add(one.process.start_unix_ns, one.process.run_ns);
}

// A job can hold many runs, as an interactive one does: a rank that comes again after the others
// have ended begins the next. Where the launcher names no job, only different ranks that ran
// together are one run.
bool continues(const Cohort &run, const Cohort &later) {
    const auto is_taken = [&](int rank) { return run.ranks.contains(rank); };
    const bool other_ranks = !run.ranks.empty() && !later.ranks.empty() &&
                             std::none_of(later.ranks.begin(), later.ranks.end(), is_taken);
    const bool together = later.start_ns <= run.end_ns;
    return later.job.empty() ? other_ranks && together : other_ranks || together;
}

// A family is the processes under one sidecar, or a process and the children that began while it
// ran. Returns them oldest first, and gives each process's place among them.
std::vector<Cohort> find_families(const std::vector<const Identity *> &processes,
                                  std::vector<std::size_t> &family_of) {
    std::vector<std::size_t> oldest_first(processes.size());
    std::iota(oldest_first.begin(), oldest_first.end(), 0);
    std::stable_sort(oldest_first.begin(), oldest_first.end(), [&](std::size_t a, std::size_t b) {
        return processes[a]->process.start_unix_ns < processes[b]->process.start_unix_ns;
    });
    std::vector<Cohort> families;
    std::map<std::pair<std::string, std::string>, std::size_t> by_session;
    std::map<std::pair<std::string, std::uint32_t>, std::size_t> by_pid;
    for (const std::size_t index : oldest_first) {
        const Identity &one = *processes[index];
        const auto parent = by_pid.find({one.host, one.process.parent_pid});
        std::size_t place = families.size();
        if (parent != by_pid.end() && processes[parent->second]->job == one.job &&
            one.process.start_unix_ns <= end_of(*processes[parent->second]))
            place = family_of[parent->second];
        else if (!one.session.empty())
            place = by_session.insert({{one.job, one.session}, place}).first->second;
        if (place == families.size())
            families.push_back({one.job, one.process.start_unix_ns});
        families[place].end_ns = std::max(families[place].end_ns, end_of(one));
        if (one.process.rank >= 0)
            families[place].ranks.insert(one.process.rank);
        family_of[index] = place;
        by_pid[{one.host, one.process.pid}] = index;
    }
    return families;
}

} // namespace

Site::Site(const Log &log, const papifast_frame &frame, unsigned called)
    : module(frame.module_id == 0 ? Module{} : log.modules.at(frame.module_id)),
      address(frame.address), call(called) {}

RunTotals::RunTotals(const Log &log)
    : start_ns(log.process.start_unix_ns), end_ns(end_of(log)), incomplete(log.incomplete) {
    histograms.merge(log.histograms);
    for (const EventSet &set : log.sets)
        for (std::size_t i = 0; i < set.events.size(); ++i)
            events[set.events[i]] += static_cast<double>(set.totals[i]);
    for (const Thread &thread : log.threads)
        for (const Region &region : thread.regions) {
            if (region.is_other())
                continue;
            EventTotals &totals = regions[{{log, region.begin, region.begin_call},
                                           {log, region.end, region.end_call}}];
            for (std::size_t i = 0; i < region.totals.size(); ++i)
                totals[log.sets[region.set].events[i]] += static_cast<double>(region.totals[i]);
        }
}

void RunTotals::absorb(const RunTotals &other) {
    start_ns = std::min(start_ns, other.start_ns);
    end_ns = std::max(end_ns, other.end_ns);
    incomplete |= other.incomplete;
    histograms.merge(other.histograms.unpack());
    for (const auto &[event, total] : other.events)
        events[event] += total;
    for (const auto &[sites, totals] : other.regions)
        for (const auto &[event, total] : totals)
            regions[sites][event] += total;
}

std::vector<std::size_t> number_runs(const std::vector<const Identity *> &processes) {
    std::vector<std::size_t> numbers(processes.size());
    std::vector<Cohort> families = find_families(processes, numbers);
    std::map<std::string, Cohort> latest_of_job;
    std::size_t runs = 0;
    for (Cohort &family : families) {
        const auto latest = latest_of_job.find(family.job);
        if (latest != latest_of_job.end() && continues(latest->second, family)) {
            Cohort &run = latest->second;
            run.end_ns = std::max(run.end_ns, family.end_ns);
            run.ranks.merge(family.ranks);
            family.run = run.run;
        } else {
            family.run = runs++;
            latest_of_job[family.job] = family;
        }
    }
    for (std::size_t &number : numbers)
        number = families[number].run;
    return numbers;
}

} // namespace papifast
