#include "log/files.hpp"

#include "render/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <sys/stat.h>
#include <unordered_set>

namespace papifast {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void unreadable() {
    throw LogError(fmt::format("cannot read: {}", std::strerror(errno)));
}

// Grows with what arrives, since the size is only the file's own claim.
void read_up_to(std::FILE *file, std::string &bytes, std::size_t size) {
    constexpr std::size_t chunk = 1 << 20;
    while (bytes.size() < size && std::feof(file) == 0) {
        const std::size_t had = bytes.size();
        bytes.resize(std::min(size, had + chunk));
        bytes.resize(had + std::fread(&bytes[had], 1, bytes.size() - had, file));
        if (std::ferror(file) != 0)
            unreadable();
    }
}

struct CloseFile {
    void operator()(std::FILE *file) const { std::fclose(file); }
};

void skip(Reading &reading, const std::string &path, std::string_view cause) {
    reading.errors.push_back(fmt::format("{}: {}", path, cause));
    warn(reading.errors.back());
}

// Links to directories are not followed, since they can form a loop.
void find_logs(const fs::path &top, std::vector<std::string> &files, Reading &reading) {
    for (std::vector<fs::path> pending{top}; !pending.empty();) {
        const fs::path directory = std::move(pending.back());
        pending.pop_back();
        std::error_code error;
        for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
             entry.increment(error)) {
            std::error_code ignored;
            if (entry->is_directory(ignored) && !entry->is_symlink(ignored))
                pending.push_back(entry->path());
            else if (!entry->path().native().ends_with(PAPIFAST_LOG_SUFFIX))
                continue;
            else if (entry->is_other(ignored)) // Opening a pipe that nobody named could hang.
                skip(reading, entry->path(), "not a papifast log: it is not a regular file");
            else
                files.push_back(entry->path());
        }
        if (error)
            skip(reading, directory, "cannot read: " + error.message());
    }
}

std::vector<std::string> expand(const std::vector<std::string> &paths, Reading &reading) {
    std::vector<std::string> files;
    for (const std::string &path : paths) {
        std::error_code ignored;
        if (path == "-" || !fs::is_directory(path, ignored)) {
            files.push_back(path);
            continue;
        }
        const std::size_t found = files.size() + reading.errors.size();
        find_logs(path, files, reading);
        if (found == files.size() + reading.errors.size())
            skip(reading, path,
                 "no logs (*" PAPIFAST_LOG_SUFFIX ") here; a program leaves one only if it calls "
                 "PAPI under 'papifast run --stats', and a killed one may need 'papifast collect'");
    }
    std::sort(files.begin(), files.end());
    files.erase(std::unique(files.begin(), files.end()), files.end());
    return files;
}

} // namespace

Log read_log(const std::string &path) {
    const std::unique_ptr<std::FILE, CloseFile> opened(
        path == "-" ? nullptr : std::fopen(path.c_str(), "rbe"));
    std::FILE *file = path == "-" ? stdin : opened.get();
    struct stat status {};
    if (file == nullptr || fstat(fileno(file), &status) != 0)
        unreadable();
    if (status.st_size > PAPIFAST_LOG_MAX_SIZE)
        throw LogError(fmt::format("oversized: it has {} bytes, and no papifast log is larger than "
                                   "{} MiB; check that it is the right file",
                                   status.st_size, PAPIFAST_LOG_MAX_SIZE >> 20));
    std::string bytes;
    read_up_to(file, bytes, sizeof(papifast_log_header));
    read_up_to(file, bytes, check_log_header(bytes) + 1); // One more shows data past the end.
    Log log = parse_log(bytes);
    log.path = path;
    return log;
}

Reading for_each_log(const std::vector<std::string> &paths,
                     const std::function<void(const Log &)> &visit) {
    Reading reading;
    const std::vector<std::string> files = expand(paths, reading);
    std::unordered_set<std::uint64_t> seen;
    Progress progress("Reading logs", files.size());
    for (const std::string &path : files) {
        try {
            const Log log = read_log(path);
            if (seen.insert(log.process.id).second) {
                visit(log);
                ++reading.logs;
            } else {
                ++reading.copies;
            }
        } catch (const LogError &error) {
            skip(reading, path, error.what());
        } catch (const std::bad_alloc &) {
            throw std::runtime_error(fmt::format(
                "{}: out of memory while reading this log, after {} others; give fewer logs, or "
                "raise the memory limit (ulimit -v, or the job's)",
                path, reading.logs));
        }
        progress.advance();
    }
    return reading;
}

} // namespace papifast
