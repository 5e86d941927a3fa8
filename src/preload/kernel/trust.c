#include "kernel/trust.h"

#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"
#include "stats/stats.h"

#include <errno.h>
#include <inttypes.h>

enum { DISAGREEMENTS_SHOWN = 10, LISTS_REMEMBERED = 256 };

struct trust trust;
static uint64_t reads, disagreements;
static uint64_t earned[LISTS_REMEMBERED];

/* PAPI, too, distrusts user-space reads before Linux 4.13. */
COLD static bool look_for_denial(bool first_time) {
    int saved_errno = errno;
    if (first_time)
        store_relaxed(trust.cores_differ, arch_cores_differ());
    bool denied = arch_user_access_is_off() || !system_kernel_at_least(4, 13);
    errno = saved_errno;
    return denied;
}

/* An administrator may flip the switch at any time, and reading it costs as much as an open. */
ALWAYS_INLINE bool user_reads_are_denied(void) {
    static uint64_t answer; /* Its period, counted from 1, above one bit. */
    uint64_t period = arch_user_access_period() + 1, known = load_acquire(answer);
    if (unlikely(known >> 1 != period)) {
        known = period << 1 | look_for_denial(!known);
        store_release(answer, known);
    }
    return known & 1;
}

enum papifast_reason trust_why_no_user_reads(void) {
    if (settings.mode == MODE_SYSCALL)
        return PAPIFAST_REASON_MODE_SYSCALL;
    if (load_relaxed(trust.lost))
        return PAPIFAST_REASON_DISAGREED;
    if (user_reads_are_denied())
        return PAPIFAST_REASON_READS_DENIED;
    if (load_relaxed(trust.cores_differ) && !arch_counter_on_every_core(1))
        return PAPIFAST_REASON_CORES_DIFFER;
    return PAPIFAST_REASON_NONE;
}

static uint64_t *place_of(uint64_t list_hash) {
    return &earned[(list_hash >> 32) % LISTS_REMEMBERED];
}

bool trust_is_earned(uint64_t list_hash) {
    return load_relaxed(*place_of(list_hash)) == (list_hash | 1);
}

void trust_note_earned(uint64_t list_hash) {
    store_relaxed(*place_of(list_hash), list_hash | 1);
}

bool trust_count(bool agreed) {
    bool verifying = settings.mode == MODE_VERIFY;
    __atomic_add_fetch(&reads, 1, __ATOMIC_RELAXED);
    if (verifying && settings.stats)
        stats_note_verify(1, !agreed);
    return !agreed && __atomic_add_fetch(&disagreements, 1, __ATOMIC_RELAXED) <=
                          (verifying ? DISAGREEMENTS_SHOWN : 1);
}

bool trust_judge(const struct encoding *event, uint64_t before, uint64_t user, uint64_t after) {
    bool verifying = settings.mode == MODE_VERIFY, agreed = user - before <= after - before;
    if (!agreed && !verifying)
        store_relaxed(trust.lost, true);
    if (trust_count(agreed))
        message("%sevent type %u config %#" PRIx64 " read %" PRIu64
                " in user space, between the kernel's %" PRIu64 " and %" PRIu64
                "; %sset PAPIFAST_MODE=syscall on this machine",
                verifying ? "verify: " : "", event->type, event->config, user, before, after,
                verifying ? "" : "this process now reads through the kernel; ");
    return agreed;
}

void trust_report(void) {
    message("verify: %" PRIu64 " reads checked, %" PRIu64 " disagreements", load_relaxed(reads),
            load_relaxed(disagreements));
}

void trust_after_fork(void) {
    if (settings.mode == MODE_VERIFY)
        reads = disagreements = 0;
}
