#include "descriptors/table.h"

#include "base/system.h"

#include <sys/mman.h>

struct table_chunk *table_chunks[TABLE_CHUNKS];
static unsigned chunks_in_use;

static size_t decoy_bytes(void) {
    return TABLE_CHUNK * system_page_size();
}

static void discard(struct table_chunk *chunk) {
    if (chunk->decoys)
        munmap(chunk->decoys, decoy_bytes());
    munmap(chunk, sizeof *chunk);
}

static void add_chunk(unsigned position) {
    struct table_chunk *chunk = system_allocate(sizeof *chunk, PROT_READ | PROT_WRITE);
    if (!chunk)
        return;
    /* Never written, so all of it is the kernel's one page of zeros. */
    chunk->decoys = system_allocate(decoy_bytes(), PROT_READ);

    unsigned in_use = load_relaxed(chunks_in_use);
    while (in_use <= position &&
           !__atomic_compare_exchange_n(&chunks_in_use, &in_use, position + 1, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        ;
    struct table_chunk *none = NULL;
    if (!chunk->decoys || !__atomic_compare_exchange_n(&table_chunks[position], &none, chunk, false,
                                                       __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        discard(chunk);
}

struct descriptor *table_find_or_make(int fd) {
    if (!table_find(fd) && (unsigned)fd < TABLE_CHUNK * TABLE_CHUNKS)
        add_chunk((unsigned)fd / TABLE_CHUNK);
    return table_find(fd);
}

void table_forward(int fd, const char *reason) {
    struct descriptor *entry = table_find(fd);
    store_relaxed(entry->group, NULL);
    entry->forward_reason = reason;
    entry->wants_decoy = false;
}

void table_for_each_group(void (*visit)(struct group *, const void *context), const void *context) {
    int end = (int)load_relaxed(chunks_in_use) * TABLE_CHUNK;
    for (int fd = 0; fd < end; fd++) {
        struct descriptor *entry = table_find(fd);
        struct group *group = entry ? load_acquire(entry->group) : NULL;
        if (group && load_relaxed(entry->lane) == 0)
            visit(group, context);
    }
}

void *table_decoy(int fd) {
    struct table_chunk *chunk = load_acquire(table_chunks[fd / TABLE_CHUNK]);
    return chunk->decoys + (size_t)(fd % TABLE_CHUNK) * system_page_size();
}

int table_fd_of_decoy(const void *address) {
    unsigned end = load_relaxed(chunks_in_use);
    for (unsigned position = 0; position < end; position++) {
        struct table_chunk *chunk = load_acquire(table_chunks[position]);
        uintptr_t offset = chunk ? (uintptr_t)address - (uintptr_t)chunk->decoys : UINTPTR_MAX;
        if (offset < decoy_bytes())
            return (int)(position * (size_t)TABLE_CHUNK + offset / system_page_size());
    }
    return -1;
}
