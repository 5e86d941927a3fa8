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

/* What an import should be instead, or NULL to leave it. */
typedef void *import_choice(const struct import *import, const void *context);

/* Changes all the chosen imports, or none. */
bool object_redirect(const struct object *object, import_choice *choose, const void *context);
