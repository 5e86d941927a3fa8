// Asks the system's dynamic loader which libraries a program gets. None of their code runs.
#pragma once

#include "doctor/elf_file.hpp"

namespace papifast::doctor {

struct Dependencies {
    std::vector<ElfFile> libraries; // In the order in which they would be loaded.
    std::vector<std::string> missing;
    std::string refusal; // Why the loader gave up, if it did.
    bool listed = false; // Whether the two lists are whole.
};

// The one to use, since the loader that a program names could be any code.
std::string own_loader();

// `secure` is for a set-user-ID program or the like, which ignores LD_LIBRARY_PATH.
Dependencies find_dependencies(const ElfFile &program, bool secure);

} // namespace papifast::doctor
