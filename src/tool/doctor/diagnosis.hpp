// Everything that doctor finds out, and what it adds up to.
#pragma once

#include "doctor/finding.hpp"
#include "doctor/program.hpp"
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
    Papi papi; // The self-test's.
    SelfTest test;

    [[nodiscard]] Meaning overall() const;
};

// The self-test loads `libpapi`; if that is empty, the program's own PAPI or else the loader's.
Diagnosis diagnose(const std::optional<Program> &program, const std::string &libpapi);

} // namespace papifast::doctor
