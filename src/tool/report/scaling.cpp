#include "report/scaling.hpp"

#include "render/format.hpp"
#include "report/region_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

namespace papifast {
namespace {

using Measures = std::vector<std::pair<Quantity, double>>;

// A quantile can move by a bucket with no change in the latency behind it.
constexpr double quantile_resolution = 0.04;
constexpr double exact_resolution = 0.01;

Measures measure(const Histograms &histograms) {
    double papi_ns = 0;
    double below_user = 0;
    for (const auto &[key, histogram] : histograms) {
        papi_ns += histogram.total_ns;
        below_user += key.tier == PAPIFAST_TIER_USER ? 0 : static_cast<double>(histogram.calls);
    }
    Measures measures{{{Quantity::papi_time}, papi_ns},
                      {{Quantity::calls_below_user_tier}, below_user}};
    for (const auto &[call, histogram] : merged_by_call(histograms)) {
        const std::string name = papifast_call_name(call);
        measures.push_back({{Quantity::calls, name}, static_cast<double>(histogram.calls)});
        if (histogram.timed == 0)
            continue;
        measures.push_back({{Quantity::p50, name}, histogram.quantile(0.5)});
        measures.push_back({{Quantity::p99, name}, histogram.quantile(0.99)});
        measures.push_back({{Quantity::mean, name}, histogram.mean()});
    }
    return measures;
}

double tag_value(const Log &log, const std::string &tag) {
    const auto found = log.tags.find(tag);
    if (found == log.tags.end()) {
        std::string others;
        for (const auto &[name, value] : log.tags)
            others += (others.empty() ? ", only " : ", ") + name;
        throw LogError(fmt::format(
            "no tag '{0}'{1}; label a run with 'papifast run --tag {0}=NUMBER'", tag, others));
    }
    std::string_view text = found->second;
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" +")));
    text = text.substr(0, text.find_last_not_of(' ') + 1);
    double value = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
    if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size() ||
        !std::isfinite(value))
        throw LogError(
            fmt::format("tag '{}' is '{}', and a trend needs a number, such as 4, 0.5 or 1e6", tag,
                        found->second));
    return value;
}

} // namespace

const char *Quantity::kind_name() const {
    constexpr const char *names[] = {"run_time", "papi_time", "calls_below_user_tier",
                                     "p50",      "p99",       "mean",
                                     "calls",    "event",     "region_time"};
    return kind == event && !region.empty() ? "region_event" : names[kind];
}

std::string Quantity::name() const {
    switch (kind) {
    case run_time:
        return "run time";
    case papi_time:
        return "time in PAPI calls";
    case calls_below_user_tier:
        return "calls below the user tier";
    case event:
        return region.empty() ? subject : subject + " in " + region;
    case region_time:
        return "time in " + region;
    default:
        return subject + " " + kind_name();
    }
}

bool Quantity::is_duration() const {
    return kind != calls && kind != calls_below_user_tier && kind != event;
}

std::string Quantity::format(double value) const {
    return is_duration() ? format_duration(value) : format_quantity(value);
}

double Spread::imbalance() const {
    double sum = 0;
    for (const auto &[rank, value] : ranks)
        sum += value;
    return sum > 0 ? most() * static_cast<double>(ranks.size()) / sum : 1;
}

void Ranks::add(const Log &log) {
    if (log.process.rank < 0)
        return;
    Rank &rank = ranks_[log.process.rank];
    // Across several runs, one rank can have been on several hosts.
    rank.host = rank.host.empty() || rank.host == log.host ? log.host : "several hosts";
    rank.histograms.merge(log.histograms);
    for (const EventSet &set : log.sets)
        for (std::size_t i = 0; i < set.events.size(); ++i)
            rank.sums[{Quantity::event, set.events[i]}] += static_cast<double>(set.totals[i]);
}

void Ranks::add_region(const Log &log, const Region &region, const std::string &name) {
    if (log.process.rank < 0)
        return;
    std::map<Quantity, double> &sums = ranks_[log.process.rank].sums;
    sums[{Quantity::region_time, "", name}] += region.ns;
    for (std::size_t i = 0; i < region.totals.size(); ++i)
        sums[{Quantity::event, log.sets[region.set].events[i], name}] +=
            static_cast<double>(region.totals[i]);
}

std::string Ranks::missing() const {
    std::string gaps;
    std::int64_t expected = 0;
    for (const auto &[number, rank] : ranks_) {
        if (number > expected)
            gaps += fmt::format("{}{}", gaps.empty() ? "" : ", ", expected);
        if (number > expected + 1)
            gaps += fmt::format("-{}", number - 1);
        expected = std::int64_t{number} + 1;
    }
    return gaps;
}

std::vector<Spread> Ranks::spreads() const {
    std::map<Quantity, std::vector<std::pair<int, double>>> values;
    for (const auto &[number, rank] : ranks_)
        for (const auto &[quantity, value] : measure(rank.histograms.unpack()))
            if (quantity.kind != Quantity::mean && quantity.kind != Quantity::calls)
                values[quantity].emplace_back(number, value);
    std::set<Quantity> summed;
    for (const auto &[number, rank] : ranks_)
        for (const auto &[quantity, value] : rank.sums)
            summed.insert(quantity);
    // A rank may count other events than the rest. But in a region that it never entered, it did 0.
    for (const Quantity &quantity : summed)
        for (const auto &[number, rank] : ranks_)
            if (const auto found = rank.sums.find(quantity); found != rank.sums.end())
                values[quantity].emplace_back(number, found->second);
            else if (quantity.kind == Quantity::region_time ||
                     rank.sums.contains({Quantity::event, quantity.subject}))
                values[quantity].emplace_back(number, 0);
    std::vector<Spread> spreads;
    for (auto &[quantity, ranks] : values) {
        if (ranks.size() < 2)
            continue;
        // Among equals, the lowest rank is named.
        std::sort(ranks.begin(), ranks.end(), [](const auto &a, const auto &b) {
            return a.second != b.second ? a.second < b.second : a.first > b.first;
        });
        const double median =
            (ranks[(ranks.size() - 1) / 2].second + ranks[ranks.size() / 2].second) / 2;
        spreads.push_back({quantity, std::move(ranks), median});
    }
    return spreads;
}

void TaggedRuns::add(const Log &log) {
    processes_.push_back({tag_value(log, tag_), RunTotals(log)});
}

Trends TaggedRuns::fit(const std::vector<std::size_t> &run_numbers) const {
    std::map<std::pair<double, std::size_t>, RunTotals> runs;
    for (std::size_t i = 0; i < processes_.size(); ++i)
        runs[{processes_[i].tag_value, run_numbers.at(i)}].absorb(processes_[i].totals);
    Trends trends{tag_, runs.size()};
    std::vector<const RunTotals *> in_order;
    in_order.reserve(runs.size());
    for (const auto &[key, run] : runs)
        in_order.push_back(&run);
    const MatchedRegions matched = match_regions(in_order);
    auto regions = matched.runs.begin();
    std::map<Quantity, FittedTrend> series;
    double previous = NAN;
    for (const auto &[key, run] : runs) {
        trends.values += key.first == previous ? 0 : 1;
        previous = key.first;
        Measures measures = measure(run.histograms.unpack());
        measures.push_back({{Quantity::run_time}, run.run_ns()});
        for (const auto &[event, total] : run.events)
            measures.push_back({{Quantity::event, event}, total});
        for (const auto &[region, totals] : *regions++)
            for (const auto &[event, total] : totals)
                measures.push_back({{Quantity::event, event, region}, total});
        for (const auto &[quantity, value] : measures) {
            series[quantity].x.push_back(key.first);
            series[quantity].y.push_back(value);
        }
    }
    if (trends.values < 2)
        throw std::runtime_error(fmt::format(
            "every log has {}={}; a trend needs runs with at least two values, and a curve four",
            tag_, previous));
    for (auto &[quantity, one] : series) {
        if (quantity.kind == Quantity::calls_below_user_tier)
            continue;
        const bool is_quantile = quantity.kind == Quantity::p50 || quantity.kind == Quantity::p99;
        const analysis::Trend trend =
            analysis::fit_trend(one.x, one.y, is_quantile ? quantile_resolution : exact_resolution);
        if (trend.best)
            trends.fitted.push_back(
                {quantity, std::move(one.x), std::move(one.y), *trend.best, trend.fits});
        else if (trend.constant)
            trends.constant.push_back(quantity);
    }
    return trends;
}

} // namespace papifast
