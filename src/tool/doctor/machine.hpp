// What the kernel, the hardware and the environment allow.
#pragma once

#include "doctor/finding.hpp"
#include "doctor/trial.hpp"

namespace papifast::doctor {

// `root` is the directory that holds proc and sys.
Findings check_machine(const Trial &probed, const std::string &root = "/");

} // namespace papifast::doctor
