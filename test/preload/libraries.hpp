// Copies of libpapi, for tests of how it is linked and loaded.
#pragma once

#include "comparison.hpp"

#include <stdexcept>
#include <unistd.h>

namespace preload {

inline bool exists(const std::string &path) {
    return access(path.c_str(), F_OK) == 0;
}

struct Dependency {
    std::string name;
    std::string path;
};

// The libpapi that the test programs were linked with.
inline Dependency linked_papi() {
    for (const auto &line : lines(run({{"ldd", program("sequence")}}).out)) {
        const size_t name = line.find("libpapi.so");
        const size_t arrow = line.find(" => ");
        if (name != std::string::npos && arrow != std::string::npos)
            return {line.substr(name, arrow - name),
                    line.substr(arrow + 4, line.rfind(" (") - arrow - 4)};
    }
    throw std::runtime_error("ldd finds no libpapi");
}

// See programs/alter.c.
inline void alter(const std::string &path, const std::string &how) {
    const Outcome outcome = run({{program("alter"), how, path}});
    if (!outcome.ok())
        throw std::runtime_error("alter " + how + " " + path + ": " + outcome.err);
}

// Puts a copy of a libpapi where the test programs find it first.
class StandIn {
public:
    explicit StandIn(const std::string &original) {
        write_file(path_, read_file(original));
        search_path_ += ":" + original.substr(0, original.rfind('/'));
    }

    [[nodiscard]] const std::string &path() const { return path_; }
    void alter(const std::string &how) const { preload::alter(path_, how); }

    [[nodiscard]] Conditions in(const Conditions &conditions) const {
        return conditions.with({{"LD_LIBRARY_PATH", search_path_}});
    }

private:
    TempDir directory_;
    std::string path_ = directory_ / linked_papi().name;
    std::string search_path_ = directory_.path();
};

// Gives a library, or those that need it, another name of the same length.
inline std::string renamed(std::string text) {
    for (size_t at = 0; (at = text.find("libpapi.so", at)) != std::string::npos;)
        text.replace(at, 7, "libcopy");
    return text;
}

inline void compare_two_copies(const std::string &plugin) {
    const TempDir directory;
    const Dependency papi = linked_papi();
    write_file(directory / renamed(papi.name), renamed(read_file(papi.path)));
    write_file(directory / "second.so", renamed(read_file(plugin)));
    compare_fast({program("loading"), "two", plugin, directory / "second.so"},
                 simulator().with({{"LD_LIBRARY_PATH", directory.path()}}));
}

// The report of the high-level interface, without its clock readings.
inline std::string high_level_report(const Arguments &arguments, const Environment &environment,
                                     bool fast) {
    const TempDir directory;
    const Report report =
        finish(arguments, environment + Environment{{"PAPI_OUTPUT_DIRECTORY", directory.path()},
                                                    {"PAPI_EVENTS", "PAPI_TOT_INS,PAPI_BR_TKN"}});
    if (fast)
        require_user_tier(report, "hot");
    std::string kept;
    for (const auto &file : list_directory(directory / "papi_hl_output"))
        for (const auto &line : lines(read_file(file)))
            if (!contains(line, "\"cycles\"") && !contains(line, "time") &&
                !contains(line, "\"id\""))
                kept.append(line).append("\n");
    return kept;
}

} // namespace preload
