// Everything that `papifast report` shows, merged one log at a time so that memory stays small.
#pragma once

#include "log/files.hpp"
#include "report/region_names.hpp"
#include "report/scaling.hpp"
#include "report/timeline.hpp"

#include <set>

namespace papifast {

enum class Split { none, rank, process, thread }; // Each is finer than the one before.

struct ReportOptions {
    Split split = Split::none;
    bool phases = false;
    std::optional<std::string> trend;
    bool weight_by_time = false;
    std::size_t slow_calls = 0;
    bool names_regions = false; // This reads symbols, which not every format needs.
    bool by_region = false;
};

// One part of a split report. Members that the split does not use keep their defaults.
struct Group {
    std::int32_t rank = -1;
    std::string host = {};
    std::uint32_t pid = 0;
    std::uint64_t process_id = 0; // Tells apart processes that had the same pid.
    std::uint32_t tid = 0;
    std::string thread_name = {};
    std::uint32_t threads = 0;
    Phase phase = Phase::single;
    auto operator<=>(const Group &) const = default;
};

struct ProcessSummary : Identity {
    const std::vector<std::string> *command;
    std::uint64_t threads;
    std::optional<std::uint64_t> warm_up_ns = {};
    std::size_t run_number = 0;
};

struct SetKey {
    std::vector<std::string> events;
    unsigned tier;
    std::string reason;
    auto operator<=>(const SetKey &) const = default;
};

struct Cost {
    std::uint64_t calls = 0;
    double ns = 0;
};

using Totals = std::vector<long double>; // One an event: exact up to 2^64, and no overflow beyond.

struct SetTotals {
    unsigned reason_code = PAPIFAST_REASON_NONE;
    std::uint64_t processes = 0;
    // A log times calls by tier and not by set, so this is its tier's, in the processes that had
    // it.
    Cost tier_cost;
    bool shares_tier = false; // With another set, in one of those processes.
    Totals totals;
    std::map<Group, Totals> groups; // If the report is split, but not by phase.
};

struct RegionKey {
    std::optional<RegionPlace> place; // None for what no other region holds.
    std::vector<std::string> events;

    std::string name() const { return place ? place->name() : "other"; }
    auto operator<=>(const RegionKey &) const = default;
};

struct RegionSum {
    void add(const Region &region);
    // The part of an event's total that is the measuring. None unless all passes have an estimate.
    std::optional<long double> overhead(std::size_t event) const;

    std::uint64_t count = 0;
    double ns = 0;
    Totals totals;
    Totals estimates;
    bool lacks_estimate = false;
};

struct RegionTotals : RegionSum {
    std::map<Group, RegionSum> groups; // Like a set's.
};

using ReportRegion = std::pair<const RegionKey, RegionTotals>;

struct LocatedCall {
    double ns;
    papifast_slow_call record;
    std::size_t process; // An index into Report::processes.
    std::vector<std::pair<Module, std::uint64_t>> frames;
    std::vector<Location> stack = {}; // Never empty once the report is merged.
};

struct PhaseTotals {
    std::uint64_t processes = 0;
    double duration_ns = 0; // These two are sums over the processes.
    double calls = 0;
    std::uint64_t peak_resident_bytes = 0;
};

// A thread's whole run, or one interval of a process.
struct Stretch {
    std::size_t process = 0; // An index into Report::processes.
    std::optional<std::uint32_t> tid = {};
    std::optional<std::uint64_t> start_ns = {};
    double thread_ns = 1;
    Cost typical = {}; // With every call at the median of its kind, so that outliers do not count.

    double share() const { return typical.ns / thread_ns; }
};

class Report {
public:
    // Reads the logs. Bad ones are printed and listed in `reading`; throws if none is left.
    Report(const std::vector<std::string> &paths, ReportOptions chosen);
    Report(const Report &) = delete;
    Report &operator=(const Report &) = delete;

    bool is_split() const { return options.split != Split::none || options.phases; }

    ReportOptions options;
    Reading reading;
    std::vector<std::string> notes; // What the reader must know to trust the numbers.
    std::vector<ProcessSummary> processes;
    std::set<std::vector<std::string>> commands;
    double thread_ns = 0; // Run time, once for each thread that called PAPI.
    Histograms histograms;
    std::map<Group, PackedHistograms> groups; // One, if the report is not split.
    std::map<SetKey, SetTotals> sets;
    std::vector<const ReportRegion *> regions; // Most time first.
    double region_ns = 0;
    std::optional<papifast_verify> verify;
    std::map<unsigned, Cost> without_set; // By tier, in processes that logged no set in that tier.
    Stretch busiest_thread, busiest_interval; // Where calls took the greatest share.
    std::vector<LocatedCall> slow_calls;      // Slowest first.
    std::uint64_t slow_calls_seen = 0;
    Timeline timeline;
    std::map<Phase, PhaseTotals> phases;
    Ranks ranks;
    std::vector<Spread> spreads;
    std::optional<Trends> trends;

private:
    void add(const Log &log);
    Group group_of(const Log &log) const;
    Group group_of(const Log &log, const Thread &thread) const;
    bool splits_totals() const { return options.split != Split::none && !options.phases; }
    void add_sets(const Log &log);
    void add_regions(const Log &log);
    void add_region(const Log &log, const Region &region, const Group &group);
    bool has_named_regions() const;
    void rank_regions();
    void add_stretches(const Log &log);
    void add_groups(const Log &log);
    void add_phases(const Log &log);
    void add_slow_calls(const Log &log);
    void locate_slow_calls();
    void add_notes();

    Symbols symbols_;
    std::map<RegionKey, RegionTotals> regions_;
    std::size_t logs_too_short_for_phases_ = 0;
    std::size_t logs_without_thread_totals_ = 0;
};

// Each prints one format on standard output.
void print_text(const Report &report);
void print_csv(const Report &report);
void print_json(const Report &report);
void print_hlog(const Report &report);
void print_html(const Report &report);

} // namespace papifast
