/* Calls a real PAPI, with the functions that have the hardest prologues redirected or not. Prints
 * the answers, and then how many of those functions' replacements ran.
 * Usage: session stock|redirected [LIBRARY]; without a library, libpapi.a is used. */
#include "attach/redirect.h"
#include "attach/symtab.h"
#include "check.h"

#include <dlfcn.h>
#include <papi.h>
#include <string.h>

/* clang-format off */
#define CALLS(X) \
    X(library_init) X(create_eventset) X(add_named_event) X(add_event) X(get_eventset_component) \
    X(num_events) X(set_domain) X(state) X(start) X(reset) X(read) X(stop) X(lock) X(unlock) \
    X(get_real_usec) X(shutdown)
/* clang-format on */
#define INDEX(name) CALL_##name,
enum { CALLS(INDEX) CALL_COUNT };

typedef long any_function(long, long);
static void *originals[CALL_COUNT];
static bool replaced[CALL_COUNT];

#define REPLACEMENT(name)                                                                          \
    static long replace_##name(long first, long second) {                                          \
        replaced[CALL_##name] = true;                                                              \
        return ((any_function *)originals[CALL_##name])(first, second);                            \
    }
CALLS(REPLACEMENT)

#define NAME(name) "PAPI_" #name,
static const char *const names[] = {CALLS(NAME)};
#define ENTRY(name) {(void *)PAPI_##name, 0, (void *)replace_##name, &originals[CALL_##name]},
static struct redirection list[] = {CALLS(ENTRY)};

#define CALL(name) ((__typeof__(PAPI_##name) *)list[CALL_##name].function)
#define SHOW(call) printf("%s: %d\n", #call, call)

static void take_size(const char *name, void *address, size_t size, void *unused) {
    (void)unused;
    for (size_t i = 0; i < CALL_COUNT; i++) {
        if (strcmp(name, names[i]) == 0) {
            REQUIRE(address == list[i].function);
            list[i].size = size;
        }
    }
}

static void look_up(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    for (size_t i = 0; i < CALL_COUNT; i++) {
        Dl_info info;
        const ElfW(Sym) * symbol;
        list[i].function = dlsym(library, names[i]);
        REQUIRE(dladdr1(list[i].function, &info, (void **)&symbol, RTLD_DL_SYMENT));
        list[i].size = symbol->st_size;
    }
}

static void use_papi(void) {
    int set = PAPI_NULL, state = 0, version = PAPI_EINVAL;
    long long count;
    for (int major = 5; major < 8; major++)
        for (int minor = 0; minor < 8 && version == PAPI_EINVAL; minor++)
            version = CALL(library_init)(PAPI_VERSION_NUMBER(major, minor, 0, 0));
    REQUIRE(version > 0);
    SHOW(CALL(set_domain)(PAPI_DOM_USER));
    SHOW(CALL(create_eventset)(&set));
    SHOW(CALL(add_event)(set + 1, PAPI_TOT_INS));
    SHOW(CALL(add_named_event)(set, "perf::TASK-CLOCK"));
    SHOW(CALL(get_eventset_component)(set));
    SHOW(CALL(num_events)(set));
    SHOW(CALL(start)(set));
    SHOW(CALL(state)(set, NULL));
    SHOW(CALL(state)(set, &state) + state);
    SHOW(CALL(reset)(set));
    SHOW(CALL(read)(set, &count));
    SHOW(CALL(stop)(set, &count));
    SHOW(CALL(lock)(1000));
    SHOW(CALL(unlock)(PAPI_USR1_LOCK));
    SHOW(CALL(get_real_usec)() > 0);
    CALL(shutdown)();
}

/* PAPI 6 leaks, which a sanitized build would report. */
int __lsan_is_turned_off(void) {
    return 1;
}

int main(int argc, char **argv) {
    struct object object;
    struct trampolines trampolines;
    if (argc > 2)
        look_up(argv[2]);
    REQUIRE(object_containing(list[0].function, &object));
    REQUIRE(argc > 2 || symtab_visit_papi(&object, take_size, NULL) == SYMTAB_FOUND);
    const char *refusal = strcmp(argv[1], "stock") == 0
                              ? NULL
                              : redirect_entries(&object, list, CALL_COUNT, &trampolines);
    if (refusal) {
        puts(refusal);
        return 1;
    }
    use_papi();
    int count = 0;
    for (size_t i = 0; i < CALL_COUNT; i++)
        count += replaced[i];
    printf("%d of %d replaced\n", count, CALL_COUNT);
    return 0;
}
