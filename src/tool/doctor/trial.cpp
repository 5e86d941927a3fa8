#include "doctor/trial.hpp"

#include "doctor/capture.hpp"
#include "doctor/dependencies.hpp"
#include "sidecar/layout.h"

#include <fmt/format.h>

#include <filesystem>
#include <sstream>
#include <sys/wait.h>
#include <unistd.h>

namespace papifast::doctor {
namespace {

std::string locate_helper(const char *name) {
    const auto home = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    const auto built = home / "doctor" / name;
    const auto installed = (home / PAPIFAST_BIN_TO_LIB / "papifast" / name).lexically_normal();
    for (const auto &path : {built, installed})
        if (access(path.c_str(), R_OK) == 0)
            return path;
    throw std::runtime_error(
        fmt::format("{} is missing: install papifast again", installed.c_str()));
}

void preload_first(Environment &environment, const std::string &library) {
    environment.set("LD_PRELOAD", library + ":" + environment.get("LD_PRELOAD").value_or(""));
}

Launch launch_of(const std::string &job, const Papi &papi, const Environment &environment,
                 std::chrono::milliseconds time) {
    Launch launch{{}, environment};
    std::vector<std::string> &arguments = launch.arguments;
    if (papi.program.empty()) {
        arguments = {locate_helper("papifast-selftest"), job, std::to_string(time.count())};
        arguments.insert(arguments.end(), papi.libraries.begin(), papi.libraries.end());
    } else {
        // The loader would skip a preload that it cannot name, and so run the program itself.
        locate_library();
        preload_first(launch.environment, locate_helper("papifast-selftest.so"));
        arguments = {own_loader(), papi.program, job, std::to_string(time.count()), ""};
    }
    std::string functions;
    for (const auto &[name, address] : papi.functions)
        functions += fmt::format(" {}={:x}", name, address);
    launch.environment.unset("SELFTEST_FUNCTIONS");
    if (!functions.empty())
        launch.environment.set("SELFTEST_FUNCTIONS", functions);
    launch.time_limit_seconds = patience_seconds + static_cast<unsigned>(time.count() / 1000);
    return launch;
}

} // namespace

std::string Trial::text(const std::string &name) const {
    return has(name) ? facts.at(name) : "";
}

double Trial::number(const std::string &name) const {
    return std::strtod(text(name).c_str(), nullptr);
}

Environment without_papifast() {
    const Environment inherited;
    Environment environment;
    environment.remove_papifast();
    for (const std::string &entry : inherited.entries())
        if (entry.starts_with("PAPIFAST_"))
            environment.unset(entry.substr(0, entry.find('=')));
    environment.set("PAPIFAST_MODE", "off"); // For a copy in /etc/ld.so.preload.
    return environment;
}

// The library comes first, so that other preloads see its calls as they would see PAPI's.
Environment with_papifast(const std::string &library, const char *mode) {
    Environment environment = without_papifast();
    preload_first(environment, library);
    environment.set("PAPIFAST_MODE", mode);
    environment.set("PAPIFAST_VERBOSE", "1");
    return environment;
}

Trial run_helper(const std::string &job, const Papi &papi, const Environment &environment,
                 std::chrono::milliseconds time) {
    const Launch launch = launch_of(job, papi, environment, time);
    const auto [status, output, errors] = capture(launch);
    Trial trial;
    trial.messages = errors;
    std::istringstream lines(output);
    for (std::string line; std::getline(lines, line);)
        if (const std::size_t space = line.find(' '); space != std::string::npos)
            trial.facts.emplace(line.substr(0, space), line.substr(space + 1));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        trial.failure = fmt::format("did not end within {} s", launch.time_limit_seconds);
    else if (status != 0)
        trial.failure = trial.has("error") ? trial.text("error") : describe_wait_status(status);
    return trial;
}

} // namespace papifast::doctor
