#include "descriptors/verify.h"

#include "base/message.h"

#include <inttypes.h>

enum { DISAGREEMENTS_SHOWN = 10 };

static uint64_t reads, disagreements;

bool verify_totals(const struct encoding *events, unsigned count, const uint64_t *before,
                   const uint64_t *user, const uint64_t *after) {
    __atomic_add_fetch(&reads, 1, __ATOMIC_RELAXED);
    for (unsigned i = 0; i < count; i++) {
        if (user[i] - before[i] <= after[i] - before[i])
            continue;
        if (__atomic_add_fetch(&disagreements, 1, __ATOMIC_RELAXED) <= DISAGREEMENTS_SHOWN)
            message("verify: event type %u config %#" PRIx64 " read %" PRIu64
                    " in user space, between the kernel's %" PRIu64 " and %" PRIu64
                    "; set PAPIFAST_MODE=off on this machine",
                    events[i].type, events[i].config, user[i], before[i], after[i]);
        return false;
    }
    return true;
}

void verify_report(void) {
    message("verify: %" PRIu64 " reads checked, %" PRIu64 " disagreements", load_relaxed(reads),
            load_relaxed(disagreements));
}

void verify_restart(void) {
    reads = disagreements = 0;
}
