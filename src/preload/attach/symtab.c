/* The file is read, and never mapped: a mapping gives SIGBUS if the file is cut short, and costs
 * more in page faults than copying through one small buffer does, which is all that most need. */
#include "attach/symtab.h"

#include "attach/maps.h"
#include "base/hints.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CHUNK = 32768 };

/* The path may have become a FIFO or a terminal. */
enum { OPEN_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };

static const char library_init[] = "PAPI_library_init";

struct reading {
    const struct object *object;
    int fd;
    bool has_build_id;
    ElfW(Ehdr) header;
    ElfW(Shdr) symbols, strings;
    union {
        char bytes[CHUNK + sizeof library_init];
        ElfW(Shdr) sections[CHUNK / sizeof(ElfW(Shdr))];
    } chunk;
};

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* A raw call, because pread is a cancellation point. The kernel checks the range. */
static bool read_at(const struct reading *reading, void *buffer, size_t bytes, uint64_t offset) {
    long got;
    do
        got = syscall(SYS_pread64, reading->fd, buffer, bytes, offset);
    while (got < 0 && errno == EINTR);
    return got == (long)bytes;
}

static bool file_holds(struct reading *reading, uint64_t offset, const void *loaded, size_t size) {
    for (size_t done = 0; done < size; done += CHUNK) {
        size_t bytes = smaller(size - done, CHUNK);
        if (!read_at(reading, reading->chunk.bytes, bytes, offset + done) ||
            memcmp(reading->chunk.bytes, (const char *)loaded + done, bytes) != 0)
            return false;
    }
    return true;
}

static bool holds_build_id(const char *notes, size_t size, size_t alignment) {
    ElfW(Nhdr) note;
    for (size_t at = 0; at + sizeof note + sizeof "GNU" <= size;) {
        memcpy(&note, notes + at, sizeof note);
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" && note.n_descsz &&
            memcmp(notes + at + sizeof note, "GNU", sizeof "GNU") == 0)
            return true;
        at = (at + sizeof note + note.n_namesz + alignment - 1) & -alignment;
        at = (at + note.n_descsz + alignment - 1) & -alignment;
    }
    return false;
}

static bool headers_match(struct reading *reading) {
    const struct object *object = reading->object;
    const ElfW(Ehdr) *header = &reading->header;
    if (!read_at(reading, &reading->header, sizeof *header, 0) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phnum != object->header_count ||
        !file_holds(reading, header->e_phoff, object->headers,
                    object->header_count * sizeof *object->headers))
        return false;

    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *notes = &object->headers[i];
        const char *loaded = (const char *)(object->base + notes->p_vaddr);
        if (notes->p_type == PT_NOTE &&
            object_segment(object, (uintptr_t)loaded, notes->p_filesz, PF_R) &&
            holds_build_id(loaded, notes->p_filesz, notes->p_align == 8 ? 8 : 4)) {
            reading->has_build_id = true;
            return file_holds(reading, notes->p_offset, loaded, notes->p_filesz);
        }
    }
    return true;
}

static bool keep_if_loaded(struct reading *reading, int fd) {
    reading->fd = fd;
    if (fd < 0)
        return false;
    if (headers_match(reading))
        return true;
    syscall(SYS_close, fd);
    return false;
}

/* The kernel knows better after `ld.so ./app`, a rename, or a chdir from a relative path. */
static bool open_file(struct reading *reading) {
    const struct object *object = reading->object;
    const char *path = object->path && object->path[0] ? object->path : "/proc/self/exe";
    return keep_if_loaded(reading, (int)syscall(SYS_openat, AT_FDCWD, path, OPEN_FLAGS)) ||
           keep_if_loaded(reading, maps_open_file(object->start, OPEN_FLAGS));
}

static bool read_sections(const struct reading *reading, ElfW(Shdr) * sections, uint64_t first,
                          size_t count) {
    return read_at(reading, sections, count * sizeof *sections,
                   reading->header.e_shoff + first * sizeof *sections);
}

static enum symtab_result find_tables(struct reading *reading) {
    ElfW(Shdr) *sections = reading->chunk.sections;
    uint64_t count = reading->header.e_shnum;
    if (!reading->header.e_shoff)
        return SYMTAB_STRIPPED;
    if (reading->header.e_shentsize != sizeof *sections)
        return SYMTAB_UNREADABLE;
    if (!count) { /* Too many for the header's field. */
        if (!read_sections(reading, sections, 0, 1))
            return SYMTAB_UNREADABLE;
        count = sections[0].sh_size;
    }
    for (uint64_t first = 0; first < count; first += COUNT_OF(reading->chunk.sections)) {
        size_t held = smaller(count - first, COUNT_OF(reading->chunk.sections));
        if (!read_sections(reading, sections, first, held))
            return SYMTAB_UNREADABLE;
        for (size_t i = 0; i < held; i++) {
            if (sections[i].sh_type != SHT_SYMTAB)
                continue;
            reading->symbols = sections[i];
            bool valid = sections[i].sh_entsize == sizeof(ElfW(Sym)) &&
                         sections[i].sh_link < count &&
                         read_sections(reading, &reading->strings, sections[i].sh_link, 1) &&
                         reading->strings.sh_type == SHT_STRTAB &&
                         (reading->strings.sh_size | reading->symbols.sh_size) <= INT32_MAX;
            return valid ? SYMTAB_FOUND : SYMTAB_UNREADABLE;
        }
    }
    return SYMTAB_STRIPPED;
}

static enum symtab_result seek_library_init(struct reading *reading) {
    uint64_t size = reading->strings.sh_size;
    for (uint64_t done = 0; done < size; done += CHUNK) {
        size_t held = smaller(size - done, sizeof reading->chunk.bytes);
        if (!read_at(reading, reading->chunk.bytes, held, reading->strings.sh_offset + done))
            return SYMTAB_UNREADABLE;
        if (memmem(reading->chunk.bytes, held, library_init, sizeof library_init))
            return SYMTAB_FOUND;
    }
    return SYMTAB_NO_PAPI;
}

#define STARTS_WITH(text, prefix)                                                                  \
    ((text)[0] == (prefix)[0] && strncmp(text, prefix, sizeof(prefix) - 1) == 0)

/* The statistics look past PAPI's Fortran and region code. appio defines read. */
static bool is_wanted(const ElfW(Sym) * symbol, const char *name) {
    if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
        return strcmp(name, SYMTAB_MASTER) == 0;
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_shndx != SHN_ABS &&
           (STARTS_WITH(name, "PAPI_") || STARTS_WITH(name, "papif_") ||
            STARTS_WITH(name, "_internal_hl_") || STARTS_WITH(name, SYMTAB_LOOKUP) ||
            STARTS_WITH(name, "pfm_get_os_event_encoding") || strcmp(name, "read") == 0);
}

/* Without a build ID, only the code shows that the file is the one that was loaded. */
static bool is_loaded(struct reading *reading, const ElfW(Sym) * function) {
    uintptr_t address = reading->object->base + function->st_value;
    const ElfW(Phdr) *segment =
        object_segment(reading->object, address, function->st_size, PF_R | PF_X);
    return segment &&
           (reading->has_build_id ||
            file_holds(reading, segment->p_offset + (function->st_value - segment->p_vaddr),
                       (const void *)address, function->st_size));
}

static enum symtab_result visit_tables(struct reading *reading, ElfW(Sym) * symbols,
                                       const char *strings, symbol_visitor *visit, void *context) {
    enum symtab_result result = SYMTAB_NO_PAPI;
    size_t wanted = 0;
    for (size_t i = 0; i < reading->symbols.sh_size / sizeof *symbols; i++) {
        ElfW(Sym) symbol = symbols[i];
        if (symbol.st_name >= reading->strings.sh_size ||
            !is_wanted(&symbol, strings + symbol.st_name))
            continue;
        if (ELF64_ST_TYPE(symbol.st_info) == STT_TLS)
            symbol.st_value = reading->object->start - reading->object->base, symbol.st_size = 0;
        else if (!is_loaded(reading, &symbol))
            return SYMTAB_UNREADABLE;
        if (strcmp(strings + symbol.st_name, library_init) == 0)
            result = SYMTAB_FOUND;
        symbols[wanted++] = symbol;
    }
    for (size_t i = 0; result == SYMTAB_FOUND && i < wanted; i++)
        visit(strings + symbols[i].st_name, (void *)(reading->object->base + symbols[i].st_value),
              symbols[i].st_size, context);
    return result;
}

static enum symtab_result read_file(struct reading *reading, symbol_visitor *visit, void *context) {
    enum symtab_result result = find_tables(reading);
    if (result == SYMTAB_FOUND)
        result = seek_library_init(reading);
    if (result != SYMTAB_FOUND)
        return result;
    const ElfW(Shdr) *symbols = &reading->symbols, *strings = &reading->strings;
    size_t bytes = symbols->sh_size + strings->sh_size + 1; /* The last string ends. */
    char *tables = system_allocate(bytes, PROT_READ | PROT_WRITE);
    if (!tables)
        return SYMTAB_UNREADABLE;
    bool read = read_at(reading, tables, symbols->sh_size, symbols->sh_offset) &&
                read_at(reading, tables + symbols->sh_size, strings->sh_size, strings->sh_offset);
    result = read ? visit_tables(reading, (void *)tables, tables + symbols->sh_size, visit, context)
                  : SYMTAB_UNREADABLE;
    munmap(tables, bytes);
    return result;
}

enum symtab_result symtab_visit_papi(const struct object *object, symbol_visitor *visit,
                                     void *context) {
    struct reading *reading = system_allocate(sizeof *reading, PROT_READ | PROT_WRITE);
    if (!reading)
        return SYMTAB_UNREADABLE;
    int saved_errno = errno;
    enum symtab_result result = SYMTAB_UNREADABLE;
    reading->object = object;
    if (open_file(reading)) {
        result = read_file(reading, visit, context);
        syscall(SYS_close, reading->fd);
    }
    munmap(reading, sizeof *reading);
    errno = saved_errno;
    return result;
}
