/* The ./app of the manual: an ordinary PAPI program that touches PAGES pages (by default 200) and
 * reads its counters as it goes. It exits with 77 where PAPI can count nothing. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CANNOT_COUNT = 77, READS_A_PAGE = 10 };

static void check(int status, const char *call) {
    if (status != PAPI_OK) {
        fprintf(stderr, "app: %s: %s\n", call, PAPI_strerror(status));
        exit(1);
    }
}

static int add_events(int set, const char *first, const char *second) {
    return PAPI_add_named_event(set, first) == PAPI_OK &&
           PAPI_add_named_event(set, second) == PAPI_OK;
}

int main(int argc, char **argv) {
    long wanted = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    size_t pages = wanted > 0 ? (size_t)wanted : 200;
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    int set = PAPI_NULL;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_create_eventset(&set) != PAPI_OK ||
        !(add_events(set, "perf::PAGE-FAULTS", "perf::TASK-CLOCK") ||
          add_events(set, "PAPI_TOT_INS", "PAPI_TOT_CYC")))
        return CANNOT_COUNT;

    volatile char *memory =
        mmap(NULL, pages * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        check(PAPI_ENOMEM, "mmap");
    long long counts[2];
    check(PAPI_start(set), "PAPI_start");
    for (size_t page = 0; page < pages; page++) {
        memory[page * page_size] = 1;
        for (int i = 0; i < READS_A_PAGE; i++)
            check(PAPI_read(set, counts), "PAPI_read");
    }
    check(PAPI_stop(set, counts), "PAPI_stop");
    printf("%lld %lld\n", counts[0], counts[1]);
    return 0;
}
