// Runs a helper to its end, and keeps what it printed.
#pragma once

#include "sidecar/launch.hpp"

namespace papifast::doctor {

struct Captured {
    int wait_status;
    std::string output;
    std::string errors;
};

// A helper that faults leaves no core, and one that hangs is ended after a minute.
Captured capture(Launch launch);

} // namespace papifast::doctor
