/* papifast-selftest probe|count|time [LIBPAPI]: all that `papifast doctor` must not risk in its
 * own process. Prints "NAME VALUE" lines. PAPI is loaded here, so that the command needs none. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/perf_event.h>
#include <papi.h>
#include <perfmon/pfmlib.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NEWEST_MAJOR = 9, OLDEST_MAJOR = 5, MINORS = 10 };

/* As in a linked program, a preloaded library's definition comes first. */
#define FIND(name) ((__typeof__(&(name)))find(#name))

static _Noreturn void give_up(const char *what, const char *why) {
    printf("error %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

static void *find(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function)
        give_up(name, "the library has no such function");
    return function;
}

static void check(int status, const char *what) {
    if (status != PAPI_OK)
        give_up(what, FIND(PAPI_strerror)(status));
}

static void *load_papi(const char *path) {
    const int flags = RTLD_NOW | RTLD_GLOBAL;
    void *papi = dlopen(path ? path : "libpapi.so", flags);
    for (int major = NEWEST_MAJOR; !path && !papi && major >= OLDEST_MAJOR; major--) {
        for (int minor = MINORS - 1; !papi && minor >= -1; minor--) {
            char name[48];
            snprintf(name, sizeof name, minor < 0 ? "libpapi.so.%d" : "libpapi.so.%d.%d", major,
                     minor);
            papi = dlopen(name, flags);
        }
    }
    if (!papi)
        printf("no_papi %s\n", path ? dlerror() : "no libpapi.so on the loader's path");
    return papi;
}

/* PAPI accepts only its own version, and cannot be asked for it beforehand. */
static void start_papi(void) {
    int status = PAPI_EINVAL;
    for (int major = NEWEST_MAJOR; status == PAPI_EINVAL && major >= OLDEST_MAJOR; major--)
        for (int minor = 0; status == PAPI_EINVAL && minor < MINORS; minor++)
            status = FIND(PAPI_library_init)(PAPI_VERSION_NUMBER(major, minor, 0, 0));
    check(status > 0 ? PAPI_OK : status, "PAPI_library_init");
}

static int open_event(const char *name, unsigned type, unsigned config) {
    struct perf_event_attr event = {
        .type = type, .size = sizeof event, .config = config, .exclude_kernel = 1, .exclude_hv = 1};
    int descriptor = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    printf("%s_errno %d\n", name, descriptor < 0 ? errno : 0);
    return descriptor;
}

static void probe_kernel(void) {
    close(open_event("software", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS));
    close(open_event("hardware", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS));
}

static void probe_libpfm(void *papi) {
    /* The copy that PAPI uses, where it exports one. */
    void *pfm = papi && dlsym(papi, "pfm_initialize") ? papi : dlopen("libpfm.so.4", RTLD_NOW);
    if (!pfm)
        return;
    __typeof__(&pfm_initialize) initialize = dlsym(pfm, "pfm_initialize");
    __typeof__(&pfm_get_pmu_info) describe = dlsym(pfm, "pfm_get_pmu_info");
    bool ready = initialize() == PFM_SUCCESS;
    const char *separator = "";
    printf("libpfm4 ");
    /* A newer libpfm4 knows more PMUs than this header does. */
    for (int pmu = 0; ready && pmu < 4 * PFM_PMU_MAX; pmu++) {
        pfm_pmu_info_t info = {.size = PFM_PMU_INFO_ABI0};
        if (describe(pmu, &info) != PFM_SUCCESS || !info.is_present)
            continue;
        if (info.type == PFM_PMU_TYPE_CORE) {
            printf("%s%s (%s)", separator, info.name, info.desc);
            separator = ", ";
        }
    }
    putchar('\n');
}

static void probe_papi(void *papi) {
    struct link_map *file = NULL;
    if (dlinfo(papi, RTLD_DI_LINKMAP, &file) == 0)
        printf("papi_path %s\n", file->l_name);
    start_papi();
    int version = FIND(PAPI_get_opt)(PAPI_LIB_VERSION, NULL);
    printf("papi_version %d.%d.%d\n", PAPI_VERSION_MAJOR(version), PAPI_VERSION_MINOR(version),
           PAPI_VERSION_REVISION(version));
    /* The reason is at the same offset in every version; the flag after it is not. */
    const PAPI_component_info_t *component = FIND(PAPI_get_component_info)(0);
    if (component && component->disabled_reason[0])
        printf("papi_disabled %s\n", component->disabled_reason);
}

static int set = PAPI_NULL;

/* Returns whether the set holds hardware events. */
static bool make_set(void) {
    static const char *const pairs[][2] = {{"PAPI_TOT_INS", "PAPI_TOT_CYC"},
                                           {"perf::INSTRUCTIONS", "perf::CYCLES"},
                                           {"perf::PAGE-FAULTS", "perf::TASK-CLOCK"}};
    const int software = 2;
    int status = PAPI_OK;
    for (int i = 0; i <= software; i++) {
        set = PAPI_NULL;
        check(FIND(PAPI_create_eventset)(&set), "PAPI_create_eventset");
        status = FIND(PAPI_add_named_event)(set, pairs[i][0]);
        if (status == PAPI_OK)
            status = FIND(PAPI_add_named_event)(set, pairs[i][1]);
        if (status == PAPI_OK) {
            printf("events %s, %s\n", pairs[i][0], pairs[i][1]);
            return i != software;
        }
        FIND(PAPI_cleanup_eventset)(set);
    }
    give_up("no hardware or software event can be added", FIND(PAPI_strerror)(status));
}

/* Each workload returns the count that it should cause. */
static long long run_instructions(void) {
    const long long turns = 1000000;
    long long left = turns;
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(left) : : "cc");
#else
    __asm__ volatile("1: sub $1, %0\n jne 1b" : "+r"(left) : : "cc");
#endif
    return 2 * turns;
}

static long long take_page_faults(void) {
    const long long faults = 1000;
    static volatile char *page;
    if (!page)
        page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        give_up("mmap", strerror(errno));
    for (long long i = 0; i < faults; i++) {
        *page = 1;
        madvise((void *)page, 1, MADV_DONTNEED);
    }
    return faults;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

static struct {
    __typeof__(&PAPI_start) start;
    __typeof__(&PAPI_stop) stop;
    __typeof__(&PAPI_read) read;
    __typeof__(&PAPI_accum) accum;
    __typeof__(&PAPI_reset) reset;
} papi;

/* Each round has two workloads in an accum, drops one by a reset, and has one more in the stop. */
static void count_workload(long long (*workload)(void)) {
    enum { ROUNDS = 5, READS = 200 };
    double counts[ROUNDS];
    long long expected = 0;
    for (int round = 0; round < ROUNDS; round++) {
        long long sums[2] = {0};
        long long values[2];
        check(papi.start(set), "PAPI_start");
        expected = workload();
        sched_yield();
        expected += workload();
        check(papi.accum(set, sums), "PAPI_accum");
        workload();
        for (int i = 0; i < READS; i++)
            check(papi.read(set, values), "PAPI_read");
        check(papi.reset(set), "PAPI_reset");
        expected += workload();
        check(papi.stop(set, values), "PAPI_stop");
        counts[round] = (double)(sums[0] + values[0]);
    }
    printf("expected %lld\ncounted %.0f\n", expected, median(counts, ROUNDS));
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

enum call { START_STOP, READ, ACCUM, RESET };

static void time_call(enum call call, const char *name) {
    enum { BATCHES = 15, CALLS = 50 };
    double costs[BATCHES];
    long long values[2] = {0};
    for (int batch = 0; batch < BATCHES; batch++) {
        int status = PAPI_OK;
        double began = now_ns();
        for (int i = 0; i < CALLS && status == PAPI_OK; i++) {
            if (call == READ)
                status = papi.read(set, values);
            else if (call == ACCUM)
                status = papi.accum(set, values);
            else if (call == RESET)
                status = papi.reset(set);
            else if ((status = papi.start(set)) == PAPI_OK)
                status = papi.stop(set, values);
        }
        costs[batch] = (now_ns() - began) / CALLS;
        check(status, name);
    }
    printf("%s %.2f\n", name, median(costs, BATCHES));
}

/* On a hybrid CPU an event counts on one kind of core only, and PAPI's default is the first. */
static void pin_to_first_cpu(void) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return;
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > 1; cpu--)
        CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void measure(bool timing) {
    pin_to_first_cpu();
    start_papi();
    papi.start = FIND(PAPI_start);
    papi.stop = FIND(PAPI_stop);
    papi.read = FIND(PAPI_read);
    papi.accum = FIND(PAPI_accum);
    papi.reset = FIND(PAPI_reset);
    bool hardware = make_set();
    printf("unit %s\n", hardware ? "instructions" : "page faults");
    count_workload(hardware ? run_instructions : take_page_faults);
    if (!timing)
        return;
    time_call(START_STOP, "PAPI_start+PAPI_stop");
    check(papi.start(set), "PAPI_start");
    time_call(READ, "PAPI_read");
    time_call(ACCUM, "PAPI_accum");
    time_call(RESET, "PAPI_reset");
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("papifast-selftest is part of `papifast doctor`: run that instead\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); /* What was learnt must survive a fault. */

    bool probing = strcmp(argv[1], "probe") == 0;
    if (probing)
        probe_kernel();
    void *library = load_papi(argv[2]);
    if (probing)
        probe_libpfm(library);
    if (!library)
        return EXIT_FAILURE;
    if (probing)
        probe_papi(library);
    else
        measure(strcmp(argv[1], "time") == 0);
    return EXIT_SUCCESS;
}
