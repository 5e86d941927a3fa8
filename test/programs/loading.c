/* loading HOW [LIBRARY [LIBRARY]]: a host that is not linked with PAPI, and loads it. */
#define _GNU_SOURCE
#include "harness.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct loaded {
    void *handle;
    struct route papi;
    int set;
};

/* The library is a plugin, or libpapi itself. */
static struct loaded load(const char *path, int flags, const char *event) {
    struct loaded loaded = {.handle = dlopen(path, flags)};
    if (!loaded.handle) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    const struct route *plugin = dlsym(loaded.handle, "plugin_route");
    loaded.papi = plugin ? *plugin : route_by_handle(loaded.handle);
    initialise(loaded.papi.library_init);
    loaded.set = simpmu ? make_pair(&loaded.papi, event, "PAPI_TOT_CYC")
                        : make_pair(&loaded.papi, "perf::PAGE-FAULTS", "perf::MINOR-FAULTS");
    heat(&loaded.papi, loaded.set);
    return loaded;
}

static void use(const char *path, int flags) {
    struct loaded loaded = load(path, flags, "PAPI_TOT_INS");
    measure(&loaded.papi, loaded.set, "hot");
    loaded.papi.shutdown();
}

static void unload(const struct loaded *loaded) {
    REQUIRE(dlclose(loaded->handle) == 0);
    Dl_info papi;
    REQUIRE(!dladdr((void *)loaded->papi.library_init, &papi));
}

/* PAPI goes away after a shutdown, with a stopped set, and with a running one. */
static void reload(const char *path) {
    static const char *const names[] = {"PAPI_TOT_INS", "PAPI_BR_INS", "PAPI_L1_DCM", "PAPI_BR_CN"};
    for (int round = 0; round < 12; round++) {
        struct loaded loaded = load(path, RTLD_NOW, names[round % 4]);
        measure(&loaded.papi, loaded.set, "hot");
        if (round == 10)
            MUST(loaded.papi.start(loaded.set));
        else if (round % 2 == 0)
            loaded.papi.shutdown();
        unload(&loaded);
    }
}

static void two_copies(const char *first_path, const char *second_path) {
    struct loaded copies[2] = {load(first_path, RTLD_NOW, "PAPI_TOT_INS"),
                               load(second_path, RTLD_NOW, "PAPI_BR_INS")};
    REQUIRE(copies[0].papi.library_init != copies[1].papi.library_init);
    REQUIRE(copies[0].set == copies[1].set);
    long long values[2] = {0};
    for (int i = 0; i < 2; i++) {
        MUST(copies[i].papi.start(copies[i].set));
        work(100);
    }
    for (int turn = 0; turn < 100; turn++) {
        const struct loaded *copy = &copies[turn % 2];
        work(turn);
        show("read", copy->papi.read(copy->set, values), values, 2);
        if (turn % 7 == 0)
            show("accum", copy->papi.accum(copy->set, values), values, 2);
    }
    for (int i = 0; i < 2; i++) {
        show("stop", copies[i].papi.stop(copies[i].set, values), values, 2);
        show("the other", copies[!i].papi.read(copies[i].set, values), values, 2);
    }
    unload(&copies[0]);
    heat(&copies[1].papi, copies[1].set);
    measure(&copies[1].papi, copies[1].set, "hot");
}

static void without_papi(void) {
    printf("errno %d, dlerror %s\n", errno, dlerror() ? "set" : "clear");
    printf("probe %s\n", dlsym(RTLD_DEFAULT, "PAPI_library_init") ? "finds PAPI" : "finds nothing");
    REQUIRE(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0);
    int (*start)(int) = dlsym(RTLD_DEFAULT, "PAPI_start");
    if (start)
        fact("start", start(0));
}

int main(int argc, char **argv) {
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "nothing") == 0)
        without_papi();
    else if (argc == 3 && strcmp(how, "local") == 0)
        use(argv[2], RTLD_LAZY | RTLD_LOCAL);
    else if (argc == 3 && strcmp(how, "global") == 0)
        use(argv[2], RTLD_NOW | RTLD_GLOBAL);
    else if (argc == 3 && strcmp(how, "deepbind") == 0)
        use(argv[2], RTLD_NOW | RTLD_DEEPBIND);
    else if (argc == 3 && strcmp(how, "reload") == 0)
        reload(argv[2]);
    else if (argc == 4 && strcmp(how, "two") == 0)
        two_copies(argv[2], argv[3]);
    else
        return 2;
    puts("end");
    return 0;
}
