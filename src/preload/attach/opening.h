/* Writing to a loaded object, whose protections another tool may have changed and may rely on.
 * What is writable already is left so. Nothing here keeps errno. */
#pragma once

#include "attach/object.h"

struct opening {
    unsigned count;
    struct opened {
        uintptr_t start, end;
        int protection;
    } ranges[16];
};

/* Makes a place writable. Code stays executable meanwhile. Close it after a failure too. */
bool opening_add(struct opening *opening, const struct object *object, const void *place);
void opening_close(struct opening *opening);
