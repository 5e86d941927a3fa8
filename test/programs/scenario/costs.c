/* What calls and sets cost, in system calls, page faults and memory; never in time. */
#define _GNU_SOURCE
#include "scenario.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define OTHERWISE(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ON_CALL(number, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), OTHERWISE(action)

static void restrict_self(struct sock_filter *filter, int length) {
    struct sock_fprog program = {length, filter};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

/* The real kernel is the witness: any system call in the loop kills the process. */
static void no_system_call(void) {
    struct sock_filter filter[] = {
        LOAD_NUMBER,
        ON_CALL(SYS_write, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_exit_group, SECCOMP_RET_ALLOW),
        OTHERWISE(SECCOMP_RET_KILL_PROCESS),
    };
    int set = hot_set();
    puts("armed");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    restrict_self(filter, LENGTH(filter));
    for (int i = 0; i < 1000; i++)
        heat(&papi, set);
    puts("end");
    _exit(0);
}

/* As a container does. */
static void denied(void) {
    struct sock_filter filter[] = {
        LOAD_NUMBER,
        ON_CALL(SYS_perf_event_open, SECCOMP_RET_ERRNO | EACCES),
        OTHERWISE(SECCOMP_RET_ALLOW),
    };
    int old = hot_set(), set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    restrict_self(filter, LENGTH(filter));
    for (int round = 0; round < 2; round++) {
        errno = 0;
        int status = PAPI_add_named_event(set, events[0]);
        printf("add = %d, errno %d\n", status, errno);
        REQUIRE(status != PAPI_OK);
        show("start", PAPI_start(set), NULL, 0);
        show("start a set that must reopen", PAPI_start(old), NULL, 0);
        show_stop("stop", set);
        PAPI_shutdown();
        initialise(PAPI_library_init);
        set = PAPI_NULL;
        MUST(PAPI_create_eventset(&set));
    }
}

static int protect_papi_code(struct dl_phdr_info *object, size_t size, void *protection) {
    (void)size;
    for (int i = 0; i < object->dlpi_phnum && strstr(object->dlpi_name, "/libpapi.so"); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, slack = start % getpagesize();
        return mprotect((void *)(start - slack), segment->p_memsz + slack, *(int *)protection) == 0;
    }
    return 0;
}

/* Crashes if a call on the running set executes any of libpapi. PAPI_read_ts asks it the time. */
static void outside_papi(void) {
    long long values[2] = {0};
    int set = hot_set();
    MUST(PAPI_start(set));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    REQUIRE(dl_iterate_phdr(protect_papi_code, &(int){PROT_READ}));
    MUST(PAPI_read(set, values));
    MUST(PAPI_accum(set, values));
    MUST(PAPI_reset(set));
    REQUIRE(dl_iterate_phdr(protect_papi_code, &(int){PROT_READ | PROT_EXEC}));
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static void first_read(void) {
    long long values[2];
    hot_set();
    int set = new_set();
    MUST(PAPI_start(set));
    long before = page_faults();
    MUST(PAPI_read(set, values));
    fact("first_read_faults", page_faults() - before);
    MUST(PAPI_stop(set, values));

    heat(&papi, set);
    before = page_faults();
    heat(&papi, set);
    fact("hot_faults", page_faults() - before);
}

static void each_call(void) {
    long long values[2] = {0}, stamp;
    int set = hot_set();
#define WATCH(name, call) (watch_calls(), MUST(call), report_calls(name))
    WATCH("start", PAPI_start(set));
    WATCH("read", PAPI_read(set, values));
    WATCH("read_ts", PAPI_read_ts(set, values, &stamp));
    WATCH("accum", PAPI_accum(set, values));
    WATCH("reset", PAPI_reset(set));
    WATCH("stop", PAPI_stop(set, values));
#undef WATCH
}

static void region(int set) {
    MUST(PAPI_start(set));
    work(5);
    show_stop("stop", set);
}

static void set_per_task(void) {
    for (int task = 0; task < 200; task++) {
        if (task == 100)
            watch_calls();
        int set = new_set();
        region(set);
        discard(&papi, set);
    }
    report_calls("pattern");
    measure(&papi, hot_set(), "hot");
}

/* A profiler's set, started once, after tasks that had the same events. */
static void long_life_after_tasks(void) {
    static const char *const phases[] = {"cold", "warming", "hot"};
    for (int task = 0; task < 3; task++) {
        int set = new_set();
        region(set);
        discard(&papi, set);
    }
    int set = new_set();
    MUST(PAPI_start(set));
    for (int phase = 0; phase < LENGTH(phases); phase++) {
        watch_calls();
        for (int probe = 0; probe < 3; probe++) {
            work(1 + probe);
            show_read("read", set);
            MUST(PAPI_reset(set));
        }
        report_calls(phases[phase]);
    }
    show_stop("stop", set);
}

/* With too few counters for the new event, and then for the old ones too. */
static void growing_set(void) {
    for (int stolen = 0; stolen <= 5; stolen++) {
        int set = wide_set(3, false);
        simpmu->steal(stolen);
        watch_calls();
        int status = PAPI_add_named_event(set, events[0]);
        if (stolen == 0)
            report_calls("fourth");
        REQUIRE((status == PAPI_OK) == (stolen <= 2));
        printf("add = %d, of %d events\n", status, PAPI_num_events(set));
        simpmu->steal(0);
        if (stolen <= 3)
            region(set);
        PAPI_cleanup_eventset(set);
    }
}

/* With no counter to be had, and then with one. */
static void first_event(void) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    simpmu->steal(6);
    REQUIRE(PAPI_add_named_event(set, events[0]) == PAPI_ECNFLCT);
    simpmu->steal(0);
    watch_calls();
    MUST(PAPI_add_named_event(set, events[0]));
    report_calls("add");
    printf("%d counters are busy\n", simpmu->busy_counters());
    work(3);
    region(set);
}

static void ignore_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
}

static int lone_sampled_set(void) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_add_event(set, PAPI_TOT_INS));
    MUST(PAPI_overflow(set, PAPI_TOT_INS, INT_MAX, 0, ignore_overflow));
    return set;
}

static void lone_sampled_event(void) {
    int other = lone_sampled_set(), set = lone_sampled_set();
    region(set);
    watch_calls();
    for (int i = 0; i < 10; i++)
        region(set);
    report_calls("regions");
    watch_calls();
    region(other);
    report_calls("switch");
    simpmu->steal(6);
    REQUIRE(PAPI_start(set) == PAPI_ECNFLCT);
}

static void alternating_sets(void) {
    int sets[2] = {new_set(), new_set()};
    for (int turn = 0; turn < 200; turn++) {
        if (turn == 100)
            watch_calls();
        region(sets[turn % 2]);
    }
    report_calls("pattern");
    heat(&papi, sets[0]);
    measure(&papi, sets[0], "hot");
}

static void *read_elsewhere(void *set) {
    show_read("another thread", *(int *)set);
    return NULL;
}

static void bypassing_reader(void) {
    struct route handle = route_by_handle(handle_of(PAPI_library_init));
    int set = make_pair(&handle, events[0], events[1]);
    long long values[2];
    MUST(handle.start(set));
    for (int i = 0; i < 20000; i++) {
        if (i == 19000)
            watch_calls();
        work(1);
        MUST(handle.read(set, values));
    }
    report_calls("pattern");
    show("read", handle.read(set, values), values, 2);
    on_thread(read_elsewhere, &set);
    MUST(handle.reset(set));
    work(10);
    show("stop", handle.stop(set, values), values, 2);
    measure(&handle, set, "handle");
    measure(&papi, set, "import");
}

static void memory_per_set(void) {
    enum { SETS = 128 };
    hot_set();
    long before = anonymous_kib();
    for (int i = 0; i < SETS; i++)
        hot_set();
    fact("bytes_per_set", (anonymous_kib() - before) * 1024 / SETS);
}

static void create_and_destroy(long cycles) {
    long long values[2];
    for (long i = 0; i < cycles; i++) {
        int set = new_set();
        if (i % 100 == 0)
            heat(&papi, set);
        MUST(PAPI_start(set));
        MUST(PAPI_stop(set, values));
        discard(&papi, set);
    }
}

static void set_churn(void) {
    create_and_destroy(1000);
    long memory = anonymous_kib(), descriptors = open_descriptors(""), regions = mappings("");
    create_and_destroy(repeats);
    fact("grown_kib", anonymous_kib() - memory);
    fact("grown_descriptors", open_descriptors("") - descriptors);
    fact("grown_mappings", mappings("") - regions);
}

const struct scenario cost_scenarios[] = {
    SCENARIO(no_system_call),
    SCENARIO(denied),
    SCENARIO(outside_papi),
    SCENARIO(first_read),
    SCENARIO(each_call),
    SCENARIO(set_per_task),
    SCENARIO(growing_set),
    SCENARIO(alternating_sets),
    SCENARIO(bypassing_reader),
    SCENARIO(memory_per_set),
    SCENARIO(set_churn),
    SCENARIO(first_event),
    SCENARIO(lone_sampled_event),
    SCENARIO(long_life_after_tasks),
    {0},
};
