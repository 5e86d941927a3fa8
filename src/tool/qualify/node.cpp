#include "qualify/node.hpp"

#include <fmt/format.h>

#include <ctime>
#include <fstream>
#include <map>
#include <sys/utsname.h>

namespace papifast::qualify {
namespace {

// Errata go by the numbers and not by the name, which arm64 lacks anyway.
std::string describe_cpu(const std::string &cpuinfo) {
    std::map<std::string, std::string> first;
    std::ifstream file(cpuinfo);
    for (std::string line; std::getline(file, line);)
        if (const std::size_t colon = line.find(": "); colon != std::string::npos)
            first.emplace(line.substr(0, line.find_last_not_of(" \t:", colon) + 1),
                          line.substr(colon + 2));
    std::string text = first["model name"];
    for (const char *name : {"cpu family", "model", "stepping", "microcode", "CPU implementer",
                             "CPU part", "CPU variant", "CPU revision"})
        if (first.contains(name))
            text += fmt::format("{}{} {}", text.empty() ? "" : ", ",
                                std::string_view(name).substr(name[3] == ' ' ? 4 : 0), first[name]);
    return text.empty() ? "unknown" : text;
}

} // namespace

Node describe_node(const std::string &cpuinfo) {
    const std::time_t now = std::time(nullptr);
    std::tm parts{};
    char date[32] = "";
    std::strftime(date, sizeof date, "%FT%TZ", gmtime_r(&now, &parts));
    utsname system{};
    uname(&system);
    return {date, &system.nodename[0], describe_cpu(cpuinfo),
            fmt::format("{} {} {}", &system.sysname[0], &system.release[0], &system.machine[0])};
}

} // namespace papifast::qualify
