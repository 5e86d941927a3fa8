#include "compare/gather.hpp"

#include "compare/sources.hpp"
#include "input/settings.hpp"
#include "render/terminal.hpp"
#include "sidecar/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sys/wait.h>
#include <unistd.h>

namespace papifast::compare {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

[[noreturn]] void fail_to_write(const fs::path &path, const std::string &cause) {
    throw std::runtime_error(
        fmt::format("cannot write {}: {}; choose another place with --keep", path.string(), cause));
}

class Descriptor {
public:
    Descriptor(const fs::path &path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {
        if (fd_ < 0)
            fail_to_write(path, std::strerror(errno));
    }
    Descriptor(const Descriptor &) = delete;
    Descriptor &operator=(const Descriptor &) = delete;
    ~Descriptor() { close(fd_); }

    [[nodiscard]] int get() const { return fd_; }

private:
    int fd_;
};

// Holds back the signals that end a job, so that the program gets them and we can still report.
class Interruptions {
public:
    Interruptions() {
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
    Interruptions(const Interruptions &) = delete;
    Interruptions &operator=(const Interruptions &) = delete;
    ~Interruptions() { sigprocmask(SIG_SETMASK, &original_, nullptr); }

    [[nodiscard]] const sigset_t &original_mask() const { return original_; }
    [[nodiscard]] int caught() const { return caught_; }

    int wait(pid_t child) {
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

private:
    sigset_t watched_{};
    sigset_t original_{};
    int caught_ = 0;
};

fs::path make_directory(const std::string &wanted) {
    if (wanted.empty()) {
        const char *parent = std::getenv("TMPDIR");
        std::string name =
            fs::path(parent && *parent ? parent : "/tmp") / "papifast-compare-XXXXXX";
        if (!mkdtemp(name.data()))
            fail_to_write(name, std::strerror(errno));
        return name;
    }
    std::error_code error;
    fs::create_directories(wanted, error);
    if (error)
        fail_to_write(wanted, error.message());
    if (!fs::is_empty(wanted))
        fail_to_write(wanted, "it is not empty");
    return wanted;
}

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

class Gatherer {
public:
    explicit Gatherer(const Plan &plan) : plan_(plan), root_(make_directory(plan.directory)) {
        result_.directory = root_;
        result_.stock = root_ / "stock";
        result_.fast = root_ / "fast";
        fs::create_directory(result_.stock);
        fs::create_directory(result_.fast);
    }

    Gathered run() {
        try {
            Progress progress("Running stock and fast", plan_.runs);
            for (round_ = 1; round_ <= plan_.runs; ++round_) {
                run_round();
                progress.advance();
            }
        } catch (const std::runtime_error &error) {
            result_.failure = error.what();
        }
        result_.interrupted_by = interruptions_.caught();
        return result_;
    }

private:
    // The order alternates, so that neither side always follows the other or gains from a drift.
    void run_round() {
        const bool fast_first = round_ % 2 == 0;
        for (const bool fast : {fast_first, !fast_first})
            time_one(fast);
        ++result_.timed_rounds;
        if (plan_.times_only || (round_ > 1 && !result_.saw_papi))
            return;
        for (const bool fast : {fast_first, !fast_first})
            record_one(fast);
    }

    [[nodiscard]] fs::path side(bool fast) const { return fast ? result_.fast : result_.stock; }

    static Environment without_papifast() {
        Environment environment;
        environment.remove_papifast();
        environment.unset("PAPIFAST_STATS");
        environment.unset("PAPIFAST_SESSION");
        return environment;
    }

    // A site that forbids user-space reads must not get them from a comparison.
    static const char *fast_mode() {
        return setting_is("PAPIFAST_MODE", "syscall") ? "syscall" : "fast";
    }

    void time_one(bool fast) {
        Launch launch{plan_.program, without_papifast()};
        if (fast) {
            launch.environment.preload(library_);
            launch.environment.set("PAPIFAST_MODE", fast_mode());
        }
        const double seconds = execute(launch, fast ? "fast" : "stock");
        const fs::path path = side(fast) / run_times_file;
        if (!(std::ofstream(path, std::ios::app) << fmt::format("{:.9f}\n", seconds) << std::flush))
            fail_to_write(path, std::strerror(errno));
    }

    void record_one(bool fast) {
        // A run that fails must not count, so its logs get their place only afterwards.
        const fs::path pending = root_ / "last-run";
        // The sidecar collects from processes that end without running their exit handlers.
        Launch launch{{"/proc/self/exe", "run", "--stats", as_pattern(pending), "--"},
                      without_papifast()};
        launch.arguments.insert(launch.arguments.end(), plan_.program.begin(), plan_.program.end());
        launch.environment.set("PAPIFAST_MODE", fast ? fast_mode() : "off");
        execute(launch, fast ? "fast, with statistics" : "stock, with statistics");
        if (fs::exists(pending) && !fs::is_empty(pending)) {
            fs::rename(pending, side(fast) / fmt::format("run-{:03}", round_));
            result_.saw_papi = true;
        }
    }

    double execute(Launch &launch, std::string_view which) {
        const fs::path output_path = root_ / "last-output.txt";
        const Descriptor input("/dev/null", O_RDONLY);
        const Descriptor output(output_path, O_WRONLY | O_CREAT | O_TRUNC);
        launch.input = input.get();
        launch.output = launch.error = output.get();
        launch.signal_mask = interruptions_.original_mask();
        launch.dies_with_parent = true;
        const Clock::time_point start = Clock::now();
        const int status = interruptions_.wait(spawn(launch));
        const std::chrono::duration<double> elapsed = Clock::now() - start;
        if (interruptions_.caught() != 0)
            throw std::runtime_error(
                fmt::format("interrupted in run {} of {}", round_, plan_.runs));
        if (status != 0) {
            result_.last_output = last_lines(output_path);
            throw std::runtime_error(fmt::format("run {} of {} ({}) failed: {} {}", round_,
                                                 plan_.runs, which, plan_.program.front(),
                                                 describe_wait_status(status)));
        }
        return elapsed.count();
    }

    const Plan &plan_;
    const std::string library_ = locate_library();
    fs::path root_;
    Interruptions interruptions_;
    std::size_t round_ = 0;
    Gathered result_;
};

} // namespace

Gathered gather(const Plan &plan) {
    return Gatherer(plan).run();
}

} // namespace papifast::compare
