// papifast doctor: will it work here, and by how much?
#include "commands.hpp"
#include "doctor/present.hpp"
#include "render/terminal.hpp"

namespace papifast {

int execute(const DoctorCommand &command) {
    using namespace doctor;
    const Diagnosis diagnosis =
        diagnose(command.program ? std::optional(check_program(*command.program)) : std::nullopt,
                 command.papi);
    const Meaning overall = diagnosis.overall();
    if (command.format == "json") {
        Json document{{"version", 1}, {"status", overall.name}};
        add_to_json(document, diagnosis);
        print(json_text(document, 2) + '\n');
    } else {
        print(as_text(diagnosis) + overall.verdict + '\n');
    }
    return overall.exit_status;
}

} // namespace papifast
