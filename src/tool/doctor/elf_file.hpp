// What an ELF file asks of the dynamic loader. The file is only read.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace papifast::doctor {

struct ElfFile {
    std::string path;
    std::string architecture;
    bool is_static = false;
    std::string interpreter = {};
    std::string soname = {};
    std::vector<std::string> needed = {};
    bool has_auditors = false;   // DT_AUDIT or DT_DEPAUDIT
    bool starts_in_libc = false; // It imports __libc_start_main.
    bool contains_papi = false;  // PAPI's own code is in this file...
    bool exports_papi = false;   // ...and the loader can find its functions.
    std::map<std::string, std::uint64_t> papi_functions = {}; // By any of its symbol tables.

    [[nodiscard]] bool is_library() const { return !is_static && interpreter.empty(); }
    [[nodiscard]] bool uses_musl() const {
        return interpreter.find("ld-musl") != std::string::npos;
    }
};

// Nothing if the file cannot be opened, or is not an intact executable or shared library.
std::optional<ElfFile> read_elf(const std::string &path);

} // namespace papifast::doctor
