/* caller WHAT: a program that is linked in many ways.
 *   c, fortran, high_level   uses that interface on several threads
 *   own                      makes system calls of its own, between PAPI's
 *   faults                   counts page faults, on any kernel
 *   layout                   prints what PAPI knows of the program's code, and of its own
 */
#define _GNU_SOURCE
#include "../programs/crowd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct route imported = IMPORTED_ROUTE;

#define ADAPTER(name, parameters, arguments, ...)                                                  \
    void papif_##name##_(__VA_ARGS__, int *status);                                                \
    static int fortran_##name parameters {                                                         \
        int status;                                                                                \
        papif_##name##_ arguments;                                                                 \
        return status;                                                                             \
    }
#define ON_SET(name) ADAPTER(name, (int set), (&set, &status), int *)
#define WITH_VALUES(name)                                                                          \
    ADAPTER(name, (int set, long long *into), (&set, into, &status), int *, long long *)
ON_SET(start)
ON_SET(reset)
WITH_VALUES(stop)
WITH_VALUES(read)
WITH_VALUES(accum)
ADAPTER(read_ts, (int set, long long *into, long long *stamp), (&set, into, stamp, &status), int *,
        long long *, long long *)

static const struct route fortran = {
    .create_eventset = PAPI_create_eventset,
    .add_named_event = PAPI_add_named_event,
    .start = fortran_start,
    .stop = fortran_stop,
    .read = fortran_read,
    .read_ts = fortran_read_ts,
    .accum = fortran_accum,
    .reset = fortran_reset,
};

static void regions(const void *unused, const char *name) {
    (void)unused;
    for (int i = 0; i < 50; i++) {
        if (i == 40)
            watch_calls();
        MUST(PAPI_hl_region_begin("region"));
        work(i);
        MUST(PAPI_hl_region_end("region"));
    }
    report_calls(name);
    pthread_barrier_wait(&crowd_barrier);
    MUST(PAPI_hl_stop());
}

static bool is_event(int fd) {
    char path[32], target[64] = {0};
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event");
}

static int first_event(void) {
    int fd = 0;
    while (!is_event(fd))
        REQUIRE(++fd < 64);
    return fd;
}

static int open_own_event(void) {
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_HW_INSTRUCTIONS,
                                    .disabled = 1,
                                    .exclude_kernel = 1};
    const struct perf_event_attr asked = event;
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    REQUIRE(fd >= 0 && memcmp(&event, &asked, sizeof event) == 0);
    return fd;
}

/* Each call must reach the kernel as it was made, and bring back the kernel's answer. */
static void use_own_event(int fd) {
    long long count;
    struct simpmu_calls before = simpmu->calls();
    for (int i = 0; i < 20; i++) {
        REQUIRE(ioctl(fd, PERF_EVENT_IOC_RESET, 0) == 0);
        REQUIRE(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0);
        work(i);
        REQUIRE(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) == 0);
        work(1);
        REQUIRE(read(fd, &count, sizeof count) == sizeof count);
    }
    struct perf_event_mmap_page *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    REQUIRE(page != MAP_FAILED);
    printf("own event: %lld, on its page %lld\n", count, (long long)page->offset);
    REQUIRE(munmap(page, getpagesize()) == 0 && close(fd) == 0);
    struct simpmu_calls after = simpmu->calls();
    printf("%ld ioctls, %ld reads, %ld maps, %ld unmaps, %ld closes\n",
           after.ioctls - before.ioctls, after.reads - before.reads, after.maps - before.maps,
           after.unmaps - before.unmaps, after.closes - before.closes);
    REQUIRE(read(fd, &count, sizeof count) == -1 && errno == EBADF);
}

static void use_own_file(int fd) {
    /* Where the code is not position-independent, this makes the program's stub libc's address. */
    ssize_t (*volatile by_pointer)(int, void *, size_t) = read;
    char text[8] = {0};
    int left = 0;
    REQUIRE(pwrite(fd, "own text", 8, 0) == 8);
    REQUIRE(read(fd, text, 2) == 2 && by_pointer(fd, text + 2, 2) == 2 && !strcmp(text, "own "));
    REQUIRE(ioctl(fd, FIONREAD, &left) == 0 && left == 4);
    REQUIRE(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) == -1 && errno == ENOTTY);
    char *mapped = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    REQUIRE(mapped != MAP_FAILED && strcmp(mapped, "own text") == 0);
    REQUIRE(munmap(mapped, getpagesize()) == 0);
    REQUIRE(close(fd) == 0 && fcntl(fd, F_GETFD) == -1);
}

static int hot_set(void) {
    int set = make_pair(&imported, "PAPI_TOT_INS", "PAPI_TOT_CYC");
    heat(&imported, set);
    return set;
}

static void own_calls(void) {
    long long values[2];
    int set = hot_set(), papis = first_event();
    use_own_file(memfd_create("own", 0));
    use_own_event(open_own_event());
    MUST(PAPI_start(set));
    use_own_event(open_own_event());
    show("around the program's event", PAPI_stop(set, values), values, 2);
    heat(&imported, set);
    measure(&imported, set, "hot");

    /* On numbers that PAPI gave up. */
    discard(&imported, set);
    REQUIRE(memfd_create("own", 0) == papis);
    use_own_file(papis);
    discard(&imported, hot_set());
    REQUIRE(open_own_event() == papis);
    use_own_event(papis);

    /* On numbers that were taken from it, by calls that are not redirected. */
    hot_set();
    int file = memfd_create("own", 0);
    REQUIRE(first_event() == papis && dup2(file, papis) == papis && close(file) == 0);
    use_own_file(papis);
    REQUIRE(is_event(papis + 1));
    closefrom(papis);
    REQUIRE(open_own_event() == papis);
    use_own_event(papis);
}

static void faults(void) {
    int set = make_pair(&imported, "perf::PAGE-FAULTS", "perf::MINOR-FAULTS");
    heat(&imported, set);
    measure(&imported, set, "hot");
}

static void show_code(const PAPI_address_map_t *map) {
    printf("%td bytes of code in %s\n", (char *)map->text_end - (char *)map->text_start, map->name);
}

static void layout(void) {
    const PAPI_address_map_t *program = &PAPI_get_executable_info()->address_info;
    REQUIRE((char *)program->text_start <= (char *)layout &&
            (char *)layout < (char *)program->text_end);
    show_code(program);
    const PAPI_shlib_info_t *libraries = PAPI_get_shared_lib_info();
    for (int i = 0; i < libraries->count; i++)
        if (strstr(libraries->map[i].name, "/libpapi."))
            show_code(&libraries->map[i]);
}

int main(int argc, char **argv) {
    const char *what = argc == 2 ? argv[1] : "";
    initialise(PAPI_library_init);
    if (strcmp(what, "high_level") == 0) {
        in_crowd(regions, NULL);
    } else if (strcmp(what, "own") == 0) {
        own_calls();
    } else if (strcmp(what, "faults") == 0) {
        faults();
    } else if (strcmp(what, "layout") == 0) {
        layout();
    } else {
        REQUIRE(strcmp(what, "c") == 0 || strcmp(what, "fortran") == 0);
        MUST(PAPI_thread_init(pthread_self));
        in_crowd(measure_in_crowd, what[0] == 'c' ? &imported : &fortran);
    }
    puts("end");
    return 0;
}
