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

constexpr int deepest = 200; // Of nested scopes.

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

struct CallSite {
    Dwarf_Addr return_address; // For a tail call, just after its jump's first byte or its last.
    Dwarf_Die caller;          // The function that is not inlined.
    std::optional<Dwarf_Die> callee;
    bool is_tail;
};

// Each attribute has a name in DWARF 5, and one in GNU's extension of DWARF 4.
CallSite call_site(Dwarf_Die *entry, const Dwarf_Die &caller) {
    Dwarf_Attribute attribute;
    const auto either = [&](int name, int older_name) {
        return dwarf_attr(entry, dwarf_hasattr(entry, name) != 0 ? name : older_name, &attribute);
    };
    CallSite site{0, caller, {}, either(DW_AT_call_tail_call, DW_AT_GNU_tail_call) != nullptr};
    if (dwarf_formaddr(either(DW_AT_call_return_pc, DW_AT_low_pc), &site.return_address) != 0 &&
        dwarf_formaddr(dwarf_attr(entry, DW_AT_call_pc, &attribute), &site.return_address) == 0)
        ++site.return_address;
    if (Dwarf_Die callee;
        dwarf_formref_die(either(DW_AT_call_origin, DW_AT_abstract_origin), &callee) != nullptr)
        site.callee = callee;
    return site;
}

void list_calls(Dwarf_Die *parent, const Dwarf_Die &function, int depth,
                std::vector<CallSite> &calls) {
    Dwarf_Die child;
    if (depth > deepest || dwarf_child(parent, &child) != 0)
        return;
    do {
        const int tag = dwarf_tag(&child);
        if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            calls.push_back(call_site(&child, function));
        else
            list_calls(&child, tag == DW_TAG_subprogram ? child : function, depth + 1, calls);
    } while (dwarf_siblingof(&child, &child) == 0);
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

    void describe(Dwarf_Addr address, std::vector<Location> &chain) {
        if (module_ == nullptr)
            return;
        GElf_Off offset = 0;
        GElf_Sym symbol{};
        const char *name =
            dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
        if (offset < symbol.st_size) // Otherwise it is only the nearest label.
            chain.back().function = demangled(name);
        Dwarf_Die *unit = unit_at(address);
        if (unit == nullptr)
            return;
        if (Dwarf_Line *line = dwarf_getsrc_die(unit, address - bias_)) {
            chain.back().file = source_path(unit, dwarf_linesrc(line, nullptr, nullptr));
            dwarf_lineno(line, &chain.back().line);
            dwarf_linecol(line, &chain.back().column);
        }
        add_inlined(unit, address - bias_, chain);
    }

    std::optional<Dwarf_Addr> tail_call(Dwarf_Addr earlier, Dwarf_Addr return_address) {
        std::optional<CallSite> inner = call_at(earlier);
        std::optional<CallSite> outer = call_at(return_address);
        if (!inner || !outer || !outer->callee ||
            function_name(&*outer->callee) != function_name(&inner->caller))
            return {};
        std::vector<Dwarf_Addr> exits;
        for (const CallSite &call : calls_near(earlier))
            if (call.is_tail && call.caller.addr == inner->caller.addr)
                exits.push_back(call.return_address + bias_);
        return exits.size() == 1 ? std::optional(exits[0]) : std::nullopt;
    }

private:
    // Clang leaves out the index from addresses to units, so each unit is asked.
    Dwarf_Die *unit_at(Dwarf_Addr address) {
        Dwarf_Die *unit = nullptr;
        while (module_ != nullptr && (unit = dwfl_module_nextcu(module_, unit, &bias_)) != nullptr)
            if (dwarf_haspc(unit, address - bias_) > 0)
                break;
        return unit;
    }

    const std::vector<CallSite> &calls_near(Dwarf_Addr return_address) {
        Dwarf_Die *unit = unit_at(return_address - 1);
        const auto [entry, is_new] = calls_.try_emplace(unit);
        if (is_new && unit != nullptr)
            list_calls(unit, *unit, 0, entry->second);
        return entry->second;
    }

    std::optional<CallSite> call_at(Dwarf_Addr return_address) {
        for (const CallSite &call : calls_near(return_address))
            if (!call.is_tail && call.return_address + bias_ == return_address)
                return call;
        return {};
    }

    std::unique_ptr<Dwfl, void (*)(Dwfl *)> session_{nullptr, dwfl_end};
    Dwfl_Module *module_ = nullptr;
    Dwarf_Addr bias_ = 0;
    std::map<const Dwarf_Die *, std::vector<CallSite>> calls_; // By unit.
};

// libdw would otherwise send build IDs to a debuginfod server, and wait for its answers.
Symbols::Symbols() {
    unsetenv("DEBUGINFOD_URLS");
}

Symbols::~Symbols() = default;

Symbols::File &Symbols::file_of(const Module &module) {
    std::unique_ptr<File> &file = files_[module];
    if (!file) {
        file = std::make_unique<File>();
        if (const std::string why = module.path.empty() ? "" : file->open(module); !why.empty())
            problems_.push_back(fmt::format("No symbols from {}: {}. Put the file that ran at that "
                                            "path to see functions and lines.",
                                            module.path, why));
    }
    return *file;
}

const std::vector<Location> &Symbols::locate(const Module &module, std::uint64_t return_address) {
    std::vector<Location> &chain = known_[{module, return_address}];
    if (chain.empty()) {
        chain = {{module.path, return_address}};
        file_of(module).describe(return_address - 1, chain);
    }
    return chain;
}

std::uint64_t Symbols::undo_tail_call(const Module &module, std::uint64_t earlier,
                                      std::uint64_t return_address) {
    const auto [entry, is_new] = undone_.try_emplace({module, earlier, return_address});
    if (is_new)
        entry->second = file_of(module).tail_call(earlier, return_address).value_or(return_address);
    return entry->second;
}

} // namespace papifast
