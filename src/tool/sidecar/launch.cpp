#include "sidecar/launch.hpp"

#include "sidecar/layout.h"

#include <cerrno>
#include <climits>
#include <cstring>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace papifast {
namespace {

constexpr std::string_view library_name = "libpapifast.so";
constexpr const char *preload_separators = " :";
constexpr int cannot_run_status = 126;
constexpr int not_found_status = 127;

std::string real_path(const std::string &path) {
    char resolved[PATH_MAX];
    return realpath(path.c_str(), resolved) != nullptr ? resolved : "";
}

// The dynamic loader splits the list and expands these names, and has no way to quote them.
void check_expressible(const std::string &path) {
    for (const char *text :
         {" ", ":", "$ORIGIN", "${ORIGIN}", "$LIB", "${LIB}", "$PLATFORM", "${PLATFORM}"})
        if (path.find(text) != std::string::npos)
            throw std::runtime_error(fmt::format(
                "LD_PRELOAD cannot express the path '{}', because it contains {}; move or install "
                "papifast to a path without that",
                path,
                *text == ' '   ? "a space"
                : *text == ':' ? "a colon"
                               : text));
}

bool defines(const std::string &entry, std::string_view name) {
    return entry.starts_with(name) && entry[name.size()] == '=';
}

std::vector<char *> null_terminated(const std::vector<std::string> &strings) {
    std::vector<char *> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string &text : strings)
        pointers.push_back(const_cast<char *>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

void prepare_child(const Launch &launch, pid_t parent) {
    const int streams[] = {launch.input, launch.output, launch.error};
    for (int stream = 0; stream < 3; ++stream)
        if (streams[stream] >= 0 && dup2(streams[stream], stream) >= 0)
            fcntl(stream, F_SETFD, 0);
    if (launch.dies_with_parent && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
        raise(SIGKILL);
    alarm(launch.time_limit_seconds);
    if (launch.signal_mask)
        sigprocmask(SIG_SETMASK, &*launch.signal_mask, nullptr);
}

[[noreturn]] void fail(const char *action) {
    throw std::runtime_error(fmt::format("cannot {}: {}", action, std::strerror(errno)));
}

[[noreturn]] void fail_to_run(const std::string &name, int error) {
    std::string message = fmt::format("cannot run '{}': {}", name, std::strerror(error));
    if (error == ENOENT && access(name.c_str(), F_OK) == 0)
        message += name.find('/') == std::string::npos
                       ? fmt::format("; for the one in this directory, write ./{}", name)
                       : "; the file is there, so its interpreter is missing";
    throw LaunchError(message, error == ENOENT ? not_found_status : cannot_run_status);
}

} // namespace

std::string locate_library() {
    const std::string command = real_path("/proc/self/exe");
    if (command.empty())
        fail("find the library, since /proc/self/exe is unreadable");
    const std::string directory = command.substr(0, command.rfind('/'));
    for (const char *way : {PAPIFAST_BIN_TO_LIB, "../preload"}) {
        std::string path = real_path(fmt::format("{}/{}/{}", directory, way, library_name));
        if (!path.empty() && access(path.c_str(), R_OK) == 0) {
            check_expressible(path);
            return path;
        }
    }
    throw std::runtime_error(
        fmt::format("cannot find {} in {}/{}; install papifast again, or move its tree as a whole",
                    library_name, directory, PAPIFAST_BIN_TO_LIB));
}

Environment::Environment() {
    for (char **entry = environ; entry != nullptr && *entry != nullptr; ++entry)
        entries_.emplace_back(*entry);
}

std::optional<std::string> Environment::get(std::string_view name) const {
    for (const std::string &entry : entries_)
        if (defines(entry, name))
            return entry.substr(name.size() + 1);
    return std::nullopt;
}

void Environment::set(std::string_view name, std::string_view value) {
    std::string entry = fmt::format("{}={}", name, value);
    unset(name);
    entries_.push_back(std::move(entry));
}

void Environment::unset(std::string_view name) {
    std::erase_if(entries_, [name](const std::string &entry) { return defines(entry, name); });
}

void Environment::remove_papifast() {
    const std::string list = get("LD_PRELOAD").value_or("");
    std::string kept;
    for (std::size_t start = 0, end = 0; start < list.size(); start = end + 1) {
        end = std::min(list.find_first_of(preload_separators, start), list.size());
        const std::string path = list.substr(start, end - start);
        if (!path.empty() && path.substr(path.rfind('/') + 1) != library_name)
            kept += (kept.empty() ? "" : ":") + path;
    }
    if (kept.empty())
        unset("LD_PRELOAD");
    else
        set("LD_PRELOAD", kept);
}

void Environment::preload(const std::string &library) {
    remove_papifast();
    const auto others = get("LD_PRELOAD");
    set("LD_PRELOAD", others ? *others + ":" + library : library);
}

pid_t spawn(const Launch &launch) {
    const std::vector<char *> arguments = null_terminated(launch.arguments);
    const std::vector<char *> environment = null_terminated(launch.environment.entries());
    int failure[2]; // A successful exec closes it; a failed one sends errno.
    if (pipe2(failure, O_CLOEXEC) != 0)
        fail("create a pipe");
    const pid_t parent = getpid();
    const pid_t child = fork();
    int error = errno;
    if (child == 0) {
        prepare_child(launch, parent);
        execvpe(arguments[0], arguments.data(), environment.data());
        error = errno;
        _exit(write(failure[1], &error, sizeof error) > 0 ? cannot_run_status : not_found_status);
    }
    close(failure[1]);
    const bool failed = TEMP_FAILURE_RETRY(read(failure[0], &error, sizeof error)) > 0;
    close(failure[0]);
    errno = error;
    if (child < 0)
        fail("start a process");
    if (!failed)
        return child;

    wait_for(child);
    fail_to_run(launch.arguments[0], error);
}

void become(const Launch &launch) {
    const std::vector<char *> arguments = null_terminated(launch.arguments);
    const std::vector<char *> environment = null_terminated(launch.environment.entries());
    execvpe(arguments[0], arguments.data(), environment.data());
    fail_to_run(launch.arguments[0], errno);
}

int wait_for(pid_t child) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        fail("wait for the program");
    return status;
}

std::string describe_wait_status(int status) {
    if (WIFSIGNALED(status))
        return fmt::format("was killed by signal {} ({})", WTERMSIG(status),
                           strsignal(WTERMSIG(status)));
    return fmt::format("exited with status {}", WEXITSTATUS(status));
}

} // namespace papifast
