#define _GNU_SOURCE
#include "entry.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

struct process *process;
_Thread_local struct caller caller;
struct simpmu_calls process_calls;
bool hurried;

static _Thread_local sigset_t user_signals __attribute__((tls_model("initial-exec")));

static void before_fork(void) {
    enter_kernel();
    pmu_reap();
    pmu_share_events();
    leave_kernel();
}

static void boot(void) {
    pmu_create();
    void *memory = real_mmap(NULL, sizeof *process, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || madvise(memory, sizeof *process, MADV_WIPEONFORK) != 0)
        abort();
    process = memory;
    pthread_atfork(before_fork, NULL, NULL);
}

/* The numbers are kept because asking for them would cost more than the rest of an entry. */
static void identify_caller(void) {
    if (!process->id) {
        process->id = getpid();
        pmu_share_events(); /* A raw clone gave no notice. */
    }
    caller.process = process->id;
    caller.id = gettid();
    if (machine->clock == CLOCK_FROM_TSC) {
        catch_faults();
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    }
}

void enter_trap(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, boot);
    if (pthread_mutex_lock(&machine->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&machine->lock);
    if (!process->id || caller.process != process->id)
        identify_caller();
    if (caller.late_units) {
        pmu_migrate(caller.id, false);
        pmu_run(caller.id, caller.late_units, 0);
    }
    caller.late_units = 0;
}

void leave_trap(void) {
    pthread_mutex_unlock(&machine->lock);
}

void enter_kernel(void) {
    if (!hurried) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &user_signals);
    }
    enter_trap();
    pmu_migrate(caller.id, false);
}

void leave_kernel(void) {
    leave_trap();
    if (!hurried)
        pthread_sigmask(SIG_SETMASK, &user_signals, NULL);
}
