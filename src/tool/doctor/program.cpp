#include "doctor/program.hpp"

#include "doctor/dependencies.hpp"
#include "doctor/messages.hpp"
#include "input/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace papifast::doctor {
namespace {

#ifdef __aarch64__
constexpr const char *own_architecture = "arm64";
#else
constexpr const char *own_architecture = "x86-64";
#endif
constexpr const char *papi_id = "program_papi";

// The real path, which is also what the loader takes $ORIGIN from.
std::string locate_program(const std::string &name) {
    std::string path = name;
    const char *search = std::getenv("PATH");
    if (name.find('/') == std::string::npos && search != nullptr) {
        std::istringstream directories(search + std::string(":"));
        for (std::string directory; std::getline(directories, directory, ':');) {
            const auto candidate = std::filesystem::path(directory) / name;
            std::error_code ignored;
            if (is_regular_file(candidate, ignored) && access(candidate.c_str(), X_OK) == 0) {
                path = candidate;
                break;
            }
        }
    }
    if (access(path.c_str(), R_OK) != 0)
        throw std::runtime_error(fmt::format("cannot read the program '{}': {}; give its path",
                                             name, std::strerror(errno)));
    if (!std::filesystem::is_regular_file(path))
        throw std::runtime_error(fmt::format("'{}' is not a file; name the executable", name));
    return std::filesystem::canonical(path);
}

Finding check_script(const std::string &path) {
    std::string start(256, '\0');
    std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
    if (!start.starts_with("#!"))
        throw std::runtime_error(fmt::format(
            "'{}' is not an intact ELF executable, shared library or script; name the executable",
            path));
    const std::string first_line = start.substr(0, start.find_first_of(std::string("\n\0", 2)));
    return {"program", Status::note, fmt::format("{} is a script ({})", path, first_line),
            "The preload passes on to whatever it starts or imports.",
            "Run doctor on the executable or module that calls PAPI."};
}

Finding check_architecture(const ElfFile &program) {
    if (program.architecture == own_architecture)
        return {"architecture", Status::ok, program.architecture};
    return {"architecture", Status::failure, program.architecture,
            fmt::format("This papifast is for {}; the loader ignores it.", own_architecture),
            "Use a papifast built for the program's machine (x86-64 or arm64), or rebuild it."};
}

Finding check_linking(const ElfFile &program, const Dependencies &dependencies) {
    if (program.is_static)
        return {"linking", Status::failure, "static", "Nothing can be preloaded into it.",
                "Link again without -static; libpapi.a can stay."};
    if (program.uses_musl())
        return {"linking", Status::failure, "dynamic, with musl", "This papifast needs glibc.",
                "Link again with glibc."};
    if (!dependencies.refusal.empty())
        return {"linking", Status::failure, "refused by the loader", dependencies.refusal,
                "Build or copy the program, or the library that the loader names, again."};
    if (!dependencies.missing.empty())
        return {"linking", Status::failure, "needs " + dependencies.missing.front(),
                "The loader would not find that library, so the program cannot start.",
                "Load the modules that the job loads, or set LD_LIBRARY_PATH."};
    if (program.has_auditors)
        return {
            "linking", Status::note, "dynamic, with an auditor",
            "Its libraries were not checked: to list them, the loader would run the auditor.",
            "Run doctor on the library that calls PAPI, or the program with PAPIFAST_VERBOSE=1."};
    return {"linking", Status::ok, "dynamic"};
}

// Any of these puts the loader in secure-execution mode, for some user if not for this one.
Finding check_privileges(const std::string &path) {
    struct stat file {};
    struct statvfs mount {};
    const bool honoured = stat(path.c_str(), &file) == 0 && statvfs(path.c_str(), &mount) == 0 &&
                          (mount.f_flag & ST_NOSUID) == 0;
    const auto privileged = [](const char *value, const char *removal) {
        return Finding{
            "privileges", Status::failure, value,
            "The loader ignores LD_PRELOAD for a user who gains privileges by starting it.",
            fmt::format("Remove it ({}); counting needs none with perf_event_paranoid at 2. Or "
                        "link the program with -lpapifast before -lpapi.",
                        removal)};
    };
    if (honoured && (file.st_mode & S_ISUID) != 0)
        return privileged("setuid", "chmod u-s");
    if (honoured && (file.st_mode & S_ISGID) != 0 && (file.st_mode & S_IXGRP) != 0)
        return privileged("setgid", "chmod g-s");
    if (honoured && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0)
        return privileged("file capabilities", "setcap -r");
    return {"privileges", Status::ok, "none"};
}

bool links_papifast_first(const ElfFile &program) {
    for (const std::string &name : program.needed)
        if (name.starts_with("libpapi"))
            return name.starts_with("libpapifast.so");
    return false;
}

// Each after those that it needs, and found where the program would find it, as by its RPATH.
void add_with_needs(std::vector<std::string> &paths, const ElfFile &file,
                    std::vector<ElfFile> &unused) {
    for (const std::string &name : file.needed) {
        const auto found = std::find_if(unused.begin(), unused.end(), [&](const ElfFile &library) {
            return library.soname == name;
        });
        if (found == unused.end())
            continue;
        const ElfFile needed = *found;
        unused.erase(found);
        add_with_needs(paths, needed, unused);
    }
    paths.push_back(file.path);
}

// Whatever its name, a library that exports PAPI is a shared PAPI.
bool is_shared_papi(const ElfFile &file) {
    return file.is_library() && file.exports_papi;
}

Papi as_papi(const ElfFile &file, std::vector<ElfFile> libraries) {
    Papi papi;
    papi.name = std::filesystem::canonical(file.path);
    if (!is_shared_papi(file)) {
        papi.name = "libpapi.a in " + papi.name;
        papi.functions = file.papi_functions;
    }
    if (file.is_library())
        add_with_needs(papi.libraries, file, libraries);
    else
        papi.program = file.path;
    return papi;
}

Finding not_tried(const std::string &papi_name, const std::string &why) {
    return {papi_id, Status::note, papi_name, fmt::format("It was not tried: {}.", why),
            "Run the program with PAPIFAST_VERBOSE=1."};
}

// Nothing if it can be tried.
std::optional<Finding> obstacle(const ElfFile &file, const std::string &name, bool preloadable) {
    if (!preloadable)
        return Finding{papi_id, Status::failure, name,
                       "The preload does not enter this program, so it runs as stock.",
                       "Mend the failure above."};
    if (!file.exports_papi && !file.papi_functions.contains("PAPI_start"))
        return Finding{papi_id, Status::failure, name + ", stripped",
                       "Without symbols its PAPI cannot be found, so it runs as stock.",
                       "Keep the symbols (strip --strip-debug does), or link against libpapi.so."};
    if (!file.is_library() && (!file.starts_in_libc || file.has_auditors))
        return not_tried(name, "that would run the program or its auditor");
    return std::nullopt;
}

void add_papi_copy(Program &result, const ElfFile &file, const Dependencies &dependencies,
                   bool preloadable) {
    const Papi papi = as_papi(file, dependencies.libraries);
    if (const auto finding = obstacle(file, papi.name, preloadable))
        result.findings.push_back(*finding);
    else if (result.papi)
        result.findings.push_back(not_tried(papi.name, "papifast serves one PAPI in a process"));
    else
        result.papi = papi;
}

void add_papi_use(Program &result, const ElfFile &program, const Dependencies &dependencies,
                  bool preloadable) {
    Findings &findings = result.findings;
    const std::size_t before = findings.size();
    if (program.contains_papi)
        add_papi_copy(result, program, dependencies, preloadable);
    for (const ElfFile &library : dependencies.libraries)
        if (library.contains_papi)
            add_papi_copy(result, library, dependencies, preloadable);
    for (const std::string &name : dependencies.missing)
        if (name.find("libpapi.so") != std::string::npos)
            findings.push_back({papi_id, Status::failure, name + " not found", "",
                                "Load PAPI's module, or add its directory to LD_LIBRARY_PATH."});
    if (findings.size() == before && !result.papi && dependencies.listed && preloadable)
        findings.push_back({papi_id, Status::note, "none linked",
                            "It may load a PAPI later, with a plugin or a tool.",
                            "Run doctor on that plugin, or the program with PAPIFAST_VERBOSE=1."});
}

// What the library said of the set and of this PAPI, and whether the counts were right.
Finding judge_trial(const Papi &papi, const Trial &trial, bool user_tier_is_possible) {
    const Messages said(trial.messages);
    const SetMessage set = said.last_set();
    const std::string detail =
        fmt::format("Tried with {}: tier {}{}. It was {}.", trial.text("events"), set.tier,
                    set.tier == "user" ? "" : ", since " + set.reason,
                    said.how_reached.empty() ? "not found by papifast" : said.how_reached);
    const char *patch_fix = setting_is_off("PAPIFAST_PATCH") ? "unset PAPIFAST_PATCH" : nullptr;
    if (set.tier == "forward")
        return {papi_id, patch_fix ? Status::warning : Status::failure, papi.name, detail,
                patch_fix ? patch_fix : "Use another PAPI; papifast(7) explains the reason."};
    if (set.tier != "user" && user_tier_is_possible)
        return {papi_id, Status::warning, papi.name, detail,
                "Use the self-test's PAPI, which reaches the user tier."};
    if (!said.how_reached.starts_with("reached through its entries"))
        return {papi_id, Status::note, papi.name, detail,
                patch_fix ? patch_fix : "See \"Ways to reach PAPI\" in papifast(7)."};
    return {papi_id, Status::ok, papi.name, detail};
}

} // namespace

Program check_program(const std::string &name) {
    const std::string path = locate_program(name);
    const auto program = read_elf(path);
    if (!program)
        return {{check_script(path)}};
    Program result{{{"program", Status::ok, path}, check_architecture(*program)}};
    Findings &findings = result.findings;
    if (findings.back().status != Status::ok)
        return result; // This machine's libraries say nothing about it.

    const Finding privileges = check_privileges(path);
    const Dependencies dependencies = find_dependencies(*program, privileges.status != Status::ok);
    findings.push_back(check_linking(*program, dependencies));
    findings.push_back(privileges);
    if (privileges.status != Status::ok && links_papifast_first(*program))
        findings.back() = {privileges.id, Status::ok,
                           privileges.value + ", but linked with papifast"};
    const bool preloadable =
        !program->is_static && !program->uses_musl() && findings.back().status == Status::ok;
    add_papi_use(result, *program, dependencies, preloadable);
    return result;
}

Finding load_program_papi(const Papi &papi, const std::string &library, const std::string &why) {
    const Messages said(run_helper("probe", papi, with_papifast(library, "fast")).messages);
    if (!said.how_reached.starts_with("not reached"))
        return not_tried(papi.name, why);
    return {papi_id, Status::failure, papi.name,
            fmt::format("It runs as stock. It was {}.", said.how_reached),
            "Link against libpapi.so, or keep all of libpapi.a: link with -fno-lto, and without "
            "--gc-sections."};
}

Finding try_program_papi(const Papi &papi, const std::string &library, bool user_tier_is_possible) {
    Environment environment = with_papifast(library, "fast");
    if (setting_is_off("PAPIFAST_PATCH"))
        environment.set("PAPIFAST_PATCH", "off");
    const Trial fast = run_helper("calls", papi, environment);
    if (fast.is_right())
        return judge_trial(papi, fast, user_tier_is_possible);
    const Trial stock = run_helper("calls", papi, without_papifast());
    if (!stock.failure.empty())
        return {papi_id, Status::failure, papi.name,
                "It cannot count even without papifast: " + stock.failure,
                "Check it with its own papi_component_avail, or use another PAPI."};
    if (fast.failure.empty() && !stock.is_right()) // The workload's finding blames the counter.
        return judge_trial(papi, fast, user_tier_is_possible);
    return {papi_id, Status::failure, papi.name, "Only with papifast: " + fast.fault(), report_it};
}

} // namespace papifast::doctor
