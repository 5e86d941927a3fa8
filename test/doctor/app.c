/* A user's program: one short-lived set for each event, as in PolyBench, then many regions. */
#include <papi.h>
#include <stdio.h>

static int failures;

static void count(const char *event, int regions) {
    int set = PAPI_NULL;
    long long value;
    failures += PAPI_create_eventset(&set) != PAPI_OK;
    failures += PAPI_add_named_event(set, event) != PAPI_OK;
    for (int region = 0; region < regions; region++) {
        failures += PAPI_start(set) != PAPI_OK;
        failures += PAPI_read(set, &value) != PAPI_OK;
        failures += PAPI_stop(set, &value) != PAPI_OK;
    }
    failures += PAPI_cleanup_eventset(set) != PAPI_OK;
    failures += PAPI_destroy_eventset(&set) != PAPI_OK;
}

/* app [EVENT...] */
int main(int argc, char **argv) {
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT)
        return 2;
    for (int i = 1; i < argc; i++)
        count(argv[i], i + 1 < argc ? 1 : 100);
    puts("the program's own output");
    if (failures)
        fprintf(stderr, "%d calls failed\n", failures);
    return failures != 0;
}
