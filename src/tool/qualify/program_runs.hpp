// Runs the user's program: once under verify, and then for its run times.
#pragma once

#include "doctor/finding.hpp"
#include "doctor/messages.hpp"

namespace papifast::qualify {

struct Verified {
    doctor::Findings findings;
    doctor::Messages said;
    bool finished;
};

// Throws if the program cannot be started.
Verified verify_program(const std::vector<std::string> &program, const std::string &library);

// Runs it `runs` times without the library, and as often with it.
doctor::Finding time_program(const std::vector<std::string> &program, const std::string &library,
                             std::size_t runs, bool real_stop);
// In nanoseconds; each side has a run or more.
doctor::Finding judge_run_times(std::vector<double> stock, std::vector<double> fast);

} // namespace papifast::qualify
