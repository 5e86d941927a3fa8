/* host WHAT PLUGIN: has no PAPI, and counts through a plugin that has.
 *   cached     it answers dl_iterate_phdr from a list made at its start, as Seastar does
 *   writable   it makes the plugin's imports writable once, and relies on that, as GOTCHA does
 */
#define _GNU_SOURCE
#include "imports.h"

#include <dlfcn.h>
#include <stdio.h>

typedef int visitor(struct dl_phdr_info *, size_t, void *);
static struct dl_phdr_info cache[64];
static int cached;
static bool caching;

static int keep(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    cache[cached++] = *info;
    return cached == LENGTH(cache);
}

int dl_iterate_phdr(visitor *visit, void *data) {
    if (!caching)
        return ((int (*)(visitor *, void *))dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, data);
    int result = 0;
    for (int i = 0; i < cached && !result; i++)
        result = visit(&cache[i], sizeof cache[i], data);
    return result;
}

static void open_up(void **slot, void *kept) {
    protect_page(slot, PROT_READ | PROT_WRITE);
    *(void ***)kept = slot;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    dl_iterate_phdr(keep, NULL);
    caching = strcmp(argv[1], "cached") == 0;
    void *plugin = dlopen(argv[2], RTLD_NOW), *own = NULL, *volatile *slot = &own;
    struct link_map *map;
    REQUIRE(plugin && dlinfo(plugin, RTLD_DI_LINKMAP, (void *)&map) == 0);
    if (!caching)
        for_each_slot(map, NULL, "PAPI_start", open_up, (void *)&slot);

    const struct route *papi = dlsym(plugin, "plugin_route");
    initialise(papi->library_init);
    int set = make_pair(papi, "PAPI_TOT_INS", "PAPI_TOT_CYC");
    heat(papi, set);
    measure(papi, set, "hot");
    *slot = *slot;
    puts("end");
    return 0;
}
