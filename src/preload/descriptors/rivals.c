#include "descriptors/rivals.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SOME_THREAD UINT64_MAX

/* Sets that count another thread than the one which enabled them. They are rare, so while there is
 * one, no thread parks. */
static unsigned enabled_from_afar;

static uint64_t thread_counted_by(const struct open_request *request) {
    if (request->pid == -1) /* A CPU's pinned events go before any thread's. */
        return request->attribute->pinned ? 0 : SOME_THREAD;
    if (request->pid == 0 || request->pid == syscall(SYS_gettid))
        return thread.serial;
    int saved_errno = errno;
    bool in_this_process = syscall(SYS_tgkill, getpid(), request->pid, 0) == 0;
    errno = saved_errno;
    return in_this_process ? SOME_THREAD : 0;
}

void rivals_note_open(struct descriptor *entry, const struct open_request *request) {
    thread_register();
    entry->counted_thread = thread_counted_by(request);
}

/* A leased set starts and stops unnoticed, so its phase has the last word. */
static bool is_counting_here(const struct descriptor *entry) {
    if (!entry || load_relaxed(entry->enabled_by) != thread.serial)
        return false;
    return !entry->group || entry->group->phase == PHASE_COUNTING;
}

void rivals_note_enabled(struct descriptor *entry, bool enabled) {
    if (load_relaxed(entry->enabled_by) == SOME_THREAD)
        __atomic_sub_fetch(&enabled_from_afar, 1, __ATOMIC_RELAXED);
    store_relaxed(entry->enabled_by, 0);
    if (!enabled)
        return;
    bool own = entry->counted_thread == thread.serial;
    for (size_t i = 0; own && i < COUNT_OF(thread.enabled); i++) {
        if (thread.enabled[i] == entry || !is_counting_here(thread.enabled[i])) {
            thread.enabled[i] = entry;
            store_relaxed(entry->enabled_by, thread.serial);
            return;
        }
    }
    __atomic_add_fetch(&enabled_from_afar, 1, __ATOMIC_RELAXED);
    store_relaxed(entry->enabled_by, SOME_THREAD);
}

void rivals_forget(void) {
    for (size_t i = 0; i < COUNT_OF(thread.enabled); i++)
        thread.enabled[i] = NULL;
}

bool rivals_exist(const struct group *group) {
    for (size_t i = 0; i < COUNT_OF(thread.enabled); i++)
        if (is_counting_here(thread.enabled[i]) && thread.enabled[i]->group != group)
            return true;
    return load_relaxed(enabled_from_afar) != 0;
}
