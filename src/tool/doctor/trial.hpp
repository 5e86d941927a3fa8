// Runs papifast-selftest on some PAPI, without or with the library.
#pragma once

#include "sidecar/launch.hpp"

#include <chrono>
#include <cstdint>
#include <map>

namespace papifast::doctor {

// By default, the one on the loader's path.
struct Papi {
    std::string name = {};
    std::vector<std::string> libraries = {};             // To load in order; PAPI is in the last...
    std::string program = {};                            // ...or else it is in this executable.
    std::map<std::string, std::uint64_t> functions = {}; // Their places, for a libpapi.a.
};

// One run of the helper.
struct Trial {
    std::map<std::string, std::string> facts;
    std::string messages; // Its standard error.
    std::string failure;  // Empty if it finished.

    [[nodiscard]] bool has(const std::string &name) const { return facts.contains(name); }
    [[nodiscard]] std::string text(const std::string &name) const;
    [[nodiscard]] double number(const std::string &name) const;
    // Its first wrong count, or else its failure. Empty if there was neither.
    [[nodiscard]] std::string fault() const { return has("wrong") ? text("wrong") : failure; }
    [[nodiscard]] bool is_right() const { return fault().empty(); }
};

// Stock PAPI, whatever a site's module has preloaded or set.
Environment without_papifast();
// With PAPIFAST_VERBOSE, and no other setting than the mode.
Environment with_papifast(const std::string &library, const char *mode);

// A scenario repeats itself for `time`. Throws if the helper is missing.
Trial run_helper(const std::string &job, const Papi &papi, const Environment &environment,
                 std::chrono::milliseconds time = {});

} // namespace papifast::doctor
