// An event as the user names it, and the counters that it takes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace papifast::sweep {

// What perf_event_open is told.
struct Encoding {
    std::uint32_t type = 0;
    std::uint64_t config = 0;
    std::uint64_t config1 = 0;
    std::uint64_t config2 = 0;
    bool user = true;
    bool kernel = false;

    auto operator<=>(const Encoding &) const = default;
};

struct Counter {
    std::string name; // In the logs.
    Encoding encoding;
};

struct Event {
    std::string name;
    std::string description;
    std::vector<Counter> operands = {};
    std::string formula = "N0";            // In PAPI's postfix notation, as in "N0|N1|+".
    std::string obstacle = {};             // Why it cannot be counted, if it cannot.
    std::vector<std::string> aliases = {}; // Its other names that were chosen.
};

// None where the formula is malformed, or divides by zero.
std::optional<double> evaluate(const std::string &formula, const std::vector<double> &operands);

} // namespace papifast::sweep
