#include "report/findings.hpp"

#include "render/format.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace papifast {
namespace {

// Of a thread's time: the regions between calls are then at most nine times as long as the calls.
constexpr double distorting_share = 0.1;
// A set in the user tier makes a few slower calls too, such as its first start.
constexpr double least_share_without_set = 0.01;

// A log has the library's reason only as text, so this goes by the words that name the cause.
const char *fix_for(const std::string &reason) {
    constexpr std::pair<const char *, const char *> fixes[] = {
        {"PAPIFAST_MODE", "Unset PAPIFAST_MODE, if the site allows."},
        {"PAPIFAST_PATCH", "Unset PAPIFAST_PATCH, if the site allows."},
        {"software event",
         "Keep software events apart from hardware ones, and read them less often."},
        {"another thread", "Create, fill and read each set on the thread that it counts."},
        {"mlock", "Raise kernel.perf_event_mlock_kb or ulimit -l."},
        {"denied", "Allow user-space reads; 'papifast doctor' names the switch."},
        {"inherit", "Give each thread its own set, without PAPI_INHERIT."},
        {"attached", "Let the measured thread read its own set, without PAPI_attach."},
        {"CPU-wide", "Count a thread and not a CPU, or read this set less often."},
        {"short-lived", "Create the set once, and start and stop it for each task."},
        {"disagreed", "Set PAPIFAST_MODE=syscall on this kind of node, and report its CPU."},
        {"kind of core", "Read the set less often: this CPU has no safe user-space read."},
        {"overflow",
         "Do not multiplex this set, and see that PAPIFAST_VERBOSE says \"skip PAPI\"."},
        {"software multiplexing", "Let the kernel multiplex, without PAPI_MULTIPLEX_FORCE_SW."},
        {"topdown", "Keep topdown and slots events in a set of their own."},
        {"component", "Only the perf_event component is accelerated; read this set less often."},
        {"native events", "Split the set."}};
    for (const auto &[cause, fix] : fixes)
        if (reason.find(cause) != std::string::npos)
            return fix;
    return "Run 'papifast doctor PROGRAM'; papifast(7) explains each reason.";
}

double share_of_run(const Report &report, const Cost &cost) {
    return report.thread_ns > 0 ? cost.ns / report.thread_ns : 0;
}

// "2,000 calls took 1.2 ms, 3.0% of the run time"
std::string calls_took(const Report &report, const Cost &cost, const char *noun) {
    const bool sampled = std::ranges::any_of(
        report.histograms, [](const auto &item) { return item.second.timed < item.second.calls; });
    if (cost.calls > 0 && cost.ns == 0)
        return format_counted(cost.calls, noun) + " went untimed";
    return fmt::format("{} took {}{}, {} of the run time", format_counted(cost.calls, noun),
                       sampled ? "about " : "", format_duration(cost.ns),
                       percentage(cost.ns, report.thread_ns));
}

ReportFinding whole_cost(const Report &report) {
    const Histogram all = merged(report.histograms);
    const Cost cost{all.calls, all.total_ns};
    const std::string text = all.calls == 0 ? "No PAPI call was recorded."
                                            : fmt::format("{}. The user tier served {} of them.",
                                                          calls_took(report, cost, "PAPI call"),
                                                          user_tier_share(report));
    return {ReportFinding::time_in_papi, text, "", cost, share_of_run(report, cost)};
}

std::string name_of(const SetKey &set) {
    constexpr std::size_t most_events = 4;
    std::string names;
    for (std::size_t i = 0; i < std::min(set.events.size(), most_events); ++i)
        names += (i > 0 ? ", " : "") + set.events[i];
    if (set.events.size() > most_events)
        names += fmt::format(" and {} more", set.events.size() - most_events);
    return names.empty() ? "An unnamed set" : "The set [" + names + "]";
}

std::vector<ReportFinding> missed_tiers(const Report &report) {
    std::vector<ReportFinding> missed;
    for (const auto &[set, sum] : report.sets) {
        if (set.tier == PAPIFAST_TIER_USER)
            continue;
        const char *tier = papifast_tier_name(set.tier);
        missed.push_back(
            {ReportFinding::missed_tier,
             fmt::format("{} is in the {} tier: {}. {} {}.", name_of(set), tier, set.reason,
                         sum.shares_tier ? "With those of the tier's other sets, its" : "Its",
                         calls_took(report, sum.tier_cost, "call")),
             fix_for(set.reason), sum.tier_cost, share_of_run(report, sum.tier_cost), set,
             sum.shares_tier});
    }
    for (const auto &[tier, cost] : report.without_set)
        if (share_of_run(report, cost) >= least_share_without_set)
            missed.push_back(
                {ReportFinding::missed_tier,
                 fmt::format("In the {} tier, where no set was logged, {}.",
                             papifast_tier_name(tier), calls_took(report, cost, "call")),
                 "Restart one set for many regions, and use it from one thread; "
                 "PAPIFAST_VERBOSE=1 may name another cause.",
                 cost, share_of_run(report, cost), SetKey{{}, tier, ""}});
    std::stable_sort(missed.begin(), missed.end(),
                     [](auto &a, auto &b) { return a.cost.ns > b.cost.ns; });
    return missed;
}

ReportFinding distortion(const Report &report, const Stretch &stretch) {
    const Identity &owner = report.processes[stretch.process];
    std::string who = owner.process.rank >= 0 ? fmt::format("rank {}", owner.process.rank)
                                              : fmt::format("process {}", owner.process.pid);
    if (stretch.tid)
        who = fmt::format("thread {} of {}", *stretch.tid, who);
    if (stretch.start_ns)
        who = fmt::format("in the interval from {}, a thread of {}",
                          format_duration(static_cast<double>(*stretch.start_ns)), who);
    const auto calls = static_cast<double>(stretch.typical.calls);
    const double share = std::min(stretch.share(), 1.0); // A median is only within 2%.
    return {
        ReportFinding::distortion,
        fmt::format("Probes come so close together that they distort what is measured: {} made a "
                    "call every {}, and a typical one took {}, {} of that.",
                    who, format_duration(stretch.thread_ns / calls),
                    format_duration(stretch.typical.ns / calls), percentage(share, 1)),
        "Measure longer regions, or have the profiler leave out the shortest functions.",
        stretch.typical, share};
}

} // namespace

std::vector<ReportFinding> findings_of(const Report &report, std::size_t most_sets) {
    std::vector<ReportFinding> findings = missed_tiers(report);
    if (findings.size() > most_sets) {
        const std::string more = format_counted(findings.size() - most_sets, "more set");
        findings.resize(most_sets);
        findings.push_back({ReportFinding::missed_tier,
                            more + " missed the user tier; see the event sets.",
                            "",
                            {},
                            0});
    }
    findings.insert(findings.begin(), whole_cost(report));
    // Naming an interval would suggest that the rest of the run is sound.
    if (report.busiest_thread.share() >= distorting_share)
        findings.push_back(distortion(report, report.busiest_thread));
    else if (report.busiest_interval.share() >= distorting_share)
        findings.push_back(distortion(report, report.busiest_interval));
    return findings;
}

} // namespace papifast
