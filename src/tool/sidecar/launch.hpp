// Finding libpapifast.so, and starting programs with or without it.
#pragma once

#include <csignal>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <sys/types.h>
#include <vector>

namespace papifast {

// The absolute path of the library that was built or installed with this command. Throws if it is
// missing, or if LD_PRELOAD cannot express its path; the message has the fix.
std::string locate_library();

// A copy of this process's environment, to change for a child.
class Environment {
public:
    Environment();

    [[nodiscard]] std::optional<std::string> get(std::string_view name) const;
    void set(std::string_view name, std::string_view value);
    void unset(std::string_view name);
    // Takes every libpapifast.so out of LD_PRELOAD, and keeps the rest.
    void remove_papifast();
    // The same, then adds `library` last: sanitizers and tracers need to come first.
    void preload(const std::string &library);

    [[nodiscard]] const std::vector<std::string> &entries() const { return entries_; }

private:
    std::vector<std::string> entries_;
};

struct Launch {
    std::vector<std::string> arguments; // The first is looked up in PATH.
    Environment environment = {};
    // Descriptors for the standard streams; -1 leaves ours.
    int input = -1;
    int output = -1;
    int error = -1;
    std::optional<sigset_t> signal_mask = {}; // Ours, if there is none.
    bool dies_with_parent = false;
    unsigned time_limit_seconds = 0; // Then it gets SIGALRM; 0 is no limit.
};

// The program could not be started. `status` is env(1)'s: 127 if it was not found, or else 126.
struct LaunchError : std::runtime_error {
    LaunchError(const std::string &message, int status) : runtime_error(message), status(status) {}
    int status;
};

// Returns once the program runs.
pid_t spawn(const Launch &launch);
// Becomes the program. Only the arguments and the environment apply.
[[noreturn]] void become(const Launch &launch);
// Waits for the child's end, and returns its wait status.
int wait_for(pid_t child);
// "exited with status 3", "was killed by signal 11 (Segmentation fault)"
std::string describe_wait_status(int status);

} // namespace papifast
