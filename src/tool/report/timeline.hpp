// What the intervals of logs show: the course of a run, and its phases.
#pragma once

#include "log/log.hpp"

#include <array>
#include <optional>

namespace papifast {

// Times count from the start of each process.
class Timeline {
public:
    struct Slot {
        double start_ns = 0;
        double duration_ns = 0;
        // An interval that straddles slots is shared among them, so that rates stay smooth...
        std::array<double, PAPIFAST_CALLS> calls{};
        double resident_byte_ns = 0;
        double resident_sampled_ns = 0;
        // ...but its histograms go whole to the slot that holds its middle.
        Histograms histograms = {};

        double calls_per_second(unsigned call) const { return calls.at(call) / duration_ns * 1e9; }
        // The mean of the processes that were running; NaN if none was sampled.
        double resident_bytes() const { return resident_byte_ns / resident_sampled_ns; }
    };

    // One log keeps its own intervals. Several share a bounded number of equal slots.
    void add(const std::vector<Interval> &intervals);

    const std::vector<Slot> &slots() const { return slots_; }
    double end_ns() const { return end_ns_; }
    // Few enough to draw, and without a sliver at the end, whose rate would be noise.
    std::vector<Slot> slots_to_draw() const;

private:
    void use_equal_slots();
    void spread(const Slot &source, const Histograms &histograms);

    std::vector<Slot> slots_;
    double width_ns_ = 0; // 0 while the slots are one log's intervals.
    double typical_interval_ns_ = 0;
    double end_ns_ = 0;
};

enum class Phase { single, warm_up, steady };
const char *name(Phase phase);

// The index of the first interval after the warm-up, or none if the run has one phase.
std::optional<std::size_t> find_steady_state(const std::vector<Interval> &intervals);
// Whether there are enough intervals to tell.
bool can_find_phases(const std::vector<Interval> &intervals);

} // namespace papifast
