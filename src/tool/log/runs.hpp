// Which processes make one run: the ranks of one launch, and their children.
#pragma once

#include "log/log.hpp"

namespace papifast {

// One end of a region: a call, and its return address.
struct Site {
    Site(const Log &log, const papifast_frame &frame, unsigned called);

    Module module; // Without a path if the address was in none.
    std::uint64_t address;
    unsigned call;
    auto operator<=>(const Site &) const = default;
};

using EventTotals = std::map<std::string, double>; // By the event's name.

// What one process measured, or all those of a run.
struct RunTotals {
    RunTotals() = default;
    explicit RunTotals(const Log &log);

    void absorb(const RunTotals &other);
    double run_ns() const { return static_cast<double>(end_ns - start_ns); }

    std::uint64_t start_ns = UINT64_MAX;
    std::uint64_t end_ns = 0;
    bool incomplete = false;
    PackedHistograms histograms;
    EventTotals events;
    std::map<std::pair<Site, Site>, EventTotals> regions; // Without "other".
};

// The run of each process, numbered from 0 in order of starting.
std::vector<std::size_t> number_runs(const std::vector<const Identity *> &processes);

} // namespace papifast
