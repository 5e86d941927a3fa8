#include "base/table.h"

#include "base/system.h"

#include <sys/mman.h>

void table_add_chunk(struct table *table, unsigned position, size_t bytes) {
    if (position >= TABLE_CHUNKS)
        return;
    char *chunk = system_allocate(bytes, PROT_READ | PROT_WRITE), *none = NULL;
    if (!chunk)
        return;
    unsigned last = load_relaxed(table->last_chunk);
    while (last < position &&
           !__atomic_compare_exchange_n(&table->last_chunk, &last, position, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
        ;
    if (!__atomic_compare_exchange_n(&table->chunks[position], &none, chunk, false,
                                     __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        munmap(chunk, bytes);
}
