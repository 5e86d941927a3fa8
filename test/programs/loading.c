/* A host that is not linked with PAPI, and loads it.
 *
 *   loading nothing
 *   loading local|global|deepbind LIBRARY [threads | main ARGUMENT...]
 *   loading namespace|reload|cycle|cycle_unseen|race|traced LIBRARY
 *   loading two LIBRARY LIBRARY
 */
#define _GNU_SOURCE
#include "crowd.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct loaded {
    void *handle;
    struct route papi;
    int set;
};

static void *must_open(const char *path, int flags) {
    void *handle = dlopen(path, flags);
    if (!handle) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return handle;
}

/* The library is a plugin, or libpapi itself. */
static struct route route_of(void *handle) {
    const char *address = getenv("PLUGIN_ROUTE");
    const struct route *plugin =
        address ? (void *)strtoul(address, NULL, 16) : dlsym(handle, "plugin_route");
    unsetenv("PLUGIN_ROUTE");
    return plugin ? *plugin : route_by_handle(handle);
}

static struct loaded prepare(void *handle, const char *event) {
    struct loaded loaded = {handle, route_of(handle), PAPI_NULL};
    initialise(loaded.papi.library_init);
    loaded.set = simpmu ? make_pair(&loaded.papi, event, "PAPI_TOT_CYC")
                        : make_pair(&loaded.papi, "perf::PAGE-FAULTS", "perf::MINOR-FAULTS");
    heat(&loaded.papi, loaded.set);
    return loaded;
}

static struct loaded load(const char *path, int flags, const char *event) {
    return prepare(must_open(path, flags), event);
}

static void use(void *handle) {
    struct loaded loaded = prepare(handle, "PAPI_TOT_INS");
    measure(&loaded.papi, loaded.set, "hot");
    loaded.papi.shutdown();
}

static void use_on_threads(void *handle) {
    struct route papi = route_of(handle);
    initialise(papi.library_init);
    MUST(((__typeof__(&PAPI_thread_init))dlsym(handle, "PAPI_thread_init"))(pthread_self));
    in_crowd(measure_in_crowd, &papi);
}

/* The library is a program in all but name. */
static int run_main(void *handle, int argc, char **argv) {
    int (*its_main)(int, char **) = dlsym(handle, "main");
    REQUIRE(its_main != NULL);
    return its_main(argc, argv);
}

/* Outside the heap, where stock PAPI leaks. */
static long mapped_kib(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps != NULL);
    unsigned long total = 0, start, end;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        if (!strstr(line, "[heap]") && sscanf(line, "%lx-%lx", &start, &end) == 2)
            total += end - start;
    fclose(maps);
    return (long)(total / 1024);
}

static int first_free_descriptor(void) {
    int fd = dup(STDOUT_FILENO);
    close(fd);
    return fd;
}

/* libc's own dlclose, which a deeply bound host calls, goes round papifast's. */
static void cycle(const char *path, bool unseen) {
    int (*unload)(void *) = unseen ? dlsym(must_open("libc.so.6", RTLD_NOW), "dlclose") : dlclose;
    long before = 0, same_address = 0;
    void *last = NULL;
    for (int round = -3; round < 6; round++) {
        if (round == 0)
            before = mapped_kib();
        void *handle = must_open(path, RTLD_NOW), *address = dlsym(handle, "PAPI_library_init");
        same_address += address == last;
        last = address;
        use(handle);
        REQUIRE(unload(handle) == 0 && !dladdr(address, &(Dl_info){0}));
    }
    fact("grown_kib", mapped_kib() - before);
    fact("same_address", same_address);
    printf("the first free descriptor is %d\n", first_free_descriptor());
}

static void open_and_close(const void *path, const char *name) {
    (void)name;
    for (int round = 0; round < 250; round++) {
        void *handle = must_open(path, RTLD_NOW);
        REQUIRE(route_by_handle(handle).cleanup_eventset(PAPI_NULL) == PAPI_ENOEVST);
        REQUIRE(dlclose(handle) == 0);
        sched_yield();
    }
}

static void race(const char *path) {
    in_crowd(open_and_close, path);
    use(must_open(path, RTLD_NOW));
}

static int (*wrapped_close)(int);

static int close_wrapper(int fd) {
    return wrapped_close(fd);
}

/* As a tracer does that rewrites imports. */
static void wrap_close_of(void *handle) {
    struct link_map *map;
    REQUIRE(dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0);
    uintptr_t tags[DT_NUM] = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag < DT_NUM)
            tags[entry->d_tag] = entry->d_un.d_ptr;
    const ElfW(Rela) *import = (void *)tags[DT_JMPREL];
    const ElfW(Sym) *symbols = (void *)tags[DT_SYMTAB];
    const char *names = (void *)tags[DT_STRTAB];
    REQUIRE(import && symbols && names);
    while (strcmp(names + symbols[ELF64_R_SYM(import->r_info)].st_name, "close") != 0)
        import++;
    uintptr_t slot = map->l_addr + import->r_offset, page = (uintptr_t)getpagesize();
    REQUIRE(mprotect((void *)(slot & -page), page, PROT_READ | PROT_WRITE) == 0);
    wrapped_close = __atomic_exchange_n((int (**)(int))slot, close_wrapper, __ATOMIC_RELAXED);
}

static void traced(const char *path) {
    struct loaded loaded = load(path, RTLD_NOW, "PAPI_TOT_INS");
    wrap_close_of(loaded.handle);
    REQUIRE(dlclose(must_open("libm.so.6", RTLD_NOW)) == 0);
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

/* 0 for a word that names no way to open a library. */
static int flags_named(const char *how) {
    if (strcmp(how, "local") == 0)
        return RTLD_LAZY | RTLD_LOCAL;
    if (strcmp(how, "global") == 0)
        return RTLD_NOW | RTLD_GLOBAL;
    return strcmp(how, "deepbind") == 0 ? RTLD_NOW | RTLD_DEEPBIND : 0;
}

int main(int argc, char **argv) {
    const char *how = argc > 1 ? argv[1] : "";
    int flags = flags_named(how);
    if (strcmp(how, "nothing") == 0)
        without_papi();
    else if (argc == 3 && flags)
        use(must_open(argv[2], flags));
    else if (argc == 4 && flags && strcmp(argv[3], "threads") == 0)
        use_on_threads(must_open(argv[2], flags));
    else if (argc >= 4 && flags && strcmp(argv[3], "main") == 0)
        return run_main(must_open(argv[2], flags), argc - 3, argv + 3);
    else if (argc == 3 && strcmp(how, "namespace") == 0)
        use(dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW));
    else if (argc == 3 && strcmp(how, "reload") == 0)
        reload(argv[2]);
    else if (argc == 3 && (strcmp(how, "cycle") == 0 || strcmp(how, "cycle_unseen") == 0))
        cycle(argv[2], strcmp(how, "cycle") != 0);
    else if (argc == 3 && strcmp(how, "race") == 0)
        race(argv[2]);
    else if (argc == 3 && strcmp(how, "traced") == 0)
        traced(argv[2]);
    else if (argc == 4 && strcmp(how, "two") == 0)
        two_copies(argv[2], argv[3]);
    else
        return 2;
    puts("end");
    return 0;
}
