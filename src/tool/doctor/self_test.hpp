// Runs papifast-selftest, without and with the library, and judges what it says.
#pragma once

#include "doctor/finding.hpp"

#include <map>
#include <optional>

namespace papifast::doctor {

// One run of the helper.
struct Trial {
    std::map<std::string, std::string> facts;
    std::string messages; // Its standard error.
    std::string failure;  // Empty if it finished.

    [[nodiscard]] bool has(const std::string &name) const { return facts.contains(name); }
    [[nodiscard]] std::string text(const std::string &name) const;
    [[nodiscard]] double number(const std::string &name) const;
};

struct Speed {
    std::string call;
    double stock_ns;
    double papifast_ns;
};

struct SelfTest {
    Findings findings;
    std::optional<std::string> tier;
    std::vector<Speed> speeds;
};

// `papi` is a libpapi to load; empty for the one on the loader's path.
// Asks the kernel, libpfm4 and PAPI what they offer.
Trial probe(const std::string &papi);
SelfTest run_self_test(const Trial &probed, const std::string &papi);

} // namespace papifast::doctor
