// Runs programs one after another, out of sight, in a way that an interruption cannot spoil.
#pragma once

#include "sidecar/launch.hpp"

#include <filesystem>

namespace papifast::compare {

// Why a series of runs stopped early.
struct Failure {
    std::string cause;
    std::vector<std::string> last_output = {};
    int interrupted_by = 0; // The signal, if it was one.

    // Prints it, and returns the exit status.
    [[nodiscard]] int report(int trouble_status) const;
};

struct RunError : std::runtime_error {
    explicit RunError(Failure why) : runtime_error(why.cause), failure(std::move(why)) {}
    Failure failure;
};

// While it lives, the signals that end a job go to the program, so that we can still report.
class Runner {
public:
    // The latest run's output is kept in a file in `directory`.
    explicit Runner(const std::filesystem::path &directory);
    Runner(const Runner &) = delete;
    Runner &operator=(const Runner &) = delete;
    ~Runner();

    // Both throw RunError, whose message calls the run `which`. This one returns its seconds.
    double time(Launch launch, const std::string &which);
    // With statistics.
    void record(Launch launch, const std::string &which, const std::filesystem::path &logs);

private:
    double execute(Launch &launch, const std::string &which, const std::string &program);
    int wait(pid_t child);

    std::filesystem::path output_path_;
    sigset_t watched_{};
    sigset_t original_{};
    int caught_ = 0;
};

// Ours, without the library and without what would make it record.
Environment without_papifast();
// For PAPIFAST_MODE. A site that forbids user-space reads must not get them from us.
const char *fast_mode();
// A new directory, whose path starts with `prefix`.
std::filesystem::path make_unique_directory(const std::filesystem::path &prefix);
// TMPDIR, or its default.
std::filesystem::path temporary_files();

} // namespace papifast::compare
