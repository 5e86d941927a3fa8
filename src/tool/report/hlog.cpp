// The report as an HdrHistogram interval log: format 1.3, with the compressed V2 encoding.
#include "report/tables.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace papifast {
namespace {

constexpr std::uint32_t encoding_cookie = 0x1c849313;
constexpr std::uint32_t compression_cookie = 0x1c849314;
constexpr std::uint32_t significant_digits = 3;
constexpr unsigned sub_bucket_bits = 10; // What three digits need.
constexpr std::uint64_t highest_ns = 3'600'000'000'000;
constexpr std::uint64_t highest_count = (1ULL << 55) - 1; // Fits the usual form of a varint.

template <typename Number> void append_big_endian(std::string &bytes, Number value) {
    for (int shift = sizeof value * 8 - 8; shift >= 0; shift -= 8)
        bytes += static_cast<char>(value >> shift);
}

std::uint64_t index_of(double ns) {
    const auto value = static_cast<std::uint64_t>(std::min(std::round(ns), double{highest_ns}));
    const auto shift = std::bit_width(value | 1ULL << sub_bucket_bits) - 1 - sub_bucket_bits;
    return (std::uint64_t{shift} << sub_bucket_bits) + (value >> shift);
}

// Counts are ZigZag varints, in which a negative number stands for that many empty places.
std::string encoded_counts(const Histogram &histogram) {
    std::map<std::uint64_t, std::uint64_t> counts;
    for (const Histogram::Bin &bin : histogram.bins) {
        auto &count =
            counts[index_of(std::min(std::max(bin.ns, histogram.min_ns), histogram.max_ns))];
        count = saturating_add(count, bin.count);
    }
    std::string bytes;
    std::uint64_t next = 0;
    for (const auto &[index, count] : counts) {
        if (index > next)
            append_varint(bytes, (index - next) * 2 - 1);
        append_varint(bytes, std::min(count, highest_count) * 2);
        next = index + 1;
    }
    return bytes;
}

std::string compressed(const Histogram &histogram) {
    const std::string counts = encoded_counts(histogram);
    std::string plain;
    append_big_endian(plain, encoding_cookie);
    append_big_endian(plain, static_cast<std::uint32_t>(counts.size()));
    append_big_endian(plain, std::uint32_t{0}); // The index offset.
    append_big_endian(plain, significant_digits);
    append_big_endian(plain, std::uint64_t{1}); // The lowest value that can be told from 0.
    append_big_endian(plain, highest_ns);
    append_big_endian(plain, std::bit_cast<std::uint64_t>(1.0)); // The scale of the values.
    plain += counts;

    uLongf size = compressBound(plain.size());
    std::string deflated(size, '\0');
    if (compress2(reinterpret_cast<Bytef *>(deflated.data()), &size,
                  reinterpret_cast<const Bytef *>(plain.data()), plain.size(),
                  Z_BEST_SPEED) != Z_OK)
        throw std::bad_alloc();
    std::string bytes;
    append_big_endian(bytes, compression_cookie);
    append_big_endian(bytes, static_cast<std::uint32_t>(size));
    return bytes.append(deflated, 0, size);
}

std::string base64(std::string_view bytes) {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (std::size_t start = 0; start < bytes.size(); start += 3) {
        const std::string_view three = bytes.substr(start, 3);
        std::uint32_t bits = 0;
        for (std::size_t i = 0; i < three.size(); ++i)
            bits |= std::uint32_t{static_cast<unsigned char>(three[i])} << (16 - 8 * i);
        for (std::size_t i = 0; i < 4; ++i)
            text += i <= three.size() ? digits[bits >> (18 - 6 * i) & 63U] : '=';
    }
    return text;
}

// A tag can hold neither a comma nor white space.
std::string tag_suffix(std::string name) {
    std::replace_if(
        name.begin(), name.end(), [](unsigned char c) { return c <= ' ' || c > '~' || c == ','; },
        '_');
    return "." + name;
}

void print_lines(const Histograms &histograms, const std::string &suffix, double start_ns,
                 double duration_ns) {
    for (const auto &[key, histogram] : histograms)
        if (!histogram.bins.empty())
            print(fmt::format("Tag={}.{}{},{:.6f},{:.6f},{:.6f},{}\n", papifast_call_name(key.call),
                              papifast_tier_name(key.tier), suffix, start_ns / 1e9,
                              duration_ns / 1e9, histogram.max_ns / 1e6,
                              base64(compressed(histogram))));
}

// The calls that no interval holds, such as those of logs without a timeline.
Histograms outside_timeline(const Report &report) {
    Histograms inside;
    for (const Timeline::Slot &slot : report.timeline.slots())
        merge(inside, slot.histograms);
    Histograms rest = report.histograms;
    for (auto &[key, histogram] : rest) {
        std::map<double, std::uint64_t> counted;
        for (const Histogram::Bin &bin : inside[key].bins)
            counted[bin.ns] = bin.count;
        for (Histogram::Bin &bin : histogram.bins)
            bin.count -= std::min(bin.count, counted[bin.ns]);
        std::erase_if(histogram.bins, [](const Histogram::Bin &bin) { return bin.count == 0; });
    }
    return rest;
}

} // namespace

void print_hlog(const Report &report) {
    double start_ns = INFINITY;
    double longest_ns = 0;
    for (const ProcessSummary &one : report.processes) {
        start_ns = std::min(start_ns, static_cast<double>(one.process.start_unix_ns));
        longest_ns = std::max(longest_ns, static_cast<double>(one.process.run_ns));
    }
    print(fmt::format(
        "#[Logged with papifast: values are in nanoseconds, Interval_Max in milliseconds]\n"
        "#[Histogram log format version 1.3]\n"
        "#[StartTime: {0:.3f} (seconds since epoch)]\n"
        "#[BaseTime: {0:.3f} (seconds since epoch)]\n"
        "\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\","
        "\"Interval_Compressed_Histogram\"\n",
        start_ns / 1e9));
    if (report.is_split()) {
        for (const auto &[group, packed] : report.groups)
            print_lines(packed.unpack(), tag_suffix(group_name(report, group)), 0, longest_ns);
        return;
    }
    print_lines(outside_timeline(report), "", 0, longest_ns);
    for (const Timeline::Slot &slot : report.timeline.slots())
        print_lines(slot.histograms, "", slot.start_ns, slot.duration_ns);
}

} // namespace papifast
