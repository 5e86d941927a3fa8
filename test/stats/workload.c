/* An ordinary PAPI program that takes its steps from the command line: see `steps` below.
 * It is C, since a C++ program would hide libunwind's hold on _Unwind_*. */
#include "../rigs/simpmu/simpmu.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <papi.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))
#define NOINLINE __attribute__((noinline))

static __thread int set = PAPI_NULL;
static __thread long long values[2];
static char **remaining;
static pthread_barrier_t all_started;

static void fail(const char *condition, int line) {
    fprintf(stderr, "workload.c:%d: %s\n", line, condition);
    _exit(99);
}

static long number(void) {
    return strtol(*remaining++, NULL, 10);
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void start(void) {
    if (set == PAPI_NULL) {
        CHECK(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
        CHECK(PAPI_create_eventset(&set) == PAPI_OK);
        CHECK(PAPI_add_named_event(set, getenv("FIRST_EVENT")) == PAPI_OK);
        CHECK(PAPI_add_named_event(set, getenv("SECOND_EVENT")) == PAPI_OK);
    }
    CHECK(PAPI_start(set) == PAPI_OK);
}

static void stop(void) {
    CHECK(PAPI_stop(set, values) == PAPI_OK);
}
static void reset(void) {
    CHECK(PAPI_reset(set) == PAPI_OK);
}
static void accum(void) {
    CHECK(PAPI_accum(set, values) == PAPI_OK);
}
static void read_ts(void) {
    CHECK(PAPI_read_ts(set, values, &(long long){0}) == PAPI_OK);
}
static void print(void) {
    printf("value %lld\n", values[0]);
}

NOINLINE static void read_many(long count) {
    for (long call = 0; call < count; call++)
        CHECK(PAPI_read(set, values) == PAPI_OK);
}

static void reads(void) {
    read_many(number());
}

static void alternate(void) {
    for (long round = number(); round > 0; round--) {
        read_many(1);
        reset();
    }
}

static void touch(void) {
    size_t size = (size_t)number() * (size_t)getpagesize();
    volatile char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += (size_t)getpagesize())
        pages[at] = 1;
}

static void *measure(void *barrier) {
    start();
    read_many(10);
    if (barrier)
        pthread_barrier_wait(barrier);
    stop();
    CHECK(PAPI_cleanup_eventset(set) == PAPI_OK && PAPI_destroy_eventset(&set) == PAPI_OK);
    PAPI_unregister_thread();
    return NULL;
}

/* threads ROUNDS AT_ONCE */
static void threads(void) {
    long rounds = number();
    long count = number();
    pthread_t ids[64];
    CHECK(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
    CHECK(PAPI_thread_init(pthread_self) == PAPI_OK);
    /* PAPI's first look-up of a name is not safe among threads. */
    CHECK(PAPI_event_name_to_code(getenv("FIRST_EVENT"), &(int){0}) == PAPI_OK);
    CHECK(PAPI_event_name_to_code(getenv("SECOND_EVENT"), &(int){0}) == PAPI_OK);
    pthread_barrier_init(&all_started, NULL, (unsigned)count);
    for (; rounds > 0; rounds--) {
        for (long index = 0; index < count; index++)
            CHECK(pthread_create(&ids[index], NULL, measure, &all_started) == 0);
        for (long index = 0; index < count; index++)
            pthread_join(ids[index], NULL);
    }
}

/* A read into a protected page runs a handler in the middle of the call. */
static void *trap_page;
static void (*in_trap)(void);
static sigjmp_buf escape;
static long delay_us;

static void on_trap(int signal) {
    (void)signal;
    mprotect(trap_page, 1, PROT_READ | PROT_WRITE);
    in_trap();
}

NOINLINE static void trapped_read(void (*action)(void)) {
    in_trap = action;
    trap_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_trap, .sa_flags = SA_RESETHAND}, NULL);
    double before = now_ns();
    if (sigsetjmp(escape, 1) == 0)
        CHECK(PAPI_read(set, trap_page) == PAPI_OK);
    printf("took %.0f\n", now_ns() - before);
}

static void delay(void) {
    usleep((useconds_t)delay_us);
}
static void jump_out(void) {
    siglongjmp(escape, 1);
}

static void change_cpu(void) {
    cpu_set_t others;
    memset(&others, 0xff, sizeof others);
    CPU_CLR(sched_getcpu(), &others);
    if (sched_setaffinity(0, sizeof others, &others) != 0)
        puts("one CPU");
    delay();
}

static void slow_read(void) {
    delay_us = number();
    trapped_read(delay);
}

static void migrating_read(void) {
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    delay_us = 1000;
    trapped_read(change_cpu);
}

static int empty_file;

static void on_bus_error(int signal) {
    (void)signal;
    const struct simpmu_controls *simulator = dlsym(RTLD_DEFAULT, "simpmu_controls");
    CHECK(ftruncate(empty_file, sizeof values) == 0);
    simulator->reschedule();
    usleep(1000);
}

/* The reschedule falls after the counters are read. SIGSEGV belongs to the simulator. */
static void rescheduled_read(void) {
    empty_file = memfd_create("values", 0);
    void *past_end = mmap(NULL, sizeof values, PROT_WRITE, MAP_SHARED, empty_file, 0);
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_bus_error}, NULL);
    CHECK(PAPI_read(set, past_end) == PAPI_OK);
}

static void abandoned_read(void) {
    trapped_read(jump_out);
    trapped_read(delay);
}

static void errno_read(void) {
    errno = EINTR;
    read_many(1);
    CHECK(errno == EINTR);
}

static void count_descriptors(void) {
    DIR *listing = opendir("/proc/self/fd");
    int count = 0;
    while (listing && readdir(listing))
        count++;
    printf("descriptors %d\n", count);
    if (listing)
        closedir(listing);
}

/* A frame without unwind tables makes libunwind test addresses. */
void call_without_tables(void (*function)(void));
static void untabled_read(void) {
    call_without_tables(errno_read);
}

static void plugin(void) {
    void *library = dlopen(*remaining++, RTLD_NOW);
    CHECK(library != NULL);
    void (*function)(int) = dlsym(library, *remaining++);
    function(set);
}

/* The child takes the steps up to "end", and the parent those after it. */
static void fork_child(void) {
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        set = PAPI_NULL;
        return;
    }
    CHECK(waitpid(child, NULL, 0) == child);
    while (strcmp(*remaining++, "end") != 0)
        continue;
}

static void say_ready(void) {
    printf("ready %d\n", getpid());
    fflush(stdout);
}

static void await_file(void) {
    for (const char *path = *remaining++; access(path, F_OK) != 0;)
        usleep(2000);
}

static void hang(void) {
    for (;;)
        pause();
}

static void crash(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise(SIGSEGV);
}

static void end(void) {
    exit(0);
}
static void quick_exit_3(void) {
    _exit(3);
}
static void kill_self(void) {
    raise(SIGKILL);
}
static void execute(void) {
    execvp(remaining[0], remaining);
}
static void ignore_term(void) {
    signal(SIGTERM, SIG_IGN);
}
static void sleep_ms(void) {
    usleep((useconds_t)number() * 1000);
}
static void change_directory(void) {
    CHECK(chdir(*remaining++) == 0);
}
static void read_at_exit(void) {
    atexit(errno_read);
}

static const struct {
    const char *name;
    void (*take)(void);
} steps[] = {
    {"start", start},
    {"stop", stop},
    {"reset", reset},
    {"accum", accum},
    {"read_ts", read_ts},
    {"read", reads},
    {"alternate", alternate},
    {"print", print},
    {"touch", touch},
    {"threads", threads},
    {"slow", slow_read},
    {"migrate", migrating_read},
    {"reschedule", rescheduled_read},
    {"abandon", abandoned_read},
    {"errno", errno_read},
    {"untabled", untabled_read},
    {"descriptors", count_descriptors},
    {"plugin", plugin},
    {"fork", fork_child},
    {"end", end},
    {"ready", say_ready},
    {"await", await_file},
    {"hang", hang},
    {"crash", crash},
    {"_exit", quick_exit_3},
    {"kill", kill_self},
    {"exec", execute},
    {"ignore-term", ignore_term},
    {"sleep", sleep_ms},
    {"chdir", change_directory},
    {"read-at-exit", read_at_exit},
};

int main(int argc, char **argv) {
    (void)argc;
    for (remaining = argv + 1; *remaining;) {
        size_t step = 0;
        for (; strcmp(steps[step].name, *remaining) != 0; step++)
            CHECK(step + 1 < sizeof steps / sizeof *steps);
        remaining++;
        steps[step].take();
    }
    return 0;
}
