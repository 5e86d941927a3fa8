// Whether a node qualifies, and with which settings.
#pragma once

#include "qualify/checks.hpp"

namespace papifast::qualify {

struct Verdict {
    bool qualified = false;
    std::vector<std::string> causes;   // "ID: VALUE" of each failure.
    std::vector<std::string> warnings; // Their IDs.
    std::vector<std::string> settings; // "NAME=VALUE"
};

// doctor only warns of what keeps a node from the user tier. Here those findings are failures.
void raise_the_bar(doctor::Diagnosis &diagnosis);

Verdict conclude(const doctor::Diagnosis &diagnosis, const Checks &checks);

} // namespace papifast::qualify
