// Whether the preload can reach a program's PAPI, and what happens when it does.
#pragma once

#include "doctor/finding.hpp"
#include "doctor/trial.hpp"

#include <optional>

namespace papifast::doctor {

struct Program {
    Findings findings;
    std::optional<Papi> papi = {}; // The one to try. It has no finding yet.
};

// Only reads. A name without a slash is looked up in PATH. Throws if there is no such program.
Program check_program(const std::string &name);

// Counts known work with the program's PAPI under `library`, and says how that went.
Finding try_program_papi(const Papi &papi, const std::string &library, bool user_tier_is_possible);
// For one that the helper cannot count with, for the reason `why`: only whether it is reached.
Finding load_program_papi(const Papi &papi, const std::string &library, const std::string &why);

} // namespace papifast::doctor
