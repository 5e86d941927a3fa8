#include "qualify/record.hpp"

#include "doctor/elf_file.hpp"
#include "qualify/program_runs.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace papifast::qualify {
namespace {

using namespace doctor;

// A launcher, a script or a plugin's host shows its PAPI only by running. The library gives no
// path for an executable that holds one, but that is usually among the launcher's arguments.
std::optional<Program> find_loaded_papi(const std::string &path, std::vector<std::string> files) {
    files.insert(files.begin(), path);
    for (const std::string &name : files)
        if (const auto file = read_elf(name); file && file->contains_papi)
            return check_program(std::filesystem::absolute(name));
    return std::nullopt;
}

} // namespace

std::string Record::papi() const {
    for (const Finding &finding : diagnosis.test.findings)
        if (finding.id == "papi")
            return finding.value;
    return "unknown";
}

Record examine(const Request &request, void (*tell)(std::string_view)) {
    const std::vector<std::string> &command = request.command;
    std::optional<Program> program;
    if (!command.empty())
        program = check_program(command.front());
    const std::size_t steps = 1 + count_checks() + (program ? 2 : 0);
    std::size_t step = 0;
    const Announce announce = [&](const std::string &name) {
        tell(fmt::format("step {} of {}: {}", ++step, steps, name));
    };
    Record record{describe_node(), command, {}, {}};

    std::optional<Verified> verified;
    if (program) {
        announce("the program, under verify");
        verified = verify_program(command, locate_library());
        if (const std::string &path = verified->said.papi_path; !program->papi && !path.empty())
            program = find_loaded_papi(path, command).value_or(*program);
    }
    announce("the machine, and each call's cost");
    Diagnosis &diagnosis = record.diagnosis = diagnose(program, "");
    raise_the_bar(diagnosis);

    Checks checks;
    if (diagnosis.test.counts_instructions) {
        checks = run_checks(diagnosis, request.time, announce);
        diagnosis.sections.push_back({"counts", "Counts of known work", checks.findings});
    } else {
        tell("the other steps need a counter of instructions that works");
    }
    if (verified) {
        checks.reads_disagree |= verified->said.disagreed();
        if (verified->finished && diagnosis.test.counts_instructions) {
            announce("the program's run times");
            verified->findings.push_back(time_program(command, diagnosis.test.library, request.runs,
                                                      checks.needs_real_stop));
        }
        diagnosis.sections.push_back({"program_runs", "Runs of the program", verified->findings});
    }
    record.verdict = conclude(diagnosis, checks);
    return record;
}

} // namespace papifast::qualify
