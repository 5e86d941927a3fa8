#include "attach/object.h"

#include "arch/arch.h"
#include "base/system.h"

#include <string.h>

#pragma weak _r_debug

/* glibc relocates the dynamic section's addresses, except where it is read-only (the vDSO). */
static const void *dynamic_address(const struct object *object, ElfW(Addr) value) {
    return (const void *)(value < object->start ? value + object->base : value);
}

static void read_dynamic_section(struct object *object, const ElfW(Dyn) * entry) {
    const ElfW(Dyn) *soname = NULL;
    size_t relative = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        const void *address = dynamic_address(object, entry->d_un.d_ptr);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            object->symbols = address;
            break;
        case DT_STRTAB:
            object->strings = address;
            break;
        case DT_SONAME:
            soname = entry;
            break;
        case DT_GNU_HASH:
            object->gnu_hash = address;
            break;
        case DT_HASH:
            object->sysv_hash = address;
            break;
        case DT_RELA:
        case DT_JMPREL:
            object->relocations[entry->d_tag == DT_JMPREL].entries = address;
            break;
        case DT_RELASZ:
        case DT_PLTRELSZ:
            object->relocations[entry->d_tag == DT_PLTRELSZ].count =
                entry->d_un.d_val / sizeof(ElfW(Rela));
            break;
        case DT_RELACOUNT:
            relative = entry->d_un.d_val;
            break;
        default:
            break;
        }
    }
    /* They come first, are most of all, and name no symbol. */
    if (relative && relative <= object->relocations[0].count) {
        object->relocations[0].entries += relative;
        object->relocations[0].count -= relative;
    }
    if (soname && object->strings)
        object->soname = object->strings + soname->d_un.d_val;
}

struct visit {
    bool (*function)(const struct object *, void *);
    void *context;
    const void *address; /* If set, only the object there is of interest. */
};

static int visit_loaded(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    const struct visit *visit = argument;
    struct object object = {.path = info->dlpi_name, .base = info->dlpi_addr, .start = UINTPTR_MAX};
    object.headers = info->dlpi_phdr;
    object.header_count = info->dlpi_phnum;
    const ElfW(Dyn) *dynamic = NULL;

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        uintptr_t start = object.base + header->p_vaddr, end = start + header->p_memsz;
        if (header->p_type == PT_LOAD) {
            object.start = start < object.start ? start : object.start;
            object.end = end > object.end ? end : object.end;
        } else if (header->p_type == PT_DYNAMIC) {
            dynamic = (const ElfW(Dyn) *)start;
        }
    }
    if (visit->address && !object_contains(&object, visit->address))
        return 0;
    if (dynamic)
        read_dynamic_section(&object, dynamic);
    return object.symbols && object.strings && visit->function(&object, visit->context);
}

int object_iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context) {
    return LIBC(dl_iterate_phdr, visit, context);
}

void object_for_each(bool (*visit)(const struct object *, void *context), void *context) {
    object_iterate(visit_loaded, &(struct visit){visit, context, NULL});
}

static int take_version(struct dl_phdr_info *info, size_t size, void *version) {
    (void)size;
    *(uint64_t *)version = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

uint64_t object_list_version(void) {
    uint64_t version = 0;
    object_iterate(take_version, &version);
    return version;
}

bool object_contains(const struct object *object, const void *address) {
    return (uintptr_t)address >= object->start && (uintptr_t)address < object->end;
}

const ElfW(Phdr) *
    object_segment(const struct object *object, uintptr_t address, size_t size, unsigned flags) {
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        uintptr_t offset = address - object->base - header->p_vaddr;
        if (header->p_type == PT_LOAD && (header->p_flags & flags) == flags &&
            offset <= header->p_filesz && size <= header->p_filesz - offset)
            return header;
    }
    return NULL;
}

__attribute__((no_sanitize_address)) void object_touch_code(const struct object *object) {
    const ElfW(Phdr) *code = object_segment(object, (uintptr_t)object_touch_code, 1, PF_X);
    uintptr_t start = object->base + (code ? code->p_vaddr : 0), page = system_page_size();
    for (uintptr_t at = start & -page; code && at < start + code->p_filesz; at += page)
        (void)*(const volatile char *)at;
}

static bool take_object(const struct object *object, void *result) {
    *(struct object *)result = *object;
    return true;
}

bool object_containing(const void *address, struct object *result) {
    *result = (struct object){0};
    return address && object_iterate(visit_loaded, &(struct visit){take_object, result, address});
}

bool object_of_program(struct object *result) {
    *result = (struct object){0};
    object_for_each(take_object, result);
    return result->end && !result->path[0];
}

bool object_has_thread_storage(const struct object *object) {
    for (size_t i = 0; i < object->header_count; i++)
        if (object->headers[i].p_type == PT_TLS)
            return true;
    return false;
}

static bool is_defined_function(const ElfW(Sym) * symbol) {
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

/* Not strcmp, which may be wrapped. */
static bool same_text(const char *left, const char *right) {
    while (*left && *left == *right)
        left++, right++;
    return *left == *right;
}

static const ElfW(Sym) * symbol_by_gnu_hash(const struct object *object, const char *name) {
    const uint32_t *header = object->gnu_hash;
    uint32_t bucket_count = header[0], first_hashed = header[1], bloom_words = header[2];
    const uint32_t *buckets = header + 4 + (size_t)bloom_words * 2;
    const uint32_t *chains = buckets + bucket_count;

    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t chained = chains[index - first_hashed];
        if ((chained | 1) == (hash | 1) &&
            same_text(object->strings + object->symbols[index].st_name, name))
            return &object->symbols[index];
        if (chained & 1)
            break;
    }
    return NULL;
}

static const ElfW(Sym) * symbol_by_sysv_hash(const struct object *object, const char *name) {
    uint32_t bucket_count = object->sysv_hash[0];
    const uint32_t *buckets = object->sysv_hash + 2, *chains = buckets + bucket_count;

    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index;
         index = chains[index])
        if (same_text(object->strings + object->symbols[index].st_name, name))
            return &object->symbols[index];
    return NULL;
}

static const ElfW(Sym) * symbol_named(const struct object *object, const char *name) {
    if (object->gnu_hash)
        return symbol_by_gnu_hash(object, name);
    return object->sysv_hash ? symbol_by_sysv_hash(object, name) : NULL;
}

bool object_hashes(const struct object *object, const char *name) {
    return symbol_named(object, name) != NULL;
}

/* libc picks its string functions for the CPU. */
void *object_function(const struct object *object, const char *name) {
    const ElfW(Sym) *symbol = symbol_named(object, name);
    if (!symbol || symbol->st_shndx == SHN_UNDEF)
        return NULL;
    void *address = (void *)(object->base + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(uint64_t, void *))address)(0, NULL);
    return is_defined_function(symbol) ? address : NULL;
}

/* The list needs no lock as far as libc, since the objects of the start are never unloaded. */
void *object_libc_function(const char *name) {
    for (const struct link_map *map = &_r_debug ? _r_debug.r_map : NULL; map; map = map->l_next) {
        struct object object = {.base = map->l_addr, .start = map->l_addr};
        if (map->l_ld)
            read_dynamic_section(&object, map->l_ld);
        if (object.soname && same_text(object.soname, "libc.so.6"))
            return object_function(&object, name);
    }
    return NULL;
}

/* A GNU hash table ends with the chain that starts last. */
static uint32_t symbol_count(const struct object *object) {
    if (!object->gnu_hash)
        return object->sysv_hash ? object->sysv_hash[1] : 0;
    const uint32_t *header = object->gnu_hash, *buckets = header + 4 + (size_t)header[2] * 2;
    uint32_t last = 0;
    for (uint32_t bucket = 0; bucket < header[0]; bucket++)
        last = buckets[bucket] > last ? buckets[bucket] : last;
    while (last && !(buckets[header[0] + last - header[1]] & 1))
        last++;
    return last + 1;
}

void object_for_each_function(const struct object *object, const char *prefix,
                              void (*visit)(const char *name, void *address, size_t size, void *),
                              void *context) {
    size_t length = strlen(prefix);
    for (uint32_t index = symbol_count(object); index-- > 1;) {
        const ElfW(Sym) *symbol = &object->symbols[index];
        const char *name = object->strings + symbol->st_name;
        if (is_defined_function(symbol) && name[0] == prefix[0] &&
            strncmp(name, prefix, length) == 0)
            visit(name, (void *)(object->base + symbol->st_value), symbol->st_size, context);
    }
}

bool object_any_need(const struct object *object, bool (*visit)(const char *name, void *context),
                     void *context) {
    /* Undefined symbols precede the hashed ones; a System V table counts all. */
    const uint32_t *header = object->gnu_hash ? object->gnu_hash : object->sysv_hash;
    for (uint32_t index = 1; header && index < header[1]; index++)
        if (visit(object->strings + object->symbols[index].st_name, context))
            return true;

    /* When nothing is hashed, GNU ld leaves the count at 1. */
    struct import import;
    for (size_t cursor = 0;
         !(header && header[1] > 1) && object_next_import(object, &cursor, &import);)
        if (visit(import.name, context))
            return true;
    return false;
}

struct name_search {
    struct named_function *wanted;
    bool searching;
};

static bool take_definitions(const struct object *object, void *context) {
    struct name_search *search = context;
    if (!search->searching) {
        search->searching = object_contains(object, (const void *)take_definitions);
        return false;
    }
    bool found_all = true;
    for (struct named_function *wanted = search->wanted; wanted->name; wanted++) {
        if (!wanted->function)
            wanted->function = object_function(object, wanted->name);
        found_all &= wanted->function != NULL;
    }
    return found_all;
}

void object_next_functions(struct named_function *wanted) {
    object_for_each(take_definitions, &(struct name_search){wanted, false});
}

void *object_next_function(const char *name) {
    struct named_function wanted[] = {{name, NULL}, {0}};
    object_next_functions(wanted);
    return wanted->function;
}

void *object_first_function(const char *name) {
    struct named_function wanted[] = {{name, NULL}, {0}};
    object_for_each(take_definitions, &(struct name_search){wanted, true});
    return wanted->function;
}

/* Under -z mark-plt an addend shows the x86 jump that reads the slot. glibc may have made that a
 * direct one. */
static bool is_plain_slot(const struct object *object, const ElfW(Rela) * entry, bool in_plt) {
    const struct __attribute__((packed)) indirect_jump {
        uint16_t opcode;
        int32_t distance;
    } *jump = (const void *)(object->base + entry->r_addend);
    return !entry->r_addend ||
           (in_plt && jump->opcode == 0x25ff &&
            (uintptr_t)(jump + 1) + (uintptr_t)jump->distance == object->base + entry->r_offset);
}

bool object_next_import(const struct object *object, size_t *cursor, struct import *result) {
    size_t first_count = object->relocations[0].count;
    while (*cursor < first_count + object->relocations[1].count) {
        size_t position = (*cursor)++;
        const ElfW(Rela) *entry = position < first_count
                                      ? &object->relocations[0].entries[position]
                                      : &object->relocations[1].entries[position - first_count];
        if (!arch_imports_function(ELF64_R_TYPE(entry->r_info)) || !ELF64_R_SYM(entry->r_info) ||
            !is_plain_slot(object, entry, position >= first_count))
            continue;
        const ElfW(Sym) *symbol = &object->symbols[ELF64_R_SYM(entry->r_info)];
        result->name = object->strings + symbol->st_name;
        result->slot = (void **)(object->base + entry->r_offset);
        result->relocation = entry;
        void *target = load_relaxed(*result->slot);
        result->unbound =
            object_contains(object, target) && (uintptr_t)target != object->base + symbol->st_value;
        return true;
    }
    return false;
}

bool object_imports(const struct object *object, const char *name) {
    struct import import;
    for (size_t cursor = 0; object_next_import(object, &cursor, &import);)
        if (same_text(import.name, name))
            return true;
    return false;
}
