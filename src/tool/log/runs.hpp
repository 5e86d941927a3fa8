// Which processes make one run: the ranks of one launch, and their children.
#pragma once

#include "log/log.hpp"

namespace papifast {

// The run of each process, numbered from 0 in order of starting.
std::vector<std::size_t> number_runs(const std::vector<const Identity *> &processes);

} // namespace papifast
