// A process that lives between two samples leaves the sidecar nothing but its log.
#pragma once

#include <string>

namespace papifast {

// False only if the directories that `stats`, a value of PAPIFAST_STATS, can stand for are known
// to hold no log of that session.
bool may_have_log(const std::string &stats, const std::string &session);

} // namespace papifast
