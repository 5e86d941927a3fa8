// Runs each scenario on stock PAPI, with papifast and under verify, and judges the three.
#pragma once

#include "doctor/diagnosis.hpp"

#include <functional>

namespace papifast::qualify {

// Is told of each step as it begins.
using Announce = std::function<void(const std::string &step)>;

struct Checks {
    doctor::Findings findings;
    bool needs_real_stop = false; // If so, the scenarios ran that way.
    bool reads_disagree = false;
};

struct Runs {
    doctor::Trial stock;
    doctor::Trial fast;
    doctor::Trial verified;
};

std::size_t count_checks();
// They share `time`, but each has a least amount of work.
Checks run_checks(const doctor::Diagnosis &diagnosis, std::chrono::milliseconds time,
                  const Announce &announce);

doctor::Finding judge(const std::string &id, const Runs &runs, bool user_tier_is_possible);

} // namespace papifast::qualify
