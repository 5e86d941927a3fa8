/* kernels WAY COLD_PAGES STEPS [EVENT...]: two regions, which always run the same instructions.
 * touch() stores to PAGES pages, of which the cold ones fault, and spin() takes STEPS steps. */
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef REBUILT
#line 500
#endif

enum { CANNOT_COUNT = 77, PAGES = 2000, MOST_EVENTS = 16, MOST_DESCRIPTORS = 64 };

static const char *way;
static long cold_pages, steps;
static char **events;

static int is(const char *name) {
    return strcmp(way, name) == 0;
}

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "kernels: %s failed\n", what);
        exit(1);
    }
}
#define CHECK(call) require((call) == PAPI_OK, #call)

static volatile char *make_pages(size_t page_size) {
    char *memory =
        mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    madvise(memory, PAGES * page_size, MADV_NOHUGEPAGE);
    for (size_t page = (size_t)cold_pages; page < PAGES; page++)
        memory[page * page_size] = 1;
    return memory;
}

__attribute__((noinline)) static void touch(int set) {
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    volatile char *memory = make_pages(page_size);
    long long counts[MOST_EVENTS] = {0};
    CHECK(PAPI_start(set));
    for (size_t page = 0; page < PAGES; page++) {
        memory[page * page_size] = 2;
        if (is("probes"))
            CHECK(page % 2 ? PAPI_read(set, counts) : PAPI_accum(set, counts));
    }
    if (is("resets"))
        CHECK(PAPI_reset(set));
    CHECK(PAPI_stop(set, counts));
    printf("touch: %lld\n", counts[0]);
}

__attribute__((noinline)) static void spin(int set) {
    long long counts[MOST_EVENTS];
    CHECK(PAPI_start(set));
    for (volatile long step = 0; step < steps;)
        step = step + 1;
    CHECK(PAPI_stop(set, counts));
    printf("spin: %lld\n", counts[0]);
}

static void on_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
}

static int make_set(int inherited) {
    int set = PAPI_NULL, first = 0, count = 1;
    CHECK(PAPI_create_eventset(&set));
    CHECK(PAPI_assign_eventset_component(set, 0));
    if (is("multiplexed"))
        CHECK(PAPI_set_multiplex(set));
    if (inherited)
        CHECK(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}));
    if (!*events && PAPI_add_named_event(set, "perf::TASK-CLOCK") != PAPI_OK)
        exit(CANNOT_COUNT);
    for (char **event = events; *event; event++)
        CHECK(PAPI_add_named_event(set, *event));
    CHECK(PAPI_list_events(set, &first, &count));
    if (is("overflow"))
        CHECK(PAPI_overflow(set, first, 1000, 0, on_overflow));
    return set;
}

static void drop_set(int set) {
    CHECK(PAPI_cleanup_eventset(set));
    CHECK(PAPI_destroy_eventset(&set));
}

static void *measure(void *unused) {
    int set = make_set(is("inherited"));
    touch(set);
    spin(set);
    drop_set(set);
    return unused;
}

static int lowest_free_descriptor(void) {
    int fd = dup(0);
    close(fd);
    return fd;
}

/* Every number then belongs to a pipe, whose one byte must still be there at the end. */
static void reuse_descriptors(void) {
    int ends[2];
    char byte = 0;
    for (int fd = 3; fd < MOST_DESCRIPTORS; fd++)
        close(fd);
    require(pipe(ends) == 0 && write(ends[1], "x", 1) == 1 && close(ends[1]) == 0, "pipe");
    for (int fd = 4; fd < MOST_DESCRIPTORS; fd++)
        dup2(ends[0], fd);
    measure(NULL);
    require(read(ends[0], &byte, 1) == 1, "reading the pipe");
}

int main(int argc, char **argv) {
    require(argc > 3, "reading the arguments");
    way = argv[1];
    cold_pages = strtol(argv[2], NULL, 10);
    steps = strtol(argv[3], NULL, 10);
    events = argv + 4;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_query_named_event("perf::TASK-CLOCK") != PAPI_OK)
        return CANNOT_COUNT;
    CHECK(PAPI_thread_init(pthread_self));
    measure(NULL);

    int status = 0, free_before = lowest_free_descriptor();
    pthread_t thread;
    if (is("threads")) {
        require(pthread_create(&thread, NULL, measure, NULL) == 0, "pthread_create");
        pthread_join(thread, NULL);
        require(lowest_free_descriptor() == free_before, "closing the thread's descriptors");
    } else if (is("fork")) {
        if (fork() == 0)
            measure(NULL);
        else
            require(wait(&status) > 0 && status == 0, "the child");
    } else if (is("mixed")) {
        spin(make_set(1));
    } else if (is("closes")) {
        reuse_descriptors();
    }
    return 0;
}
