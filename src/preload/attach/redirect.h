/* Sends every call of a function to a replacement, however the caller found it, by a jump at the
 * function's start. Both functions keep errno. */
#pragma once

#include "attach/object.h"

#include <stddef.h>

struct redirection {
    void *function;
    size_t size; /* Of the function, from its symbol. */
    /* Entered with the caller's arguments, stack and return address. */
    void *replacement;
    /* Gets a pointer that runs the old function, before the jump is live. */
    void **original;
};

struct trampolines {
    void *memory;
    size_t bytes;
};

/* Redirects all the functions or none, while no thread runs them. Returns NULL, or a static
 * sentence fragment that tells an operator why not and what to do. On failure no code has changed,
 * every `*original` is as it was, and `*result` is empty.
 *
 * A compiler that sees a function's body may keep values across a call in registers that the body
 * spares, and a replacement does not. So pass only functions that call other files' functions. */
const char *redirect_entries(const struct object *object, const struct redirection *list,
                             size_t count, struct trampolines *result);

/* Whether this object still has the jumps. One that was loaded again at the same address has
 * not. */
bool redirect_is_in_place(const struct object *object, const struct trampolines *trampolines);

/* For after the object was unloaded. Leaves `*trampolines` empty, and accepts an empty one. */
void redirect_release(struct trampolines *trampolines);
