/* With the linker's --wrap, sends a program's calls through dlsym on libpapi's own handle, which
 * passes by any preloaded export. Each wrapper is as long as the PLT entry that it replaces. */
#include <dlfcn.h>
#include <papi.h>

#include "../harness.h"

static void *look_up(const char *name) {
    Dl_info library;
    void *handle = NULL;
    /* No preload exports this one. */
    if (dladdr(dlsym(RTLD_DEFAULT, "PAPI_get_hardware_info"), &library))
        handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (!function)
        die("cannot find %s in libpapi", name);
    return function;
}

#define WRAP(name, parameters, arguments)                                                          \
    static __typeof__(name) *found_##name;                                                         \
    __attribute__((constructor)) static void find_##name(void) {                                   \
        found_##name = (__typeof__(name) *)look_up(#name);                                         \
    }                                                                                              \
    int __wrap_##name parameters {                                                                 \
        return found_##name arguments;                                                             \
    }

WRAP(PAPI_start, (int set), (set))
WRAP(PAPI_stop, (int set, long long *values), (set, values))
WRAP(PAPI_read, (int set, long long *values), (set, values))
WRAP(PAPI_read_ts, (int set, long long *values, long long *cycles), (set, values, cycles))
WRAP(PAPI_accum, (int set, long long *values), (set, values))
WRAP(PAPI_reset, (int set), (set))
