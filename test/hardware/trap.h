/* Counts a thread's system calls with seccomp, without taking the thread off its CPU. */
#pragma once

/* From now on, each system call of this thread is made by a handler of SIGSYS. The thread may no
 * longer fork, start threads or rely on a change to its signal mask. */
void trap_system_calls(void);

extern volatile struct trapped {
    long calls;
    long cpu_clock_reads;
    long opens, opens_for_user_access; /* Of perf events. The latter are arm64's. */
} trapped;
