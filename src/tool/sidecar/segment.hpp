// The segments of this user's processes, seen from outside.
#pragma once

#include "logfile/logfile.h"

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace papifast {

// The paths of this user's files with that suffix, sorted. A missing directory has none.
std::vector<std::string> list_segment_files(const std::string &directory,
                                            std::string_view suffix = PAPIFAST_SEGMENT_SUFFIX);

// Zeroed, and without memory behind the histograms that are never used.
using Tally = std::unique_ptr<tally, decltype(&std::free)>;
Tally make_tally();

std::uint64_t monotonic_ns();
// 0 if the process is gone.
std::uint64_t resident_bytes(unsigned pid);

class Segment {
public:
    // Null if the file is gone or its process is still setting it up. Throws if it is unusable.
    static std::unique_ptr<Segment> open(const std::string &path);
    // Removes the file if its process died before it recorded anything.
    static void discard_if_abandoned(const std::string &path);

    Segment(const Segment &) = delete;
    Segment &operator=(const Segment &) = delete;
    ~Segment();

    [[nodiscard]] const std::string &path() const { return path_; }
    [[nodiscard]] const papifast_head &head() const;
    [[nodiscard]] std::string command() const;
    // Whether the pid in the head means the same process to us.
    [[nodiscard]] bool shares_pids() const;

    // `gone` means that its log has been written.
    enum class State { running, dead, gone };
    [[nodiscard]] State state() const;

    // Takes in the blocks of new threads. Valid until the next call.
    segment_view view();

    // Writes the log, frees the segment unless `provisional`, and returns the log's path: empty if
    // another process was first. Throws, and keeps the segment, if that fails.
    std::string store(const papifast_process &process, const std::string &directory,
                      bool provisional = false);
    // Where the process wanted its log.
    [[nodiscard]] std::string log_directory() const;

private:
    explicit Segment(std::string path) : path_(std::move(path)) {}
    bool map();

    std::string path_;
    void *bytes_ = nullptr;
    std::size_t size_ = 0;
    std::vector<const papifast_block *> blocks_;
};

} // namespace papifast
