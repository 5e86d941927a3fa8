#include "compare/sources.hpp"

#include "compare/totals.hpp"
#include "log/files.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace papifast::compare {
namespace {

namespace fs = std::filesystem;

struct Process {
    Identity identity;
    RunTotals run;
};

std::vector<RunTotals> group_into_runs(const std::vector<Process> &processes) {
    std::vector<const Identity *> identities(processes.size());
    for (std::size_t i = 0; i < processes.size(); ++i)
        identities[i] = &processes[i].identity;
    const std::vector<std::size_t> numbers = number_runs(identities);
    std::vector<RunTotals> runs(*std::max_element(numbers.begin(), numbers.end()) + 1);
    for (std::size_t i = 0; i < processes.size(); ++i)
        runs[numbers[i]].absorb(processes[i].run);
    return runs;
}

// Ordered as the results are shown: by kind, then by call or by name.
struct Quantity {
    Kind kind;
    unsigned call;
    std::string name;

    bool operator<(const Quantity &other) const {
        return std::tie(kind, call, name) < std::tie(other.kind, other.call, other.name);
    }
};

struct LogSide {
    std::map<Quantity, std::vector<double>> values;
    std::vector<RunTotals> runs;
    std::vector<std::string> notes;
    bool skipped_logs = false;
};

double latency_of(const Histogram &histogram, const std::string &latency) {
    if (latency == "mean")
        return histogram.mean();
    return histogram.quantile(latency == "p99" ? 0.99 : 0.5);
}

void add_run(LogSide &side, RunTotals run, const Loading &loading) {
    for (const auto &[call, histogram] : merged_by_call(run.histograms.unpack()))
        if (histogram.timed > 0)
            side.values[{Kind::call, call, papifast_call_name(call)}].push_back(
                latency_of(histogram, loading.latency));
    run.histograms = {};
    side.runs.push_back(std::move(run));
}

const Quantity &run_time() {
    static const Quantity quantity{Kind::run_time, 0, "run time"};
    return quantity;
}

LogSide read_gathered(const fs::path &directory, const Loading &loading) {
    LogSide side;
    for (const double seconds : read_numbers(directory / run_times_file, DecimalMark::point).values)
        side.values[run_time()].push_back(seconds * 1e9);
    for (const fs::directory_entry &entry : fs::directory_iterator(directory)) {
        if (!entry.is_directory() || fs::is_empty(entry))
            continue;
        RunTotals run;
        const auto absorb = [&](const Log &log) { run.absorb(RunTotals(log)); };
        side.skipped_logs |= !for_each_log({entry.path()}, absorb).errors.empty();
        add_run(side, run, loading);
    }
    return side;
}

LogSide read_logs(const std::string &path, std::string_view letter, const Loading &loading) {
    if (std::error_code ignored; fs::exists(fs::path(path) / run_times_file, ignored))
        return read_gathered(path, loading);
    std::vector<Process> processes;
    const Reading reading = for_each_log({path}, [&](const Log &log) {
        processes.push_back({log, RunTotals(log)});
    });
    if (processes.empty())
        throw std::runtime_error(fmt::format(
            "{}: no log to compare; record some with papifast run --stats DIR -- PROGRAM", path));
    LogSide side;
    side.skipped_logs = !reading.errors.empty();
    const std::vector<RunTotals> runs = group_into_runs(processes);
    std::size_t cut_short = 0;
    for (const RunTotals &run : runs) {
        side.values[run_time()].push_back(run.run_ns());
        add_run(side, run, loading);
        cut_short += run.incomplete;
    }
    if (runs.size() < reading.logs)
        side.notes.push_back(fmt::format(
            "The {} of {} make {}: the ranks and processes of one launch count once.",
            format_counted(reading.logs, "log"), letter, format_counted(runs.size(), "run")));
    if (cut_short > 0)
        side.notes.push_back(fmt::format(
            "In {} of {}, a process did not exit normally: times and totals may be cut short.",
            format_counted(cut_short, "run"), letter));
    return side;
}

Loaded load_logs(const std::string &path_a, const std::string &path_b, const Loading &loading) {
    LogSide a = read_logs(path_a, "A", loading);
    LogSide b = read_logs(path_b, "B", loading);
    Experiment experiment{path_a, path_b, {}, std::move(a.notes)};
    std::vector<std::string> &notes = experiment.notes;
    notes.insert(notes.end(), b.notes.begin(), b.notes.end());
    bool has_calls = false;
    for (auto &[quantity, values] : a.values) {
        auto other = b.values.extract(quantity);
        if (!other) {
            notes.push_back(quantity.name + " is only in A, and is not compared.");
            continue;
        }
        has_calls |= quantity.kind == Kind::call;
        experiment.measurements.push_back(
            {quantity.name, quantity.kind, "ns", std::move(values), std::move(other.mapped())});
    }
    for (const auto &[quantity, values] : b.values)
        notes.push_back(quantity.name + " is only in B, and is not compared.");
    if (!a.runs.empty() && !b.runs.empty())
        add_totals(experiment, a.runs, b.runs);
    if (has_calls)
        notes.push_back(fmt::format(
            "Each run gives one value: a call's {} latency, an event's total.", loading.latency));
    return {std::move(experiment), a.skipped_logs || b.skipped_logs};
}

Experiment load_numbers(const std::string &path_a, const std::string &path_b,
                        const Loading &loading) {
    const std::string column_a = loading.columns.empty() ? "" : loading.columns.front();
    const std::string column_b = loading.columns.empty() ? "" : loading.columns.back();
    Numbers a = read_numbers(path_a, loading.decimal_mark, column_a);
    Numbers b = read_numbers(path_b, loading.decimal_mark, column_b);
    for (const Numbers *side : {&a, &b})
        std::for_each(side->warnings.begin(), side->warnings.end(), warn);
    Experiment experiment{path_a, path_b};
    if (column_a != column_b)
        experiment = {path_a + ": " + column_a, path_b + ": " + column_b};
    const bool both_have_units = !a.unit.name.empty() && !b.unit.name.empty();
    if (both_have_units && a.unit.name != b.unit.name) {
        for (double &value : b.values)
            value = value * b.unit.nanoseconds / a.unit.nanoseconds;
        experiment.notes.push_back(
            fmt::format("B is converted from {} to {}.", b.unit.name, a.unit.name));
    } else if (a.unit.name != b.unit.name) {
        warn(fmt::format("only one file names its unit ({}{}); taking both to use it", a.unit.name,
                         b.unit.name));
    }
    experiment.measurements.push_back({"value", Kind::number,
                                       std::string(both_have_units ? a.unit.name : ""),
                                       std::move(a.values), std::move(b.values)});
    return experiment;
}

// Only a regular file can be looked into and then read again, so a pipe holds numbers.
bool holds_logs(const std::string &path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error && path != "-")
        throw std::runtime_error(fmt::format("{}: cannot open: {}", path, error.message()));
    if (fs::is_directory(status) || path.ends_with(PAPIFAST_LOG_SUFFIX))
        return true;
    std::string magic(sizeof papifast_log_header::magic + sizeof papifast_log_header::version, ' ');
    if (fs::is_regular_file(status))
        std::ifstream(path, std::ios::binary).read(magic.data(), std::streamsize(magic.size()));
    // A title could start with the same word, but has no NUL.
    return magic.starts_with(PAPIFAST_LOG_MAGIC) && magic.ends_with('\0');
}

} // namespace

Loaded load(const std::string &path_a, const std::string &path_b, const Loading &loading) {
    const bool logs = holds_logs(path_a);
    if (logs != holds_logs(path_b))
        throw std::runtime_error(fmt::format(
            "{} holds logs and {} does not; give two sets of logs or two files of numbers",
            logs ? path_a : path_b, logs ? path_b : path_a));
    if (logs && !loading.columns.empty())
        throw std::runtime_error("--column is only for files of numbers, and these are logs");
    if (logs)
        return load_logs(path_a, path_b, loading);
    return {load_numbers(path_a, path_b, loading)};
}

} // namespace papifast::compare
