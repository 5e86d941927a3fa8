#include "support.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>

namespace support {
namespace {

constexpr useconds_t poll_interval = 1000;

int checked(int result, const std::string &what) {
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

double now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

std::string descriptor_path(int descriptor) {
    return "/proc/self/fd/" + std::to_string(descriptor);
}

// Unlike a pipe, a file in memory never blocks the child, so nobody has to drain it.
int memory_file(const std::string &content, int flags) {
    const int descriptor = checked(memfd_create("stream", MFD_CLOEXEC), "memfd_create");
    write_file(descriptor_path(descriptor), content);
    fcntl(descriptor, F_SETFL, flags);
    return descriptor;
}

Arguments child_environment(const Environment &wanted) {
    // Which uncore PMUs PAPI finds depends on the host, and with some, 7.0 dies in a second init.
    Environment additions =
        Environment{{"LIBPFM_DISABLED_PMUS", "unc,rapl,_l3,_nb,tx2_,hisi_sccl"}} + wanted;
    // A test's directories go in front of those in which test/run may have put a newer libpfm4.
    const auto search_path = additions.find("LD_LIBRARY_PATH");
    const char *inherited = getenv("LD_LIBRARY_PATH");
    if (inherited != nullptr && search_path != additions.end() && !search_path->second.empty())
        search_path->second.append(":").append(inherited);
    Arguments entries;
    for (char **entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        const std::string name = text.substr(0, text.find('='));
        const bool ours = name == "LD_PRELOAD" || name.starts_with("PAPI") ||
                          name.starts_with("LIBPFM_") || name.starts_with("SIMPMU_");
        if (!ours && !additions.contains(name))
            entries.push_back(text);
    }
    for (const auto &[name, value] : additions)
        entries.push_back(std::string(name).append("=").append(value));
    return entries;
}

std::vector<char *> pointers(const Arguments &strings) {
    std::vector<char *> result(strings.size() + 1, nullptr);
    for (size_t i = 0; i < strings.size(); ++i)
        result[i] = const_cast<char *>(strings[i].c_str());
    return result;
}

Rig probe_rig(const std::string &name, const Arguments &events, const Environment &stock) {
    Rig rig{name, "", events, stock, stock};
    rig.fast["LD_PRELOAD"] = library_path();
    if (stock.contains("LD_PRELOAD"))
        rig.fast["LD_PRELOAD"] += ":" + stock.at("LD_PRELOAD");

    Arguments arguments = events;
    arguments.insert(arguments.begin(), build_path("test/rigs/probe"));
    const Outcome outcome = run({arguments, stock});
    if (outcome.status == 1)
        rig.unavailable = outcome.out;
    else if (!outcome.ok()) // A broken rig must fail its tests, not skip them.
        throw std::runtime_error("the probe of the " + name + " rig ended with status " +
                                 std::to_string(outcome.status) + ": " + outcome.err);
    return rig;
}

} // namespace

Environment operator+(Environment base, const Environment &overrides) {
    for (const auto &[name, value] : overrides)
        base[name] = value;
    return base;
}

std::ostream &operator<<(std::ostream &stream, const Outcome &outcome) {
    const auto tail = [](const std::string &text) {
        return text.substr(text.size() - std::min<size_t>(text.size(), 3000));
    };
    return stream << (outcome.timed_out ? "timed out, " : "") << "status " << outcome.status
                  << "\n--- stdout\n"
                  << tail(outcome.out) << "--- stderr\n"
                  << tail(outcome.err);
}

Process::Process(const Command &command)
    : out_(memory_file("", O_APPEND)), err_(memory_file("", O_APPEND)),
      deadline_(now() + command.timeout_seconds) {
    const int input = memory_file(command.input, 0);
    const Arguments environment = child_environment(command.environment);
    const auto argv = pointers(command.arguments);
    const auto envp = pointers(environment);

    pid_ = checked(fork(), "fork");
    if (pid_ == 0) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(input, STDIN_FILENO);
        dup2(out_, STDOUT_FILENO);
        dup2(err_, STDERR_FILENO);
        if (command.directory.empty() || chdir(command.directory.c_str()) == 0)
            execvpe(argv[0], argv.data(), envp.data());
        perror(argv[0]);
        _exit(127);
    }
    setpgid(pid_, pid_);
    close(input);
}

Process::~Process() {
    if (pid_ > 0) {
        kill(-pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    close(out_);
    close(err_);
}

void Process::signal(int number) const {
    if (pid_ > 0)
        kill(pid_, number);
}

// Leaves the child unreaped, so that its number still names our process group.
bool Process::ended() const {
    siginfo_t info{};
    return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool Process::await_output(const std::string &text) const {
    for (;; usleep(poll_interval)) {
        const bool last_look = ended() || now() > deadline_;
        if (contains(read_file(descriptor_path(out_)), text) ||
            contains(read_file(descriptor_path(err_)), text))
            return true;
        if (last_look)
            return false;
    }
}

Outcome Process::wait() {
    if (pid_ <= 0)
        throw std::logic_error("the process was already waited for");
    Outcome outcome;
    while (!ended() && now() < deadline_)
        usleep(poll_interval);
    outcome.timed_out = !ended();
    kill(-pid_, SIGKILL);

    int status = 0;
    rusage usage{};
    checked(wait4(pid_, &status, 0, &usage), "wait4");
    pid_ = -1;
    outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome.status = outcome.signal != 0 ? 128 + outcome.signal : WEXITSTATUS(status);
    outcome.peak_kib = usage.ru_maxrss;
    outcome.out = read_file(descriptor_path(out_));
    outcome.err = read_file(descriptor_path(err_));
    return outcome;
}

Outcome run(const Command &command) {
    return Process(command).wait();
}

TempDir::TempDir(const std::string &parent)
    : path_((parent.empty() ? std::filesystem::temp_directory_path().string() : parent) +
            "/papifast-test-XXXXXX") {
    checked(mkdtemp(path_.data()) != nullptr ? 0 : -1, path_);
}

TempDir::~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::string &path) {
    const std::ifstream file(path, std::ios::binary);
    checked(file ? 0 : -1, path);
    std::ostringstream content;
    content << file.rdbuf();
    return content.str();
}

void write_file(const std::string &path, const std::string &content) {
    std::ofstream file(path, std::ios::binary);
    checked(file << content << std::flush ? 0 : -1, path);
}

std::vector<std::string> list_directory(const std::string &path) {
    std::vector<std::string> names;
    std::error_code missing;
    for (const auto &entry : std::filesystem::directory_iterator(path, missing))
        names.push_back(entry.path());
    std::sort(names.begin(), names.end());
    return names;
}

std::vector<std::string> lines(const std::string &text) {
    std::vector<std::string> result;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);)
        result.push_back(line);
    return result;
}

bool contains(const std::string &text, const std::string &part) {
    return text.find(part) != std::string::npos;
}

int occurrences(const std::string &text, const std::string &part) {
    int count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
        ++count;
    return count;
}

bool on_path(const std::string &program) {
    return run({{"sh", "-c", "command -v \"$0\"", program}}).ok();
}

std::string source_path(const std::string &relative) {
    return SOURCE_ROOT "/" + relative;
}

std::string build_path(const std::string &relative) {
    return BUILD_ROOT "/" + relative;
}

std::string cache_path(const std::string &relative) {
    const char *cache = getenv("XDG_CACHE_HOME");
    if (cache != nullptr && *cache != '\0')
        return cache + ("/papifast/" + relative);
    const char *home = getenv("HOME");
    return (home != nullptr ? home : "") + ("/.cache/papifast/" + relative);
}

std::string library_path() {
    return build_path("src/preload/libpapifast.so");
}

std::string tool_path() {
    return build_path("src/tool/papifast");
}

std::string simulator_path() {
    return build_path("test/rigs/simpmu/libsimpmu.so");
}

bool is_required(const std::string &rig) {
    const char *names = getenv("REQUIRED_RIGS");
    return names != nullptr && contains(std::string(" ") + names + " ", " " + rig + " ");
}

const Rig &software_rig() {
    static const Rig rig = probe_rig("software", {"perf::PAGE-FAULTS", "perf::TASK-CLOCK"}, {});
    return rig;
}

const Rig &simulated_rig() {
    static const Rig rig =
        std::filesystem::exists(simulator_path())
            ? probe_rig("simulated", {"PAPI_TOT_INS", "PAPI_TOT_CYC"},
                        {{"LD_PRELOAD", simulator_path()}, {"LIBPFM_FORCE_PMU", "skl"}})
            : Rig{"simulated", "the simulated PMU is built for x86-64 only", {}, {}, {}};
    return rig;
}

const Rig &hardware_rig() {
    static const Rig rig = probe_rig("hardware", {"PAPI_TOT_INS", "PAPI_TOT_CYC"}, {});
    return rig;
}

} // namespace support
