/* rebinder HOW [first]: a PAPI program with a tool in it that rewrites the imports of libc's calls,
 * between two PAPI calls or before the first.
 *   replace    as GOTCHA: its wrappers call the first definition, and it opens each page once
 *   chain      they call what they found in the slot, and it closes the page again
 *   probe      as replace, and the wrapper of read reads the set, as Caliper's does
 *   by_file    it takes the slots' places from the files
 *   restore    it wraps before papifast is there, and later puts back what it found
 *   opens      it only makes a page of code and one of imports writable, before papifast is there
 *   bypass     it turns libpapi's jump through its import of read into a direct one
 *   inspect    it only prints whether PAPI's code and imports have been changed
 */
#define _GNU_SOURCE
#include "imports.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

static const struct route papi = IMPORTED_ROUTE;
static const char *how = "";
static int set = PAPI_NULL;

static bool is(const char *name) {
    return strcmp(how, name) == 0;
}

#define EACH_CALL(X) X(read) X(ioctl) X(close) X(syscall) X(mmap64) X(munmap)
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g
#define INDEX(name) CALL_##name,
enum { EACH_CALL(INDEX) CALLS };

static struct wrapped {
    const char *name;
    long (*wrapper)(PARAMETERS), (*next)(PARAMETERS);
    long calls;
    void **slot;
} wrapped[CALLS];

static void probe(void) {
    static bool inside;
    long long values[2];
    if (inside || set == PAPI_NULL)
        return;
    inside = true;
    PAPI_read(set, values);
    inside = false;
}

#define DEFINE_WRAPPER(name)                                                                       \
    static long wrap_##name(PARAMETERS) {                                                          \
        wrapped[CALL_##name].calls++;                                                              \
        if (CALL_##name == CALL_read && is("probe"))                                               \
            probe();                                                                               \
        return wrapped[CALL_##name].next(a, b, c, d, e, f, g);                                     \
    }
EACH_CALL(DEFINE_WRAPPER)

static void rebind(void **slot, void *context) {
    struct wrapped *call = context;
    protect_page(slot, PROT_READ | PROT_WRITE);
    if (is("chain")) {
        REQUIRE(*slot != (void *)call->wrapper);
        call->next = *slot;
    }
    call->slot = call->slot ? call->slot : slot;
    *slot = (void *)call->wrapper;
    if (is("chain"))
        protect_page(slot, PROT_READ);
}

static const char *image_of(const struct link_map *map) {
    int fd = open(map->l_name[0] ? map->l_name : "/proc/self/exe", O_RDONLY);
    const char *image = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    REQUIRE(image != MAP_FAILED && close(fd) == 0);
    return image;
}

static const struct link_map *map_of_papi(void) {
    Dl_info info;
    struct link_map *map;
    REQUIRE(dladdr1((void *)PAPI_strerror, &info, (void **)&map, RTLD_DL_LINKMAP));
    return map;
}

/* The simulator stands for the kernel, so it is left alone. */
static void rebind_all(void) {
#define DESCRIBE(call) {.name = #call, .wrapper = wrap_##call, .next = dlsym(RTLD_DEFAULT, #call)},
    memcpy(wrapped, (struct wrapped[]){EACH_CALL(DESCRIBE)}, sizeof wrapped);
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        if (map->l_name[0] && !strstr(map->l_name, "libpapi"))
            continue;
        const char *file = is("by_file") ? image_of(map) : NULL;
        for (int i = 0; i < CALLS; i++)
            for_each_slot(map, file, wrapped[i].name, rebind, &wrapped[i]);
        for_each_slot(map, file, "mmap", rebind, &wrapped[CALL_mmap64]);
    }
}

static void keep_slot(void **slot, void *kept) {
    *(void ***)kept = slot;
}

static void *volatile *opened_slot;
static volatile char *const opened_code = (volatile char *)keep_slot;

static void before_all(int argc, char **argv, char **environment) {
    (void)environment;
    how = argc > 1 ? argv[1] : "";
    if (is("restore"))
        rebind_all();
    if (is("opens")) {
        for_each_slot(_r_debug.r_map, NULL, "read", keep_slot, (void *)&opened_slot);
        protect_page(opened_slot, PROT_READ | PROT_WRITE);
        protect_page(opened_code, PROT_READ | PROT_WRITE | PROT_EXEC);
    }
}
__attribute__((section(".preinit_array"), used)) static void *const early = (void *)before_all;

static void inspect(void) {
    const struct link_map *map = map_of_papi();
    void **slot = NULL;
    for_each_slot(map, image_of(map), "ioctl", keep_slot, (void *)&slot);
    const char *code = (const char *)PAPI_add_event;
    printf("imports changed: %d\n", *slot != dlsym(RTLD_DEFAULT, "ioctl"));
    printf("code changed: %d\n",
           memcmp(code, image_of(map) + (code - (char *)map->l_addr), 16) != 0);
}

static void bypass(void) {
    const struct link_map *map = map_of_papi();
    void **slot = NULL;
    for_each_slot(map, image_of(map), "read", keep_slot, (void *)&slot);
    struct __attribute__((packed)) jump {
        uint8_t opcode[2];
        int32_t distance;
    } *jump = (void *)map->l_addr;
    while (memcmp(jump->opcode, "\xff\x25", 2) != 0 ||
           (char *)(jump + 1) + jump->distance != (char *)slot)
        jump = (void *)((char *)jump + 1);
    protect_page(jump, PROT_READ | PROT_WRITE | PROT_EXEC);
    char *target = dlsym(RTLD_DEFAULT, "read");
    *jump = (struct jump){{0x90, 0xe9}, (int32_t)(target - (char *)(jump + 1))};
}

static void act(void) {
    if (is("inspect")) {
        inspect();
    } else if (is("bypass")) {
        bypass();
    } else if (is("opens")) {
        *opened_slot = *opened_slot;
        *opened_code = *opened_code;
    } else if (is("restore")) {
        for (int i = 0; i < CALLS; i++)
            *wrapped[i].slot = (void *)wrapped[i].next;
    } else {
        rebind_all();
    }
}

static void count_own_calls(void) {
    long reads = wrapped[CALL_read].calls, closes = wrapped[CALL_close].calls;
    char byte;
    int fd = open("/dev/zero", O_RDONLY);
    REQUIRE(read(fd, &byte, 1) == 1 && close(fd) == 0);
    fact("tool.reads", wrapped[CALL_read].calls - reads);
    fact("tool.closes", wrapped[CALL_close].calls - closes);
}

int main(int argc, char **argv) {
    (void)argv;
    long long values[2];
    if (argc > 2)
        act();
    initialise(PAPI_library_init);
    int first = make_pair(&papi, "PAPI_TOT_INS", "PAPI_TOT_CYC");
    heat(&papi, first);
    MUST(PAPI_start(first));
    work(3);
    if (argc == 2)
        act();
    set = first;
    count_own_calls();
    show("across the change", PAPI_stop(first, values), values, 2);
    measure(&papi, first, "hot");
    set = PAPI_NULL;
    discard(&papi, first);

    /* On the same descriptors. */
    int second = make_pair(&papi, "PAPI_BR_INS", "PAPI_BR_TKN");
    for (int i = 0; i < 3; i++) {
        MUST(PAPI_start(second));
        work(5);
        show("equal regions", PAPI_stop(second, values), values, 2);
        work(7);
    }
    heat(&papi, second);
    measure(&papi, second, "later");
    count_own_calls();
    fact("tool.ioctls", wrapped[CALL_ioctl].calls);
    puts("end");
    return 0;
}
