#include "report/symbols.hpp"

#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <cxxabi.h>
#include <dwarf.h>
#include <sys/stat.h>

namespace papifast {
namespace {

struct Free {
    void operator()(void *memory) const { std::free(memory); }
};

std::string demangled(const char *name) {
    if (name == nullptr)
        return {};
    // Without a symbol version, or the compiler's mark of a clone, as in "f.constprop.0".
    const std::string symbol(name, std::strcspn(name, "@."));
    const std::unique_ptr<char, Free> plain(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                                 : nullptr);
    return plain ? plain.get() : symbol;
}

std::string function_name(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    for (const int name : {DW_AT_linkage_name, DW_AT_name})
        if (const char *text = dwarf_formstring(dwarf_attr_integrate(function, name, &attribute)))
            return demangled(text);
    return {};
}

Dwarf_Word number_of(Dwarf_Die *entry, int name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

std::string source_path(Dwarf_Die *unit, const char *name) {
    if (name == nullptr)
        return {};
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    const bool relative = name[0] != '/' && directory != nullptr && directory[0] == '/';
    return relative ? fmt::format("{}/{}", directory, name) : name;
}

// Appends the inlined calls that hold the address, innermost first, and returns whether any scope
// below `parent` holds it. dwarf_getscopes would find none in code from link-time optimisation.
bool find_inlined(Dwarf_Die *parent, Dwarf_Addr address, int depth, std::vector<Dwarf_Die> &calls) {
    constexpr int deepest = 200;
    Dwarf_Die child;
    if (depth > deepest || dwarf_child(parent, &child) != 0)
        return false;
    do {
        if (!find_inlined(&child, address, depth + 1, calls) && dwarf_haspc(&child, address) <= 0)
            continue;
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0)
            calls.push_back(child);
        return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

// Replaces the last location by the chain of functions inlined at the address.
void add_inlined(Dwarf_Die *unit, Dwarf_Addr address, std::vector<Location> &chain) {
    std::vector<Dwarf_Die> calls;
    find_inlined(unit, address, 0, calls);
    Dwarf_Files *files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);
    for (Dwarf_Die &call : calls) {
        Location caller = chain.back();
        caller.file = source_path(
            unit, dwarf_filesrc(files, number_of(&call, DW_AT_call_file), nullptr, nullptr));
        caller.line = static_cast<int>(number_of(&call, DW_AT_call_line));
        caller.column = static_cast<int>(number_of(&call, DW_AT_call_column));
        chain.back().function = function_name(&call);
        chain.back().inlined = true;
        chain.push_back(caller);
    }
}

} // namespace

std::string Location::place() const {
    const auto file_name = [](const std::string &path) { return path.substr(path.rfind('/') + 1); };
    if (!file.empty())
        return fmt::format("{}:{}", file_name(file), line);
    return fmt::format("{}{:#x}", module.empty() ? "" : file_name(module) + "+", address);
}

class Symbols::File {
public:
    // Returns why the file cannot be used, or nothing.
    std::string open(const Module &wanted) {
        static const Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                              dwfl_offline_section_address, nullptr};
        const char *path = wanted.path.c_str();
        struct stat status {};
        if (stat(path, &status) != 0)
            return std::strerror(errno);
        if (!S_ISREG(status.st_mode))
            return "it is not a regular file";
        session_.reset(dwfl_begin(&callbacks));
        // With no load bias, addresses are those of the ELF file, as in the log.
        Dwfl_Module *module = dwfl_report_elf(session_.get(), path, path, -1, 0, true);
        if (module == nullptr || dwfl_report_end(session_.get(), nullptr, nullptr) != 0)
            return dwfl_errmsg(-1);
        const unsigned char *id = nullptr;
        GElf_Addr unused = 0;
        const int size = dwfl_module_build_id(module, &id, &unused);
        const std::string build_id(id, id + std::clamp<int>(size, 0, PAPIFAST_MAX_BUILD_ID));
        if (!wanted.build_id.empty() && build_id != wanted.build_id)
            return "it is not the build that ran";
        module_ = module;
        return {};
    }

    void describe(Dwarf_Addr address, std::vector<Location> &chain) const {
        if (module_ == nullptr)
            return;
        GElf_Off offset = 0;
        GElf_Sym symbol{};
        const char *name =
            dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
        if (offset < symbol.st_size) // Otherwise it is only the nearest label.
            chain.back().function = demangled(name);
        // Clang leaves out the index from addresses to units, so each unit is asked.
        Dwarf_Addr bias = 0;
        for (Dwarf_Die *unit = nullptr;
             (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
            if (dwarf_haspc(unit, address - bias) <= 0)
                continue;
            if (Dwarf_Line *line = dwarf_getsrc_die(unit, address - bias)) {
                chain.back().file = source_path(unit, dwarf_linesrc(line, nullptr, nullptr));
                dwarf_lineno(line, &chain.back().line);
                dwarf_linecol(line, &chain.back().column);
            }
            add_inlined(unit, address - bias, chain);
            return;
        }
    }

private:
    std::unique_ptr<Dwfl, void (*)(Dwfl *)> session_{nullptr, dwfl_end};
    Dwfl_Module *module_ = nullptr;
};

// libdw would otherwise send build IDs to a debuginfod server, and wait for its answers.
Symbols::Symbols() {
    unsetenv("DEBUGINFOD_URLS");
}

Symbols::~Symbols() = default;

const std::vector<Location> &Symbols::locate(const Module &module, std::uint64_t return_address) {
    std::vector<Location> &chain = known_[{module, return_address}];
    if (!chain.empty())
        return chain;
    chain = {{module.path, return_address}};
    if (module.path.empty())
        return chain;
    std::unique_ptr<File> &file = files_[module];
    if (!file) {
        file = std::make_unique<File>();
        if (const std::string why = file->open(module); !why.empty())
            problems_.push_back(fmt::format("No symbols from {}: {}. Put the file that ran at that "
                                            "path to see functions and lines.",
                                            module.path, why));
    }
    file->describe(return_address - 1, chain);
    return chain;
}

} // namespace papifast
