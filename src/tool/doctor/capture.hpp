// Runs a helper to its end, and keeps what it printed.
#pragma once

#include "sidecar/launch.hpp"

namespace papifast::doctor {

constexpr unsigned patience_seconds = 60; // For a helper that hangs.

struct Captured {
    int wait_status;
    std::string output;
    std::string errors;
};

// A helper that faults leaves no core. Output that `launch` sends elsewhere is not kept.
Captured capture(Launch launch);

} // namespace papifast::doctor
