/* Steps through each call, to see whether a fence comes before its first counter read. */
#define _GNU_SOURCE
#include "uses.h"

#include <signal.h>
#include <stdio.h>
#include <x86gprintrin.h>

static volatile long counter_reads, fences, fences_first;

static void inspect_instruction(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    const unsigned char *code = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    bool fence = code[0] == 0x0f && code[1] == 0xae && code[2] == 0xe8;
    counter_reads += code[0] == 0x0f && code[1] == 0x33;
    fences += fence;
    fences_first += fence && counter_reads == 0;
}

static void begin_step(void) {
    struct sigaction action = {.sa_sigaction = inspect_instruction, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    counter_reads = fences = fences_first = 0;
    work(1);
}

static void report(const char *name) {
    fprintf(stderr, "fact %s.counter_reads %ld\nfact %s.fences %ld\nfact %s.fences_first %ld\n",
            name, counter_reads, name, fences, name, fences_first);
}

/* The trap flag raises SIGTRAP after every instruction. */
enum { TRAP_FLAG = 0x100 };
#define STEP(name, call)                                                                           \
    do {                                                                                           \
        begin_step();                                                                              \
        __writeeflags(__readeflags() | TRAP_FLAG);                                                 \
        MUST(call);                                                                                \
        __writeeflags(__readeflags() & ~(unsigned long long)TRAP_FLAG);                            \
        report(name);                                                                              \
    } while (false)

static void step_through_running(int set) {
    long long values[MOST_EVENTS] = {0};
    STEP("read", PAPI_read(set, values));
    STEP("reset", PAPI_reset(set));
    STEP("accum", PAPI_accum(set, values));
}

/* The other set, if any, runs just before the start. */
static void step_through_all(int set, int other) {
    long long values[MOST_EVENTS];
    for (int round = 0; round < 16; round++) {
        show_region(set);
        if (other != PAPI_NULL)
            show_region(other);
    }
    STEP("start", PAPI_start(set));
    step_through_running(set);
    STEP("stop", PAPI_stop(set, values));
}

USE(edges) {
    step_through_all(new_set(), PAPI_NULL);
}

USE(edges_after_a_switch) {
    int other = new_set_of("1");
    step_through_all(new_set(), other);
}

/* As in a profiler, whose set never stops. */
USE(edges_of_the_first_region) {
    long long values[MOST_EVENTS];
    int set = new_set();
    MUST(PAPI_start(set));
    MUST(PAPI_read(set, values));
    step_through_running(set);
}
