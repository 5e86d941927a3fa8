#include "sidecar/sidecar.hpp"

#include "logfile/files.h"
#include "render/terminal.hpp"

#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <sys/wait.h>
#include <utility>

namespace papifast {
namespace {

// With the last one, which the writer of the log adds, a log has at most 4,096 intervals.
constexpr std::size_t most_intervals = 4094;
constexpr std::size_t most_journal_bytes = 8 << 20;
// How long a signal that killed the child gets to finish its other processes.
constexpr unsigned grace_rounds = 25;
constexpr unsigned grace_round_us = 20'000;

using Words = std::vector<std::uint64_t>;

log_sink sink_into(Words &words, std::size_t bytes) {
    words.resize(bytes / sizeof(std::uint64_t) + 1);
    return {reinterpret_cast<char *>(words.data()), bytes, 0, false};
}

bool append(const std::string &path, const log_sink &sections, int flags) {
    struct stat status {};
    const int file = file_open_own(path.c_str(), O_WRONLY | O_APPEND | flags, &status);
    if (file < 0)
        return false;
    errno = ENOSPC;
    const bool written =
        fchmod(file, 0600) == 0 && file_size_is_allowed(status.st_size + sections.size) &&
        write(file, sections.bytes, sections.size) == static_cast<ssize_t>(sections.size);
    close(file);
    return written;
}

} // namespace

Journal::Journal(const std::string &segment_path) : path_(segment_path + PAPIFAST_JOURNAL_SUFFIX) {}

void Journal::remove() const {
    unlink(path_.c_str());
}

void Journal::add(std::uint64_t end_ns, std::uint64_t resident_bytes, const segment_view *segment) {
    if (failed_ || end_ns <= end_ns_ || ++samples_ < stride_)
        return;
    // Shared by all journals, since each is large.
    static Words buffer;
    static const Tally calls = make_tally();
    const segment_view nothing{};
    tally_segment(calls.get(), segment != nullptr ? segment : &nothing);
    tally_subtract(calls.get(), seen_.get());
    log_sink sections = sink_into(buffer, LOG_INTERVAL_ROOM);
    papifast_interval interval{end_ns_, end_ns - end_ns_, resident_bytes};
    log_put_interval(&sections, &interval, calls.get());
    std::size_t offset = 0;
    tally_intervals(seen_.get(), &interval, sections.bytes, sections.size, &offset, 1);

    failed_ = !append(path_, sections, size_ == 0 ? O_CREAT | O_EXCL : 0);
    if (failed_ && errno == ENOENT) // The process has just written its log.
        return;
    if (failed_)
        throw std::runtime_error("cannot keep intervals in " + path_ + ": " + std::strerror(errno) +
                                 "; the rest of the run is logged as one. Make room there, or set "
                                 "PAPIFAST_SEGMENTS to another tmpfs");
    end_ns_ = end_ns;
    samples_ = 0;
    size_ += sections.size;
    if (++intervals_ >= most_intervals || size_ > most_journal_bytes)
        halve();
}

// Merges neighbours. The new file replaces the old one whole, since the process may be reading it.
void Journal::halve() {
    Words before(size_ / sizeof(std::uint64_t));
    failed_ =
        file_read_start(path_.c_str(), reinterpret_cast<char *>(before.data()), size_) != size_;
    Words after;
    log_sink merged = sink_into(after, size_);
    const Tally pair = make_tally();
    const segment_view nothing{};
    intervals_ = 0;
    for (std::size_t offset = 0; !failed_ && offset < size_; ++intervals_) {
        papifast_interval interval{};
        tally_segment(pair.get(), &nothing);
        tally_intervals(pair.get(), &interval, before.data(), size_, &offset, 2);
        log_put_interval(&merged, &interval, pair.get());
        failed_ = interval.duration_ns == 0;
    }
    // Named as the journal of no segment, which `papifast collect` clears away.
    const std::string temporary = path_ + PAPIFAST_JOURNAL_SUFFIX;
    failed_ = failed_ || !append(temporary, merged, O_CREAT | O_EXCL) ||
              std::rename(temporary.c_str(), path_.c_str()) != 0;
    unlink(temporary.c_str());
    size_ = merged.size;
    stride_ *= 2;
}

Sidecar::Sidecar(std::string session, pid_t child) : session_(std::move(session)), child_(child) {}

template <typename Action> void Sidecar::guarded(Action action) {
    try {
        action();
    } catch (const std::exception &error) {
        if (!warned_)
            warn(error.what());
        warned_ = true;
    }
}

bool Sidecar::is_child(const Segment &segment) const {
    return segment.head().process.pid == static_cast<std::uint32_t>(child_) &&
           segment.shares_pids();
}

void Sidecar::adopt(const std::string &path) {
    std::unique_ptr<Segment> segment;
    try {
        segment = Segment::open(path);
    } catch (const std::runtime_error &) {
        return; // Not of this run, as far as can be told; `papifast collect` reports it.
    }
    if (!segment)
        return;
    if (session_ != segment_process_string(&segment->head(), PROCESS_SESSION)) {
        ignored_.insert(path);
        return;
    }
    saw_a_process_ = true;
    const bool child = is_child(*segment);
    const std::uint64_t start_ns = segment->head().start_monotonic_ns;
    Watched &watched =
        watched_.emplace(path, Watched{std::move(segment), Journal(path)}).first->second;
    if (!child || std::exchange(child_found_, true))
        return;
    for (const EarlySample &early : early_samples_)
        if (early.monotonic_ns > start_ns)
            watched.journal.add(early.monotonic_ns - start_ns, early.resident_bytes, nullptr);
}

void Sidecar::discover() {
    std::vector<std::string> paths;
    try {
        paths = list_segment_files(directory_);
    } catch (const std::runtime_error &) {
        return; // The library cannot use that directory either, and says so.
    }
    const std::set<std::string> present(paths.begin(), paths.end());
    std::erase_if(ignored_, [&](const std::string &path) { return !present.contains(path); });
    for (const std::string &path : paths)
        if (!watched_.contains(path) && !ignored_.contains(path))
            guarded([&] { adopt(path); });
}

void Sidecar::collect(Segment &segment, const papifast_process &process) {
    ignored_.insert(segment.path());
    if (!segment.head().refused)
        guarded([&] { segment.store(process, segment.log_directory()); });
}

bool Sidecar::settle(Watched &watched) {
    Segment &segment = *watched.segment;
    const Segment::State state = segment.state();
    if (state == Segment::State::gone)
        watched.journal.remove();
    if (state != Segment::State::dead)
        return state == Segment::State::gone;
    // The child's lock ends a moment before its status can be had. After an exec none will come.
    if (is_child(segment) && !std::exchange(watched.seen_dead, true))
        return false;
    collect(segment, segment.head().process);
    return true;
}

void Sidecar::sample() {
    // Taken before the search: if that finds nothing, the child had made no call by this time.
    const EarlySample early{monotonic_ns(), child_found_ ? 0 : resident_bytes(child_)};
    discover();
    if (!child_found_ && early_samples_.size() < most_intervals / 2)
        early_samples_.push_back(early);
    for (auto entry = watched_.begin(); entry != watched_.end();) {
        Watched &watched = entry->second;
        if (settle(watched)) {
            entry = watched_.erase(entry);
            continue;
        }
        ++entry;
        Segment &segment = *watched.segment;
        if (watched.seen_dead || segment.head().exited)
            continue;
        guarded([&] {
            const segment_view view = segment.view();
            const std::uint64_t resident =
                segment.shares_pids() ? resident_bytes(view.head->process.pid) : 0;
            const std::uint64_t now = monotonic_ns();
            if (now > view.head->start_monotonic_ns)
                watched.journal.add(now - view.head->start_monotonic_ns, resident, &view);
        });
    }
}

void Sidecar::save_provisionally() {
    discover();
    for (auto &[path, watched] : watched_) {
        Segment &segment = *watched.segment;
        papifast_process process = segment.head().process;
        process.run_ns = monotonic_ns() - segment.head().start_monotonic_ns;
        try {
            segment.store(process, segment.log_directory(), true);
        } catch (const std::runtime_error &) {
            // Either the real log is there already, or its writer will report the same trouble.
        }
    }
}

// After an exec the child has several segments, and its end belongs to the last.
void Sidecar::collect_child(int status) {
    Segment *last = nullptr;
    for (auto &[path, watched] : watched_) {
        Segment &segment = *watched.segment;
        if (is_child(segment) && (last == nullptr || segment.head().start_monotonic_ns >
                                                         last->head().start_monotonic_ns))
            last = &segment;
        watched.seen_dead = true;
    }
    if (last == nullptr)
        return;
    papifast_process process = last->head().process;
    if (!last->head().exited)
        process.run_ns = monotonic_ns() - last->head().start_monotonic_ns;
    process.ending = WIFSIGNALED(status) ? PAPIFAST_ENDING_SIGNAL : PAPIFAST_ENDING_EXIT;
    process.status = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    collect(*last, process);
    const auto entry = watched_.find(last->path());
    if (last->state() == Segment::State::gone)
        entry->second.journal.remove();
    watched_.erase(entry);
}

void Sidecar::finish(int status) {
    discover();
    collect_child(status);
    const bool killed = WIFSIGNALED(status) || WEXITSTATUS(status) > 128;
    for (unsigned round = 0;; ++round) {
        for (auto entry = watched_.begin(); entry != watched_.end();)
            entry = settle(entry->second) ? watched_.erase(entry) : std::next(entry);
        if (watched_.empty() || !killed || round == grace_rounds)
            return;
        usleep(grace_round_us);
    }
}

} // namespace papifast
