#include "stats/stats.h"

#include "base/glibc_only.h"
#include "base/system.h"
#include "config/settings.h"
#include "stats/process.h"
#include "stats/recorder.h"
#include "stats/sites.h"
#include "stats/unwind.h"

#include <errno.h>

enum stats_mode stats_mode;
static THREAD_LOCAL bool forking_alone;

static void note_fork(void) {
    forking_alone = system_single_threaded();
}

/* Nothing is locked before a fork: the child drops everything, in whatever state it is. */
void stats_after_fork(void) {
    int saved_errno = errno;
    recorder_forget_process();
    recorder_forget_thread();
    modules_forget_after_fork();
    if (!forking_alone)
        recorder.loader_may_be_stuck = true;
    forking_alone = false;
    errno = saved_errno;
}

void stats_note_papi(int version) {
    static bool claimed;
    store_relaxed(stats_mode, settings.sweep        ? STATS_SWEEP
                              : settings.sample > 1 ? STATS_SAMPLED
                                                    : STATS_EVERY_CALL);
    sites_forget();
    if (version > 0)
        recorder_note_papi_version(version);
    if (load_acquire(claimed))
        return;
    int saved_errno = errno;
    /* Threads that race here all load and look up the same things. To wait for one another
     * could deadlock with a thread that is inside dlopen. */
    recorder_find_rseq();
    if (settings.stacks)
        unwind_load();
    if (!__atomic_exchange_n(&claimed, true, __ATOMIC_RELEASE))
        at_fork(note_fork, NULL, NULL);
    errno = saved_errno;
}

void stats_note_verify(unsigned checked, unsigned disagreements) {
    struct papifast_head *head = load_acquire(recorder.head);
    if (!head)
        return;
    __atomic_add_fetch(&head->verify.checked, checked, __ATOMIC_RELAXED);
    __atomic_add_fetch(&head->verify.disagreements, disagreements, __ATOMIC_RELAXED);
}
