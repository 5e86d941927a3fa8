/* Steps through the calls on an armed set, and counts atomic instructions and allocations. x86-64.
 */
#define _GNU_SOURCE
#include "harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <x86gprintrin.h>

static volatile long instructions, atomics, allocations;

static void inspect_instruction(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    const unsigned char *code = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    allocations += code == (void *)malloc || code == (void *)calloc || code == (void *)realloc;
    code += *code == 0x64 || *code == 0x66; /* Prefixes for thread-local and 16-bit data. */
    code += (*code & 0xf0) == 0x40;         /* REX. */
    bool exchanges_memory = (*code == 0x86 || *code == 0x87) && code[1] < 0xc0;
    atomics += *code == 0xf0 || exchanges_memory;
    instructions++;
}

/* The trap flag raises SIGTRAP after every instruction. */
static void step_through(const char *name, void (*function)(int), int set) {
    enum { TRAP_FLAG = 0x100 };
    instructions = atomics = allocations = 0;
    __writeeflags(__readeflags() | TRAP_FLAG);
    function(set);
    __writeeflags(__readeflags() & ~(unsigned long long)TRAP_FLAG);
    fprintf(stderr, "fact %s.instructions %ld\nfact %s.atomics %ld\nfact %s.allocations %ld\n",
            name, instructions, name, atomics, name, allocations);
}

static void all_calls(int set) {
    long long values[2] = {0}, stamp;
    MUST(PAPI_start(set));
    MUST(PAPI_read(set, values));
    MUST(PAPI_read_ts(set, values, &stamp));
    MUST(PAPI_accum(set, values));
    MUST(PAPI_reset(set));
    MUST(PAPI_stop(set, values));
}

/* PAPI locks and allocates here, which shows that the inspection works. */
static void create_a_set(int set) {
    set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
}

static void *idle(void *unused) {
    return unused;
}

int main(void) {
    initialise(PAPI_library_init);
    pthread_t thread; /* libc skips its atomics until there has been a second thread. */
    REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0);
    pthread_join(thread, NULL);
    MUST(PAPI_thread_init(pthread_self));
    struct sigaction action = {.sa_sigaction = inspect_instruction, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    const struct route papi = IMPORTED_ROUTE;
    int set = make_pair(&papi, "PAPI_TOT_INS", "PAPI_TOT_CYC");
    heat(&papi, set);
    step_through("hot", all_calls, set);
    step_through("create", create_a_set, PAPI_NULL);
    puts("end");
    return 0;
}
