/* From a descriptor's number to what we know of it. Look-ups take no lock. */
#pragma once

#include "descriptors/group.h"

#include <stddef.h>

struct descriptor {
    struct group *group;        /* NULL unless the descriptor is virtual. */
    const char *forward_reason; /* Set for a perf event that is not. */
    uint8_t lane;
    bool wants_decoy, has_decoy;
    uint64_t counted_thread, enabled_by; /* Thread serials, or 0: see rivals.c. */
};

enum { TABLE_CHUNK = 128, TABLE_CHUNKS = 8192 };

struct table_chunk {
    struct descriptor entries[TABLE_CHUNK];
    char *decoys; /* One page for each entry. */
};

extern INTERNAL struct table_chunk *table_chunks[TABLE_CHUNKS];

static inline struct descriptor *table_find(int fd) {
    if ((unsigned)fd >= TABLE_CHUNK * TABLE_CHUNKS)
        return NULL;
    struct table_chunk *chunk = load_acquire(table_chunks[(unsigned)fd / TABLE_CHUNK]);
    return chunk ? &chunk->entries[(unsigned)fd % TABLE_CHUNK] : NULL;
}

/* NULL when the number is past the table, or there is no memory. */
struct descriptor *table_find_or_make(int fd);

void table_forward(int fd, const char *reason);
void table_for_each_group(void (*visit)(struct group *, const void *context), const void *context);

/* The page of zeros that PAPI gets in place of this descriptor's control page, and the way back
 * (-1 for any other address). */
void *table_decoy(int fd);
int table_fd_of_decoy(const void *address);
