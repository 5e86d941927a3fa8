#include "report/timeline.hpp"

#include "analysis/regression.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace papifast {
namespace {

constexpr double most_slots = 256;
constexpr double least_slot_ns = 1e6;

double median_duration(const std::vector<Interval> &intervals) {
    std::vector<std::uint64_t> durations;
    durations.reserve(intervals.size());
    for (const Interval &interval : intervals)
        durations.push_back(interval.duration_ns);
    const auto middle = durations.begin() + std::ssize(durations) / 2;
    std::nth_element(durations.begin(), middle, durations.end());
    return static_cast<double>(*middle);
}

// All but the histograms.
Timeline::Slot outline(const Interval &interval) {
    Timeline::Slot slot{static_cast<double>(interval.start_ns),
                        static_cast<double>(interval.duration_ns)};
    for (const auto &[key, histogram] : interval.histograms)
        slot.calls.at(key.call) += static_cast<double>(histogram.calls);
    slot.resident_byte_ns = static_cast<double>(interval.resident_bytes) * slot.duration_ns;
    slot.resident_sampled_ns = interval.resident_bytes == 0 ? 0 : slot.duration_ns;
    return slot;
}

void add_share(Timeline::Slot &slot, const Timeline::Slot &source, double share) {
    for (unsigned call = 0; call < PAPIFAST_CALLS; ++call)
        slot.calls[call] += source.calls[call] * share;
    slot.resident_byte_ns += source.resident_byte_ns * share;
    slot.resident_sampled_ns += source.resident_sampled_ns * share;
}

// The end of the process cuts the last interval short.
std::span<const Interval> whole_intervals(const std::vector<Interval> &intervals) {
    const bool ends_short =
        !intervals.empty() &&
        static_cast<double>(intervals.back().duration_ns) < median_duration(intervals) / 2;
    return {intervals.data(), intervals.size() - (ends_short ? 1 : 0)};
}

} // namespace

void Timeline::add(const std::vector<Interval> &intervals) {
    if (intervals.empty())
        return;
    typical_interval_ns_ = std::max(typical_interval_ns_, median_duration(intervals));
    end_ns_ = std::max(
        end_ns_, static_cast<double>(intervals.back().start_ns + intervals.back().duration_ns));
    if (slots_.empty()) {
        for (const Interval &interval : intervals)
            slots_.emplace_back(outline(interval)).histograms = interval.histograms;
        return;
    }
    use_equal_slots();
    for (const Interval &interval : intervals)
        spread(outline(interval), interval.histograms);
}

// The width only ever doubles, so that the order of the logs makes no difference.
void Timeline::use_equal_slots() {
    double width = least_slot_ns;
    while (width < typical_interval_ns_ || width * most_slots < end_ns_)
        width *= 2;
    const std::vector<Slot> previous =
        width == width_ns_ ? std::vector<Slot>() : std::exchange(slots_, {});
    width_ns_ = width;
    slots_.resize(static_cast<std::size_t>(std::ceil(end_ns_ / width)));
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        slots_[i].start_ns = static_cast<double>(i) * width;
        slots_[i].duration_ns = std::min(width, end_ns_ - slots_[i].start_ns);
    }
    for (const Slot &slot : previous)
        spread(slot, slot.histograms);
}

void Timeline::spread(const Slot &source, const Histograms &histograms) {
    const auto index_at = [&](double ns) {
        return std::min(slots_.size() - 1, static_cast<std::size_t>(ns / width_ns_));
    };
    const double end = source.start_ns + source.duration_ns;
    for (std::size_t i = index_at(source.start_ns); i <= index_at(end); ++i) {
        Slot &slot = slots_[i];
        const double overlap = std::min(end, slot.start_ns + slot.duration_ns) -
                               std::max(source.start_ns, slot.start_ns);
        add_share(slot, source, std::max(0.0, overlap) / source.duration_ns);
    }
    merge(slots_[index_at((source.start_ns + end) / 2)].histograms, histograms);
}

std::vector<Timeline::Slot> Timeline::slots_to_draw() const {
    Timeline drawn = *this;
    if (static_cast<double>(slots_.size()) > most_slots)
        drawn.use_equal_slots();
    std::vector<Slot> &slots = drawn.slots_;
    if (slots.size() >= 2) {
        Slot &before = slots[slots.size() - 2];
        const Slot &last = slots.back();
        if (last.duration_ns < before.duration_ns / 2) {
            add_share(before, last, 1);
            merge(before.histograms, last.histograms);
            before.duration_ns = last.start_ns + last.duration_ns - before.start_ns;
            slots.pop_back();
        }
    }
    return std::move(slots);
}

const char *name(Phase phase) {
    return phase == Phase::single ? "single" : (phase == Phase::warm_up ? "warm-up" : "steady");
}

bool can_find_phases(const std::vector<Interval> &intervals) {
    return whole_intervals(intervals).size() >= analysis::fewest_phase_samples;
}

std::optional<std::size_t> find_steady_state(const std::vector<Interval> &intervals) {
    std::vector<double> times;
    std::vector<double> rates;
    std::vector<double> resident;
    for (const Interval &interval : whole_intervals(intervals)) {
        const Timeline::Slot slot = outline(interval);
        times.push_back((slot.start_ns + slot.duration_ns / 2) / 1e9);
        rates.push_back(0);
        for (unsigned call = 0; call < PAPIFAST_CALLS; ++call)
            rates.back() += slot.calls_per_second(call);
        resident.push_back(static_cast<double>(interval.resident_bytes));
    }
    // A missing sample is no change in memory: it takes the value of a neighbour.
    const auto sampled =
        std::find_if(resident.begin(), resident.end(), [](double n) { return n > 0; });
    double known = sampled == resident.end() ? 0 : *sampled;
    for (double &bytes : resident)
        bytes = known = bytes > 0 ? bytes : known;
    const auto split = analysis::split_phases(times, std::vector{rates, resident});
    return split ? std::optional(split->first_steady) : std::nullopt;
}

} // namespace papifast
