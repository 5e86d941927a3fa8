/* Children, threads that leave PAPI, and the sets that PAPI makes for itself. */
#define _GNU_SOURCE
#include "sequence.h"

#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child never resets these, by a start either: under papifast its parent would not notice. */
static bool runs_in_parent[MAX_SETS];

static bool may_reset(void) {
    return !runs_in_parent[slot - slots];
}

static int do_read(void) {
    return call(READ, values);
}

static int do_stop(void) {
    return call(STOP, values);
}

static int do_accum(void) {
    return may_reset() ? call(ACCUM, values) : 0;
}

static int do_regions(void) {
    int status = 0;
    for (unsigned i = one_in(2) ? 1 : 20; i > 0 && may_reset(); i--) {
        status = noted_call(START);
        some_work();
        noted_call(one_in(2) ? READ : RESET);
        some_work();
        noted_call(STOP);
        some_work();
    }
    return status;
}

static int do_own_set(void) {
    runs_in_parent[slot - slots] = false;
    replace(3, false);
    return do_regions();
}

/* The parent waits, since a child would see work that it did while a set was stopped. */
static _Noreturn void be_child(void) {
    static const struct operation steps[] = {
        OPERATION(read, 0, ' '),  OPERATION(read, 0, ' '),    OPERATION(stop, 0, ' '),
        OPERATION(accum, 0, ' '), OPERATION(regions, 0, ' '), OPERATION(own_set, 0, ' '),
    };
    for (int i = 0; i < slot_count; i++)
        runs_in_parent[i] = slots[i].running;
    for (unsigned i = below(8); i > 0; i--) {
        choose_slot(one_in(3) ? &slots[below(slot_count)] : slot);
        perform_step("child", &steps[below(LENGTH(steps))]);
    }
    fflush(stdout);
    _exit(0);
}

static int await_child(pid_t child) {
    if (child == 0)
        be_child();
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    for (int i = 0; i < slot_count; i++)
        slots[i].unusual = true;
    return 0;
}

/* Late work is done first, or both processes would do it. */
static void prepare_child(void) {
    simpmu->work(0);
    fflush(stdout);
}

static int do_fork(void) {
    prepare_child();
    return await_child(fork());
}

static int do_clone(void) {
    prepare_child();
    return await_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

/* Stock PAPI crashes on a set whose maker has left, so those go first. Sets that the thread has
 * only filled or started stay, and still count it. */
static int do_unregister(void) {
    if (thread == 0)
        return PAPI_register_thread();
    for (struct slot *each = slots; each < slots + slot_count; each++) {
        if (each->maker != thread)
            continue;
        choose_slot(each);
        noted_call(STOP);
        after_edit(papi->cleanup_eventset(set));
        if (papi->destroy_eventset(&each->set) == PAPI_EISRUN)
            return 0;
        *each = (struct slot){.set = PAPI_NULL};
    }
    int status = PAPI_unregister_thread();
    MUST(PAPI_register_thread());
    return status;
}

/* Only the counts are compared, as the rest depends on the clock. */
static int do_rates(void) {
    stop_all();
    forget_destroyed_sets();
    bool per_cycle = one_in(2);
    for (unsigned i = 1 + below(24); i > 0; i--) {
        float real, process, rate;
        long long count = 0;
        int status = per_cycle ? PAPI_ipc(&real, &process, &count, &rate)
                               : PAPI_flops_rate(PAPI_DP_OPS, &real, &process, &count, &rate);
        note(status, &count, 1);
        if (status != PAPI_OK)
            break;
        some_work();
    }
    for (int i = 0; i < slot_count; i++)
        slots[i].streak = 0;
    return PAPI_rate_stop();
}

OFFER(OPERATION(fork, 2, 'k'), OPERATION(clone, 2, 'K'), OPERATION(unregister, 2, 'u'),
      OPERATION(rates, 1, 'c'))
