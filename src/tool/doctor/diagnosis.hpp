// Everything that doctor finds out, and what it adds up to.
#pragma once

#include "doctor/finding.hpp"
#include "doctor/self_test.hpp"

namespace papifast::doctor {

struct Meaning {
    const char *name;
    int exit_status; // As a Nagios check has it.
    const char *verdict;
};

Meaning meaning(Status status);

struct Section {
    const char *id;
    const char *title;
    Findings findings;
};

struct Diagnosis {
    std::vector<Section> sections;
    SelfTest test;

    [[nodiscard]] Meaning overall() const;
};

// `papi` is as for the self-test. Throws if the program cannot be read.
Diagnosis diagnose(const std::optional<std::string> &program, const std::string &papi);

} // namespace papifast::doctor
