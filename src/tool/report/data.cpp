// The report for programs: CSV and JSON. Both are printed row by row, since rows can be many.
#include "render/json.hpp"
#include "render/text.hpp"
#include "report/findings.hpp"
#include "report/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace papifast {
namespace {

constexpr int json_version = 1;

constexpr std::pair<const char *, double> quantile_fields[] = {
    {"min_ns", 0},    {"p25_ns", 0.25},   {"p50_ns", 0.5}, {"p75_ns", 0.75},
    {"p99_ns", 0.99}, {"p999_ns", 0.999}, {"max_ns", 1}};

double tenths(double value) {
    return std::round(value * 10) / 10;
}

std::string csv_ns(double ns) {
    return std::isnan(ns) ? "" : fmt::format("{:.1f}", tenths(ns));
}

// Splitting adds its columns at the end, so that the usual ones keep their places.
std::string csv_group(const Report &report, const Group &group) {
    const Split split = report.options.split;
    std::string fields;
    if (split >= Split::rank)
        fields += group.rank < 0 ? "," : fmt::format(",{}", group.rank);
    if (split >= Split::process)
        fields += fmt::format(",{},{}", escape_csv(group.host), group.pid);
    if (split == Split::thread)
        fields += fmt::format(",{},{},{}", group.tid, escape_csv(group.thread_name), group.threads);
    return report.options.phases ? fields + "," + name(group.phase) : fields;
}

const char *csv_group_titles(const Report &report) {
    constexpr const char *titles[] = {"", ",rank", ",rank,host,pid",
                                      ",rank,host,pid,tid,thread_name,threads"};
    return titles[static_cast<int>(report.options.split)];
}

void print_region_rows(const RegionKey &key, const RegionSum &sum, const std::string &group) {
    const auto end_fields = [](const RegionEnd &end) {
        return fmt::format("{},{}", escape_csv(end.where.place()), papifast_call_name(end.call));
    };
    const std::string ends =
        key.place ? end_fields(key.place->begin) + "," + end_fields(key.place->end) : ",,,";
    for (std::size_t i = 0; i < key.events.size(); ++i) {
        const std::optional<long double> overhead = sum.overhead(i);
        print(fmt::format("{},{},{},{},{},{:.0f},{}{}\n", escape_csv(key.name()), ends, sum.count,
                          csv_ns(sum.ns), escape_csv(key.events[i]), sum.totals[i],
                          overhead ? fmt::format("{:.0f}", *overhead) : "", group));
    }
}

void print_regions_csv(const Report &report) {
    print(fmt::format("region,begin,begin_call,end,end_call,count,ns,event,total,overhead{}\n",
                      csv_group_titles(report)));
    for (const ReportRegion *region : report.regions) {
        if (!report.is_split())
            print_region_rows(region->first, region->second, "");
        for (const auto &[group, part] : region->second.groups)
            print_region_rows(region->first, part, csv_group(report, group));
    }
}

void print_trends_csv(const Trends &trends) {
    print("quantity,kind,model,r_squared,p,c0,c1,c2,runs\n");
    for (const FittedTrend &trend : trends.fitted) {
        const analysis::Fit &fit = trend.best;
        print(fmt::format("{},{},{},{},{},{},{},{},{}\n", escape_csv(trend.quantity.name()),
                          trend.quantity.kind_name(), name(fit.model), fit.r_squared, fit.p,
                          fit.coefficients[0], fit.coefficients[1], fit.coefficients[2],
                          trend.x.size()));
    }
}

Json rank_or_null(std::int32_t rank) {
    return rank < 0 ? Json() : Json(rank);
}

Json call_json(CallAndTier key, const Histogram &histogram) {
    Json row = Json::object({{"call", papifast_call_name(key.call)},
                             {"tier", papifast_tier_name(key.tier)},
                             {"calls", histogram.calls},
                             {"timed", histogram.timed}});
    for (const auto &[field, fraction] : quantile_fields)
        row[field] = tenths(histogram.quantile(fraction));
    row["mean_ns"] = tenths(histogram.mean());
    row["total_ns"] = histogram.timed > 0 ? Json(tenths(histogram.total_ns)) : Json();
    return row;
}

Json bins_json(const Histogram &histogram) {
    Json bins = Json::array();
    for (const Histogram::Bin &bin : histogram.bins)
        bins.push_back(Json::array({bin.ns, bin.count}));
    return bins;
}

void add_group(Json &row, const Report &report, const Group &group) {
    const Split split = report.options.split;
    if (split >= Split::rank)
        row["rank"] = rank_or_null(group.rank);
    if (split >= Split::process)
        row.update({{"host", group.host}, {"pid", group.pid}});
    if (split == Split::thread)
        row.update(
            {{"tid", group.tid}, {"thread_name", group.thread_name}, {"threads", group.threads}});
    if (report.options.phases)
        row["phase"] = name(group.phase);
}

Json process_json(const ProcessSummary &one) {
    const papifast_process &process = one.process;
    const auto status_if = [&](papifast_ending ending) {
        return process.ending == ending ? Json(process.status) : Json();
    };
    Json tags = Json::object();
    for (const auto &[name, value] : one.tags)
        tags[name] = value;
    const double tick_ns = 1e9 / static_cast<double>(process.ticks_per_second);
    return Json::object(
        {{"log", one.path},
         {"host", one.host},
         {"pid", process.pid},
         {"parent_pid", process.parent_pid},
         {"rank", rank_or_null(process.rank)},
         {"run", one.run_number},
         {"job", text_or_null(one.job)},
         {"executable", one.executable},
         {"command", *one.command},
         {"tags", tags},
         {"threads", one.threads},
         {"start_unix_ns", process.start_unix_ns},
         {"run_ns", process.run_ns},
         {"warm_up_ns", one.warm_up_ns},
         {"incomplete", one.incomplete},
         {"exit_status", status_if(PAPIFAST_ENDING_EXIT)},
         {"signal", status_if(PAPIFAST_ENDING_SIGNAL)},
         {"papi_version", text_or_null(papi_version(process))},
         {"papifast_version", one.papifast_version},
         {"mode", mode_name(process)},
         {"sample", process.sample},
         {"slow_ns", process.slow_ns},
         {"clock_hz", process.ticks_per_second},
         {"timer_overhead_ns", tenths(static_cast<double>(process.timer_ticks) * tick_ns)},
         {"lost_threads", process.lost_threads},
         {"lost_sets", process.lost_sets}});
}

Json total_json(long double total) {
    return std::abs(total) < 0x1p63L ? Json(static_cast<std::int64_t>(total))
                                     : Json(static_cast<double>(total));
}

Json totals_json(const Totals &totals) {
    Json list = Json::array();
    for (const long double total : totals)
        list.push_back(total_json(total));
    return list;
}

template <typename Groups, typename Convert>
Json groups_json(const Report &report, const Groups &groups, Convert convert) {
    Json list = Json::array();
    for (const auto &[group, part] : groups)
        add_group(list.emplace_back(convert(part)), report, group);
    return list;
}

Json set_json(const Report &report, const SetKey &set, const SetTotals &sum) {
    const auto part = [](const Totals &totals) {
        return Json::object({{"totals", totals_json(totals)}});
    };
    return Json::object({{"events", set.events},
                         {"totals", totals_json(sum.totals)},
                         {"tier", papifast_tier_name(set.tier)},
                         {"reason", set.reason},
                         {"reason_code", text_or_null(papifast_reason_name(sum.reason_code))},
                         {"processes", sum.processes},
                         {"groups", groups_json(report, sum.groups, part)}});
}

Json location_json(const Location &where) {
    return Json::object({{"function", text_or_null(where.function)},
                         {"file", text_or_null(where.file)},
                         {"line", where.line > 0 ? Json(where.line) : Json()},
                         {"inlined", where.inlined},
                         {"module", text_or_null(where.module)},
                         {"address", fmt::format("{:#x}", where.address)}});
}

Json end_json(const RegionEnd &end) {
    Json row = Json::object({{"call", papifast_call_name(end.call)}});
    row.update(location_json(end.where));
    return row;
}

Json sum_json(const RegionSum &sum) {
    Json overhead = Json::array();
    for (std::size_t i = 0; i < sum.totals.size(); ++i) {
        const std::optional<long double> part = sum.overhead(i);
        overhead.push_back(part ? total_json(*part) : Json());
    }
    return Json::object({{"count", sum.count},
                         {"ns", tenths(sum.ns)},
                         {"totals", totals_json(sum.totals)},
                         {"overhead", overhead}});
}

Json region_json(const Report &report, const ReportRegion &region) {
    const auto &[key, sum] = region;
    Json row = Json::object({{"name", key.name()},
                             {"begin", key.place ? end_json(key.place->begin) : Json()},
                             {"end", key.place ? end_json(key.place->end) : Json()},
                             {"events", key.events}});
    row.update(sum_json(sum));
    row["groups"] = groups_json(report, sum.groups, sum_json);
    return row;
}

Json finding_json(const ReportFinding &finding) {
    constexpr const char *kinds[] = {"time_in_papi", "missed_tier", "distortion", "stalls",
                                     "verify",       "region",      "overhead",   "work"};
    Json row = Json::object({{"kind", kinds[finding.kind]},
                             {"text", finding.text},
                             {"fix", text_or_null(finding.fix)},
                             {"calls", finding.cost.calls},
                             {"ns", tenths(finding.cost.ns)},
                             {"share", finding.share}});
    if (finding.set)
        row.update({{"events", finding.set->events},
                    {"tier", papifast_tier_name(finding.set->tier)},
                    {"reason", text_or_null(finding.set->reason)},
                    {"shared", finding.shares_cost}});
    return row;
}

Json slow_call_json(const LocatedCall &call, const Identity &owner) {
    Json stack = Json::array();
    for (const Location &where : call.stack)
        stack.push_back(location_json(where));
    return Json::object({{"call", papifast_call_name(call.record.call)},
                         {"tier", papifast_tier_name(call.record.tier)},
                         {"ns", tenths(call.ns)},
                         {"at_ns", call.record.when_ns},
                         {"rank", rank_or_null(owner.process.rank)},
                         {"host", owner.host},
                         {"pid", owner.process.pid},
                         {"tid", call.record.tid},
                         {"cpu", call.record.cpu < 0 ? Json() : Json(call.record.cpu)},
                         {"causes", cause_names(call.record.causes)},
                         {"stack", stack}});
}

Json slot_json(const Timeline::Slot &slot) {
    Json calls = Json::array();
    for (const auto &[key, histogram] : slot.histograms)
        calls.push_back(call_json(key, histogram));
    double rate = 0;
    for (unsigned call = 0; call < PAPIFAST_CALLS; ++call)
        rate += slot.calls_per_second(call);
    return Json::object({{"start_ns", slot.start_ns},
                         {"duration_ns", slot.duration_ns},
                         {"calls_per_second", tenths(rate)},
                         {"resident_bytes", std::round(slot.resident_bytes())},
                         {"calls", calls}});
}

Json quantity_json(const Quantity &quantity) {
    return Json::object({{"quantity", quantity.name()},
                         {"kind", quantity.kind_name()},
                         {"unit", quantity.is_duration() ? "ns" : "count"},
                         {"region", text_or_null(quantity.region)}});
}

Json spread_json(const Spread &spread, const Ranks &ranks) {
    Json row = quantity_json(spread.quantity);
    row.update({{"ranks", spread.ranks.size()},
                {"min", tenths(spread.least())},
                {"median", tenths(spread.median)},
                {"max", tenths(spread.most())},
                {"imbalance", spread.imbalance()},
                {"worst_rank", spread.worst_rank()},
                {"worst_host", ranks.host(spread.worst_rank())}});
    return row;
}

Json phase_json(Phase phase, const PhaseTotals &totals) {
    return Json::object(
        {{"phase", name(phase)},
         {"processes", totals.processes},
         {"mean_duration_ns", tenths(totals.duration_ns / static_cast<double>(totals.processes))},
         {"calls_per_second", tenths(totals.calls / totals.duration_ns * 1e9)},
         {"peak_resident_bytes", totals.peak_resident_bytes}});
}

Json fit_json(const analysis::Fit &fit) {
    return Json::object({{"model", name(fit.model)},
                         {"r_squared", fit.r_squared},
                         {"p", fit.p},
                         {"coefficients", fit.coefficients}});
}

Json trend_json(const FittedTrend &trend, const std::string &tag) {
    Json fits = Json::array();
    for (const analysis::Fit &fit : trend.fits)
        fits.push_back(fit_json(fit));
    Json row = quantity_json(trend.quantity);
    row["tag"] = tag;
    row.update(fit_json(trend.best));
    row.update({{"fits", fits}, {"x", trend.x}, {"y", trend.y}});
    return row;
}

// A member of the top-level object that is a list, with one item a line.
class List {
public:
    explicit List(const char *key) { print(fmt::format(",\n  \"{}\": [", key)); }
    void add(const Json &item) {
        print((empty_ ? "\n    " : ",\n    ") + json_text(item));
        empty_ = false;
    }
    void close() const { print(empty_ ? "]" : "\n  ]"); }

private:
    bool empty_ = true;
};

template <typename Items, typename Convert>
void print_list(const char *key, const Items &items, Convert convert) {
    List list(key);
    for (const auto &item : items)
        list.add(convert(item));
    list.close();
}

} // namespace

void print_csv(const Report &report) {
    if (report.trends)
        return print_trends_csv(*report.trends);
    if (report.options.by_region)
        return print_regions_csv(report);
    print("call,tier,calls,timed");
    for (const auto &[field, fraction] : quantile_fields)
        print(fmt::format(",{}", field));
    print(fmt::format(",mean_ns{}{}\n", csv_group_titles(report),
                      report.options.phases ? ",phase" : ""));
    for (const auto &[group, packed] : report.groups)
        for (const auto &[key, histogram] : packed.unpack()) {
            std::string row =
                fmt::format("{},{},{},{}", papifast_call_name(key.call),
                            papifast_tier_name(key.tier), histogram.calls, histogram.timed);
            for (const auto &[field, fraction] : quantile_fields)
                row += "," + csv_ns(histogram.quantile(fraction));
            print(
                fmt::format("{},{}{}\n", row, csv_ns(histogram.mean()), csv_group(report, group)));
        }
}

void print_json(const Report &report) {
    const auto as_text = [](const std::string &text) { return Json(text); };
    print(fmt::format("{{\n  \"version\": {}", json_version));
    print_list("findings", findings_of(report), finding_json);
    print_list("errors", report.reading.errors, as_text);
    print_list("notes", report.notes, as_text);
    print_list("calls", report.histograms, [](const auto &item) {
        Json row = call_json(item.first, item.second);
        row["histogram"] = bins_json(item.second);
        return row;
    });
    List groups("groups");
    for (const auto &[group, packed] : report.groups)
        for (const auto &[key, histogram] : report.is_split() ? packed.unpack() : Histograms()) {
            Json row = call_json(key, histogram);
            add_group(row, report, group);
            groups.add(row);
        }
    groups.close();
    print_list("event_sets", report.sets,
               [&](auto &item) { return set_json(report, item.first, item.second); });
    print_list("regions", report.regions,
               [&](auto *region) { return region_json(report, *region); });
    print(fmt::format(",\n  \"slow_calls_seen\": {}", report.slow_calls_seen));
    print_list("slow_calls", report.slow_calls, [&](const LocatedCall &call) {
        return slow_call_json(call, report.processes[call.process]);
    });
    print_list("rank_spread", report.spreads,
               [&](auto &spread) { return spread_json(spread, report.ranks); });
    print_list("phases", report.phases,
               [](auto &item) { return phase_json(item.first, item.second); });
    const Trends trends = report.trends.value_or(Trends{});
    print_list("trends", trends.fitted, [&](auto &trend) { return trend_json(trend, trends.tag); });
    print_list("timeline", report.timeline.slots(), slot_json);
    print_list("processes", report.processes, process_json);
    print("\n}\n");
}

} // namespace papifast
