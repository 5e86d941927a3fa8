// The events that a PAPI and its libpfm4 know on this CPU.
#pragma once

#include "sweep/event.hpp"

namespace papifast::sweep {

// PAPI is loaded at run time, so that the command needs none, and works with any.
class Catalog {
public:
    // With no `library`, it takes the one that `program` is linked with, or else the loader's.
    Catalog(const std::string &library, const std::string &program);

    // All of PAPI's. One that is not defined for this CPU has no operands.
    [[nodiscard]] std::vector<Event> presets() const;
    // Each event and mask of the CPU and the kernel, without tracepoints.
    [[nodiscard]] std::vector<Event> natives() const;
    // For any spelling that libpfm4 takes, with modifiers. None if it knows no such event or mask.
    [[nodiscard]] std::optional<Event> native(const std::string &name) const;

private:
    void *papi_;
    void *pfm_;
};

} // namespace papifast::sweep
