#include "report/tables.hpp"

#include "render/format.hpp"
#include "render/text.hpp"
#include "report/region_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>

namespace papifast {
namespace {

using Row = std::vector<std::string>;
constexpr auto right = Table::right;

std::string joined(const Row &parts, std::string_view separator = ", ") {
    std::string text;
    for (const std::string &part : parts)
        text.append(&part == &parts.front() ? "" : separator).append(part);
    return text;
}

// The distinct values that the processes have, or the first few of them.
template <typename Describe> std::string distinct(const Report &report, Describe describe) {
    constexpr std::size_t most = 6;
    std::set<std::string> values;
    for (const ProcessSummary &process : report.processes)
        values.insert(describe(process));
    values.erase("");
    Row shown(values.begin(), values.end());
    // Shorter first, so that 2 comes before 16 and node9 before node10.
    std::stable_sort(shown.begin(), shown.end(),
                     [](auto &a, auto &b) { return a.size() < b.size(); });
    if (shown.size() <= most)
        return joined(shown);
    shown.resize(most - 1);
    return fmt::format("{} and {} more", joined(shown), format_count(values.size() - shown.size()));
}

template <typename Measure, typename Format>
std::string range(const Report &report, Measure measure, Format format) {
    double least = INFINITY;
    double most = 0;
    for (const ProcessSummary &one : report.processes) {
        least = std::min(least, static_cast<double>(measure(one.process)));
        most = std::max(most, static_cast<double>(measure(one.process)));
    }
    return format(least) == format(most) ? format(most) : format(least) + " to " + format(most);
}

std::string utc_time(double unix_ns) {
    const auto seconds = static_cast<std::time_t>(unix_ns / 1e9);
    std::tm fields{};
    char text[40];
    return {text, std::strftime(text, sizeof text, "%F %T UTC", gmtime_r(&seconds, &fields))};
}

std::string describe(const Location &where) {
    return where.function.empty() ? where.place() : where.function + " at " + where.place();
}

std::string formula(const FittedTrend &trend, const std::string &x) {
    const auto &[c0, c1, c2] = trend.best.coefficients;
    const auto term = [](double factor, const std::string &power) {
        return fmt::format(" {} {:.4g} {}", factor < 0 ? '-' : '+', std::abs(factor), power);
    };
    if (trend.best.model == analysis::Model::exponential)
        return fmt::format("{:.4g} exp({:.4g} {})", c0, c1, x);
    const bool curved = trend.best.model == analysis::Model::quadratic;
    return fmt::format("{:.4g}", c0) + term(c1, x) + (curved ? term(c2, x + "^2") : "");
}

std::string time_in_papi(const Report &report) {
    const Histogram all = merged(report.histograms);
    return fmt::format("{}{}, {} of the calling threads' run time",
                       all.timed < all.calls ? "about " : "", format_duration(all.total_ns),
                       percentage(all.total_ns, report.thread_ns));
}

} // namespace

std::string percentage(double part, double whole) {
    const double percent = part > 0 && whole > 0 ? 100 * part / whole : 0;
    if (percent > 0 && percent < 0.05)
        return "<0.1%";
    return percent >= 99.95 && percent < 100 ? ">99.9%" : fmt::format("{:.1f}%", percent);
}

const char *mode_name(const papifast_process &process) {
    constexpr const char *names[] = {"fast", "off", "verify"};
    return names[process.mode];
}

std::string papi_version(const papifast_process &process) {
    const std::uint32_t v = process.papi_version;
    return v == 0 ? "" : fmt::format("{}.{}.{}", v >> 24U, v >> 16U & 0xffU, v >> 8U & 0xffU);
}

std::string command_line(const Report &report) {
    constexpr std::size_t longest = 200;
    const ProcessSummary &first = report.processes.front();
    std::string text;
    for (const std::string &word : *first.command) {
        const bool needs_quotes = word.empty() || word.find(' ') != std::string::npos;
        text += (text.empty() ? "" : " ") + (needs_quotes ? "'" + word + "'" : word);
    }
    text = text.empty() ? first.executable : shortened(text, longest);
    if (report.commands.size() > 1)
        text +=
            fmt::format(" (and {})", format_counted(report.commands.size() - 1, "other command"));
    return text;
}

std::string user_tier_share(const Report &report) {
    double calls = 0;
    double user_calls = 0;
    for (const auto &[key, histogram] : report.histograms) {
        calls += static_cast<double>(histogram.calls);
        user_calls += key.tier == PAPIFAST_TIER_USER ? static_cast<double>(histogram.calls) : 0;
    }
    return percentage(user_calls, calls);
}

Table overview_table(const Report &report) {
    std::uint64_t threads = 0;
    std::set<std::size_t> runs;
    std::set<std::string> tag_names;
    for (const ProcessSummary &process : report.processes) {
        threads += process.threads;
        runs.insert(process.run_number);
        for (const auto &[name, value] : process.tags)
            tag_names.insert(name);
    }
    Row extent{format_counted(runs.size(), "run"),
               format_counted(report.processes.size(), "process", "processes"),
               format_counted(threads, "thread")};
    if (report.ranks.size() > 0)
        extent.insert(extent.begin() + 1, format_counted(report.ranks.size(), "rank"));

    Table table{{{""}, {""}}};
    const auto add = [&](const char *title, const std::string &value) {
        if (!value.empty())
            table.add({title, value});
    };
    add("Command", command_line(report));
    add("Host", distinct(report, [](const Identity &one) { return one.host; }));
    add("Logs", joined(extent));
    for (const std::string &name : tag_names)
        add("Tag", name + "=" + distinct(report, [&](const Identity &one) {
                       return one.tags.contains(name) ? one.tags.at(name) : "";
                   }));
    add("Started", range(
                       report, [](auto &one) { return one.start_unix_ns; }, utc_time));
    add("Run time", range(
                        report, [](auto &one) { return one.run_ns; }, format_duration));
    add("In PAPI", time_in_papi(report));
    add("PAPI", distinct(report, [](const Identity &one) { return papi_version(one.process); }));
    add("Mode", distinct(report, [](const Identity &one) {
            const std::uint32_t sample = one.process.sample;
            return mode_name(one.process) +
                   (sample > 1 ? fmt::format(" (1 call in {} timed)", sample) : "");
        }));
    const auto overhead = [](const papifast_process &one) {
        return static_cast<double>(one.timer_ticks) * 1e9 /
               static_cast<double>(one.ticks_per_second);
    };
    add("Clock", fmt::format("{}; each latency includes {} of timer overhead",
                             range(
                                 report, [](auto &one) { return one.ticks_per_second; },
                                 [](double rate) { return fmt::format("{:.0f} MHz", rate / 1e6); }),
                             range(report, overhead, format_duration)));
    return table;
}

const char *split_name(const Report &report) {
    constexpr const char *names[] = {"phase", "rank", "process", "thread"};
    return names[static_cast<int>(report.options.split)];
}

std::string group_name(const Report &report, const Group &group) {
    const Split split = report.options.split;
    Row parts;
    if (group.rank >= 0 || split == Split::rank)
        parts.push_back(group.rank >= 0 ? fmt::format("rank {}", group.rank) : "no rank");
    if (split >= Split::process)
        parts.push_back(fmt::format("{}:{}", group.host, group.pid));
    if (split == Split::thread)
        parts.push_back(fmt::format("tid {} {}", group.tid, group.thread_name));
    if (group.threads > 1)
        parts.push_back(fmt::format("(+{})", group.threads - 1));
    if (report.options.phases)
        parts.emplace_back(name(group.phase));
    return joined(parts, " ");
}

std::multimap<CallAndTier, TitledHistogram> histograms_to_draw(const Report &report,
                                                               std::size_t most) {
    std::multimap<CallAndTier, TitledHistogram> drawn;
    const auto add = [&](const std::string &suffix, const Histograms &histograms) {
        for (const auto &[key, histogram] : histograms)
            if (histogram.timed > 0)
                drawn.insert({key,
                              {fmt::format("{}, {}{}", papifast_call_name(key.call),
                                           papifast_tier_name(key.tier), suffix),
                               histogram}});
    };
    for (const auto &[group, packed] : report.groups) {
        add(report.is_split() ? ", " + group_name(report, group) : "", packed.unpack());
        if (drawn.size() > most) {
            drawn.clear();
            add(", all together", report.histograms);
            break;
        }
    }
    return drawn;
}

Table calls_table(const Report &report, std::size_t most_groups) {
    const Histogram all = merged(report.histograms);
    const bool sampled = all.timed < all.calls;
    Table table{{{"call"}, {"tier"}, {"calls", right}}};
    if (sampled)
        table.columns.push_back({"timed", right});
    for (const char *title : {"min", "p25", "p50", "p75", "p99", "p99.9", "max", "mean", "total"})
        table.columns.push_back({title, right});
    if (report.is_split())
        table.columns.insert(table.columns.begin(), {split_name(report)});
    for (const auto &[group, packed] : report.groups) {
        if (most_groups-- == 0)
            break;
        for (const auto &[key, histogram] : packed.unpack()) {
            Row row{papifast_call_name(key.call), papifast_tier_name(key.tier),
                    format_count(histogram.calls)};
            row.reserve(table.columns.size());
            if (sampled)
                row.push_back(format_count(histogram.timed));
            for (const double fraction : {0.0, 0.25, 0.5, 0.75, 0.99, 0.999, 1.0})
                row.push_back(format_duration(histogram.quantile(fraction)));
            row.push_back(format_duration(histogram.mean()));
            row.push_back(format_duration(histogram.timed > 0 ? histogram.total_ns : NAN));
            if (report.is_split())
                row.insert(row.begin(), group_name(report, group));
            table.add(std::move(row));
        }
    }
    return table;
}

Table sets_table(const Report &report) {
    Table table{
        {{"set", right}, {"event"}, {"total", right}, {"tier"}, {"processes", right}, {"reason"}}};
    std::size_t number = 0;
    for (const auto &[set, sum] : report.sets) {
        const std::size_t first = table.rows.size();
        table.add({format_count(++number), "(not named)", "", papifast_tier_name(set.tier),
                   format_count(sum.processes), set.reason});
        table.rows.resize(first + std::max<std::size_t>(1, set.events.size()),
                          Row(table.columns.size()));
        for (std::size_t i = 0; i < set.events.size(); ++i) {
            table.rows[first + i][1] = set.events[i];
            table.rows[first + i][2] = format_total(sum.totals[i]);
        }
    }
    return table;
}

std::string slow_calls_summary(const Report &report) {
    const std::string limit = range(
        report, [](auto &one) { return one.slow_ns; }, format_duration);
    if (report.slow_calls_seen == 0)
        return fmt::format("No timed call took longer than {} (PAPIFAST_SLOW).", limit);
    const bool is_cut =
        report.slow_calls.size() < report.slow_calls_seen && !report.slow_calls.empty();
    return fmt::format("{} took longer than {} (PAPIFAST_SLOW).{}",
                       format_counted(report.slow_calls_seen, "call"), limit,
                       is_cut ? " These were the slowest." : "");
}

std::vector<std::string> cause_names(unsigned causes) {
    constexpr std::pair<unsigned, const char *> known[] = {
        {PAPIFAST_CAUSE_FIRST_CALL, "first call"},
        {PAPIFAST_CAUSE_ARMING, "arming"},
        {PAPIFAST_CAUSE_RESCHEDULE, "reschedule"},
        {PAPIFAST_CAUSE_MIGRATION, "migration"},
        {PAPIFAST_CAUSE_KERNEL, "kernel fallback"}};
    Row names;
    for (const auto &[bit, name] : known)
        if ((causes & bit) != 0)
            names.emplace_back(name);
    return names;
}

Table slow_calls_table(const Report &report, bool stacks) {
    const bool several = report.processes.size() > 1;
    Table table{
        {{"latency", right}, {"call"}, {"tier"}, {"at", right}, {"thread"}, {"cause"}, {"caller"}}};
    for (const LocatedCall &call : report.slow_calls) {
        const Identity &owner = report.processes[call.process];
        std::string thread = several ? fmt::format("{}:{}", owner.host, call.record.tid)
                                     : std::to_string(call.record.tid);
        if (owner.process.rank >= 0)
            thread = fmt::format("rank {} {}", owner.process.rank, thread);
        const Row causes = cause_names(call.record.causes);
        table.add({format_duration(call.ns), papifast_call_name(call.record.call),
                   papifast_tier_name(call.record.tier),
                   format_duration(static_cast<double>(call.record.when_ns)), thread,
                   causes.empty() ? "unknown" : joined(causes), describe(call.stack.front())});
        for (std::size_t i = 1; stacks && i < call.stack.size(); ++i) {
            if (call.stack[i - 1].function == "main")
                break; // The rest is the C library starting the program.
            table.add(Row(table.columns.size()));
            table.rows.back().back() =
                (call.stack[i - 1].inlined ? "  inlined in " : "  from ") + describe(call.stack[i]);
        }
    }
    return table;
}

std::string worst_rank_sentence(const Report &report) {
    const Spread &time = report.spreads.front();
    if (time.least() == time.most())
        return fmt::format("Every rank spent {} in PAPI calls.", format_duration(time.most()));
    const std::string ratio =
        time.median > 0 ? fmt::format(", {:.2f} times the median", time.most() / time.median) : "";
    return fmt::format("The worst of {} is rank {} on {}: {} in PAPI calls{}.",
                       format_counted(report.ranks.size(), "rank"), time.worst_rank(),
                       report.ranks.host(time.worst_rank()), format_duration(time.most()), ratio);
}

std::string phases_sentence(const Report &report) {
    if (!report.phases.contains(Phase::warm_up))
        return "One phase: neither the call rate nor resident memory shows a warm-up.";
    const PhaseTotals &warm_up = report.phases.at(Phase::warm_up);
    const std::string length =
        format_duration(warm_up.duration_ns / static_cast<double>(warm_up.processes));
    if (report.processes.size() == 1)
        return fmt::format("Two phases: a warm-up of {}, then the steady state.", length);
    return fmt::format(
        "Two phases in {} of {} processes: a warm-up of {} on average, then the steady state.",
        format_count(warm_up.processes), format_count(report.processes.size()), length);
}

Table phases_table(const Report &report) {
    Table table{{{"phase"},
                 {"processes", right},
                 {"mean length", right},
                 {"calls/s a process", right},
                 {"peak resident", right}}};
    for (const auto &[phase, totals] : report.phases) {
        const auto peak = static_cast<double>(totals.peak_resident_bytes);
        table.add({name(phase), format_count(totals.processes),
                   format_duration(totals.duration_ns / static_cast<double>(totals.processes)),
                   format_quantity(totals.calls / totals.duration_ns * 1e9),
                   format_bytes(peak > 0 ? peak : NAN)});
    }
    return table;
}

std::string trends_sentence(const Trends &trends) {
    return fmt::format(
        "{} at {} values of {}. {}", format_counted(trends.runs, "run"), trends.values, trends.tag,
        trends.fitted.empty() ? "Nothing changes with it." : "The formulas give times in ns.");
}

std::string constants_sentence(const Trends &trends) {
    Row names;
    for (const Quantity &quantity : trends.constant)
        names.push_back(quantity.name());
    return names.empty() ? "" : fmt::format("Constant, and left out: {}.", joined(names));
}

Table trends_table(const Trends &trends) {
    Table table{{{"quantity"},
                 {"best model"},
                 {"R²", right},
                 {"from", right},
                 {"to", right},
                 {"trend"},
                 {"fit"}}};
    for (const FittedTrend &trend : trends.fitted) {
        const double from = trend.best.at(trend.x.front());
        const double to = trend.best.at(trend.x.back());
        const char *direction = to > from ? "rises" : "falls";
        table.add({trend.quantity.name(), std::string(name(trend.best.model)),
                   fmt::format("{:.3f}", trend.best.r_squared), trend.quantity.format(from),
                   trend.quantity.format(to), trend.is_significant() ? direction : "unproven",
                   formula(trend, trends.tag)});
    }
    return table;
}

} // namespace papifast
