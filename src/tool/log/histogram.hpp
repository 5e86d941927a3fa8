// Latencies in nanoseconds, so that logs from machines with different clocks can be merged.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct papifast_histogram;

namespace papifast {

struct Histogram {
    // The middle of a bucket of the log, rounded by at most 0.2% to a grid that all clocks share.
    struct Bin {
        double ns;
        std::uint64_t count;
        bool operator==(const Bin &) const = default;
    };

    std::uint64_t calls = 0;
    std::uint64_t timed = 0; // The calls in `bins`.
    double sum_ns = 0;       // Of the timed calls.
    double total_ns = 0;     // Of all calls: an estimate if some were not timed.
    double min_ns = 0;
    double max_ns = 0;
    std::vector<Bin> bins; // In rising order; none is empty.

    // `entries` are as in a log.
    static Histogram from_ticks(const papifast_histogram &head,
                                std::span<const std::uint64_t> entries,
                                std::uint64_t ticks_per_second);

    void merge(const Histogram &other);
    // Both are NaN if no call was timed. A quantile is by nearest rank, and within 2%.
    double quantile(double fraction) const;
    double mean() const;

    bool operator==(const Histogram &) const = default;
};

// A range of latencies in a drawn histogram.
struct Band {
    double low_ns;
    double high_ns;
    double calls = 0;
    double ns = 0;
};
// From the fastest call to the slowest, `per_doubling` bands for each factor of two.
std::vector<Band> bands(const Histogram &histogram, int per_doubling);

struct CallAndTier {
    unsigned call;
    unsigned tier;
    auto operator<=>(const CallAndTier &) const = default;
};

using Histograms = std::map<CallAndTier, Histogram>;

void merge(Histograms &into, const Histograms &from);
Histogram merged(const Histograms &histograms);
std::map<unsigned, Histogram> merged_by_call(const Histograms &histograms);

// Histograms in a fifth of the memory, for those who keep some for each of thousands of logs.
class PackedHistograms {
public:
    void merge(const Histograms &histograms);
    Histograms unpack() const;

private:
    std::string bytes_;
};

inline std::uint64_t saturating_add(std::uint64_t a, std::uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

// Seven bits a byte, low bits first.
void append_varint(std::string &bytes, std::uint64_t value);

} // namespace papifast
