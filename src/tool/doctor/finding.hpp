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

} // namespace papifast::doctor
