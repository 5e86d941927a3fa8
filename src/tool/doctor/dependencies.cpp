#include "doctor/dependencies.hpp"

#include "doctor/capture.hpp"

#include <sstream>

namespace papifast::doctor {
namespace {

// Other LD_ variables make the loader relocate, which runs a library's IFUNC resolvers, or audit.
Environment for_listing(bool secure) {
    const Environment inherited;
    Environment environment;
    for (const std::string &entry : inherited.entries())
        if (entry.starts_with("LD_") && (secure || !entry.starts_with("LD_LIBRARY_PATH=")))
            environment.unset(entry.substr(0, entry.find('=')));
    environment.set("LD_TRACE_LOADED_OBJECTS", "1");
    return environment;
}

// "\tNAME => PATH (0xADDRESS)", "\tPATH (0xADDRESS)" or "\tNAME => not found"
void add_listed(Dependencies &found, const std::string &line) {
    constexpr std::string_view arrow = " => ";
    if (!line.starts_with('\t'))
        return;
    const std::size_t name_end = line.find(arrow);
    const std::size_t start = name_end == std::string::npos ? 1 : name_end + arrow.size();
    if (line.ends_with(" => not found"))
        found.missing.push_back(line.substr(1, name_end - 1));
    else if (const auto library = read_elf(line.substr(start, line.rfind(" (0x") - start)))
        found.libraries.push_back(*library);
}

} // namespace

std::string own_loader() {
    const auto self = read_elf("/proc/self/exe");
    if (!self)
        throw std::runtime_error("cannot find the dynamic loader: /proc/self/exe is unreadable");
    return self->interpreter;
}

Dependencies find_dependencies(const ElfFile &program, bool secure) {
    Dependencies found;
    // Even to list, the loader runs the auditors that a program names; some versions of it
    // run a static program.
    if (program.needed.empty() || program.has_auditors || program.uses_musl()) {
        found.listed = program.needed.empty();
        return found;
    }
    Launch launch{{own_loader(), program.path}, for_listing(secure)};
    launch.time_limit_seconds = patience_seconds;
    const auto [status, output, errors] = capture(launch);
    std::istringstream lines(output);
    for (std::string line; std::getline(lines, line);)
        add_listed(found, line);
    found.listed = status == 0;
    if (status != 0)
        found.refusal = errors.empty() ? "It " + describe_wait_status(status)
                                       : errors.substr(0, errors.find('\n'));
    return found;
}

} // namespace papifast::doctor
