#include "doctor/elf_file.hpp"

#include <cstring>
#include <fcntl.h>
#include <gelf.h>
#include <memory>
#include <string_view>
#include <sys/stat.h>
#include <unistd.h>

namespace papifast::doctor {
namespace {

// Every PAPI reads this variable, and the text survives strip. It is put together at run time, so
// that this command does not look like PAPI to itself.
const std::string papi_marker = std::string("PAPI_CSV") + std::string("_EVENT_FILE");

std::string architecture_of(const GElf_Ehdr &header) {
    const bool wide = header.e_ident[EI_CLASS] == ELFCLASS64;
    switch (header.e_machine) {
    case EM_X86_64:
        return wide ? "x86-64" : "x32";
    case EM_AARCH64:
        return wide && header.e_ident[EI_DATA] == ELFDATA2LSB ? "arm64" : "arm64 (another ABI)";
    case EM_386:
        return "i386";
    case EM_ARM:
        return "32-bit arm";
    case EM_PPC64:
        return "ppc64";
    case EM_RISCV:
        return "RISC-V";
    default:
        return "ELF machine " + std::to_string(header.e_machine);
    }
}

// Goes by the program headers, as the loader does: section headers may have been stripped.
class Reader {
public:
    explicit Reader(Elf *elf) : elf_(elf) {
        std::size_t size = 0;
        const char *start = elf_rawfile(elf, &size);
        bytes_ = {start, start != nullptr ? size : 0};
        GElf_Phdr segment;
        for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; index++)
            segments_.push_back(segment);
    }

    [[nodiscard]] bool intact() const {
        for (const GElf_Phdr &segment : segments_)
            if (contents(segment).size() != segment.p_filesz)
                return false;
        return !segments_.empty();
    }

    void describe(ElfFile &file, bool executable) const {
        for (const GElf_Phdr &segment : segments_) {
            if (segment.p_type == PT_INTERP)
                file.interpreter = text_at(contents(segment), 0);
            if (segment.p_type == PT_DYNAMIC)
                executable |= read_dynamic(segment, file);
            const std::string_view loaded = segment.p_type == PT_LOAD ? contents(segment) : "";
            if (memmem(loaded.data(), loaded.size(), papi_marker.c_str(), papi_marker.size() + 1))
                file.contains_papi = true;
        }
        file.is_static = executable && file.interpreter.empty();
    }

private:
    static std::string text_at(std::string_view table, std::size_t offset) {
        table.remove_prefix(std::min(offset, table.size()));
        return std::string(table.substr(0, table.find('\0')));
    }

    [[nodiscard]] std::string_view contents(const GElf_Phdr &segment) const {
        return bytes_.substr(std::min(segment.p_offset, bytes_.size()), segment.p_filesz);
    }

    [[nodiscard]] std::string_view at_address(GElf_Addr address) const {
        for (const GElf_Phdr &segment : segments_)
            if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
                return contents(segment).substr(address - segment.p_vaddr);
        return {};
    }

    // Returns whether the file is a position-independent executable.
    bool read_dynamic(const GElf_Phdr &segment, ElfFile &file) const {
        Elf_Data *data = elf_getdata_rawchunk(elf_, static_cast<std::int64_t>(segment.p_offset),
                                              segment.p_filesz, ELF_T_DYN);
        std::vector<GElf_Dyn> entries;
        std::string_view names;
        std::size_t names_size = 0;
        GElf_Dyn next;
        for (int index = 0; gelf_getdyn(data, index, &next) && next.d_tag != DT_NULL; index++) {
            entries.push_back(next);
            if (next.d_tag == DT_STRTAB)
                names = at_address(next.d_un.d_ptr);
            if (next.d_tag == DT_STRSZ)
                names_size = next.d_un.d_val;
        }
        names = names.substr(0, names_size);
        const auto has_name = [names](const std::string &name) {
            return names.find(name + '\0') != std::string_view::npos;
        };
        file.exports_papi = has_name("PAPI_start") && has_name("PAPI_list_events");
        file.starts_in_libc = has_name("__libc_start_main");

        bool executable = false;
        for (const GElf_Dyn &entry : entries) {
            const GElf_Xword value = entry.d_un.d_val;
            if (entry.d_tag == DT_NEEDED)
                file.needed.push_back(text_at(names, value));
            else if (entry.d_tag == DT_SONAME)
                file.soname = text_at(names, value);
            else if (entry.d_tag == DT_AUDIT || entry.d_tag == DT_DEPAUDIT)
                file.has_auditors = true;
            else if (entry.d_tag == DT_FLAGS_1)
                executable = (value & DF_1_PIE) != 0;
        }
        return executable;
    }

    Elf *elf_;
    std::string_view bytes_;
    std::vector<GElf_Phdr> segments_;
};

void list_papi_functions(Elf *elf, ElfFile &file) {
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == nullptr ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *symbols = elf_getdata(section, nullptr);
        GElf_Sym symbol;
        for (int index = 0; gelf_getsym(symbols, index, &symbol) != nullptr; index++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
                name != nullptr && std::string_view(name).starts_with("PAPI_"))
                file.papi_functions[name] = symbol.st_value;
        }
    }
}

std::optional<ElfFile> read_open_file(int descriptor, const std::string &path) {
    elf_version(EV_CURRENT);
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(
        elf_begin(descriptor, ELF_C_READ_MMAP, nullptr), elf_end);
    GElf_Ehdr header;
    if (!elf || gelf_getehdr(elf.get(), &header) == nullptr)
        return std::nullopt;
    const Reader reader(elf.get());
    if ((header.e_type != ET_EXEC && header.e_type != ET_DYN) || !reader.intact())
        return std::nullopt;
    ElfFile file{path, architecture_of(header)};
    reader.describe(file, header.e_type == ET_EXEC);
    file.exports_papi &= file.contains_papi; // Otherwise those names are imports.
    if (file.contains_papi)
        list_papi_functions(elf.get(), file);
    return file;
}

} // namespace

std::optional<ElfFile> read_elf(const std::string &path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
        return std::nullopt;
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return std::nullopt;
    auto file = read_open_file(descriptor, path);
    close(descriptor);
    return file;
}

} // namespace papifast::doctor
