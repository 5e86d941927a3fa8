/* What a process may do behind PAPI's back, and what a later PAPI may do behind papifast's. */
#define _GNU_SOURCE
#include "faults.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_FD = 3, FD_LIMIT = 32, PAGE = 4096 };

static int set;

static int moved_aside(int fd) {
    static int next = FD_LIMIT;
    REQUIRE(fd >= 0 && dup2(fd, next) == next);
    close(fd);
    return next++;
}

static void replace_descriptors(int with) {
    for (int fd = FIRST_FD; fd < FD_LIMIT; fd++)
        if (!asked("second_only") || fd == FIRST_FD + 1)
            REQUIRE(dup2(with, fd) == fd);
}

static void make_measured_set(void) {
    set = hot_set();
    measure(&papi, set, "hot");
}

/* Stock PAPI's start and reset fail on a pipe without reading it. papifast's need not notice, so
 * only the harm is printed: bytes that are missing, or a wait for more. */
void closed_for_pipe(void) {
    static const char bytes[PAGE];
    int ends[2], left = -1;
    long long values[2];
    make_measured_set();
    if (asked("running"))
        MUST(PAPI_start(set));
    REQUIRE(pipe(ends) == 0);
    int reader = moved_aside(ends[0]), writer = moved_aside(ends[1]);
    REQUIRE(!asked("full") || write(writer, bytes, sizeof bytes) == sizeof bytes);
    replace_descriptors(reader);
    if (asked("running")) {
        PAPI_reset(set);
    } else {
        PAPI_read(set, values);
        PAPI_reset(set);
        for (int i = 0; i < 2 && PAPI_start(set) == PAPI_OK; i++) {
            PAPI_read(set, values);
            PAPI_stop(set, values);
        }
    }
    REQUIRE(ioctl(reader, FIONREAD, &left) == 0);
    printf("%d bytes are left\n", left);
}

static long long total_of(int fd) {
    long long total = 0;
    REQUIRE(read(fd, &total, sizeof total) == sizeof total);
    return total;
}

/* Stock PAPI does nothing to a stopped set's descriptors, but papifast has a parked group to
 * disable. */
void closed_for_event(void) {
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = simpmu ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_PAGE_FAULTS,
                                   .exclude_kernel = 1};
    make_measured_set();
    int own = moved_aside((int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0));
    replace_descriptors(own);
    work(1);
    long long before = total_of(own);
    if (!asked("fork"))
        measure(&papi, hot_set(), "next");
    else if (fork() == 0)
        _exit(0);
    else
        wait(NULL);
    long long after = total_of(own);
    work(1);
    REQUIRE(before > 0 && after >= before && total_of(own) > after);
}

void reused_stderr(void) {
    int saved = dup(STDERR_FILENO);
    close(STDERR_FILENO);
    int file = memfd_create("results", 0);
    REQUIRE(file == STDERR_FILENO);
    set = hot_set();
    printf("%ld bytes in the program's file\n", (long)lseek(file, 0, SEEK_END));
    dup2(saved, STDERR_FILENO);
    measure(&papi, set, "hot");
}

static pid_t fork_without_handlers(void) {
    pid_t (*bare_fork)(void) = (pid_t(*)(void))dlsym(RTLD_DEFAULT, "_Fork"); /* From glibc 2.34. */
    return asked("clone") || !bare_fork ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)
                                        : bare_fork();
}

/* Each call is the first that some child makes, on a set that has no control pages there. */
void bare_child(void) {
    enum { READ, READ_TS, STATE, CREATE, ACCUM, RESET, STOP, START, CALLS };
    set = hot_set();
    for (int call = READ; call < CALLS; call++) {
        long long values[2] = {0}, stamp;
        heat(&papi, set);
        if (call != START)
            MUST(PAPI_start(set));
        work(3);
        pid_t child = fork_without_handlers();
        int status = 0;
        if (child == 0) {
            work(5);
            if (call == CREATE)
                discard(&papi, new_set());
            show("child",
                 call == READ_TS ? PAPI_read_ts(set, values, &stamp)
                 : call == STATE ? PAPI_state(set, &status)
                 : call == ACCUM ? PAPI_accum(set, values)
                 : call == RESET ? PAPI_reset(set)
                 : call == STOP  ? PAPI_stop(set, values)
                 : call == START ? PAPI_start(set)
                                 : PAPI_read(set, values),
                 values, 2);
            exit(status & PAPI_STOPPED); /* With papifast's destructors. */
        }
        REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
        /* In stock PAPI, a child's reset, stop and start reach its parent's events. */
        if (call != START)
            show("parent", PAPI_stop(set, values), values, call < ACCUM ? 2 : 0);
    }
    heat(&papi, set);
    measure(&papi, set, "hot");
}

static int give_long_name(int code, char *name) {
    enum { LONGEST_NAME = 255 };
    (void)code;
    memset(name, 'N', LONGEST_NAME - 1);
    strcpy(name + LONGEST_NAME - 1, "$");
    return PAPI_OK;
}

/* After 7.2, PAPI_event_code_to_name fills 256 bytes. An x86-64 jump makes any PAPI's do so. */
void long_names(void) {
    set = new_set();
    unsigned char *entry = dlsym(handle_of(PAPI_library_init), "PAPI_event_code_to_name");
    unsigned char jump[14] = {0xff, 0x25};
    memcpy(jump + 6, &(uintptr_t){(uintptr_t)give_long_name}, sizeof(uintptr_t));
    size_t offset = (uintptr_t)entry % PAGE;
    REQUIRE(mprotect(entry - offset, offset + sizeof jump, PROT_READ | PROT_WRITE | PROT_EXEC) ==
            0);
    memcpy(entry, jump, sizeof jump);
    heat(&papi, set);
    measure(&papi, set, "hot");
}

/* The function that libpapi reaches under that name. */
static void *import_of_papi(const char *name) {
    const struct link_map *library;
    REQUIRE(dlinfo(handle_of(PAPI_library_init), RTLD_DI_LINKMAP, &library) == 0);
    uintptr_t tags[DT_NUM] = {0};
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag < DT_NUM)
            tags[entry->d_tag] = entry->d_un.d_ptr;
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)tags[DT_SYMTAB];
    const ElfW(Rela) *slots = (const ElfW(Rela) *)tags[DT_JMPREL];
    for (size_t i = 0; i < tags[DT_PLTRELSZ] / sizeof *slots; i++)
        if (!strcmp((const char *)tags[DT_STRTAB] + symbols[ELF64_R_SYM(slots[i].r_info)].st_name,
                    name))
            return *(void **)(library->l_addr + slots[i].r_offset);
    give_up(name, __FILE__, __LINE__);
}

/* What PAPI 7.2's topdown component does: unlike perf_event, it never test-schedules its group. */
static void open_topdown_group(void) {
    long (*papi_syscall)(long, ...) = import_of_papi("syscall");
    __typeof__(&mmap) papi_mmap = import_of_papi("mmap");
    struct perf_event_attr attr = {.size = sizeof attr, .type = PERF_TYPE_RAW, .exclude_kernel = 1};
    const int slots_and_metrics[] = {0x400, 0x8000};
    for (int i = 0, leader = -1; i < LENGTH(slots_and_metrics); i++) {
        attr.config = slots_and_metrics[i];
        int fd = (int)papi_syscall(SYS_perf_event_open, &attr, 0L, -1L, (long)leader, 0L);
        REQUIRE(fd >= 0 && papi_mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED);
        leader = i == 0 ? fd : leader;
    }
}

void untested_group(void) {
    set = asked("used") ? hot_set() : new_set();
    open_topdown_group();
    measure(&papi, set, "first");
    heat(&papi, set);
    measure(&papi, set, "hot");
}

/* Somebody else takes every counter from the second of two sets that take turns. */
void lost_counters(void) {
    int first = hot_set(), second = hot_set(), state = 0;
    long long values[2];
    for (int turn = 0; turn < 10; turn++)
        heat(&papi, turn % 2 ? first : second);
    MUST(PAPI_start(second));
    simpmu->steal(64);
    for (int i = 0; i < 2; i++)
        printf("stop = %d\n", PAPI_stop(second, values));
    MUST(PAPI_state(second, &state));
    printf("state %d\n", state);
}
