// Finds a program's libraries in the order of ld.so(8), without running the loader.
#pragma once

#include "doctor/elf_file.hpp"

namespace papifast::doctor {

struct Dependencies {
    std::vector<ElfFile> libraries; // In the order in which they would be loaded.
    std::vector<std::string> missing;
};

// `secure` is for a set-user-ID program or the like, which ignores LD_LIBRARY_PATH.
Dependencies find_dependencies(const ElfFile &program, bool secure);

// The directories of a list like PATH, where an empty entry is the current one.
std::vector<std::string> split_path(const std::string &list);

} // namespace papifast::doctor
