// How costs vary from rank to rank, and from run to run with a tag.
#pragma once

#include "analysis/regression.hpp"
#include "log/runs.hpp"

namespace papifast {

// Something that can be measured in any group of processes.
struct Quantity {
    enum Kind {
        run_time,
        papi_time,
        calls_below_user_tier,
        p50,
        p99,
        mean,
        calls,
        event,
        region_time
    };

    Kind kind;
    std::string subject = {}; // The call or event, for the kinds that have one.
    std::string region = {};  // Of a region's time; and of an event, unless it is the whole total.

    std::string name() const;
    const char *kind_name() const;
    bool is_duration() const;
    std::string format(double value) const;
    auto operator<=>(const Quantity &) const = default;
};

struct Spread {
    Quantity quantity;
    std::vector<std::pair<int, double>> ranks; // Each rank that has a value, least value first.
    double median;

    double least() const { return ranks.front().second; }
    double most() const { return ranks.back().second; }
    int worst_rank() const { return ranks.back().first; }
    double imbalance() const; // The most over the mean; 1 where all are equal.
};

class Ranks {
public:
    void add(const Log &log);
    void add_region(const Log &log, const Region &region, const std::string &name);

    std::size_t size() const { return ranks_.size(); }
    const std::string &host(int rank) const { return ranks_.at(rank).host; }
    // The gaps below the highest rank, as "2, 5-7"; empty if there are none.
    std::string missing() const;
    // The first is of the time in PAPI calls. None with fewer than two ranks.
    std::vector<Spread> spreads() const;

private:
    struct Rank {
        std::string host;
        PackedHistograms histograms;
        std::map<Quantity, double> sums;
    };
    std::map<int, Rank> ranks_;
};

struct FittedTrend {
    Quantity quantity;
    std::vector<double> x; // One point a run, in rising order of x.
    std::vector<double> y;
    analysis::Fit best;
    std::vector<analysis::Fit> fits;

    bool is_significant() const { return best.p <= 0.05; }
};

struct Trends {
    std::string tag;
    std::size_t runs = 0;
    std::size_t values = 0;
    std::vector<FittedTrend> fitted = {};
    std::vector<Quantity> constant = {};
};

class TaggedRuns {
public:
    explicit TaggedRuns(std::string tag) : tag_(std::move(tag)) {}

    // Throws LogError unless the log has the tag, with a number for its value.
    void add(const Log &log);
    // `run_numbers` has one for each log that was added. Throws unless the tag takes two values.
    Trends fit(const std::vector<std::size_t> &run_numbers) const;

private:
    struct Process {
        double tag_value;
        RunTotals totals;
    };
    std::string tag_;
    std::vector<Process> processes_;
};

} // namespace papifast
