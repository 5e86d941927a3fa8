// Prints what `papifast doctor [PROGRAM]` finds, for the guest: the whole command takes minutes to
// cross-compile. The test compiles this together with doctor's own sources.
#include "doctor/diagnosis.hpp"

#include <cstdio>

using namespace papifast::doctor;

int main(int argc, char **argv) try {
    const Diagnosis diagnosis =
        diagnose(argc > 1 ? std::optional<std::string>(argv[1]) : std::nullopt, "");
    for (const Section &section : diagnosis.sections)
        for (const Finding &finding : section.findings)
            std::printf("  %-9s%-21s%s\n%s\nFix: %s\n", meaning(finding.status).name,
                        finding.id.c_str(), finding.value.c_str(), finding.detail.c_str(),
                        finding.fix.c_str());
    return diagnosis.overall().exit_status;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 3;
}
