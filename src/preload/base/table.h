/* A sparse array of zeroed records that never move or go away. Look-ups take no lock. */
#pragma once

#include "base/hints.h"

#include <stddef.h>

enum { TABLE_CHUNKS = 4096 };

struct table {
    unsigned chunks_in_use;
    char *chunks[TABLE_CHUNKS];
};

/* A constant for each table. */
struct table_shape {
    size_t record_bytes;
    unsigned chunk_records;
};

ALWAYS_INLINE void *table_find(struct table *table, struct table_shape shape, int index) {
    unsigned position = (unsigned)index / shape.chunk_records;
    char *chunk = likely(position < TABLE_CHUNKS) ? load_relaxed(table->chunks[position]) : NULL;
    return likely(chunk) ? chunk + (unsigned)index % shape.chunk_records * shape.record_bytes
                         : NULL;
}

COLD void table_add_chunk(struct table *table, unsigned position, size_t bytes);

/* NULL when the index is past the table, or there is no memory. */
ALWAYS_INLINE void *table_find_or_make(struct table *table, struct table_shape shape, int index) {
    void *record = table_find(table, shape, index);
    if (likely(record))
        return record;
    table_add_chunk(table, (unsigned)index / shape.chunk_records,
                    shape.chunk_records * shape.record_bytes);
    return table_find(table, shape, index);
}

/* No record exists from this index on. */
ALWAYS_INLINE int table_end(const struct table *table, struct table_shape shape) {
    return (int)(load_relaxed(table->chunks_in_use) * shape.chunk_records);
}
