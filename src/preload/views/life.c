#include "views/life.h"

#include "attach/glibc.h"
#include "base/glibc_only.h"
#include "base/system.h"
#include "config/settings.h"
#include "kernel/pages.h"
#include "kernel/probes.h"
#include "stats/stats.h"
#include "views/backlog.h"
#include "views/descriptors.h"
#include "views/lease.h"
#include "views/parking.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { WIPE_ON_FORK = 18 }; /* MADV_WIPEONFORK, from Linux 4.14 on. */

static bool begun;
static bool gates_open[GATES];
static pthread_key_t exit_key;
static bool has_exit_key;
static pid_t process;
static bool forked_with_handlers;

pid_t life_tid(void) {
    if (unlikely(!thread.tid))
        thread.tid = (pid_t)syscall(SYS_gettid);
    return thread.tid;
}

static void open_gates(void) {
    ptrdiff_t offset = ARCH_THREAD_POINTER_IS_DATA ? (char *)&thread - arch_thread_pointer() : 1;
    for (unsigned gate = 0; gate < GATES; gate++)
        store_relaxed(unforked.gates[gate], load_relaxed(gates_open[gate]) ? offset : 0);
}

void life_set_gate(enum gate gate, bool open) {
    life_notice_fork();
    store_relaxed(gates_open[gate], open);
    open_gates();
}

/* The record points at this thread's storage, which is about to go. A later destructor may still
 * call PAPI, as a stranger to its sets. */
static void on_thread_exit(void *unused) {
    (void)unused;
    life_notice_fork();
    struct owner *owner = thread.owner;
    thread.exiting = true;
    if (!owner)
        return;
    struct hold hold;
    lock_take(&owner->lock, &hold);
    backlog_replay(owner);
    parking_clear(owner);
    lease_end(owner);
    view_free_retired(owner);
    owner->thread = NULL;
    store_relaxed(owner->tid, 0);
    thread.owner = NULL;
    lock_release(&hold);
    owner_release(owner);
}

struct owner *life_make_owner(void) {
    struct owner *owner = owner_claim();
    if (!owner)
        return NULL;
    /* With no key, only the main thread's storage is known to last. */
    bool exit_is_seen =
        has_exit_key ? glibc.pthread_setspecific(exit_key, owner) == 0 : life_tid() == getpid();
    struct hold hold;
    lock_take(&owner->lock, &hold);
    owner->thread = exit_is_seen && !thread.exiting ? &thread : NULL;
    store_relaxed(owner->tid, life_tid());
    lock_release(&hold);
    return thread.owner = owner;
}

struct owner *life_owner_of(pid_t tid) {
    struct owner *owner = owner_first();
    while (owner && load_relaxed(owner->tid) != tid)
        owner = owner->next;
    return owner;
}

static void for_each_view(void (*visit)(struct view *)) {
    for (int fd = 0; fd < table_end(DESCRIPTORS); fd++) {
        struct descriptor *entry = descriptor_find(fd);
        struct view *view = entry ? load_acquire(entry->view) : NULL;
        if (view && load_relaxed(entry->event) == 0)
            visit(view);
    }
}

static void share(struct view *view) {
    store_relaxed(view->group.shared, true);
}

static void clear_parked(struct owner *owner) {
    parking_clear(owner);
}

/* Through the child's copy of the descriptors, parked counters would outlive an exec, and crowd out
 * any set of their thread that the child starts. */
static void before_fork(void) {
    life_notice_fork();
    owner_for_each(clear_parked);
    for_each_view(share);
}

/* The events still count the parent's threads, and the kernel has not copied their pages. */
static void disown(struct view *view) {
    view->inherited = view->group.shared = true;
    pages_forget(&view->group);
}

/* Its thread is gone, or is this one: either way it is in no call that could go on. */
static void take_back_in_child(struct owner *owner) {
    struct owner *own = thread.owner;
    thread.owner = owner;
    lease_take_back(owner);
    thread.owner = own;
    owner->enabled = NULL;
    owner->running_forwarded = 0;
    owner->tid = owner == own ? life_tid() : 0;
    if (owner == own || !owner->thread)
        return;
    owner->thread->owner = NULL;
    owner->thread->tid = 0;
    owner->thread = NULL;
}

static void recover(void) {
    if (!forked_with_handlers)
        __atomic_add_fetch(group_clones, 1, __ATOMIC_SEQ_CST);
    forked_with_handlers = false;
    store_relaxed(process, getpid());
    lock_after_fork();
    thread.tid = 0;
    for (struct owner *owner = owner_first(); owner; owner = owner->next)
        take_back_in_child(owner);
    thread.lease.key = KEY_NONE;
    for_each_view(disown);
    probe_after_fork();
    trust_after_fork();
    if (settings.stats)
        stats_after_fork();
    open_gates();
    store_release(unforked.ready, true);
}

/* A child without fork handlers may have threads by the time that it calls PAPI. */
void life_recover_from_fork(void) {
    if (!load_acquire(begun))
        return;
    int saved_errno = errno;
    sigset_t before;
    system_block_signals(&before);
    if (!__atomic_exchange_n(&unforked.claimed, true, __ATOMIC_ACQUIRE))
        recover();
    while (!load_acquire(unforked.ready))
        sched_yield();
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
}

/* At once, because glibc goes on to reuse the other threads' stacks. */
static void in_forked_child(void) {
    forked_with_handlers = true;
    unforked.ready = unforked.claimed = false;
    life_recover_from_fork();
}

bool life_is_borrowed(void) {
    life_notice_fork();
    return getpid() != load_relaxed(process);
}

void life_begin(void) {
    process = getpid();
    has_exit_key =
        glibc.pthread_key_create && glibc.pthread_key_create(&exit_key, on_thread_exit) == 0;
    madvise(&unforked, sizeof unforked, WIPE_ON_FORK);
    system_prepare_fence();
    at_fork(before_fork, NULL, in_forked_child);
    unforked.claimed = true;
    store_release(unforked.ready, true);
    store_release(begun, true);
}
