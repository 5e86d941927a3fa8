#include "qualify/verdict.hpp"

#include <algorithm>

namespace papifast::qualify {

using namespace doctor;

void raise_the_bar(Diagnosis &diagnosis) {
    const auto is_in_the_way = [&](const std::string &id) {
        return id == "workload" ||
               (diagnosis.test.tier != "user" && (id == "pmu" || id == "libpfm4" || id == "rdpmc" ||
                                                  id == "perf_user_access" || id == "tier"));
    };
    for (Section &section : diagnosis.sections) {
        // The verdict says which settings the node needs, whatever it has now.
        std::erase_if(section.findings,
                      [](const Finding &found) { return found.id == "settings"; });
        for (Finding &finding : section.findings)
            if (finding.status == Status::warning && is_in_the_way(finding.id))
                finding.status = Status::failure;
    }
}

Verdict conclude(const Diagnosis &diagnosis, const Checks &checks) {
    Verdict verdict;
    bool at_fault = false;
    for (const Section &section : diagnosis.sections) {
        for (const Finding &finding : section.findings) {
            if (finding.status == Status::failure)
                verdict.causes.push_back(finding.id + ": " + finding.value);
            if (finding.status == Status::warning)
                verdict.warnings.push_back(finding.id);
            at_fault |= finding.fix == report_it;
        }
    }
    verdict.qualified =
        verdict.causes.empty() && diagnosis.test.tier == "user" && !checks.findings.empty();
    if (at_fault)
        verdict.settings.emplace_back("PAPIFAST_MODE=off");
    else if (diagnosis.test.reads_disagree || checks.reads_disagree)
        verdict.settings.emplace_back("PAPIFAST_MODE=syscall");
    if (checks.needs_real_stop && !at_fault)
        verdict.settings.emplace_back("PAPIFAST_STOP=real");
    return verdict;
}

} // namespace papifast::qualify
