// One thing that doctor checked.
#pragma once

#include <string>
#include <vector>

namespace papifast::doctor {

// A note is worth knowing but harmless. With a warning, papifast works but gains less than it
// could. With a failure, it does not work.
enum class Status { ok, note, warning, failure };

struct Finding {
    std::string id;
    Status status;
    std::string value;
    std::string detail = {}; // What follows from the value.
    std::string fix = {};
};

using Findings = std::vector<Finding>;

// The fix for a fault of papifast's own.
constexpr const char *report_it =
    "Do not preload papifast on this machine, and report this output as a bug.";

} // namespace papifast::doctor
