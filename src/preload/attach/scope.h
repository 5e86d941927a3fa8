/* The objects that use PAPI, and which copy the dynamic loader would have given each.
 * These take the loader's lock, which a constructor holds while it calls PAPI: hold no lock of
 * ours around them. */
#pragma once

#include "attach/object.h"

enum { SCOPE_CAPACITY = 256 };

/* An address in each object that calls or contains PAPI, in load order. The program itself is left
 * out: it binds in the global scope, and a PAPI linked into it never calls us. */
struct scope_users {
    unsigned count;
    const void *addresses[SCOPE_CAPACITY];
};

/* An object that is fully relocated, and stays loaded until scope_unpin. */
struct pinned {
    struct object object;
    void *handle;
};

void scope_list_users(struct scope_users *users);
bool scope_pin(const void *address, struct pinned *pinned);
void scope_unpin(struct pinned *pinned);

/* An address in the copy that this user's calls are meant for, or NULL. */
const void *scope_copy_for(const struct pinned *user, const struct scope_users *users);

int scope_real_dlclose(void *handle);
