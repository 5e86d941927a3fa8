// Which events are counted together. The kernel is asked what fits.
#pragma once

#include "sweep/event.hpp"

namespace papifast::sweep {

// The counters of one run, none of them multiplexed.
struct Batch {
    std::vector<Counter> counters;
    std::vector<Event> events; // Their operands have the names of `counters`.

    // For PAPIFAST_SWEEP.
    [[nodiscard]] std::string setting() const;
};

// Gives an obstacle to each event that is in no batch.
std::vector<Batch> make_batches(std::vector<Event> &events);

} // namespace papifast::sweep
