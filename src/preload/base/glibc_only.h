/* Calls that musl lacks. They are weak, so that a musl program still starts with the preload; the
 * library then only forwards. */
#pragma once

#include <gnu/libc-version.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/types.h>
#include <ucontext.h>

ssize_t __read_chk(int fd, void *buffer, size_t bytes, size_t capacity);
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *dso);

#pragma weak __read_chk
#pragma weak __register_atfork
#pragma weak getcontext
#pragma weak gnu_get_libc_version
#pragma weak on_exit

static inline bool libc_is_glibc(void) {
    return gnu_get_libc_version != NULL;
}

static inline void at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
    if (libc_is_glibc())
        __register_atfork(prepare, parent, child, NULL);
}
