#define _GNU_SOURCE
#include "harness.h"

#include <dlfcn.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef __aarch64__
#include <cpuid.h>
#endif

enum tier tier;
static const char *const tier_names[] = {"stock", "user", "syscall", "any"};

static struct {
    const char *name;
    void (*run)(void);
} scenarios[96];
static int scenario_count;

void add_scenario(const char *name, void (*run)(void)) {
    scenarios[scenario_count].name = name;
    scenarios[scenario_count++].run = run;
}

void exec_scenario(const char *name) {
    execl("/proc/self/exe", "scenarios", name, tier_names[tier], NULL);
    abort();
}

void expect_within(long long value, long long least, long long most, const char *what,
                   const char *file, int line) {
    if (value >= least && value <= most)
        return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld to %lld\n", file, line, what, value, least, most);
    _exit(1);
}

void expect_child_passed(int child) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

/* The decrement and the branch are the other two instructions. */
__attribute__((noinline)) void loop(long long turns) {
    do
        __asm__ volatile(".rept 254\n nop\n .endr");
    while (--turns);
}

void work(long long units) {
    loop(units * UNIT / LOOP_LENGTH);
}

int make_named_set(const char *const names[]) {
    int set = PAPI_NULL;
    EXPECT_OK(PAPI_create_eventset(&set));
    for (; *names; names++)
        EXPECT_OK(PAPI_add_named_event(set, *names));
    return set;
}

#ifndef __aarch64__
/* On Intel, instructions and cycles have counters of their own. */
int counters(void) {
    unsigned version, unused;
    __cpuid(0xa, version, unused, unused, unused);
    return __builtin_cpu_is("amd") ? 6 : (int)(version >> 8 & 0xff) + 2;
}

static const char *instructions_name(void) {
    return __builtin_cpu_is("amd") ? "RETIRED_INSTRUCTIONS" : "INST_RETIRED:ANY_P";
}

const char *idle_event(int number) {
    static char name[64];
    snprintf(name, sizeof name, "%s:i=1:c=%d",
             __builtin_cpu_is("amd") ? "RETIRED_BRANCH_INSTRUCTIONS" : "BR_INST_RETIRED:NEAR_CALL",
             number + 1);
    return name;
}
#else
int counters(void) {
    return 7;
}

static const char *instructions_name(void) {
    return "INST_RETIRED";
}

const char *idle_event(int number) {
    static const char *const names[MAX_EVENTS - 3] = {
        "L1D_TLB_REFILL",   "L2D_CACHE_WB",     "BUS_ACCESS",       "BUS_CYCLES",    "L1D_CACHE_WB",
        "L1I_CACHE_REFILL", "L1D_CACHE_REFILL", "L2D_CACHE_REFILL", "L1I_TLB_REFILL"};
    return names[number];
}
#endif

const char *instruction_event(const char *modifiers) {
    static char name[64];
    snprintf(name, sizeof name, "%s%s", instructions_name(), modifiers);
    return name;
}

int make_set(int events) {
    const char *names[3] = {"PAPI_TOT_INS", "PAPI_TOT_CYC"};
    names[events < 2 ? events : 2] = NULL;
    int set = make_named_set(names);
    for (int event = 2; event < events; event++)
        EXPECT_OK(PAPI_add_named_event(set, idle_event(event - 2)));
    return set;
}

int make_armed_set(int events) {
    int set = make_set(events);
    EXPECT_OK(PAPI_start(set));
    stop_first(set);
    expect_counts(set);
    return set;
}

void destroy_set(int set) {
    EXPECT_OK(PAPI_cleanup_eventset(set));
    EXPECT_OK(PAPI_destroy_eventset(&set));
}

long long read_first(int set) {
    long long values[MAX_EVENTS];
    EXPECT_OK(PAPI_read(set, values));
    return values[0];
}

long long stop_first(int set) {
    long long values[MAX_EVENTS];
    EXPECT_OK(PAPI_stop(set, values));
    return values[0];
}

void expect_counts(int set) {
    EXPECT_OK(PAPI_start(set));
    work(1);
    EXPECT_UNITS(stop_first(set), 1);
}

void expect_accelerated(int set) {
    expect_accelerated_but_for(set, 0);
}

void expect_accelerated_but_for(int set, int system_calls_a_round) {
    if (tier != TIER_USER && tier != TIER_SYSCALL)
        return;
    enum { ROUNDS = 10, CALLS = 6 };
    long long values[MAX_EVENTS] = {0};
    long long cycles;
    long before = 0;
    for (int round = -ROUNDS; round < ROUNDS; round++) {
        if (round == 0)
            before = system_calls();
        EXPECT_OK(PAPI_start(set));
        EXPECT_OK(PAPI_read(set, values));
        EXPECT_OK(PAPI_read_ts(set, values, &cycles));
        EXPECT_OK(PAPI_reset(set));
        EXPECT_OK(PAPI_accum(set, values));
        EXPECT_OK(PAPI_stop(set, values));
    }
    long made = system_calls() - before - ROUNDS * system_calls_a_round;
    /* One a call, and a wide set's accum is a read and a reset. A start after a context switch may
     * also enable the group for real. */
    int least = tier == TIER_USER ? 0 : ROUNDS * (CALLS + (PAPI_num_events(set) > 2));
    EXPECT_WITHIN(made, least, tier == TIER_USER ? 0 : least + ROUNDS);
}

/* The kernel holds each system call of the filtered thread until this one has counted it. */
static atomic_int listener;
static atomic_long calls;

static void *count_calls(void *unused) {
    while (!listener)
        usleep(100);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        calls++;
        struct seccomp_notif_resp reply = {.id = call.id,
                                           .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return unused;
}

long system_calls(void) {
    if (!listener) {
        pthread_t counter;
        EXPECT_EQ(pthread_create(&counter, NULL, count_calls, NULL), 0);
        struct sock_filter notify = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
        struct sock_fprog filter = {1, &notify};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
        EXPECT_WITHIN(listener, 1, 1 << 20);
    }
    return calls;
}

void *bypass(const char *name) {
    Dl_info papi;
    dladdr(dlsym(RTLD_DEFAULT, "PAPI_library_init"), &papi);
    return dlsym(dlopen(papi.dli_fname, RTLD_NOW | RTLD_NOLOAD), name);
}

int open_pinned(int pid, int cpu) {
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_HW_INSTRUCTIONS,
                                    .pinned = 1,
                                    .exclude_kernel = 1};
    int descriptor = (int)syscall(SYS_perf_event_open, &event, pid, cpu, -1, 0);
    EXPECT_WITHIN(descriptor, 0, 1 << 20);
    return descriptor;
}

int open_flexible(int event) {
    struct perf_event_attr attribute = {.type = PERF_TYPE_HARDWARE,
                                        .size = sizeof attribute,
                                        .config = (unsigned)event,
                                        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                       PERF_FORMAT_TOTAL_TIME_RUNNING,
                                        .exclude_kernel = 1};
    return (int)syscall(SYS_perf_event_open, &attribute, 0, -1, -1, 0);
}

struct reading ask_kernel(int descriptor) {
    struct reading reading;
    EXPECT_EQ(read(descriptor, &reading, sizeof reading), sizeof reading);
    return reading;
}

static int rivals[MAX_EVENTS], rival_count;

void take_counters(int count) {
    while (count-- > 0)
        rivals[rival_count++] = open_pinned(-1, 0);
    reschedule();
}

void release_counters(void) {
    while (rival_count > 0)
        close(rivals[--rival_count]);
}

void write_setting(const char *pattern, int value) {
    glob_t found;
    EXPECT_EQ(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *setting = fopen(found.gl_pathv[i], "w");
        fprintf(setting, "%d\n", value);
        EXPECT_EQ(fclose(setting), 0);
    }
    globfree(&found);
}

void move_to(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    EXPECT_EQ(sched_setaffinity(0, sizeof cpus, &cpus), 0);
    EXPECT_EQ(sched_getcpu(), cpu);
}

void in_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, function, argument), 0);
    pthread_join(thread, NULL);
}

void reschedule(void) {
    usleep(100);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IONBF, 0);
    alarm(60); /* Ends a deadlock at once: an idle guest's clock jumps to the next timer. */
    for (int i = 0; argc == 3 && i < scenario_count; i++) {
        if (strcmp(argv[1], scenarios[i].name) != 0)
            continue;
        while (tier < TIER_ANY && strcmp(argv[2], tier_names[tier]) != 0)
            tier++;
        EXPECT_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
        EXPECT_OK(PAPI_thread_init(pthread_self));
        scenarios[i].run();
        puts("finished");
        return 0;
    }
    fputs("usage: scenarios NAME stock|user|syscall|any\n", stderr);
    return 2;
}
