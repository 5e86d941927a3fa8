// papifast run: preloads the library, and stays beside the program while it records statistics.
#include "commands.hpp"
#include "input/settings.hpp"
#include "render/terminal.hpp"
#include "sidecar/launch.hpp"
#include "sidecar/session_logs.hpp"
#include "sidecar/sidecar.hpp"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace papifast {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t ns_per_second = 1'000'000'000;
constexpr const char *blanks = " \t\r\n";

std::string escaped(std::string_view text, std::string_view special, char escape) {
    std::string result;
    for (const char letter : text) {
        if (special.find(letter) != std::string_view::npos)
            result += escape;
        result += letter;
    }
    return result;
}

// Absolute, so that it holds for a program that changes directory. A leading variable may make it
// absolute by itself. The library drops blanks around a value, which the slashes prevent.
std::string stats_setting(const std::string &directory) {
    if (directory.empty())
        throw UsageError("--stats: the directory is empty; give one, such as logs");
    if (!is_stats_pattern(directory))
        throw UsageError(fmt::format(
            "--stats: in '{}', % must start %h, %p, %r or %q{{VAR}}; write %% for itself",
            directory));
    std::string setting = directory;
    char current[PAPIFAST_PATH_SIZE];
    if (!setting.starts_with('/') && !setting.starts_with("%q") && getcwd(current, sizeof current))
        setting = escaped(current, "%", '%') + "/" + setting;
    if (std::strchr(blanks, setting.back()) != nullptr)
        setting += '/';
    if (setting.size() >= PAPIFAST_PATH_SIZE)
        throw UsageError(
            fmt::format("--stats: the path is longer than {} bytes", PAPIFAST_PATH_SIZE - 1));
    return setting;
}

std::string new_session() {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return fmt::format("{:x}-{:x}", std::chrono::nanoseconds(now).count(), getpid());
}

// A background job that uses the terminal stops as a group, and that includes us.
sigset_t relayed_signals() {
    sigset_t signals;
    sigfillset(&signals);
    for (const int number : {SIGTTIN, SIGTTOU})
        sigdelset(&signals, number);
    return signals;
}

// What a terminal sends reaches the whole process group, except the hang-up of a session leader.
bool child_has_it_already(const siginfo_t &signal, pid_t child) {
    if (signal.si_code != SI_KERNEL)
        return signal.si_code > 0 || signal.si_pid == child || signal.si_pid == getpid();
    switch (signal.si_signo) {
    case SIGHUP:
    case SIGCONT:
        return getsid(0) != getpid() && getpgid(child) == getpgrp();
    case SIGINT:
    case SIGQUIT:
    case SIGTSTP:
    case SIGWINCH:
        return getpgid(child) == getpgrp();
    default:
        return false;
    }
}

void take_default_action(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    sigprocmask(SIG_BLOCK, &only, nullptr);
}

// So that a reader sees the end when the program closes its output, and a writer likewise.
void release_streams() {
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO})
        dup2(null, stream);
}

// Returns the child's wait status.
int supervise(pid_t child, Sidecar &sidecar, std::uint64_t interval_ns) {
    const sigset_t signals = relayed_signals();
    std::uint64_t next_sample = monotonic_ns() + interval_ns;
    for (int status = 0;;) {
        const pid_t ended = waitpid(child, &status, WNOHANG);
        if (ended == child)
            return status;
        if (ended < 0)
            throw std::runtime_error(fmt::format("lost the program: {}", std::strerror(errno)));
        if (monotonic_ns() >= next_sample) {
            sidecar.sample();
            next_sample += ((monotonic_ns() - next_sample) / interval_ns + 1) * interval_ns;
        }
        const std::uint64_t wait = next_sample - std::min(next_sample, monotonic_ns());
        const timespec timeout{static_cast<time_t>(wait / ns_per_second),
                               static_cast<long>(wait % ns_per_second)};
        siginfo_t signal{};
        const int number = sigtimedwait(&signals, &signal, &timeout);
        if (number <= 0 || number == SIGCHLD)
            continue;
        if (!child_has_it_already(signal, child))
            kill(child, number);
        if (number == SIGTERM)
            sidecar.save_provisionally();
        if (number == SIGTSTP)
            take_default_action(number);
    }
}

// A shell or launcher then sees what it would have seen of the program.
int end_like(int status) {
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    prctl(PR_SET_DUMPABLE, 0); // Our core must not replace the program's.
    std::signal(WTERMSIG(status), SIG_DFL);
    take_default_action(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

int run_beside(Launch &launch, const std::string &stats, std::chrono::nanoseconds interval) {
    const std::string session = new_session();
    launch.environment.set("PAPIFAST_SESSION", session);
    launch.dies_with_parent = true; // The only way to pass on SIGKILL.
    std::signal(SIGCHLD, SIG_DFL);  // If it is ignored, the child's status is thrown away.
    const sigset_t signals = relayed_signals();
    sigprocmask(SIG_BLOCK, &signals, &launch.signal_mask.emplace());
    const pid_t child = spawn(launch);
    release_streams();

    Sidecar sidecar(session, child);
    const int status = supervise(child, sidecar, interval.count());
    sidecar.finish(status);
    // A program that failed may not have come as far as its first call.
    if (status == 0 && !sidecar.saw_a_process() && !may_have_log(stats, session))
        warn(fmt::format("no process on this host started or read a PAPI event set that papifast "
                         "could see; 'papifast doctor {}' may tell why",
                         launch.arguments.front()));
    return end_like(status);
}

} // namespace

std::string tags_setting(const std::vector<std::string> &tags) {
    const std::string inherited = Environment().get("PAPIFAST_TAGS").value_or("");
    std::string setting = inherited.empty() ? "" : inherited + ","; // The last of a name counts.
    std::set<std::string> names;
    for (const std::string &tag : tags) {
        const auto equals = tag.find('=');
        if (equals == 0 || equals == std::string::npos)
            throw UsageError(fmt::format("--tag: '{}' is not NAME=VALUE, such as size=1024", tag));
        if (!names.insert(tag.substr(0, equals)).second)
            throw UsageError(fmt::format("--tag: {} is given twice", tag.substr(0, equals)));
        setting += escaped(tag, ",\\ \t\r\n", '\\') + ",";
    }
    if (setting.size() >= PAPIFAST_TAGS_SIZE)
        throw UsageError(
            fmt::format("--tag: the tags take more than {} bytes", PAPIFAST_TAGS_SIZE - 1));
    return setting;
}

int execute(const RunCommand &command) {
    if (command.program.empty())
        throw UsageError("give the program to run, as in 'papifast run -- ./app'");
    Launch launch{.arguments = command.program};
    Environment &environment = launch.environment;
    const std::string stats =
        command.stats ? stats_setting(*command.stats) : setting("PAPIFAST_STATS");
    if (command.stats)
        environment.set("PAPIFAST_STATS", stats);
    if (!command.tags.empty())
        environment.set("PAPIFAST_TAGS", tags_setting(command.tags));
    environment.preload(locate_library());
    try {
        if (!stats.empty())
            return run_beside(launch, stats, command.interval.value_or(1s));
        if (command.interval || !command.tags.empty())
            warn("nothing is recorded without --stats DIR, so --interval and --tag are unused");
        become(launch);
    } catch (const LaunchError &error) {
        warn(error.what());
        return error.status;
    }
}

} // namespace papifast
