#include "report/findings.hpp"

#include "render/format.hpp"
#include "report/region_tables.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace papifast {
namespace {

// Of a thread's time: the regions between calls are then at most nine times as long as the calls.
constexpr double distorting_share = 0.1;
// A set in the user tier makes a few slower calls too, such as its first start.
constexpr double least_share_without_set = 0.01;
constexpr double least_share_of_regions = 0.01;

constexpr std::size_t most_sets_told = 5;
constexpr std::size_t most_regions_told = 3;

const char *fix_for(unsigned reason) {
    const char *fix = papifast_reason_fix(reason);
    return *fix != '\0' ? fix : "Run 'papifast doctor PROGRAM'; papifast(7) explains each reason.";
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
    // A sweep's tier is the sweep's own choice.
    if (std::ranges::any_of(report.sets, [](const auto &item) {
            return item.second.reason_code == PAPIFAST_REASON_SWEPT;
        }))
        return missed;
    for (const auto &[set, sum] : report.sets) {
        if (set.tier == PAPIFAST_TIER_USER)
            continue;
        const char *tier = papifast_tier_name(set.tier);
        missed.push_back(
            {ReportFinding::missed_tier,
             fmt::format("{} is in the {} tier: {}. {} {}.", name_of(set), tier, set.reason,
                         sum.shares_tier ? "With those of the tier's other sets, its" : "Its",
                         calls_took(report, sum.tier_cost, "call")),
             fix_for(sum.reason_code), sum.tier_cost, share_of_run(report, sum.tier_cost), set,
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

// Calls that took a hundred times the median of their kind, if they are at most one in a hundred.
void add_stalls(const Report &report, std::vector<ReportFinding> &findings) {
    constexpr double factor = 100;
    const Histogram all = merged(report.histograms);
    Cost stalls;
    for (const auto &[key, histogram] : report.histograms) {
        const double limit = factor * histogram.quantile(0.5);
        for (const Histogram::Bin &bin : histogram.bins)
            if (bin.ns > limit) {
                stalls.calls = saturating_add(stalls.calls, bin.count);
                stalls.ns += std::min(bin.ns, histogram.max_ns) * static_cast<double>(bin.count);
            }
    }
    if (stalls.ns <= all.sum_ns / 2 || stalls.calls > all.timed / 100)
        return;
    const double share = std::min(stalls.ns / all.sum_ns, 1.0);
    findings.push_back(
        {ReportFinding::stalls,
         fmt::format("Most of the time in PAPI, {}, is {} of about {}{}; the median call took {}. "
                     "The slow calls show where, and why.",
                     percentage(share, 1), format_counted(stalls.calls, "stall"),
                     format_duration(stalls.ns), stalls.calls > 1 ? " in all" : "",
                     format_duration(all.quantile(0.5))),
         "", stalls, share});
}

ReportFinding verdict(const papifast_verify &verify) {
    const bool agreed = verify.disagreements == 0;
    const std::string text =
        verify.checked == 0 && agreed
            ? "PAPIFAST_MODE=verify found no value to check."
            : fmt::format("PAPIFAST_MODE=verify checked {} against the kernel, and found {}. That "
                          "makes every call slower than it would be.",
                          format_counted(verify.checked, "value"),
                          format_counted(verify.disagreements, "disagreement"));
    return {ReportFinding::verify,
            text,
            agreed
                ? ""
                : "Do not trust these counts. Run with PAPIFAST_MODE=syscall or off on this kind "
                  "of node, and report its CPU and the other tools in the process.",
            {verify.checked, 0},
            static_cast<double>(verify.disagreements) /
                std::max(1.0, static_cast<double>(verify.checked))};
}

void add_costliest(const Report &report, std::vector<ReportFinding> &findings) {
    constexpr std::size_t most_events = 2;
    std::size_t told = 0;
    for (const ReportRegion *region : report.regions) {
        const auto &[key, sum] = *region;
        if (!key.place || (told > 0 && sum.ns < least_share_of_regions * report.region_ns))
            continue;
        std::string text = fmt::format(
            "{} is {}: {}, {} of the time in regions, in {}",
            told == 0 ? "The costliest region" : "Next", key.name(), format_duration(sum.ns),
            percentage(sum.ns, report.region_ns), format_counted(sum.count, "pass", "passes"));
        for (std::size_t i = 0; told == 0 && i < std::min(key.events.size(), most_events); ++i)
            text += fmt::format("{} {} {}", i == 0 ? " that counted" : " and",
                                format_quantity(static_cast<double>(sum.totals[i])), key.events[i]);
        findings.push_back({ReportFinding::region,
                            text + ".",
                            "",
                            {sum.count, sum.ns},
                            report.region_ns > 0 ? sum.ns / report.region_ns : 0});
        if (++told == most_regions_told)
            break;
    }
}

void add_mostly_overhead(const Report &report, std::vector<ReportFinding> &findings) {
    ReportFinding finding{ReportFinding::overhead,
                          "",
                          "Measure more work in each pass, or subtract the overhead.",
                          {},
                          0};
    std::size_t found = 0;
    for (const ReportRegion *region : report.regions) {
        const auto &[key, sum] = *region;
        std::pair<double, std::size_t> worst{0, 0};
        for (std::size_t i = 0; i < key.events.size(); ++i)
            if (const long double overhead = sum.overhead(i).value_or(0); overhead > 0)
                worst = std::max(worst, {static_cast<double>(overhead / sum.totals[i]), i});
        if (worst.first <= 0.5)
            continue;
        finding.cost = {saturating_add(finding.cost.calls, sum.count), finding.cost.ns + sum.ns};
        finding.share = std::max(finding.share, worst.first);
        if (found++ < most_regions_told)
            finding.text += fmt::format(
                "{} {} of {} in {}", found == 1 ? "Mostly overhead: the measuring itself is" : ";",
                percentage(worst.first, 1), key.events[worst.second], key.name());
    }
    if (found > most_regions_told)
        finding.text +=
            "; and over half in " + format_counted(found - most_regions_told, "more region");
    finding.text += ".";
    if (found > 0)
        findings.push_back(finding);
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
    add_stalls(report, findings);
    if (report.verify)
        findings.push_back(verdict(*report.verify));
    add_costliest(report, findings);
    add_mostly_overhead(report, findings);
    if (const Spread *work = work_spread(report))
        findings.push_back({ReportFinding::work,
                            work_sentence(report, *work),
                            "",
                            {},
                            work->imbalance() / static_cast<double>(work->ranks.size())});
    return findings;
}

std::vector<ReportFinding> opening_of(const Report &report) {
    constexpr ReportFinding::Kind order[] = {
        ReportFinding::verify,      ReportFinding::region,       ReportFinding::overhead,
        ReportFinding::work,        ReportFinding::time_in_papi, ReportFinding::stalls,
        ReportFinding::missed_tier, ReportFinding::distortion};
    std::vector<ReportFinding> findings = findings_of(report, most_sets_told);
    std::stable_sort(findings.begin(), findings.end(), [&](auto &a, auto &b) {
        return std::ranges::find(order, a.kind) < std::ranges::find(order, b.kind);
    });
    return findings;
}

} // namespace papifast
