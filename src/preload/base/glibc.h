/* Calls that moved into libc in glibc 2.34, bound to their first versions so that one binary loads
 * on 2.17. There they live in libdl and libpthread, so each is NULL unless the host loaded those.
 */
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#if defined(__x86_64__)
#define GLIBC_FIRST_VERSION "GLIBC_2.2.5"
#else
#define GLIBC_FIRST_VERSION "GLIBC_2.17"
#endif

#define GLIBC_OPTIONAL(name)                                                                       \
    extern __typeof__(name)(name) __attribute__((weak));                                           \
    __asm__(".symver " #name "," #name "@" GLIBC_FIRST_VERSION)

GLIBC_OPTIONAL(dlopen);
GLIBC_OPTIONAL(dlsym);
GLIBC_OPTIONAL(dlerror);

GLIBC_OPTIONAL(pthread_key_create);
GLIBC_OPTIONAL(pthread_setspecific);
