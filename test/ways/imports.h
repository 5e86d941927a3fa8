/* Finds imports, as a tool does that rewrites them. */
#pragma once

#include "../programs/harness.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static inline void protect_page(const volatile void *address, int protection) {
    uintptr_t page = (uintptr_t)getpagesize();
    REQUIRE(mprotect((void *)((uintptr_t)address & -page), page, protection) == 0);
}

/* The tables are those in memory, or with `file` those in that image of the object's file. */
static inline void for_each_slot(const struct link_map *map, const char *file, const char *name,
                                 void (*visit)(void **slot, void *context), void *context) {
    uintptr_t tags[DT_NUM] = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag < DT_NUM)
            tags[entry->d_tag] = entry->d_un.d_ptr;
    const ElfW(Sym) *symbols = (void *)tags[DT_SYMTAB];
    const int tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (int table = 0; table < LENGTH(tables); table++) {
        uintptr_t start = tags[tables[table][0]];
        const ElfW(Rela) *entries = file ? (void *)(file + (start - map->l_addr)) : (void *)start;
        for (size_t i = 0; i < tags[tables[table][1]] / sizeof *entries; i++) {
            size_t text = symbols[ELF64_R_SYM(entries[i].r_info)].st_name;
            if (strcmp((const char *)tags[DT_STRTAB] + text, name) == 0)
                visit((void **)(map->l_addr + entries[i].r_offset), context);
        }
    }
}
