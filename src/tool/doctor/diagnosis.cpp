#include "doctor/diagnosis.hpp"

#include "doctor/machine.hpp"

#include <algorithm>

namespace papifast::doctor {
namespace {

// Away from the program's start-up, a PAPI that is part of it may not load or run.
std::string why_not_try(const Papi &papi, const Trial &probed) {
    if (probed.has("no_papi"))
        return probed.text("no_papi");
    const bool crashed = !probed.failure.empty() && !probed.has("error");
    return crashed && !papi.functions.empty() ? "apart from the program, it " + probed.failure : "";
}

} // namespace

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

Diagnosis diagnose(const std::optional<Program> &program, const std::string &libpapi) {
    Papi papi;
    if (!libpapi.empty())
        papi.libraries = {libpapi};
    const std::optional<Papi> own = program ? program->papi : std::nullopt;
    const Trial own_probed = own ? probe(*own) : Trial();
    const std::string excuse = own ? why_not_try(*own, own_probed) : "";
    const bool tests_own = own && excuse.empty() && libpapi.empty();
    if (tests_own)
        papi = *own;

    const Trial probed = tests_own ? own_probed : probe(papi);
    const Findings machine = check_machine(probed);
    const SelfTest test = run_self_test(probed, papi, machine);
    Diagnosis diagnosis{
        {{"machine", "Machine", machine}, {"self_test", "Self-test", test.findings}}, papi, test};
    if (!program)
        return diagnosis;
    Findings findings = program->findings;
    if (own && !test.library.empty())
        findings.push_back(excuse.empty()
                               ? try_program_papi(*own, test.library, test.tier == "user")
                               : load_program_papi(*own, test.library, excuse));
    diagnosis.sections.push_back({"program", "Program", findings});
    return diagnosis;
}

} // namespace papifast::doctor
