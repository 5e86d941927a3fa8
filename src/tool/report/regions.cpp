// The part of a report's merging that is about regions, and about event totals by group.
#include "report/report.hpp"

#include <algorithm>

namespace papifast {
namespace {

void add_to(Totals &sum, const std::vector<std::int64_t> &part, long double times = 1) {
    sum.resize(std::max(sum.size(), part.size()));
    for (std::size_t i = 0; i < part.size(); ++i)
        sum[i] += times * part[i];
}

} // namespace

void RegionSum::add(const Region &region) {
    count = saturating_add(count, region.count);
    ns += region.ns;
    add_to(totals, region.totals);
    add_to(estimates, region.overhead, region.count);
    lacks_estimate |= region.overhead.empty();
}

// An estimate is of a typical pass, so an empty region's may be a little above its count.
std::optional<long double> RegionSum::overhead(std::size_t event) const {
    if (lacks_estimate)
        return {};
    return std::max(0.0L, std::min(estimates[event], totals[event]));
}

void Report::add_region(const Log &log, const Region &region, const Group &group) {
    const EventSet &set = log.sets[region.set];
    if (splits_totals())
        add_to(sets[{set.events, set.tier, set.reason}].groups[group], region.totals);
    if (!options.names_regions)
        return;
    RegionKey key{{}, set.events};
    if (!region.is_other()) {
        key.place = locate_region(symbols_, {log, region.begin, region.begin_call},
                                  {log, region.end, region.end_call});
        ranks.add_region(log, region, key.name());
    }
    RegionTotals &sum = regions_[key];
    sum.add(region);
    region_ns += region.ns;
    if (splits_totals())
        sum.groups[group].add(region);
}

void Report::add_regions(const Log &log) {
    bool has_regions = false;
    for (const Thread &thread : log.threads)
        for (const Region &region : thread.regions) {
            add_region(log, region, group_of(log, thread));
            has_regions = true;
        }
    if (has_regions)
        return;
    // An old log has only each set's total, over all its threads.
    const bool of_one_thread = log.threads.size() == 1;
    bool has_counts = false;
    for (std::uint32_t set = 0; set < log.sets.size(); ++set) {
        Region other{{}, 0, log.sets[set].totals, {}};
        other.set = set;
        other.flags = PAPIFAST_REGION_OTHER;
        if (std::ranges::all_of(other.totals, [](std::int64_t total) { return total == 0; }))
            continue;
        add_region(log, other, of_one_thread ? group_of(log, log.threads[0]) : group_of(log));
        has_counts = true;
    }
    logs_without_thread_totals_ += has_counts && !of_one_thread ? 1 : 0;
}

bool Report::has_named_regions() const {
    return std::ranges::any_of(regions_,
                               [](auto &region) { return region.first.place.has_value(); });
}

void Report::rank_regions() {
    // "Other" alone only repeats the sets' totals, but a CSV has no other place for those.
    if (!has_named_regions() && !options.by_region)
        return;
    for (const ReportRegion &region : regions_)
        regions.push_back(&region);
    std::stable_sort(regions.begin(), regions.end(),
                     [](auto *a, auto *b) { return a->second.ns > b->second.ns; });
}

} // namespace papifast
