#include "compare/runner.hpp"

#include "input/settings.hpp"
#include "render/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <sys/wait.h>
#include <unistd.h>

namespace papifast::compare {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

[[noreturn]] void fail_to_write(const fs::path &path) {
    throw std::runtime_error(fmt::format("cannot write {}: {}; choose another place for it",
                                         path.string(), std::strerror(errno)));
}

class Descriptor {
public:
    Descriptor(const fs::path &path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {
        if (fd_ < 0)
            fail_to_write(path);
    }
    Descriptor(const Descriptor &) = delete;
    Descriptor &operator=(const Descriptor &) = delete;
    ~Descriptor() { close(fd_); }

    [[nodiscard]] int get() const { return fd_; }

private:
    int fd_;
};

// PAPIFAST_STATS is a pattern, and the program may change directory.
std::string as_pattern(const fs::path &directory) {
    std::string pattern;
    for (const char c : fs::absolute(directory).string())
        pattern.append(c == '%' ? 2 : 1, c);
    return pattern;
}

std::vector<std::string> last_lines(const fs::path &path) {
    constexpr std::streamoff most_bytes = 2000;
    constexpr std::size_t most_lines = 10;
    std::ifstream file(path, std::ios::ate);
    file.seekg(std::max<std::streamoff>(0, std::streamoff(file.tellg()) - most_bytes));
    std::vector<std::string> lines;
    for (std::string line; std::getline(file, line);) {
        if (lines.size() == most_lines)
            lines.erase(lines.begin());
        lines.push_back(line);
    }
    return lines;
}

} // namespace

int Failure::report(int trouble_status) const {
    warn(cause);
    for (const std::string &line : last_output)
        warn("  | " + line);
    return interrupted_by != 0 ? 128 + interrupted_by : trouble_status;
}

Runner::Runner(const fs::path &directory) : output_path_(directory / "last-output.txt") {
    sigemptyset(&watched_);
    sigaddset(&watched_, SIGCHLD);
    std::signal(SIGCHLD, SIG_DFL);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction action {};
        if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&watched_, number);
    }
    sigprocmask(SIG_BLOCK, &watched_, &original_);
}

// A signal that came after the last run has nothing left to stop, and must not cost the results.
Runner::~Runner() {
    const timespec at_once{};
    while (sigtimedwait(&watched_, nullptr, &at_once) > 0) {
    }
    sigprocmask(SIG_SETMASK, &original_, nullptr);
}

double Runner::time(Launch launch, const std::string &which) {
    return execute(launch, which, launch.arguments.front());
}

// The sidecar collects from processes that end without running their exit handlers.
void Runner::record(Launch launch, const std::string &which, const fs::path &logs) {
    const std::string program = launch.arguments.front();
    launch.arguments.insert(launch.arguments.begin(),
                            {"/proc/self/exe", "run", "--stats", as_pattern(logs), "--"});
    execute(launch, which, program);
}

double Runner::execute(Launch &launch, const std::string &which, const std::string &program) {
    const Descriptor input("/dev/null", O_RDONLY);
    const Descriptor output(output_path_, O_WRONLY | O_CREAT | O_TRUNC);
    launch.input = input.get();
    launch.output = launch.error = output.get();
    launch.signal_mask = original_;
    launch.dies_with_parent = true;
    const Clock::time_point start = Clock::now();
    const int status = wait(spawn(launch));
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    if (caught_ != 0)
        throw RunError({"interrupted in " + which, {}, caught_});
    if (status != 0)
        throw RunError(
            {fmt::format("{} failed: {} {}", which, program, describe_wait_status(status)),
             last_lines(output_path_)});
    return elapsed.count();
}

int Runner::wait(pid_t child) {
    int status = 0;
    do {
        const int number = sigwaitinfo(&watched_, nullptr);
        if (number > 0 && number != SIGCHLD) {
            kill(child, caught_ != 0 ? SIGKILL : number);
            caught_ = number;
        }
    } while (waitpid(child, &status, WNOHANG) == 0);
    return status;
}

Environment without_papifast() {
    Environment environment;
    environment.remove_papifast();
    for (const char *name : {"PAPIFAST_STATS", "PAPIFAST_SESSION", "PAPIFAST_SWEEP"})
        environment.unset(name);
    return environment;
}

const char *fast_mode() {
    return setting_is("PAPIFAST_MODE", "syscall") ? "syscall" : "fast";
}

fs::path make_unique_directory(const fs::path &prefix) {
    std::string name = prefix.string() + "XXXXXX";
    if (!mkdtemp(name.data()))
        fail_to_write(name);
    return name;
}

fs::path temporary_files() {
    const char *parent = std::getenv("TMPDIR");
    return parent && *parent ? parent : "/tmp";
}

} // namespace papifast::compare
