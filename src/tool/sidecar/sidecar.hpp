// Watches the processes of one `papifast run`: takes their intervals, and collects the dead.
#pragma once

#include "input/settings.hpp"
#include "sidecar/segment.hpp"

#include <map>
#include <set>
#include <sys/types.h>

namespace papifast {

// A process's intervals. They are kept in a file beside its segment, so they survive the sidecar,
// and whoever writes the log finds them.
class Journal {
public:
    explicit Journal(const std::string &segment_path);

    // Ends an interval, given in nanoseconds since the process started. `segment` is null for a
    // time before its first call.
    void add(std::uint64_t end_ns, std::uint64_t resident_bytes, const segment_view *segment);
    void remove() const;

private:
    void halve();

    std::string path_;
    Tally seen_ = make_tally();
    std::uint64_t end_ns_ = 0;
    std::size_t intervals_ = 0;
    std::size_t size_ = 0;
    std::size_t stride_ = 1; // Samples an interval. It doubles whenever the journal is full.
    std::size_t samples_ = 0;
    bool failed_ = false;
};

// No method throws: trouble with statistics gets a warning, and never ends the program.
class Sidecar {
public:
    Sidecar(std::string session, pid_t child);

    void sample();
    // Writes logs of what there is so far, in case the next signal leaves nobody to do it.
    void save_provisionally();
    // Collects what is dead, now that the child has ended with this wait status.
    void finish(int status);
    [[nodiscard]] bool saw_a_process() const { return saw_a_process_; }

private:
    struct Watched {
        std::unique_ptr<Segment> segment;
        Journal journal;
        bool seen_dead = false;
    };
    struct EarlySample {
        std::uint64_t monotonic_ns;
        std::uint64_t resident_bytes;
    };

    template <typename Action> void guarded(Action action);
    void discover();
    void adopt(const std::string &path);
    [[nodiscard]] bool is_child(const Segment &segment) const;
    // Returns whether there is nothing more to watch.
    bool settle(Watched &watched);
    void collect(Segment &segment, const papifast_process &process);
    void collect_child(int status);

    std::string session_;
    pid_t child_;
    std::string directory_ = default_segment_directory();
    std::map<std::string, Watched> watched_;
    std::set<std::string> ignored_;
    std::vector<EarlySample> early_samples_; // Of the child, while it has no segment.
    bool saw_a_process_ = false;
    bool child_found_ = false;
    bool warned_ = false;
};

} // namespace papifast
