#include "doctor/diagnosis.hpp"

#include "doctor/machine.hpp"
#include "doctor/program.hpp"

#include <algorithm>
#include <csignal>

namespace papifast::doctor {

Meaning meaning(Status status) {
    switch (status) {
    case Status::failure:
        return {"failure", 2, "papifast will not work here until the failures are mended."};
    case Status::warning:
        return {"warning", 1, "papifast works here, within the limits that the warnings name."};
    default:
        return {status == Status::note ? "note" : "ok", 0, "papifast works here at full speed."};
    }
}

Meaning Diagnosis::overall() const {
    Status worst = Status::ok;
    for (const Section &section : sections)
        for (const Finding &finding : section.findings)
            if (finding.status != Status::note)
                worst = std::max(worst, finding.status);
    return meaning(worst);
}

Diagnosis diagnose(const std::optional<std::string> &program, const std::string &papi) {
    std::signal(SIGCHLD, SIG_DFL); // A daemon may leave it ignored, which hides exit statuses.
    // First, so that a mistyped name is refused at once.
    const Findings of_program = program ? check_program(*program) : Findings();
    const Trial probed = probe(papi);
    Diagnosis diagnosis{{{"machine", "Machine", check_machine(probed)}},
                        run_self_test(probed, papi)};
    diagnosis.sections.push_back({"self_test", "Self-test", diagnosis.test.findings});
    if (program)
        diagnosis.sections.push_back({"program", "Program", of_program});
    return diagnosis;
}

} // namespace papifast::doctor
