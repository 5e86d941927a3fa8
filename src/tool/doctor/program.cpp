#include "doctor/program.hpp"

#include "doctor/dependencies.hpp"
#include "input/settings.hpp"

#include <fmt/format.h>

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

Finding check_shared_papi(const ElfFile &library, const std::string &path) {
    const std::string_view prefix = "libpapi.so.";
    if (library.soname.starts_with(prefix)) {
        const long major = std::strtol(&library.soname[prefix.size()], nullptr, 10);
        if (major < 5 || major > 7)
            return {papi_id, Status::warning, path, "papifast knows PAPI 5 to 7.",
                    "Test this one with --papi, or use one of those."};
    }
    if (setting_is_off("PAPIFAST_PATCH"))
        return {papi_id, Status::note, path,
                "A shared PAPI. With PAPIFAST_PATCH off, linked calls are accelerated, but those "
                "through a dlopen handle gain little or nothing.",
                "unset PAPIFAST_PATCH"};
    return {papi_id, Status::ok, path,
            "A shared PAPI: its entry points are redirected, so every call gets the whole fast "
            "path, however it is reached."};
}

Finding check_linked_in_papi(const ElfFile &file, const std::string &path) {
    const std::string value = "libpapi.a in " + path;
    if (!file.names_papi)
        return {papi_id, Status::failure, value + ", stripped",
                "Without symbols its PAPI cannot be found, so it runs as stock.",
                "Keep the symbols (strip --strip-debug does), or link against libpapi.so."};
    if (setting_is_off("PAPIFAST_PATCH"))
        return {papi_id, Status::warning, value,
                "With PAPIFAST_PATCH off, it gains little or nothing.",
                "unset PAPIFAST_PATCH, or link against libpapi.so."};
    return {papi_id, Status::ok, value, "It is found by its symbols, redirected and accelerated."};
}

Finding check_papi_copy(const ElfFile &file, bool preloadable) {
    const std::string path = std::filesystem::canonical(file.path);
    const bool shared = file.names_papi && file.soname.starts_with("libpapi.so");
    if (!preloadable)
        return {papi_id, Status::failure, shared ? path : "libpapi.a in " + path,
                "The preload does not enter this program, so it runs as stock.",
                "Mend the failure above."};
    return shared ? check_shared_papi(file, path) : check_linked_in_papi(file, path);
}

Findings check_papi_use(const ElfFile &program, const Dependencies &dependencies,
                        bool preloadable) {
    Findings findings;
    if (program.contains_papi)
        findings.push_back(check_papi_copy(program, preloadable));
    for (const ElfFile &library : dependencies.libraries)
        if (library.contains_papi)
            findings.push_back(check_papi_copy(library, preloadable));
    for (const std::string &name : dependencies.missing)
        if (name.find("libpapi.so") != std::string::npos)
            findings.push_back({papi_id, Status::failure, name + " not found", "",
                                "Load PAPI's module, or add its directory to LD_LIBRARY_PATH."});
    if (findings.empty() && dependencies.listed && preloadable)
        findings.push_back({papi_id, Status::note, "none linked",
                            "A PAPI that it loads later, with a plugin or a tool, is accelerated.",
                            "Run doctor on that plugin, or the program with PAPIFAST_VERBOSE=1."});
    return findings;
}

} // namespace

Findings check_program(const std::string &name) {
    const std::string path = locate_program(name);
    const auto program = read_elf(path);
    if (!program)
        return {check_script(path)};
    Findings findings{{"program", Status::ok, path}, check_architecture(*program)};
    if (findings.back().status != Status::ok)
        return findings; // This machine's libraries say nothing about it.

    const Finding privileges = check_privileges(path);
    const Dependencies dependencies = find_dependencies(*program, privileges.status != Status::ok);
    findings.push_back(check_linking(*program, dependencies));
    findings.push_back(privileges);
    if (privileges.status != Status::ok && links_papifast_first(*program))
        findings.back() = {privileges.id, Status::ok,
                           privileges.value + ", but linked with papifast"};
    const bool preloadable =
        !program->is_static && !program->uses_musl() && findings.back().status == Status::ok;
    for (const Finding &finding : check_papi_use(*program, dependencies, preloadable))
        findings.push_back(finding);
    return findings;
}

} // namespace papifast::doctor
