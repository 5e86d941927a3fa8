// papifast collect: turns the segments of dead processes into logs, and frees them.
#include "commands.hpp"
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

// Returns whether it wrote a log.
bool store(Segment &segment, const CollectCommand &command) {
    const std::string log =
        segment.store(segment.head().process, command.stats.value_or(segment.log_directory()));
    if (!log.empty())
        print(escape_terminal(log) + "\n");
    return !log.empty();
}

} // namespace

int execute(const CollectCommand &command) {
    if (command.stats == "")
        throw UsageError("--stats: the directory is empty; give one, such as logs");
    int status = 0;
    std::size_t collected = 0;
    std::size_t running = 0;
    for (const std::string &path : list_segment_files(command.segments)) {
        try {
            const auto segment = Segment::open(path);
            const Segment::State state = segment ? segment->state() : Segment::State::gone;
            if (!segment)
                Segment::discard_if_abandoned(path);
            running += state == Segment::State::running ? 1 : 0;
            collected += state == Segment::State::dead && store(*segment, command) ? 1 : 0;
        } catch (const std::runtime_error &error) {
            warn(error.what());
            status = CollectCommand::trouble_status;
        }
    }
    remove_stray_journals(command.segments);
    flush_output();
    std::string summary =
        "collected " + format_counted(collected, "log") + " from " + command.segments;
    if (running > 0)
        summary += "; left " + format_counted(running, "running process", "running processes");
    warn(summary);
    return status;
}

} // namespace papifast
