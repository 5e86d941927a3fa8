#include "sidecar/session_logs.hpp"

#include "input/settings.hpp"

#include <papifast/log.h>

#include <algorithm>
#include <fstream>
#include <glob.h>
#include <memory>
#include <span>

namespace papifast {
namespace {

// Every rank of a short job comes here, and the logs may be on a shared file system.
constexpr std::size_t most_logs_searched = 256;
// The session is in the first section, after two short strings and a path.
constexpr std::size_t searched_bytes = 8192;

std::string literally(std::string_view text) {
    std::string quoted;
    for (const char letter : text)
        quoted.append(std::string_view("*?[\\").find(letter) == text.npos ? "" : "\\") += letter;
    return quoted;
}

std::string as_glob(const std::string &stats) {
    std::string pattern;
    for (std::size_t at = 0; at < stats.size(); ++at) {
        if (stats[at] != '%' || stats[++at] == '%') {
            pattern += literally(stats.substr(at, 1));
        } else if (stats[at] == 'q') {
            const std::size_t close = stats.find('}', at);
            const char *value = std::getenv(stats.substr(at + 2, close - at - 2).c_str());
            pattern += value != nullptr && *value != '\0' ? literally(value) : "*";
            at = close;
        } else {
            pattern += '*';
        }
    }
    return pattern + "/*" PAPIFAST_LOG_SUFFIX;
}

bool mentions(const char *path, const std::string &session) {
    std::string start(searched_bytes, '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), searched_bytes);
    return start.find(session + '\0') != std::string::npos;
}

} // namespace

bool may_have_log(const std::string &stats, const std::string &session) {
    // The library refuses a bad pattern, and takes a relative one from where each process starts.
    const std::string pattern = is_stats_pattern(stats) ? as_glob(stats) : "";
    if (!pattern.starts_with('/'))
        return true;
    glob_t found{};
    const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
    const int error = glob(pattern.c_str(), GLOB_NOSORT | GLOB_PERIOD, nullptr, &found);
    if (error != 0 || found.gl_pathc > most_logs_searched)
        return error != GLOB_NOMATCH;
    return std::ranges::any_of(std::span(found.gl_pathv, found.gl_pathc),
                               [&](const char *path) { return mentions(path, session); });
}

} // namespace papifast
