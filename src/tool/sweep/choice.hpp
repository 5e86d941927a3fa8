// From the list that --events gives to events.
#pragma once

#include "sweep/catalog.hpp"

namespace papifast::sweep {

// Each item is a name, a pattern, "presets" or "all". Throws if one stands for no event.
std::vector<Event> choose(const Catalog &catalog, const std::vector<std::string> &lists);

} // namespace papifast::sweep
