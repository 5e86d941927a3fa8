/* A sparse array of zeroed records that never move or go away. Look-ups take no lock. */
#pragma once

#include "base/hints.h"

#include <stddef.h>

enum { TABLE_CHUNKS = 4096 };

struct table {
    unsigned last_chunk;
    char *chunks[TABLE_CHUNKS];
};

/* A constant for each table. Few programs get past the first chunk, so that one is static. */
struct table_shape {
    struct table *table;
    void *first_chunk;
    size_t record_bytes;
    unsigned chunk_records;
};
#define TABLE_SHAPE(table, first_chunk)                                                            \
    ((struct table_shape){&(table), first_chunk, sizeof *(first_chunk), COUNT_OF(first_chunk)})

ALWAYS_INLINE void *table_find(struct table_shape shape, int index) {
    unsigned position = (unsigned)index / shape.chunk_records;
    if (likely(position == 0))
        return (char *)shape.first_chunk + (unsigned)index * shape.record_bytes;
    char *chunk = position < TABLE_CHUNKS ? load_relaxed(shape.table->chunks[position]) : NULL;
    return chunk ? chunk + (unsigned)index % shape.chunk_records * shape.record_bytes : NULL;
}

COLD void table_add_chunk(struct table *table, unsigned position, size_t bytes);

/* NULL when the index is past the table, or there is no memory. */
ALWAYS_INLINE void *table_find_or_make(struct table_shape shape, int index) {
    void *record = table_find(shape, index);
    if (likely(record))
        return record;
    table_add_chunk(shape.table, (unsigned)index / shape.chunk_records,
                    shape.chunk_records * shape.record_bytes);
    return table_find(shape, index);
}

/* No record exists from this index on. */
ALWAYS_INLINE int table_end(struct table_shape shape) {
    return (int)((load_relaxed(shape.table->last_chunk) + 1) * shape.chunk_records);
}
