// Where and when a qualification was made.
#pragma once

#include <string>

namespace papifast::qualify {

struct Node {
    std::string date; // ISO 8601, in UTC.
    std::string host;
    std::string cpu;
    std::string kernel;
};

Node describe_node(const std::string &cpuinfo = "/proc/cpuinfo");

} // namespace papifast::qualify
