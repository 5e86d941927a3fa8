#include "loading.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NEWEST_MAJOR = 9, OLDEST_MAJOR = 5, MINORS = 10, LOADING = RTLD_NOW | RTLD_GLOBAL };

struct papi_functions papi;
void *papi_library;

/* Other threads may be inside PAPI, so no exit handler runs. */
void give_up(const char *what, const char *why) {
    printf("error %s: %s\n", what, why);
    _exit(EXIT_FAILURE);
}

void check(int status, const char *what) {
    if (status != PAPI_OK)
        give_up(what, papi.strerror(status));
}

static void *load_from_path(void) {
    void *library = dlopen("libpapi.so", LOADING);
    for (int major = NEWEST_MAJOR; !library && major >= OLDEST_MAJOR; major--) {
        for (int minor = MINORS - 1; !library && minor >= -1; minor--) {
            char name[48];
            snprintf(name, sizeof name, minor < 0 ? "libpapi.so.%d" : "libpapi.so.%d.%d", major,
                     minor);
            library = dlopen(name, LOADING);
        }
    }
    if (!library)
        puts("no_papi no libpapi.so on the loader's path");
    return library;
}

static void *load_each(char **libraries) {
    void *library = NULL;
    for (; *libraries; libraries++) {
        library = dlopen(**libraries ? *libraries : NULL, LOADING);
        if (!library) {
            printf("no_papi %s\n", dlerror());
            break;
        }
    }
    return library;
}

static void *find_in_list(const char *list, const char *name, const struct link_map *file) {
    char key[64];
    snprintf(key, sizeof key, " %s=", name);
    const char *entry = strstr(list, key);
    return entry ? (void *)(file->l_addr + strtoull(entry + strlen(key), NULL, 16)) : NULL;
}

/* As in a linked program, a preloaded library's definition comes before a shared PAPI's. */
static void *find(const char *name, const struct link_map *file) {
    const char *list = getenv("SELFTEST_FUNCTIONS");
    void *function = list ? find_in_list(list, name, file) : dlsym(RTLD_DEFAULT, name);
    if (!function)
        printf("no_papi it has no %s\n", name);
    return function;
}

bool load_papi(char **libraries) {
    struct link_map *file = NULL;
    papi_library = *libraries ? load_each(libraries) : load_from_path();
    if (!papi_library || dlinfo(papi_library, RTLD_DI_LINKMAP, &file) != 0)
        return false;
    printf("papi_path %s\n", file->l_name);
#define FIND(name) &&(papi.name = find("PAPI_" #name, file))
    return true PAPI_FUNCTIONS(FIND);
}

/* PAPI accepts only its own version, and cannot be asked for it beforehand. */
void start_papi(void) {
    int status = PAPI_EINVAL;
    for (int major = NEWEST_MAJOR; status == PAPI_EINVAL && major >= OLDEST_MAJOR; major--)
        for (int minor = 0; status == PAPI_EINVAL && minor < MINORS; minor++)
            status = papi.library_init(PAPI_VERSION_NUMBER(major, minor, 0, 0));
    check(status > 0 ? PAPI_OK : status, "PAPI_library_init");
}
