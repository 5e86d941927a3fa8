/* The fences at the edges of a region. */
#define _GNU_SOURCE
#include "harness.h"

#include <elf.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum instruction { OTHER, FENCE, COUNTER_READ, SYSTEM_CALL };

#ifndef __aarch64__
#define PROGRAM_COUNTER rip

static enum instruction classify(uint32_t code) {
    const uint32_t lfence = 0xe8ae0f, rdpmc = 0x330f, syscall = 0x050f;
    if ((code & 0xffff) == rdpmc)
        return COUNTER_READ;
    return (code & 0xffffff) == lfence ? FENCE : (code & 0xffff) == syscall ? SYSTEM_CALL : OTHER;
}
#else
#define PROGRAM_COUNTER pc

static enum instruction classify(uint32_t code) {
    const uint32_t isb = 0xd5033fdf, svc = 0xd4000001;
    const uint32_t mrs_pmccntr = 0xd53b9d00, mrs_pmevcntr = 0xd53be800;
    if ((code & ~0x1fU) == mrs_pmccntr || (code & ~0x3ffU) == mrs_pmevcntr)
        return COUNTER_READ;
    return code == isb ? FENCE : code == svc ? SYSTEM_CALL : OTHER;
}
#endif

static enum instruction next_instruction(pid_t child) {
    struct user_regs_struct registers = {0};
    EXPECT_EQ(
        ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers}),
        0);
    return classify((uint32_t)ptrace(PTRACE_PEEKTEXT, child, registers.PROGRAM_COUNTER, 0));
}

static void expect_stop(pid_t child, int signal) {
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, W_STOPCODE(signal));
}

/* Steps the child to its next counter read, which must come before any system call. A multiplexed
 * start first reads the times, and asks the kernel for them, since each step moves the pages. */
static int fences_before_counter_read(pid_t child, bool reads_times) {
    int fences = 0;
    expect_stop(child, SIGSTOP);
    for (enum instruction next; (next = next_instruction(child)) != COUNTER_READ;) {
        EXPECT_EQ(next == SYSTEM_CALL && !reads_times, false);
        fences = next == SYSTEM_CALL ? 0 : fences + (next == FENCE);
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
        expect_stop(child, SIGTRAP);
    }
    ptrace(PTRACE_CONT, child, 0, 0);
    return fences;
}

/* A step reschedules the child, which sends that call off the hot path. So each has a region of its
 * own, after a few undisturbed ones. */
enum call { START, READ, RESET, ACCUM, STOP, CALLS };

static void offer_each_call(int set, int other) {
    long long values[MAX_EVENTS] = {0};
    pid_t self = getpid();
#define OFFER(which, call) EXPECT_OK((stepped == (which) ? kill(self, SIGSTOP) : 0, call))
    for (enum call stepped = START; stepped < CALLS; stepped++) {
        for (int round = 0; round < 8; round++) {
            int warmed = round % 2 ? other : set;
            EXPECT_OK(PAPI_start(warmed) || PAPI_stop(warmed, values));
        }
        OFFER(START, PAPI_start(set));
        OFFER(READ, PAPI_read(set, values));
        OFFER(RESET, PAPI_reset(set));
        OFFER(ACCUM, PAPI_accum(set, values));
        OFFER(STOP, PAPI_stop(set, values));
    }
}

/* Run with user_events.csv. */
SCENARIO(edges_are_fenced_and_a_read_is_not) {
    enum { ONE, PAIR, FIVE, DERIVED, MULTIPLEXED, SWITCHED, PATHS };
    pid_t child = fork();
    if (child == 0) {
        EXPECT_EQ(ptrace(PTRACE_TRACEME, 0, 0, 0), 0);
        EXPECT_EQ(PAPI_library_init(PAPI_VER_CURRENT), PAPI_VER_CURRENT);
        EXPECT_OK(PAPI_multiplex_init());
        for (int path = 0; path < PATHS; path++) {
            int set = path == DERIVED ? make_named_set((const char *[]){"BOTH", NULL})
                                      : make_set(path == ONE    ? 1
                                                 : path == FIVE ? 5
                                                                : 2);
            if (path == MULTIPLEXED)
                EXPECT_OK(PAPI_set_multiplex(set));
            offer_each_call(set, path == SWITCHED ? make_set(1) : set);
            destroy_set(set);
        }
        _exit(0);
    }
    for (int path = 0; path < PATHS; path++) {
        for (enum call call = START; call < CALLS; call++) {
            printf("path %d, call %d\n", path, call);
            EXPECT_EQ(fences_before_counter_read(child, path == MULTIPLEXED && call == START) > 0,
                      call != READ);
        }
    }
    expect_child_passed(child);
}
