// `papifast doctor [PROGRAM]` alone, for the guest: the whole command takes minutes to
// cross-compile. The test adds doctor's own sources to this file with -include.
#include "command.hpp"
#include "render/terminal.hpp"

int main(int argc, char **argv) try {
    papifast::Command &doctor = *papifast::registered_commands().front();
    const papifast::Option program = doctor.describe().options.front();
    if (argc > 1) {
        *std::get<std::string *>(program.target) = argv[1];
        *program.given = true;
    }
    const int status = doctor.run();
    papifast::flush_output();
    return status;
} catch (const std::exception &error) {
    papifast::warn(error.what());
    return 3;
}
