#define _GNU_SOURCE
#include "trap.h"

#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

volatile struct trapped trapped;

/* The one system call instruction that the filter lets pass, and the address after it. */
long pass_call(long a, long b, long c, long d, long e, long f, long number);
extern const char call_passed[];

#ifdef __x86_64__
__asm__(".pushsection .text\n"
        ".globl pass_call, call_passed\n"
        "pass_call: mov %rcx, %r10; mov 8(%rsp), %rax; syscall\n"
        "call_passed: ret\n"
        ".popsection");
#define REGISTERS(context) ((long *)(context)->uc_mcontext.gregs)
static const int arguments[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
enum { RESULT = REG_RAX };
#else
__asm__(".pushsection .text\n"
        ".globl pass_call, call_passed\n"
        ".balign 4\n"
        "pass_call: mov x8, x6; svc 0\n"
        "call_passed: ret\n"
        ".popsection");
#define REGISTERS(context) ((long *)(context)->uc_mcontext.regs)
static const int arguments[] = {0, 1, 2, 3, 4, 5};
enum { RESULT = 0 };
#endif

static void count_and_pass(int signal, siginfo_t *info, void *context) {
    enum { USER_ACCESS = 2 };
    (void)signal;
    long *registers = REGISTERS((ucontext_t *)context), number = info->si_syscall, given[6];
    for (int i = 0; i < 6; i++)
        given[i] = registers[arguments[i]];
    trapped.calls++;
    if (number == SYS_clock_gettime && given[0] == CLOCK_THREAD_CPUTIME_ID)
        trapped.cpu_clock_reads++;
    if (number == SYS_perf_event_open) {
        trapped.opens++;
        if (((const struct perf_event_attr *)given[0])->config1 & USER_ACCESS)
            trapped.opens_for_user_access++;
    }
    registers[RESULT] =
        pass_call(given[0], given[1], given[2], given[3], given[4], given[5], number);
}

void trap_system_calls(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 3, 0),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, instruction_pointer)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(uintptr_t)call_passed, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    struct sigaction action = {.sa_sigaction = count_and_pass, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSYS, &action, NULL) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        abort();
}
