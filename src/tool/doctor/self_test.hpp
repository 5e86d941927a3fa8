// Counts known work without and with the library, and times each call.
#pragma once

#include "doctor/finding.hpp"
#include "doctor/messages.hpp"
#include "doctor/trial.hpp"

namespace papifast::doctor {

struct Speed {
    std::string call;
    double stock_ns;
    double papifast_ns;
};

struct SelfTest {
    Findings findings;
    std::string library; // Empty if it is unusable.
    std::optional<std::string> tier;
    std::vector<Speed> speeds;
    bool counts_instructions = false; // Rightly, without or with the library.
    bool reads_disagree = false;
};

// The failure for messages that tell of one.
Finding disagreement(const std::string &id, const Messages &said);

// Asks the kernel, libpfm4 and PAPI what they offer.
Trial probe(const Papi &papi);
// A failure here points to the findings about the machine that explain it.
SelfTest run_self_test(const Trial &probed, const Papi &papi, const Findings &machine);

} // namespace papifast::doctor
