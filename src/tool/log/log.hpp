// One process's log in memory. Its strings are raw bytes: escape them on the way out.
#pragma once

#include "log/histogram.hpp"

#include <papifast/log.h>
#include <papifast/reason.h>

#include <optional>
#include <stdexcept>

namespace papifast {

struct Module {
    std::string path;
    std::string build_id; // Bytes; empty if the file had none.
    auto operator<=>(const Module &) const = default;
};

struct EventSet {
    unsigned tier;
    std::string reason;
    std::vector<std::string> events;
    std::vector<std::int64_t> totals;            // One for each event.
    unsigned reason_code = PAPIFAST_REASON_NONE; // Or one that only a later release knows.
};

// Its `set` is an index into Log::sets, and each module_id is 0 or a key of Log::modules.
struct Region : papifast_region {
    double ns;
    std::vector<std::int64_t> totals;   // One for each of the set's events.
    std::vector<std::int64_t> overhead; // Of one pass; empty if it is not known.

    bool is_other() const { return (flags & PAPIFAST_REGION_OTHER) != 0; }
};

struct SlowCall {
    double ns;
    papifast_slow_call record;
    std::vector<papifast_frame> frames; // Each module_id is 0 or a key of Log::modules.
};

struct Thread {
    std::uint32_t tid;
    std::uint32_t threads;
    std::string name;
    std::uint64_t slow_calls_seen;
    Histograms histograms = {};
    std::vector<SlowCall> slow_calls = {};
    // Over all threads they add up to the sets' totals. Old logs have none.
    std::vector<Region> regions = {};
};

struct Interval {
    std::uint64_t start_ns;
    std::uint64_t duration_ns;
    std::uint64_t resident_bytes;
    Histograms histograms = {};
};

// The part of a log that is small enough to keep for every process.
struct Identity {
    std::string path;
    bool incomplete = false;
    papifast_process process{};
    std::string host;
    std::string executable;
    std::string papifast_version;
    std::string session;
    std::string job;
    std::map<std::string, std::string> tags;
    std::optional<papifast_verify> verify = {};
};

struct Log : Identity {
    std::vector<std::string> command;
    std::map<std::uint32_t, Module> modules;
    std::vector<EventSet> sets;
    std::vector<Thread> threads;
    std::vector<Interval> intervals;
    Histograms histograms; // Of all threads.
};

// Says what is wrong and what to do about it, but not in which file.
struct LogError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Checks what the first bytes of a file can show, and returns the size that they promise.
std::uint64_t check_log_header(std::string_view bytes);
// Takes any bytes: returns a log that keeps every promise of the format, or throws LogError.
Log parse_log(std::string_view bytes);

} // namespace papifast
