#include "report/report.hpp"

#include "log/runs.hpp"
#include "render/format.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace papifast {
namespace {

bool is_slower(const LocatedCall &a, const LocatedCall &b) {
    return a.ns > b.ns;
}

void add_tier(Cost &cost, const Histograms &histograms, unsigned tier) {
    for (const auto &[key, histogram] : histograms)
        if (key.tier == tier) {
            cost.calls = saturating_add(cost.calls, histogram.calls);
            cost.ns += histogram.total_ns;
        }
}

// Every call in the syscall tier enters the kernel. That explains a slow one only in a thread
// whose calls of that function mostly did not.
bool kernel_sets_it_apart(const papifast_slow_call &call, const Thread &thread) {
    const auto calls_in = [&](unsigned tier) {
        const auto found = thread.histograms.find({call.call, tier});
        return found == thread.histograms.end() ? 0 : found->second.calls;
    };
    return call.tier == PAPIFAST_TIER_USER || calls_in(PAPIFAST_TIER_USER) > calls_in(call.tier);
}

std::string how_it_ended(const papifast_process &process) {
    if (process.ending == PAPIFAST_ENDING_SIGNAL)
        return fmt::format("was killed by signal {}", process.status);
    if (process.ending == PAPIFAST_ENDING_EXIT)
        return fmt::format("exited with status {}", process.status);
    return "was killed, crashed, or called _exit or exec";
}

} // namespace

Report::Report(const std::vector<std::string> &paths, ReportOptions chosen)
    : options(std::move(chosen)) {
    TaggedRuns runs(options.trend.value_or(""));
    reading = for_each_log(paths, [&](const Log &log) {
        if (options.trend)
            runs.add(log);
        add(log);
    });
    if (processes.empty())
        throw std::runtime_error("no log to report");
    if (options.phases && timeline.slots().empty())
        throw std::runtime_error("--phases needs a timeline, and no log has one; record with "
                                 "'papifast run --stats DIR --interval T'");
    std::vector<const Identity *> identities;
    identities.reserve(processes.size());
    for (const Identity &process : processes)
        identities.push_back(&process);
    const std::vector<std::size_t> run_numbers = number_runs(identities);
    for (std::size_t i = 0; i < processes.size(); ++i)
        processes[i].run_number = run_numbers[i];
    if (options.trend)
        trends = runs.fit(run_numbers);
    if (!is_split())
        groups[{}].merge(histograms);
    spreads = ranks.spreads();
    rank_regions();
    add_notes();
    locate_slow_calls();
    notes.insert(notes.end(), symbols_.problems().begin(), symbols_.problems().end());
}

void Report::add(const Log &log) {
    std::uint64_t threads = 0;
    for (const Thread &thread : log.threads) {
        threads += thread.threads;
        slow_calls_seen = saturating_add(slow_calls_seen, thread.slow_calls_seen);
        thread_ns += static_cast<double>(log.process.run_ns);
    }
    processes.push_back({log, &*commands.insert(log.command).first, threads});
    merge(histograms, log.histograms);
    timeline.add(log.intervals);
    ranks.add(log);
    add_sets(log);
    add_regions(log);
    if (log.verify) {
        const papifast_verify before = verify.value_or(papifast_verify{});
        verify = {saturating_add(before.checked, log.verify->checked),
                  saturating_add(before.disagreements, log.verify->disagreements)};
    }
    if (log.process.mode != PAPIFAST_MODE_VERIFY)
        add_stretches(log);
    add_slow_calls(log);
    if (options.phases)
        add_phases(log);
    else if (is_split())
        add_groups(log);
}

void Report::add_sets(const Log &log) {
    std::map<unsigned, unsigned> sets_in_tier;
    for (const EventSet &set : log.sets)
        ++sets_in_tier[set.tier];
    for (const EventSet &set : log.sets) {
        SetTotals &sum = sets[{set.events, set.tier, set.reason}];
        ++sum.processes;
        sum.reason_code = set.reason_code;
        sum.shares_tier |= sets_in_tier[set.tier] > 1;
        add_tier(sum.tier_cost, log.histograms, set.tier);
        sum.totals.resize(set.totals.size());
        for (std::size_t i = 0; i < set.totals.size(); ++i)
            sum.totals[i] += set.totals[i];
    }
    for (const unsigned tier : {PAPIFAST_TIER_SYSCALL, PAPIFAST_TIER_FORWARD})
        // Under verify every call asks the kernel, whatever its set's tier.
        if (!sets_in_tier.contains(tier) && log.process.mode != PAPIFAST_MODE_VERIFY)
            add_tier(without_set[tier], log.histograms, tier);
}

void Report::add_stretches(const Log &log) {
    constexpr std::uint64_t fewest_calls = 100; // Fewer say more about start-up than about probes.
    const auto consider = [](Stretch &busiest, Stretch stretch, const Histograms &within) {
        for (const auto &[key, histogram] : within) {
            if (histogram.timed == 0)
                continue;
            stretch.typical.calls = saturating_add(stretch.typical.calls, histogram.calls);
            stretch.typical.ns += static_cast<double>(histogram.calls) * histogram.quantile(0.5);
        }
        if (stretch.typical.calls >= fewest_calls && stretch.thread_ns > 0 &&
            stretch.share() > busiest.share())
            busiest = stretch;
    };
    const std::size_t process = processes.size() - 1;
    for (const Thread &thread : log.threads)
        consider(busiest_thread, {process, thread.tid, {}, static_cast<double>(log.process.run_ns)},
                 thread.histograms);
    const auto threads = static_cast<double>(log.threads.size());
    for (const Interval &interval : log.intervals)
        consider(
            busiest_interval,
            {process, {}, interval.start_ns, static_cast<double>(interval.duration_ns) * threads},
            interval.histograms);
}

Group Report::group_of(const Log &log) const {
    if (options.split >= Split::process)
        return {log.process.rank, log.host, log.process.pid, log.process.id};
    return {options.split == Split::rank ? log.process.rank : -1};
}

Group Report::group_of(const Log &log, const Thread &thread) const {
    Group group = group_of(log);
    if (options.split == Split::thread) {
        group.tid = thread.tid;
        group.thread_name = thread.name;
        group.threads = thread.threads;
    }
    return group;
}

void Report::add_groups(const Log &log) {
    if (options.split != Split::thread)
        return groups[group_of(log)].merge(log.histograms);
    for (const Thread &thread : log.threads)
        groups[group_of(log, thread)].merge(thread.histograms);
}

// Each process is split by itself: they warm up at different speeds, and end at different times.
void Report::add_phases(const Log &log) {
    const auto add_phase = [&](Phase phase, std::span<const Interval> intervals) {
        PhaseTotals &totals = phases[phase];
        Histograms within;
        for (const Interval &interval : intervals) {
            merge(within, interval.histograms);
            totals.peak_resident_bytes =
                std::max(totals.peak_resident_bytes, interval.resident_bytes);
            totals.duration_ns += static_cast<double>(interval.duration_ns);
        }
        if (phase == Phase::single)
            within = log.histograms;
        if (intervals.empty())
            totals.duration_ns += static_cast<double>(log.process.run_ns);
        ++totals.processes;
        totals.calls += static_cast<double>(merged(within).calls);
        Group group = group_of(log);
        group.phase = phase;
        groups[group].merge(within);
    };
    const std::span<const Interval> intervals = log.intervals;
    if (!can_find_phases(log.intervals)) {
        ++logs_too_short_for_phases_;
        add_phase(Phase::single, intervals);
    } else if (const auto steady = find_steady_state(log.intervals)) {
        processes.back().warm_up_ns = intervals[*steady].start_ns;
        add_phase(Phase::warm_up, intervals.first(*steady));
        add_phase(Phase::steady, intervals.subspan(*steady));
    } else {
        add_phase(Phase::single, intervals);
    }
}

// Until the end, `slow_calls` is a heap with the least slow on top.
void Report::add_slow_calls(const Log &log) {
    for (const Thread &thread : log.threads)
        for (const SlowCall &call : thread.slow_calls) {
            if (slow_calls.size() == options.slow_calls) {
                if (slow_calls.empty() || call.ns <= slow_calls.front().ns)
                    continue;
                std::pop_heap(slow_calls.begin(), slow_calls.end(), is_slower);
                slow_calls.pop_back();
            }
            slow_calls.push_back({call.ns, call.record, processes.size() - 1, {}});
            if (!kernel_sets_it_apart(call.record, thread))
                slow_calls.back().record.causes &= ~PAPIFAST_CAUSE_KERNEL;
            for (const papifast_frame &frame : call.frames)
                slow_calls.back().frames.emplace_back(
                    frame.module_id == 0 ? Module{} : log.modules.at(frame.module_id),
                    frame.address);
            std::push_heap(slow_calls.begin(), slow_calls.end(), is_slower);
        }
}

void Report::locate_slow_calls() {
    std::sort_heap(slow_calls.begin(), slow_calls.end(), is_slower);
    for (LocatedCall &call : slow_calls)
        for (const auto &[module, address] : call.frames) {
            const std::vector<Location> &chain = symbols_.locate(module, address);
            call.stack.insert(call.stack.end(), chain.begin(), chain.end());
        }
}

void Report::add_notes() {
    const auto note_if = [&](bool applies, std::string note) {
        if (applies)
            notes.push_back(std::move(note));
    };
    std::uint64_t incomplete = 0;
    std::uint64_t lost_threads = 0;
    std::uint64_t lost_sets = 0;
    std::set<std::uint32_t> samples;
    std::string first_ending;
    for (const ProcessSummary &one : processes) {
        if (one.incomplete && incomplete++ == 0)
            first_ending = fmt::format("process {} on {} {}", one.process.pid, one.host,
                                       how_it_ended(one.process));
        lost_threads += one.process.lost_threads;
        lost_sets += one.process.lost_sets;
        samples.insert(one.process.sample);
    }
    note_if(incomplete > 0,
            fmt::format("{} collected after an early end: {}{}. Every finished call is counted.",
                        format_counted(incomplete, "log was", "logs were"),
                        incomplete > 1 ? "for one, " : "", first_ending));
    note_if(reading.copies > 0,
            fmt::format("{} left out, so that no process counts twice.",
                        format_counted(reading.copies, "copy of a log is", "copies of logs are")));
    note_if(lost_threads > 0, fmt::format("The calls of {} are missing, for want of room.",
                                          format_counted(lost_threads, "thread")));
    note_if(lost_sets > 0, fmt::format("The event totals of {} are missing, for want of room.",
                                       format_counted(lost_sets, "start")));
    note_if(samples.size() > 1,
            "The logs differ in PAPIFAST_SAMPLE, so the percentiles lean toward "
            "those that timed more of their calls.");
    note_if(options.split == Split::rank && ranks.size() == 0,
            "No log has a rank. Ranks come from an MPI launcher; try --by process.");
    note_if(options.split == Split::thread && logs_without_thread_totals_ > 0,
            fmt::format("{} too old to split event totals by thread; those are under tid 0.",
                        format_counted(logs_without_thread_totals_, "log is", "logs are")));
    note_if(options.by_region && !has_named_regions(),
            "No log has a region. Regions need every call timed, with PAPIFAST_SAMPLE=1.");
    const std::string missing = ranks.missing();
    note_if(ranks.size() > 1 && !missing.empty(), fmt::format("Ranks without a log: {}.", missing));
    note_if(logs_too_short_for_phases_ > 0,
            fmt::format("{} under {} intervals, too few to show phases. Record with a shorter "
                        "'papifast run --interval'.",
                        format_counted(logs_too_short_for_phases_, "log has", "logs have"),
                        analysis::fewest_phase_samples));
}

} // namespace papifast
