/* An ordinary PAPI program, whose calls come from known functions and lines. */
#include <papi.h>
#include <stdio.h>

enum { READS = 20 };

static inline __attribute__((always_inline)) int read_inlined(int set, int *line) {
    long long values[1];
    return *line = __LINE__, PAPI_read(set, values);
}

static __attribute__((noinline)) int read_many(int set, int *line) {
    for (int i = 0; i < READS; i++)
        if (read_inlined(set, line) != PAPI_OK)
            return 0;
    return 1;
}

int main(int argc, char **argv) {
    int set = PAPI_NULL;
    int line = 0;
    long long values[1];
    if (argc != 2 || PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_create_eventset(&set) != PAPI_OK || PAPI_add_named_event(set, argv[1]) != PAPI_OK ||
        PAPI_start(set) != PAPI_OK || !read_many(set, &line) || PAPI_stop(set, values) != PAPI_OK)
        return 1;
    printf("%d %lld\n", line, values[0]);
    return 0;
}
