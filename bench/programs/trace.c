/* Single-steps one call on x86-64, and prints each instruction with the registers that it met.
 * From those, the driver works out every address that the call touches. */
#include "subject.h"

#if defined(__x86_64__)

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

enum { MOST_STEPS = 20000, LONGEST_INSTRUCTION = 15, TRAP_FLAG = 0x100 };

static gregset_t *steps;
static volatile size_t step_count;

static void record_step(int number, siginfo_t *information, void *context) {
    (void)number;
    (void)information;
    if (step_count < MOST_STEPS)
        memcpy(steps[step_count++], ((ucontext_t *)context)->uc_mcontext.gregs, sizeof *steps);
}

static void print_step(const greg_t *registers) {
    /* The bytes after the last instruction of a mapping may be unreadable. */
    unsigned char code[LONGEST_INSTRUCTION] = {0};
    struct iovec to = {code, sizeof code}, from = {(void *)registers[REG_RIP], sizeof code};
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) <= 0)
        die("cannot read the traced code");
    printf("[\"");
    for (size_t i = 0; i < sizeof code; i++)
        printf("%02x", code[i]);
    putchar('"');
    for (int i = REG_R8; i <= REG_RIP; i++)
        printf(",%llu", (unsigned long long)registers[i]);
    putchar(']');
}

static void print_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        die("cannot open /proc/self/maps");
    printf(", \"maps\": \"");
    for (int c; (c = getc(maps)) != EOF;) {
        if (c < ' ' || c > '~' || c == '"' || c == '\\')
            printf("\\u%04x", c);
        else
            putchar(c);
    }
    putchar('"');
    fclose(maps);
}

static void trace(const struct trial *trial, const void *detail) {
    const struct call *call = detail;
    struct subject subject;
    subject_prepare(&subject, trial, call);
    steps = allocate(MOST_STEPS, sizeof *steps);
    step_count = 0;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = record_step, .sa_flags = SA_SIGINFO},
              NULL);

    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    call->time(&subject, 1);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG);
    if (step_count == MOST_STEPS)
        die("%s took more than %d instructions", trial->name, MOST_STEPS);

    unsigned long long thread_pointer;
    __asm__("mov %%fs:0, %0" : "=r"(thread_pointer));
    printf(", \"fs\": %llu, \"steps\": [", thread_pointer);
    for (size_t i = 0; i < step_count; i++) {
        if (i > 0)
            putchar(',');
        print_step(steps[i]);
    }
    putchar(']');
    print_mappings();
    subject_release(&subject, call);
    free(steps);
}

const struct experiment trace_experiments[] = {
    {"trace_start_stop", trace, &call_start_stop}, {"trace_read", trace, &call_read},
    {"trace_accum", trace, &call_accum},           {"trace_reset", trace, &call_reset},
    {"trace_floor", trace, &call_floor},           {NULL, NULL, NULL},
};

#else

const struct experiment trace_experiments[] = {{NULL, NULL, NULL}};

#endif
