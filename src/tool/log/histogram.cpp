#include "log/histogram.hpp"

#include <papifast/log.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace papifast {
namespace {

// The grid is the doubles with 8 bits of mantissa, whose remaining bits number them in order.
constexpr unsigned dropped_bits = 52 - 8;

std::uint64_t grid_index(double ns) {
    return (std::bit_cast<std::uint64_t>(ns) + (1ULL << (dropped_bits - 1))) >> dropped_bits;
}

double grid_value(std::uint64_t index) {
    return std::bit_cast<double>(index << dropped_bits);
}

bool is_faster(const Histogram::Bin &a, const Histogram::Bin &b) {
    return a.ns < b.ns;
}

std::uint64_t take_varint(const char *&cursor) {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        const auto byte = static_cast<unsigned char>(*cursor++);
        value |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80)
            return value;
    }
}

} // namespace

Histogram Histogram::from_ticks(const papifast_histogram &head,
                                std::span<const std::uint64_t> entries,
                                std::uint64_t ticks_per_second) {
    Histogram histogram;
    histogram.calls = head.calls;
    if (head.timed == 0)
        return histogram;
    const double tick_ns = 1e9 / static_cast<double>(ticks_per_second);
    histogram.timed = head.timed;
    histogram.sum_ns = static_cast<double>(head.sum_ticks) * tick_ns;
    histogram.total_ns =
        histogram.sum_ns * (static_cast<double>(head.calls) / static_cast<double>(head.timed));
    histogram.min_ns = static_cast<double>(head.min_ticks) * tick_ns;
    histogram.max_ns = static_cast<double>(head.max_ticks) * tick_ns;
    histogram.bins.reserve(entries.size());
    for (const std::uint64_t entry : entries) {
        const unsigned bucket = papifast_entry_bucket(entry);
        const auto ends = papifast_bucket_low(bucket) + papifast_bucket_high(bucket);
        const double middle = static_cast<double>(ends) / 2 * tick_ns;
        histogram.bins.push_back({grid_value(grid_index(middle)), papifast_entry_count(entry)});
    }
    return histogram;
}

void Histogram::merge(const Histogram &other) {
    calls = saturating_add(calls, other.calls);
    if (other.timed == 0)
        return;
    min_ns = timed == 0 ? other.min_ns : std::min(min_ns, other.min_ns);
    max_ns = std::max(max_ns, other.max_ns);
    timed = saturating_add(timed, other.timed);
    sum_ns += other.sum_ns;
    total_ns += other.total_ns;

    // After a few logs nearly every bin is there already, and nothing has to move.
    const auto known = static_cast<std::ptrdiff_t>(bins.size());
    std::ptrdiff_t place = 0;
    for (const Bin &bin : other.bins) {
        while (place < known && bins[place].ns < bin.ns)
            ++place;
        if (place < known && bins[place].ns == bin.ns)
            bins[place].count = saturating_add(bins[place].count, bin.count);
        else
            bins.push_back(bin);
    }
    std::inplace_merge(bins.begin(), bins.begin() + known, bins.end(), is_faster);
}

double Histogram::quantile(double fraction) const {
    if (timed == 0)
        return NAN;
    // The nudge keeps a product that should be whole from being rounded up to the next rank.
    const double rank = std::ceil(fraction * static_cast<double>(timed) * (1 - 1e-15));
    if (rank <= 1)
        return min_ns;
    double seen = 0;
    if (rank < static_cast<double>(timed))
        for (const Bin &bin : bins) {
            seen += static_cast<double>(bin.count);
            if (seen >= rank)
                return std::min(std::max(bin.ns, min_ns), max_ns);
        }
    return max_ns;
}

double Histogram::mean() const {
    return timed == 0 ? NAN : sum_ns / static_cast<double>(timed);
}

std::vector<Band> bands(const Histogram &histogram, int per_doubling) {
    const auto edge = [&](int index) {
        return std::exp2(static_cast<double>(index) / per_doubling);
    };
    std::vector<Band> all;
    int next = 0;
    for (const Histogram::Bin &bin : histogram.bins) {
        const double ns = std::min(std::max(bin.ns, histogram.min_ns), histogram.max_ns);
        const int index = static_cast<int>(std::log2(std::max(ns, 1.0)) * per_doubling);
        for (next = all.empty() ? index : next; next <= index; ++next)
            all.push_back({edge(next), edge(next + 1)});
        all.back().calls += static_cast<double>(bin.count);
        all.back().ns += static_cast<double>(bin.count) * ns;
    }
    return all;
}

void merge(Histograms &into, const Histograms &from) {
    for (const auto &[key, histogram] : from)
        into[key].merge(histogram);
}

Histogram merged(const Histograms &histograms) {
    Histogram all;
    for (const auto &[key, histogram] : histograms)
        all.merge(histogram);
    return all;
}

std::map<unsigned, Histogram> merged_by_call(const Histograms &histograms) {
    std::map<unsigned, Histogram> calls;
    for (const auto &[key, histogram] : histograms)
        calls[key.call].merge(histogram);
    return calls;
}

void append_varint(std::string &bytes, std::uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
}

void PackedHistograms::merge(const Histograms &histograms) {
    Histograms all = unpack();
    papifast::merge(all, histograms);
    bytes_.clear();
    for (const auto &[key, one] : all) {
        for (const std::uint64_t number : {std::uint64_t{key.call}, std::uint64_t{key.tier},
                                           one.calls, one.timed, std::uint64_t{one.bins.size()}})
            append_varint(bytes_, number);
        for (const double ns : {one.sum_ns, one.total_ns, one.min_ns, one.max_ns})
            append_varint(bytes_, std::bit_cast<std::uint64_t>(ns));
        std::uint64_t previous = 0;
        for (const Histogram::Bin &bin : one.bins) {
            append_varint(bytes_, grid_index(bin.ns) - previous);
            append_varint(bytes_, bin.count);
            previous = grid_index(bin.ns);
        }
    }
    bytes_.shrink_to_fit();
}

Histograms PackedHistograms::unpack() const {
    Histograms all;
    for (const char *cursor = bytes_.data(); cursor != bytes_.data() + bytes_.size();) {
        const auto call = static_cast<unsigned>(take_varint(cursor));
        const auto tier = static_cast<unsigned>(take_varint(cursor));
        Histogram &one = all[{call, tier}];
        one.calls = take_varint(cursor);
        one.timed = take_varint(cursor);
        one.bins.resize(take_varint(cursor));
        for (double *ns : {&one.sum_ns, &one.total_ns, &one.min_ns, &one.max_ns})
            *ns = std::bit_cast<double>(take_varint(cursor));
        std::uint64_t index = 0;
        for (Histogram::Bin &bin : one.bins) {
            index += take_varint(cursor);
            bin = {grid_value(index), take_varint(cursor)};
        }
    }
    return all;
}

} // namespace papifast
