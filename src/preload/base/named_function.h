/* Tables of functions by their symbol names, ended by an entry of zeros. */
#pragma once

#include <string.h>

struct named_function {
    const char *name;
    void *function;
};

static inline void *named_function_find(const struct named_function *table, const char *name) {
    while (table->name && (table->name[0] != name[0] || table->name[1] != name[1] ||
                           strcmp(table->name, name) != 0))
        table++;
    return table->function;
}
