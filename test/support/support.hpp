// What every test needs: child processes, scratch directories, build paths and rigs.
#pragma once

#include <iosfwd>
#include <map>
#include <string>
#include <sys/types.h>
#include <vector>

namespace support {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

// The union of two environments; the right one wins.
Environment operator+(Environment base, const Environment &overrides);

struct Command {
    Arguments arguments; // The first is looked up in PATH.
    // Added to the test's own, from which LD_PRELOAD and PAPI*, LIBPFM_* and SIMPMU_* are removed.
    // Unless it says otherwise, libpfm4 is told to ignore the host's uncore PMUs.
    Environment environment = {};
    std::string input = {};
    std::string directory = {};
    int timeout_seconds = 60;
};

struct Outcome {
    int status = -1; // The exit status, or 128 plus the signal.
    int signal = 0;
    bool timed_out = false;
    long peak_kib = 0;
    std::string out;
    std::string err;

    [[nodiscard]] bool ok() const { return status == 0; }
};
std::ostream &operator<<(std::ostream &stream, const Outcome &outcome);

// A child in a process group of its own, which is killed at the time-out and on destruction.
class Process {
public:
    explicit Process(const Command &command);
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;
    ~Process();

    [[nodiscard]] pid_t pid() const { return pid_; }
    void signal(int number) const;
    // Waits until stdout or stderr holds the text. False if the child ends or times out first.
    [[nodiscard]] bool await_output(const std::string &text) const;
    Outcome wait();

private:
    [[nodiscard]] bool ended() const;

    pid_t pid_ = -1;
    int out_ = -1;
    int err_ = -1;
    double deadline_ = 0;
};

Outcome run(const Command &command);

// A private directory, removed with its contents on destruction.
class TempDir {
public:
    explicit TempDir(const std::string &parent = {});
    TempDir(const TempDir &) = delete;
    TempDir &operator=(const TempDir &) = delete;
    ~TempDir();

    [[nodiscard]] const std::string &path() const { return path_; }
    std::string operator/(const std::string &name) const { return path_ + "/" + name; }

private:
    std::string path_;
};

std::string read_file(const std::string &path);
void write_file(const std::string &path, const std::string &content);
// Full paths, sorted; none if the directory is missing.
std::vector<std::string> list_directory(const std::string &path);
std::vector<std::string> lines(const std::string &text);
bool contains(const std::string &text, const std::string &part);
int occurrences(const std::string &text, const std::string &part);
bool on_path(const std::string &program);

std::string source_path(const std::string &relative);
std::string build_path(const std::string &relative);
std::string cache_path(const std::string &relative); // Where scripts keep what they download.
std::string library_path();
std::string tool_path();
std::string simulator_path();

// A source of counters.
struct Rig {
    std::string name;
    std::string unavailable; // Why a test must skip; empty when the rig works.
    Arguments events;        // Two events that count on it.
    Environment stock;       // Runs a program on the rig without papifast...
    Environment fast;        // ...and with it.
};
const Rig &software_rig();
const Rig &simulated_rig();
const Rig &hardware_rig();
// Whether REQUIRED_RIGS names it, as in .ci/run. Its absence then fails a test.
bool is_required(const std::string &rig);

} // namespace support

#define SKIP_WITHOUT(rig)                                                                          \
    do {                                                                                           \
        if ((rig).unavailable.empty())                                                             \
            break;                                                                                 \
        if (support::is_required((rig).name))                                                      \
            GTEST_FAIL() << (rig).name << " rig is required: " << (rig).unavailable;               \
        GTEST_SKIP() << (rig).name << " rig: " << (rig).unavailable;                               \
    } while (false)
