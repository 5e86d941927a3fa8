// Prints what `papifast doctor [PROGRAM]` or `papifast qualify [PROGRAM ARGS]` finds, for the arm64
// guest: the whole command takes minutes to cross-compile. The test adds their own sources.
#include "qualify/record.hpp"

#include <cstdio>

using namespace papifast;
using namespace papifast::doctor;

static void show(const Diagnosis &diagnosis) {
    for (const Section &section : diagnosis.sections)
        for (const Finding &finding : section.findings)
            std::printf("  %-9s%-21s%s\n%s\nFix: %s\n", meaning(finding.status).name,
                        finding.id.c_str(), finding.value.c_str(), finding.detail.c_str(),
                        finding.fix.c_str());
}

int main(int argc, char **argv) try {
    const std::vector<std::string> command(argv + 2, argv + argc);
    if (argv[1] == std::string("qualify")) {
        const qualify::Record record = qualify::examine({command, {}, 1}, [](std::string_view) {});
        std::printf("CPU %s\n", record.node.cpu.c_str());
        show(record.diagnosis);
        return record.verdict.qualified ? 0 : 1;
    }
    const Diagnosis diagnosis =
        diagnose(command.empty() ? std::nullopt : std::optional(check_program(command[0])), "");
    show(diagnosis);
    return diagnosis.overall().exit_status;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 3;
}
