/* A hand-instrumented program whose regions count known numbers of page faults. Each argument names
 * a function to run, and SCALE multiplies the work of read_to_read. */
#include <papi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(call) ((call) == PAPI_OK ? (void)0 : fail(#call))
#define NOINLINE __attribute__((noinline))

void papif_start_(int *set, int *status);
void papif_read_(int *set, long long *values, int *status);
void papif_stop_(int *set, long long *values, int *status);

static __thread int set = PAPI_NULL;
static __thread long long values[2];

static void fail(const char *call) {
    fprintf(stderr, "kernel.c: %s\n", call);
    _exit(99);
}

NOINLINE static void touch(size_t count) {
    size_t page = (size_t)getpagesize(), size = count * page;
    volatile char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        pages[at] = 1;
    munmap((void *)pages, size);
}

static void create_set(void) {
    CHECK(PAPI_create_eventset(&set));
    CHECK(PAPI_add_named_event(set, getenv("FIRST_EVENT")));
    CHECK(PAPI_add_named_event(set, getenv("SECOND_EVENT")));
}

NOINLINE static void start_to_stop(void) {
    for (int pass = 0; pass < 3; pass++) {
        CHECK(PAPI_start(set));
        touch(100);
        CHECK(PAPI_stop(set, values));
        touch(50);
    }
}

NOINLINE static void read_to_read(void) {
    const char *scale = getenv("SCALE");
    CHECK(PAPI_start(set));
    for (int pass = 0; pass < 4; pass++) {
        CHECK(PAPI_read(set, values));
        touch(200 * (scale ? strtoul(scale, NULL, 10) : 1));
        CHECK(PAPI_read(set, values));
    }
    CHECK(PAPI_stop(set, NULL));
}

NOINLINE static void reset_to_read(void) {
    CHECK(PAPI_start(set));
    for (int pass = 0; pass < 5; pass++) {
        CHECK(PAPI_reset(set));
        touch(80);
        CHECK(PAPI_read(set, values));
        touch(50);
    }
    CHECK(PAPI_stop(set, values));
}

NOINLINE static void reset_to_accum(void) {
    CHECK(PAPI_start(set));
    for (int pass = 0; pass < 6; pass++) {
        CHECK(PAPI_reset(set));
        touch(100);
        CHECK(PAPI_accum(set, values));
    }
    CHECK(PAPI_stop(set, values));
}

/* An optimiser makes its last call a jump. */
NOINLINE static void ends_with_stop(void) {
    PAPI_start(set);
    touch(100);
    PAPI_stop(set, values);
}

static void tail_calls(void) {
    ends_with_stop();
    ends_with_stop();
    touch(1);
}

NOINLINE static void high_level(void) {
    for (int pass = 0; pass < 7; pass++) {
        CHECK(PAPI_hl_region_begin("work"));
        touch(100);
        CHECK(PAPI_hl_region_end("work"));
    }
    CHECK(PAPI_hl_stop());
}

NOINLINE static void fortran(void) {
    int status = PAPI_OK;
    for (int pass = 0; pass < 2; pass++) {
        papif_start_(&set, &status);
        touch(100);
        papif_read_(&set, values, &status);
        papif_stop_(&set, values, &status);
        CHECK(status);
    }
}

#define SITE(n)                                                                                    \
    case n:                                                                                        \
        PAPI_read(set, values);                                                                    \
        __asm__ volatile("" : : "i"(n)); /* Keeps the call sites apart. */                         \
        break;
#define SITES_4(n) SITE(n) SITE((n) + 1) SITE((n) + 2) SITE((n) + 3)
#define SITES_16(n) SITES_4(n) SITES_4((n) + 4) SITES_4((n) + 8) SITES_4((n) + 12)

NOINLINE static void read_at(int site) {
    switch (site) { SITES_16(0) SITES_16(16) SITES_16(32) SITES_16(48) }
}

/* Every pair of 64 call sites. Prints what the set counted. */
NOINLINE static void many(void) {
    CHECK(PAPI_start(set));
    for (int pair = 0; pair < 64 * 64; pair++) {
        read_at(pair / 64);
        touch(1);
        read_at(pair % 64);
    }
    CHECK(PAPI_stop(set, values));
    printf("%lld %lld\n", values[0], values[1]);
}

static void *work_in_thread(void *pages) {
    create_set();
    CHECK(PAPI_start(set));
    touch((size_t)pages);
    CHECK(PAPI_stop(set, values));
    return NULL;
}

static void threads(void) {
    CHECK(PAPI_thread_init(pthread_self));
    for (size_t pages = 100; pages <= 300; pages += 200) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, work_in_thread, (void *)pages));
        pthread_join(thread, NULL);
        CHECK(PAPI_num_events(set) - 2);
    }
}

/* Nothing but the arguments lies between the two calls. Prints what the last pass counted. */
#define EMPTY(name, prepare, begin, end, finish)                                                   \
    NOINLINE static void name(void) {                                                              \
        int own = set, status = PAPI_OK;                                                           \
        long long before[2] = {0}, after[2], cycles;                                               \
        for (int pass = 0; pass < 200; pass++) {                                                   \
            after[0] = after[1] = cycles = 0;                                                      \
            status |= (prepare);                                                                   \
            status |= (begin);                                                                     \
            status |= (end);                                                                       \
            status |= (finish);                                                                    \
        }                                                                                          \
        CHECK(status);                                                                             \
        printf(#name " %lld\n", after[0] - before[0]);                                             \
    }
#define START PAPI_start(own)
#define STOP PAPI_stop(own, NULL)
EMPTY(empty_start_stop, 0, START, PAPI_stop(own, after), 0)
EMPTY(empty_start_read, 0, START, PAPI_read(own, after), STOP)
EMPTY(empty_read_read, START, PAPI_read(own, before), PAPI_read(own, after), STOP)
EMPTY(empty_read_stop, START, PAPI_read(own, before), PAPI_stop(own, after), 0)
EMPTY(empty_reset_read, START, PAPI_reset(own), PAPI_read(own, after), STOP)
EMPTY(empty_reset_stop, START, PAPI_reset(own), PAPI_stop(own, after), 0)
EMPTY(empty_accum_accum, START, PAPI_accum(own, values), PAPI_accum(own, after), STOP)
EMPTY(empty_read_ts_read_ts, START, PAPI_read_ts(own, before, &cycles),
      PAPI_read_ts(own, after, &cycles), STOP)

static void empty(void) {
    empty_start_stop();
    empty_start_read();
    empty_read_read();
    empty_read_stop();
    empty_reset_read();
    empty_reset_stop();
    empty_accum_accum();
    empty_read_ts_read_ts();
}

NOINLINE static void fortran_read_read(void) {
    int own = set, status = PAPI_OK;
    long long before[2], after[2];
    papif_start_(&own, &status);
    for (int pass = 0; pass < 200; pass++) {
        papif_read_(&own, before, &status);
        papif_read_(&own, after, &status);
    }
    CHECK(status);
    printf("fortran_read_read %lld\n", after[0] - before[0]);
}

static void killed(void) {
    raise(SIGKILL);
}

#define STEP(name)                                                                                 \
    { #name, name }
static const struct {
    const char *name;
    void (*take)(void);
} steps[] = {
    STEP(start_to_stop), STEP(read_to_read),      STEP(reset_to_read), STEP(reset_to_accum),
    STEP(high_level),    STEP(fortran),           STEP(many),          STEP(threads),
    STEP(empty),         STEP(fortran_read_read), STEP(tail_calls),    STEP(killed)};

int main(int argc, char **argv) {
    CHECK(PAPI_library_init(PAPI_VER_CURRENT) - PAPI_VER_CURRENT);
    create_set();
    touch(1);
    for (int word = 1; word < argc; word++)
        for (size_t step = 0; step < sizeof steps / sizeof *steps; step++)
            if (strcmp(steps[step].name, argv[word]) == 0)
                steps[step].take();
    return 0;
}
