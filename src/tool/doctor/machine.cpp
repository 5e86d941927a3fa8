#include "doctor/machine.hpp"

#include "input/settings.hpp"
#include "render/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <linux/magic.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace papifast::doctor {
namespace {

constexpr double kib = 1024;
constexpr double segment_bytes_per_thread = 256 * kib;
constexpr double events_per_thread = 8; // A full set; each event has one control page.

// The first line that starts with `prefix`, without it.
std::optional<std::string> find_line(const std::filesystem::path &file, std::string_view prefix) {
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);)
        if (line.starts_with(prefix))
            return line.substr(prefix.size());
    return std::nullopt;
}

std::optional<long> read_number(const std::filesystem::path &file, std::string_view prefix = "") {
    const auto line = find_line(file, prefix);
    return line ? std::optional(std::strtol(line->c_str(), nullptr, 10)) : std::nullopt;
}

// The CPUs that a job here could fill, with a thread on each.
double usable_cpus() {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0
               ? CPU_COUNT(&cpus)
               : static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
}

// At a perf_event_paranoid of 3 or more. `papi` is a version, or empty.
const char *who_refuses(long level, const std::string &papi) {
    const auto from = [&](const char *version) { return strverscmp(papi.c_str(), version) >= 0; };
    if (from("7.2.1"))
        return "From 3 up, this PAPI counts only for root, or with CAP_PERFMON or CAP_SYS_ADMIN.";
    if (from("7.2.0"))
        return "From 3 up, PAPI 7.2 refuses to count, even for root.";
    if (level == 3 && (from("5.6.0") || papi.empty()))
        return "At 3, PAPI 5.6 to 7.2 refuses to count, even for root.";
    return "Debian's and Ubuntu's kernels then deny perf events to ordinary users.";
}

class Machine {
public:
    Machine(const Trial &probed, const std::string &root) : probed_(probed), root_(root) {
        std::error_code missing;
        for (const auto &entry :
             std::filesystem::directory_iterator(root_ / "sys/bus/event_source/devices", missing))
            if (entry.path().filename() == "cpu" ||
                access((entry.path() / "cpus").c_str(), F_OK) == 0)
                core_pmus_.push_back(entry.path());
        std::sort(core_pmus_.begin(), core_pmus_.end());
    }

    [[nodiscard]] Finding perf_events() const {
        const char *id = "perf_events";
        const char *allow_it =
            "Allow perf_event_open in the container's seccomp profile (Docker and Podman: "
            "--cap-add PERFMON; systemd: SystemCallFilter=).";
        if (!probed_.has("software_errno"))
            return {id, Status::failure, "the probe " + probed_.failure,
                    "A sandbox ends processes that call perf_event_open.", allow_it};
        const int error = error_of("software");
        if (error == 0)
            return {id, Status::ok, "allowed"};
        const std::string value = fmt::format("denied ({})", std::strerror(error));
        const auto paranoid = sysctl("perf_event_paranoid");
        if (!paranoid)
            return {id, Status::failure, value, "This kernel has no perf events.",
                    "Use a kernel with CONFIG_PERF_EVENTS; gVisor and WSL 1 have none."};
        if (error == EACCES && *paranoid > 2)
            return {id, Status::failure, value, "perf_event_paranoid forbids them.",
                    "sysctl -w kernel.perf_event_paranoid=2"};
        if (read_number(root_ / "proc/self/status", "Seccomp:").value_or(0) != 0)
            return {id, Status::failure, value,
                    "A container or sandbox filters this process's system calls.", allow_it};
        return {id, Status::failure, value, "A security module or a limit refuses them.",
                "Look in the audit log for SELinux or AppArmor, and at ulimit -n."};
    }

    [[nodiscard]] Finding paranoid() const {
        const char *id = "perf_event_paranoid";
        const auto level = sysctl(id);
        if (!level)
            return {id, Status::failure, "missing", "PAPI does not start without this file.",
                    "Mount /proc, on a kernel with CONFIG_PERF_EVENTS."};
        const std::string value = std::to_string(*level);
        if (*level <= 2)
            return {id, Status::ok, value};
        // What this PAPI did settles it, since distributions patch both PAPI and the kernel.
        const bool papi_counts =
            probed_.has("papi_version") ? !probed_.has("papi_disabled") : *level != 3;
        const char *fix = "sysctl -w kernel.perf_event_paranoid=2";
        if (papi_counts && may_count())
            return {
                id, Status::warning, value,
                "This user may count; on Debian's and Ubuntu's kernels, ordinary users may not.",
                fix};
        return {id, Status::failure, value, who_refuses(*level, probed_.text("papi_version")), fix};
    }

    [[nodiscard]] Finding pmu() const {
        std::string names;
        for (const auto &pmu : core_pmus_)
            names += (names.empty() ? "" : ", ") + pmu.filename().string();
        if (may_count() ? error_of("hardware") == 0 : !names.empty())
            return {"pmu", Status::ok, names.empty() ? "present" : names};
        const char *detail = "Only software events count, so calls stay in the syscall tier.";
        if (!names.empty())
            return {"pmu", Status::warning,
                    fmt::format("{}: {}", names, std::strerror(error_of("hardware"))), detail,
                    "Look in dmesg for what holds or disables the counters."};
        if (in_virtual_machine())
            return {"pmu", Status::warning, "none in this virtual machine", detail,
                    "Turn the hypervisor's virtual PMU on (QEMU: -cpu host,pmu=on), or choose an "
                    "instance type that has one."};
        return {"pmu", Status::warning, "none", detail,
                "Look in dmesg for the PMU driver; a newer kernel may know this CPU."};
    }

    [[nodiscard]] Finding libpfm4() const {
        if (!probed_.has("libpfm4"))
            return {"libpfm4", Status::note, "not loaded", "The CPU's model was not checked.",
                    "Install libpfm4, or a PAPI that exports its own."};
        if (const std::string pmus = probed_.text("libpfm4"); !pmus.empty())
            return {"libpfm4", Status::ok, pmus};
        return {"libpfm4", Status::warning, "does not know this CPU",
                "PAPI has no hardware events without it.", "Use a newer libpfm4 and PAPI."};
    }

    [[nodiscard]] Finding hybrid() const {
        if (core_pmus_.size() < 2)
            return {"hybrid", Status::ok, "no"};
        std::string kinds;
        for (const auto &pmu : core_pmus_)
            kinds +=
                fmt::format("{}{} on CPUs {}", kinds.empty() ? "" : "; ", pmu.filename().c_str(),
                            find_line(pmu / "cpus", "").value_or("unknown"));
        return {"hybrid", Status::note, kinds,
                "An event counts on one kind of core only, with or without papifast.",
                "Pin measured threads to one kind, with taskset or the launcher."};
    }

    [[nodiscard]] Finding user_reads() const {
        if (const auto access = sysctl("perf_user_access"))
            return *access != 0
                       ? Finding{"perf_user_access", Status::ok, "1"}
                       : switched_off("perf_user_access", "sysctl -w kernel.perf_user_access=1");
        if (!is_x86())
            return switched_off("perf_user_access", "Use Linux 5.17 or later, with a PMU.",
                                "missing");
        std::string value = core_pmus_.empty() ? "no PMU, so no switch" : "readable by root only";
        for (const auto &pmu : core_pmus_) {
            const auto rdpmc = read_number(pmu / "rdpmc");
            if (rdpmc == 0)
                return switched_off("rdpmc", fmt::format("echo 1 > {}/rdpmc", pmu.c_str()));
            if (rdpmc)
                value = std::to_string(*rdpmc);
        }
        if (value.size() == 1 || core_pmus_.empty())
            return {"rdpmc", Status::ok, value};
        return {"rdpmc", Status::note, value, "The tier below shows whether it is on.",
                fmt::format("If it is not: echo 1 > {}/rdpmc", core_pmus_.front().c_str())};
    }

    // A user may lock perf_event_mlock_kb for each CPU, and then each process its RLIMIT_MEMLOCK.
    [[nodiscard]] Finding locked_memory() const {
        const char *id = "perf_event_mlock_kb";
        const auto limit = sysctl(id);
        if (!limit)
            return {id, Status::ok, "missing"};
        const double page = getpagesize();
        const double pages = std::floor(static_cast<double>(*limit) * kib / page);
        const std::string value = fmt::format("{} (room for {} events a CPU)", *limit, pages);
        if (pages >= events_per_thread)
            return {id, Status::ok, value};
        rlimit own{};
        getrlimit(RLIMIT_MEMLOCK, &own);
        const bool covered =
            static_cast<double>(own.rlim_cur) >= events_per_thread * usable_cpus() * page;
        return {id, covered ? Status::note : Status::warning, value,
                "Once this and ulimit -l are used up, a user's sets fall to the syscall tier.",
                fmt::format("sysctl -w kernel.{}={}", id, 129 * page / kib)};
    }

    [[nodiscard]] Finding watchdog() const {
        if (sysctl("nmi_watchdog").value_or(0) == 0)
            return {"nmi_watchdog", Status::ok, "0"};
        return {"nmi_watchdog", Status::note, "1", "It takes one counter from every event set.",
                "sysctl -w kernel.nmi_watchdog=0"};
    }

private:
    static Finding switched_off(const char *id, const std::string &fix, const char *value = "0") {
        return {id, Status::warning, value,
                "User-space reads are off, so calls stay in the syscall tier.", fix};
    }
    [[nodiscard]] std::optional<long> sysctl(const char *name) const {
        return read_number(root_ / "proc/sys/kernel" / name);
    }
    [[nodiscard]] int error_of(const std::string &kind) const {
        return static_cast<int>(probed_.number(kind + "_errno"));
    }
    [[nodiscard]] bool may_count() const {
        return probed_.has("hardware_errno") && error_of("software") == 0;
    }
    [[nodiscard]] bool is_x86() const {
        return find_line(root_ / "proc/cpuinfo", "flags").has_value();
    }
    [[nodiscard]] bool in_virtual_machine() const {
        const std::string flags = find_line(root_ / "proc/cpuinfo", "flags").value_or("");
        const std::string board =
            find_line(root_ / "sys/firmware/devicetree/base/compatible", "").value_or("") +
            find_line(root_ / "sys/class/dmi/id/product_name", "").value_or("");
        return flags.find(" hypervisor") != std::string::npos ||
               strcasestr(board.c_str(), "virt") != nullptr ||
               find_line(root_ / "sys/hypervisor/type", "").has_value();
    }

    const Trial &probed_;
    std::filesystem::path root_;
    std::vector<std::filesystem::path> core_pmus_;
};

Finding check_tmpfs() {
    const std::string directory = default_segment_directory();
    const char *fix = "Enlarge it (Docker: --shm-size), or set PAPIFAST_SEGMENTS to a writable "
                      "directory on tmpfs.";
    struct statfs space {};
    if (statfs(directory.c_str(), &space) != 0 || access(directory.c_str(), W_OK | X_OK) != 0)
        return {"tmpfs", Status::warning, fmt::format("{}: {}", directory, std::strerror(errno)),
                "Statistics cannot be recorded.", fix};
    if (space.f_type != TMPFS_MAGIC)
        return {"tmpfs", Status::warning, directory + " is not on tmpfs",
                "Statistics need memory that is never written back to a disk.", fix};
    if (space.f_blocks == 0)
        return {"tmpfs", Status::ok, "no size limit in " + directory};
    const double room = static_cast<double>(space.f_bavail) * static_cast<double>(space.f_bsize);
    const double needed = segment_bytes_per_thread * (usable_cpus() + 1);
    const std::string value = fmt::format("{} free in {}", format_bytes(room), directory);
    if (room >= needed)
        return {"tmpfs", Status::ok, value};
    return {"tmpfs", Status::warning, value,
            fmt::format("Statistics for a thread on each CPU need {}.", format_bytes(needed)), fix};
}

Finding check_settings() {
    for (const auto &[name, slow] : {std::pair{"PAPIFAST_MODE", "off"},
                                     {"PAPIFAST_MODE", "verify"},
                                     {"PAPIFAST_MODE", "syscall"},
                                     {"PAPIFAST_STOP", "real"}})
        if (setting_is(name, slow))
            return {"settings", Status::warning, fmt::format("{}={}", name, slow),
                    "Programs in this environment lose speed. The self-test ignores the setting.",
                    fmt::format("unset {}", name)};
    if (setting_is_off("PAPIFAST_PATCH"))
        return {"settings", Status::warning, "PAPIFAST_PATCH=off",
                "libpapi.a and calls through a dlopen handle gain little or nothing. The self-test "
                "ignores the setting.",
                "unset PAPIFAST_PATCH"};
    return {"settings", Status::ok, "none that slows papifast"};
}

} // namespace

Findings check_machine(const Trial &probed, const std::string &root) {
    const Machine machine(probed, root);
    return {machine.perf_events(),   machine.paranoid(), machine.pmu(),
            machine.libpfm4(),       machine.hybrid(),   machine.user_reads(),
            machine.locked_memory(), machine.watchdog(), check_tmpfs(),
            check_settings()};
}

} // namespace papifast::doctor
