#include "sidecar/segment.hpp"

#include "logfile/files.h"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <dirent.h>
#include <fmt/format.h>
#include <stdexcept>
#include <sys/file.h>

namespace papifast {
namespace {

// A process locks its segment just after it creates it.
constexpr std::time_t set_up_seconds = 10;

Segment::State state_of(const std::string &path) {
    struct stat status {};
    const int file = file_open_own(path.c_str(), O_RDONLY, &status);
    if (file < 0)
        return errno == ENOENT ? Segment::State::gone : Segment::State::running;
    const bool unlocked = flock(file, LOCK_SH | LOCK_NB) == 0;
    close(file);
    return unlocked ? Segment::State::dead : Segment::State::running;
}

// Overlay file systems drop the lock with the descriptor, although the mapping lives on.
bool has_mapped(unsigned pid, const std::string &path) {
    std::FILE *maps = std::fopen(fmt::format("/proc/{}/maps", pid).c_str(), "re");
    if (maps == nullptr)
        return false;
    const char *name = path.c_str() + path.rfind('/');
    bool found = false;
    for (char line[2 * PAPIFAST_PATH_SIZE]; !found && std::fgets(line, sizeof line, maps);)
        found = std::strstr(line, " rw-s ") != nullptr && std::strstr(line, name) != nullptr;
    std::fclose(maps);
    return found;
}

} // namespace

std::vector<std::string> list_segment_files(const std::string &directory, std::string_view suffix) {
    std::vector<std::string> paths;
    DIR *listing = opendir(directory.c_str());
    if (listing == nullptr && errno == ENOENT)
        return paths;
    if (listing == nullptr)
        throw std::runtime_error(
            fmt::format("cannot list the segments in {}: {}", directory, std::strerror(errno)));
    const std::string prefix = fmt::format(PAPIFAST_SEGMENT_PREFIX "{}-", geteuid());
    while (const dirent *entry = readdir(listing)) {
        const std::string_view name = entry->d_name;
        struct stat status {};
        if (name.starts_with(prefix) && name.ends_with(suffix) &&
            file_stat(dirfd(listing), entry->d_name, &status) && S_ISREG(status.st_mode) &&
            status.st_uid == geteuid())
            paths.push_back(fmt::format("{}/{}", directory, name));
    }
    closedir(listing);
    std::sort(paths.begin(), paths.end());
    return paths;
}

Tally make_tally() {
    Tally made(static_cast<tally *>(std::calloc(1, sizeof(tally))), std::free);
    if (!made)
        throw std::bad_alloc();
    return made;
}

std::uint64_t monotonic_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

std::uint64_t resident_bytes(unsigned pid) {
    return file_resident_bytes(fmt::format("/proc/{}/statm", pid).c_str());
}

std::unique_ptr<Segment> Segment::open(const std::string &path) {
    std::unique_ptr<Segment> segment(new Segment(path));
    if (!segment->map() || __atomic_load_n(&segment->head().magic, __ATOMIC_ACQUIRE) == 0)
        return nullptr;
    const papifast_head &head = segment->head();
    if (head.magic == PAPIFAST_SEGMENT_MAGIC && head.version != PAPIFAST_SEGMENT_VERSION)
        throw std::runtime_error(fmt::format(
            "{}: the segment is from another release of papifast; use that release's command",
            path));
    if (head.magic != PAPIFAST_SEGMENT_MAGIC || head.process.ticks_per_second == 0 ||
        *segment_process_string(&head, PROCESS_VERSION) == '\0')
        throw std::runtime_error(fmt::format("{}: the segment is damaged; remove it", path));
    return segment;
}

void Segment::discard_if_abandoned(const std::string &path) {
    struct stat status {};
    std::uint64_t magic = 0;
    file_read_start(path.c_str(), reinterpret_cast<char *>(&magic), sizeof magic);
    if (magic == 0 && file_stat(AT_FDCWD, path.c_str(), &status) &&
        std::time(nullptr) - status.st_mtime > set_up_seconds && state_of(path) == State::dead)
        unlink(path.c_str());
}

bool Segment::map() {
    struct stat status {};
    const int file = file_open_own(path_.c_str(), O_RDONLY, &status);
    if (file < 0 && errno == ENOENT)
        return false;
    const auto size = static_cast<std::size_t>(status.st_size);
    if (file >= 0 && size < PAPIFAST_HEAD_SIZE) {
        close(file);
        return false;
    }
    void *bytes = file < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
    const int error = errno;
    close(file);
    if (bytes == MAP_FAILED)
        throw std::runtime_error(fmt::format("cannot read {}: {}", path_, std::strerror(error)));
    if (bytes_ != nullptr)
        munmap(bytes_, size_);
    bytes_ = bytes;
    size_ = size;
    return true;
}

Segment::~Segment() {
    if (bytes_ != nullptr)
        munmap(bytes_, size_);
}

const papifast_head &Segment::head() const {
    return *static_cast<const papifast_head *>(bytes_);
}

std::string Segment::command() const {
    std::size_t offset = 0;
    while (const auto *section =
               log_next_section(head().notes, segment_notes_size(&head()), &offset))
        if (section->type == PAPIFAST_SECTION_COMMAND && section->size > 0) {
            std::string text(reinterpret_cast<const char *>(section + 1), section->size - 1);
            std::replace(text.begin(), text.end(), '\0', ' ');
            return text;
        }
    return {};
}

bool Segment::shares_pids() const {
    return head().pid_namespace == file_pid_namespace();
}

Segment::State Segment::state() const {
    const State state = state_of(path_);
    return state == State::dead && has_mapped(head().process.pid, path_) ? State::running : state;
}

segment_view Segment::view() {
    const auto mapped = [this] { return (size_ - PAPIFAST_HEAD_SIZE) / PAPIFAST_BLOCK_SIZE; };
    const std::size_t wanted = __atomic_load_n(&head().blocks, __ATOMIC_ACQUIRE);
    if (wanted > mapped())
        map();
    blocks_.resize(std::min(wanted, mapped()));
    for (std::size_t index = 0; index < blocks_.size(); ++index)
        blocks_[index] = reinterpret_cast<const papifast_block *>(
            static_cast<const char *>(bytes_) + PAPIFAST_HEAD_SIZE + index * PAPIFAST_BLOCK_SIZE);
    return {&head(), blocks_.data(), static_cast<unsigned>(blocks_.size())};
}

std::string Segment::log_directory() const {
    return {head().directory, strnlen(head().directory, sizeof head().directory)};
}

std::string Segment::store(const papifast_process &process, const std::string &directory,
                           bool provisional) {
    log_request request{};
    request.process = process; // It may be the head's own, which view() can move.
    request.segment = view();
    request.segment_path = path_.c_str();
    request.directory = directory.c_str();
    request.provisional = provisional;
    const int error = log_store(&request);
    if (error == LOG_ALREADY_COLLECTED)
        return {};
    if (error != 0)
        throw std::runtime_error(fmt::format(
            "cannot write the log of process {} in {}: {}; 'papifast collect --stats DIR' on this "
            "host saves it elsewhere",
            request.process.pid, directory, log_error_text(error)));
    return fmt::format("{}{}{}", directory, directory.ends_with('/') ? "" : "/", request.name);
}

} // namespace papifast
