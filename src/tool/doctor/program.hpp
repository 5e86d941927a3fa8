// Whether the preload can reach a program's PAPI. The program is read, never run.
#pragma once

#include "doctor/finding.hpp"

namespace papifast::doctor {

// A name without a slash is looked up in PATH. Throws if there is no such program to read.
Findings check_program(const std::string &name);

} // namespace papifast::doctor
