// papifast top: the PAPI calls of running processes, live.
#include "commands.hpp"
#include "log/histogram.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"
#include "render/text.hpp"
#include "sidecar/segment.hpp"

#include <algorithm>
#include <csignal>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

namespace papifast {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t longest_command = 40;

Histograms histograms_of(const tally &calls, std::uint64_t ticks_per_second) {
    static std::vector<std::uint64_t> words(LOG_INTERVAL_ROOM / sizeof(std::uint64_t));
    log_sink sink{reinterpret_cast<char *>(words.data()), LOG_INTERVAL_ROOM, 0, false};
    const papifast_interval unused{};
    log_put_interval(&sink, &unused, &calls);
    Histograms histograms;
    std::size_t offset = 0;
    log_next_section(sink.bytes, sink.size, &offset);
    while (const auto *section = log_next_section(sink.bytes, sink.size, &offset)) {
        const auto *head = reinterpret_cast<const papifast_histogram *>(section + 1);
        histograms[{head->call, head->tier}] = Histogram::from_ticks(
            *head, {reinterpret_cast<const std::uint64_t *>(head + 1), head->buckets},
            ticks_per_second);
    }
    return histograms;
}

// The tally of a process at the last refresh.
struct Previous {
    Tally calls = make_tally();
    std::uint64_t monotonic_ns = 0;
};

struct ProcessRows {
    double calls_per_second = 0;
    std::vector<std::vector<std::string>> rows;
};

std::string short_command(const Segment &segment) {
    std::string command = segment.command();
    command.erase(0, command.substr(0, command.find(' ')).rfind('/') + 1);
    return shortened(command, longest_command);
}

ProcessRows describe_process(Segment &segment, Previous &previous) {
    const segment_view view = segment.view();
    const papifast_process &process = view.head->process;
    Previous current{.monotonic_ns = monotonic_ns()};
    tally_segment(current.calls.get(), &view);
    const Tally change = make_tally();
    *change = *current.calls;
    tally_subtract(change.get(), previous.calls.get());
    const std::uint64_t since = std::max(previous.monotonic_ns, view.head->start_monotonic_ns);
    const double seconds = static_cast<double>(current.monotonic_ns - since) / 1e9;
    const auto threads = std::count_if(view.blocks, view.blocks + view.block_count,
                                       [](const auto *block) { return block->owner != 0; });

    ProcessRows result;
    Histograms recent = histograms_of(*change, process.ticks_per_second);
    for (const auto &[key, total] : histograms_of(*current.calls, process.ticks_per_second)) {
        const Histogram &latest = recent[key];
        const double rate = static_cast<double>(latest.calls) / seconds;
        const auto latency = [&](double ns) { return latest.timed ? format_duration(ns) : "-"; };
        result.calls_per_second += rate;
        result.rows.push_back(
            {std::to_string(process.pid), process.rank < 0 ? "-" : std::to_string(process.rank),
             std::to_string(threads), papifast_call_name(key.call), papifast_tier_name(key.tier),
             format_count(total.calls), format_quantity(rate), latency(latest.quantile(0.5)),
             latency(latest.quantile(0.99)), latency(latest.max_ns),
             result.rows.empty() ? short_command(segment) : ""});
    }
    previous = std::move(current);
    return result;
}

// Waits between refreshes. On a terminal it also draws in place, and takes 'q' to quit.
class Screen {
public:
    Screen() {
        sigset_t signals;
        sigemptyset(&signals);
        for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
            sigaddset(&signals, number);
        events_[0].fd = signalfd(-1, &signals, SFD_CLOEXEC);
        if (events_[0].fd >= 0)
            sigprocmask(SIG_BLOCK, &signals, nullptr);
        if (!in_place_ || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
            tcgetattr(STDIN_FILENO, &saved_) != 0)
            return;
        termios raw = saved_;
        raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
        events_[1].fd = STDIN_FILENO;
    }
    Screen(const Screen &) = delete;
    Screen &operator=(const Screen &) = delete;
    ~Screen() {
        if (events_[1].fd >= 0)
            tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
    }

    void draw(const std::string &text) {
        print(in_place_ ? "\033[H" + fitted(text) + "\033[J" : (drawn_ ? "\n" : "") + text);
        flush_output();
        drawn_ = true;
    }

    // Returns false if the user has had enough.
    bool wait(std::chrono::nanoseconds interval) {
        const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(interval).count();
        if (poll(events_, 2, static_cast<int>(milliseconds)) <= 0)
            return true;
        char key = 'q';
        return events_[0].revents == 0 && read(STDIN_FILENO, &key, 1) == 1 && key != 'q';
    }

private:
    // The terminal cuts long lines itself while wrapping is off.
    static std::string fitted(const std::string &text) {
        winsize size{};
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        std::string lines;
        for (std::size_t start = 0, row = 1; start < text.size() && row != size.ws_row; ++row) {
            const std::size_t end = std::min(text.find('\n', start), text.size());
            lines += "\033[K" + text.substr(start, end - start) + "\n";
            start = end + 1;
        }
        return "\033[?7l" + lines + "\033[?7h";
    }

    bool in_place_ = isatty(STDOUT_FILENO) != 0;
    bool drawn_ = false;
    termios saved_{};
    pollfd events_[2] = {{-1, POLLIN, 0}, {-1, POLLIN, 0}};
};

std::string table_of(std::vector<ProcessRows> &processes) {
    std::stable_sort(processes.begin(), processes.end(), [](const auto &a, const auto &b) {
        return a.calls_per_second > b.calls_per_second;
    });
    constexpr auto right = Table::right;
    Table table{{{"PID", right},
                 {"RANK", right},
                 {"THREADS", right},
                 {"CALL"},
                 {"TIER"},
                 {"CALLS", right},
                 {"CALLS/S", right},
                 {"P50", right},
                 {"P99", right},
                 {"MAX", right},
                 {"COMMAND"}}};
    for (ProcessRows &process : processes)
        for (auto &row : process.rows)
            table.add(std::move(row));
    return table.text();
}

std::string frame(const std::string &segments, std::map<std::string, Previous> &previous) {
    std::vector<ProcessRows> processes;
    std::map<std::string, Previous> kept;
    std::size_t dead = 0;
    std::string notes;
    for (const std::string &path : list_segment_files(segments)) {
        try {
            const auto segment = Segment::open(path);
            const auto state = segment ? segment->state() : Segment::State::gone;
            dead += state == Segment::State::dead ? 1 : 0;
            if (state == Segment::State::running)
                processes.push_back(
                    describe_process(*segment, kept[path] = std::move(previous[path])));
        } catch (const std::runtime_error &error) {
            notes += escape_terminal(error.what()) + "\n";
        }
    }
    previous = std::move(kept);
    if (dead > 0)
        notes += fmt::format("'papifast collect' would save the statistics of {}.\n",
                             format_counted(dead, "dead process", "dead processes"));
    if (processes.empty())
        return "No process of yours is recording statistics. Start one with\n"
               "'papifast run --stats DIR -- PROGRAM', or with PAPIFAST_STATS set.\n" +
               notes;
    return format_counted(processes.size(), "process", "processes") + " recording\n" + notes +
           "\n" + table_of(processes);
}

} // namespace

int execute(const TopCommand &command) {
    std::int64_t count = command.count == 0 && isatty(STDOUT_FILENO) == 0 ? 1 : command.count;
    std::map<std::string, Previous> previous;
    Screen screen;
    do
        screen.draw(frame(command.segments, previous));
    while (--count != 0 && screen.wait(command.interval.value_or(1s)));
    return 0;
}

} // namespace papifast
