/* The file is read, and never mapped: a mapping gives SIGBUS if the file is cut short, and costs
 * more in page faults than copying through one small buffer does. */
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

/* PAPI and libpfm4 together have about a thousand such names. */
enum { CHUNK = 32768, NAME_BYTES = 256, MOST_NAMES = 16384, FILTER_BITS = 32768 };

/* The path may have become a FIFO or a terminal. */
enum { OPEN_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };

static const char library_init[] = "PAPI_library_init";

typedef uint8_t letters __attribute__((vector_size(16)));

/* Only the pages that get used cost anything. */
struct reading {
    const struct object *object;
    int fd;
    bool has_build_id, has_master;
    size_t name_count, text_bytes, function_count;
    ElfW(Ehdr) header;
    ElfW(Shdr) symbols, strings;
    uint8_t filter[FILTER_BITS / 8]; /* Of the names' offsets. */
    union {
        char bytes[CHUNK + NAME_BYTES + 2 * sizeof(letters)];
        ElfW(Shdr) sections[CHUNK / sizeof(ElfW(Shdr))];
        ElfW(Sym) symbols[CHUNK / sizeof(ElfW(Sym))];
    } chunk;
    struct name {
        uint32_t offset, text_at;
    } names[MOST_NAMES];
    struct function {
        const char *name;
        uint64_t address, size;
    } functions[MOST_NAMES];
    char text[MOST_NAMES * 32];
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

/* The loaded segment that has `flags` and takes this range from the file, or NULL. */
static const ElfW(Phdr) *
    segment_with(const struct object *object, uint64_t address, uint64_t size, unsigned flags) {
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        uint64_t offset = address - header->p_vaddr;
        if (header->p_type == PT_LOAD && (header->p_flags & flags) == flags &&
            offset <= header->p_filesz && size <= header->p_filesz - offset)
            return header;
    }
    return NULL;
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
            segment_with(object, notes->p_vaddr, notes->p_filesz, PF_R) &&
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
            bool valid =
                sections[i].sh_entsize == sizeof(ElfW(Sym)) && sections[i].sh_link < count &&
                read_sections(reading, &reading->strings, sections[i].sh_link, 1) &&
                reading->strings.sh_type == SHT_STRTAB && reading->strings.sh_size <= UINT32_MAX;
            return valid ? SYMTAB_FOUND : SYMTAB_UNREADABLE;
        }
    }
    return SYMTAB_STRIPPED;
}

static letters letters_at(const char *text) {
    letters result;
    memcpy(&result, text, sizeof result);
    return result;
}

static bool has_any(letters hits) {
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    return halves[0] | halves[1];
}

static letters may_start_papi(const char *text) {
    return (letters)((letters_at(text) == 'P') & (letters_at(text + 3) == 'I'));
}

/* Most files need no more than this look, which is several times quicker than read_names. */
static enum symtab_result seek_library_init(struct reading *reading) {
    char *chunk = reading->chunk.bytes;
    uint64_t size = reading->strings.sh_size;
    for (uint64_t done = 0; done < size; done += CHUNK) {
        size_t held = smaller(size - done, CHUNK + NAME_BYTES);
        if (!read_at(reading, chunk, held, reading->strings.sh_offset + done))
            return SYMTAB_UNREADABLE;
        letters hits = {0};
        for (const char *text = chunk; text < chunk + smaller(held, CHUNK); text += 2 * sizeof hits)
            hits |= may_start_papi(text) | may_start_papi(text + sizeof hits);
        if (has_any(hits) && memmem(chunk, held, library_init, sizeof library_init))
            return SYMTAB_FOUND;
    }
    return SYMTAB_NO_PAPI;
}

/* Whether a wanted prefix may start at any of 16 places. */
static bool may_start_name(const char *text) {
    letters first = letters_at(text), second = letters_at(text + 1), third = letters_at(text + 2);
    letters hits = (letters)(((first == 'P') & (second == 'A') & (third == 'P')) |
                             ((first == 'p') & (second == 'f') & (third == 'm')) |
                             ((first == '_') & (second == 'p') & (letters_at(text + 6) == 'h')));
    return has_any(hits);
}

#define STARTS_WITH(text, prefix)                                                                  \
    ((text)[0] == (prefix)[0] && memcmp(text, prefix, sizeof(prefix) - 1) == 0)

static bool is_wanted(const char *text) {
    return STARTS_WITH(text, "PAPI_") || STARTS_WITH(text, "pfm_") ||
           STARTS_WITH(text, SYMTAB_LOOKUP) || STARTS_WITH(text, SYMTAB_MASTER);
}

static bool keep_name(struct reading *reading, const char *text, size_t available,
                      uint32_t offset) {
    const char *end = memchr(text, '\0', smaller(available, NAME_BYTES));
    if (!end)
        return true;
    size_t bytes = (size_t)(end - text) + 1;
    if (reading->name_count == MOST_NAMES || bytes > sizeof reading->text - reading->text_bytes)
        return false;
    memcpy(reading->text + reading->text_bytes, text, bytes);
    reading->names[reading->name_count++] = (struct name){offset, (uint32_t)reading->text_bytes};
    reading->text_bytes += bytes;
    reading->filter[offset % FILTER_BITS / 8] |= (uint8_t)(1U << offset % 8);
    return true;
}

/* A name can start anywhere: linkers let it share the end of a longer one. */
static bool read_names(struct reading *reading) {
    char *chunk = reading->chunk.bytes;
    uint64_t size = reading->strings.sh_size;
    for (uint64_t done = 0; done < size; done += CHUNK) {
        size_t held = smaller(size - done, CHUNK + NAME_BYTES), starts = smaller(held, CHUNK);
        if (!read_at(reading, chunk, held, reading->strings.sh_offset + done))
            return false;
        for (size_t block = 0; block < starts; block += sizeof(letters)) {
            if (likely(!may_start_name(chunk + block)))
                continue;
            for (size_t at = block; at < smaller(block + sizeof(letters), starts); at++)
                if (is_wanted(chunk + at) &&
                    !keep_name(reading, chunk + at, held - at, (uint32_t)(done + at)))
                    return false;
        }
    }
    return true;
}

static const char *name_at(const struct reading *reading, uint32_t offset) {
    if (likely(!(reading->filter[offset % FILTER_BITS / 8] >> offset % 8 & 1)))
        return NULL;
    for (size_t low = 0, high = reading->name_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (reading->names[middle].offset == offset)
            return reading->text + reading->names[middle].text_at;
        if (reading->names[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static enum symtab_result read_functions(struct reading *reading) {
    enum symtab_result result = SYMTAB_NO_PAPI;
    ElfW(Sym) *symbols = reading->chunk.symbols;
    uint64_t count = reading->symbols.sh_size / sizeof *symbols;
    for (uint64_t first = 0; first < count; first += COUNT_OF(reading->chunk.symbols)) {
        size_t held = smaller(count - first, COUNT_OF(reading->chunk.symbols));
        if (!read_at(reading, symbols, held * sizeof *symbols,
                     reading->symbols.sh_offset + first * sizeof *symbols))
            return SYMTAB_UNREADABLE;
        for (const ElfW(Sym) *symbol = symbols; symbol < symbols + held; symbol++) {
            const char *name = name_at(reading, symbol->st_name);
            if (name && ELF64_ST_TYPE(symbol->st_info) == STT_TLS)
                reading->has_master |= strcmp(name, SYMTAB_MASTER) == 0;
            if (!name || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
                symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
                continue;
            if (reading->function_count == MOST_NAMES ||
                !segment_with(reading->object, symbol->st_value, symbol->st_size, PF_R | PF_X))
                return SYMTAB_UNREADABLE;
            reading->functions[reading->function_count++] =
                (struct function){name, symbol->st_value, symbol->st_size};
            if (strcmp(name, library_init) == 0)
                result = SYMTAB_FOUND;
        }
    }
    return result;
}

/* From the first function to the last. The rest may be huge, and may hold breakpoints. */
static bool code_matches(struct reading *reading) {
    const struct object *object = reading->object;
    for (const ElfW(Phdr) *segment = object->headers;
         segment < object->headers + object->header_count; segment++) {
        uint64_t low = UINT64_MAX, high = 0;
        for (size_t i = 0; i < reading->function_count; i++) {
            uint64_t start = reading->functions[i].address, size = reading->functions[i].size;
            if (segment_with(object, start, size, PF_R | PF_X) == segment) {
                low = smaller(low, start);
                high = start + size > high ? start + size : high;
            }
        }
        if (low < high && !file_holds(reading, segment->p_offset + (low - segment->p_vaddr),
                                      (const void *)(object->base + low), high - low))
            return false;
    }
    return true;
}

static enum symtab_result read_file(struct reading *reading) {
    enum symtab_result result = find_tables(reading);
    if (result == SYMTAB_FOUND)
        result = seek_library_init(reading);
    if (result != SYMTAB_FOUND)
        return result;
    if (!read_names(reading))
        return SYMTAB_UNREADABLE;
    result = read_functions(reading);
    if (result == SYMTAB_FOUND && !reading->has_build_id && !code_matches(reading))
        return SYMTAB_UNREADABLE;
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
        result = read_file(reading);
        syscall(SYS_close, reading->fd);
    }
    for (size_t i = 0; result == SYMTAB_FOUND && i < reading->function_count; i++) {
        const struct function *function = &reading->functions[i];
        visit(function->name, (void *)(object->base + function->address), function->size, context);
    }
    if (result == SYMTAB_FOUND && reading->has_master)
        visit(SYMTAB_MASTER, (void *)object->start, 0, context);
    munmap(reading, sizeof *reading);
    errno = saved_errno;
    return result;
}
