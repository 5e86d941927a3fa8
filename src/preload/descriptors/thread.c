#include "descriptors/thread.h"

#include "attach/glibc.h"
#include "descriptors/control.h"
#include "descriptors/group.h"
#include "descriptors/pages.h"
#include "descriptors/rivals.h"

#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL struct thread thread = {.running = LEASE_NONE, .parked = LEASE_NONE};

static pthread_key_t exit_key;
static bool has_exit_key;
static unsigned forks;

/* A group points at its holder's storage, which is about to go. */
static void on_thread_exit(void *unused) {
    (void)unused;
    thread.may_hold = false;
    control_let_go();
}

void thread_register(void) {
    static uint64_t serials;
    if (thread.serial)
        return;
    thread.serial = __atomic_add_fetch(&serials, 1, __ATOMIC_RELAXED);
    /* With no key, only the main thread's storage is known to last. */
    thread.may_hold = has_exit_key ? glibc.pthread_setspecific(exit_key, &thread) == 0
                                   : syscall(SYS_gettid) == getpid();
}

unsigned thread_forks(void) {
    return load_relaxed(forks);
}

/* Parked counters would otherwise outlive an exec, through the child's copy of the descriptors. */
static void before_fork(void) {
    __atomic_add_fetch(&forks, 1, __ATOMIC_RELAXED);
    control_release_parked();
}

/* The events still count the parent's threads, and the kernel has not copied their pages. */
static void disown(struct group *group, const void *unused) {
    (void)unused;
    group->lock = (struct lock){0};
    group_move_lanes(group, group->own_lanes);
    group->holder = NULL;
    group->owner = 0;
    group->inherited = true;
    if (group->phase == PHASE_PARKED)
        group->phase = PHASE_OFF;
    pages_forget(group);
}

static void in_forked_child(void) {
    thread.running = thread.parked = LEASE_NONE;
    thread.group = NULL;
    rivals_forget();
    group_pool_after_fork();
    table_for_each_group(disown, NULL);
}

void thread_init_process(void) {
    has_exit_key =
        glibc.pthread_key_create && glibc.pthread_key_create(&exit_key, on_thread_exit) == 0;
    pthread_atfork(before_fork, NULL, in_forked_child);
}
