// papifast collect: turns the segments of dead processes into logs, and frees them.
#include "command.hpp"
#include "input/settings.hpp"
#include "render/format.hpp"
#include "render/terminal.hpp"
#include "render/text.hpp"
#include "sidecar/segment.hpp"

#include <unistd.h>

namespace papifast {
namespace {

// A sidecar that is killed just as its program exits can leave intervals behind.
void remove_stray_journals(const std::string &directory) {
    for (const std::string &journal : list_segment_files(directory, PAPIFAST_JOURNAL_SUFFIX)) {
        const auto end = journal.rfind(PAPIFAST_SEGMENT_SUFFIX);
        if (end != std::string::npos &&
            access((journal.substr(0, end) + PAPIFAST_SEGMENT_SUFFIX).c_str(), F_OK) != 0)
            unlink(journal.c_str());
    }
}

class Collect : public Command {
    std::string stats_;
    bool stats_given_ = false;
    std::string segments_ = default_segment_directory();
    std::size_t collected_ = 0;
    std::size_t running_ = 0;

    Description describe() override {
        return {.name = "collect",
                .summary = "Turn the statistics of your dead processes on this host into logs",
                .footer = "Prints the path of each log, and leaves running processes alone.\n\n"
                          "Exit status: 0, or 1 if a segment could not be collected; it is kept.",
                .options = {{.name = "--stats",
                             .target = &stats_,
                             .help = "Write the logs here, and not where each process would have",
                             .value_name = "DIR",
                             .given = &stats_given_},
                            {.name = "--segments",
                             .target = &segments_,
                             .help = "Where the processes kept their segments",
                             .value_name = "DIR"}}};
    }

    void collect(const std::string &path) {
        const auto segment = Segment::open(path);
        if (!segment)
            return Segment::discard_if_abandoned(path);
        const Segment::State state = segment->state();
        running_ += state == Segment::State::running ? 1 : 0;
        if (state != Segment::State::dead)
            return;
        const std::string log = segment->store(segment->head().process,
                                               stats_given_ ? stats_ : segment->log_directory());
        if (log.empty())
            return;
        ++collected_;
        print(escape_terminal(log) + "\n");
    }

    int run() override {
        if (stats_given_ && stats_.empty())
            throw UsageError("--stats: the directory is empty; give one, such as logs");
        int status = 0;
        for (const std::string &path : list_segment_files(segments_)) {
            try {
                collect(path);
            } catch (const std::runtime_error &error) {
                warn(error.what());
                status = 1;
            }
        }
        remove_stray_journals(segments_);
        flush_output();
        std::string summary =
            "collected " + format_counted(collected_, "log") + " from " + segments_;
        if (running_ > 0)
            summary += "; left " + format_counted(running_, "running process", "running processes");
        warn(summary);
        return status;
    }
};

const Registration<Collect> registration;

} // namespace
} // namespace papifast
