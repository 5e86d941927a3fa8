/* From a descriptor's number to what we know of it. */
#pragma once

#include "base/table.h"
#include "views/parking.h"

struct descriptor {
    struct view *view;          /* NULL unless a view stands in for the event. */
    const char *forward_reason; /* Set for an event of PAPI's that has none. */
    uint8_t event;
    bool wants_decoy, is_hardware;
    bool untested;       /* PAPI will enable this leader once, to see that the newest event fits. */
    bool opened_enabled; /* That ENABLE has been made. */

    /* For the first event of a forwarded set that takes counters from a thread of this process. */
    bool competes, counted_as_running;
    struct owner *counted; /* NULL if it is not known which thread. */

    /* See forwarded.h. All zero without one. */
    struct chain {
        struct descriptor *first, *next, *next_read;
        const struct set *started_by; /* For the first, while it runs. */
        int fd;
        unsigned reply_bytes;
        uint8_t room; /* For more replies, in words. This and the rest are for the first. */
        bool reads_as_one, each_leads, is_inherited, counts_kernel;
    } chain;
};

extern INTERNAL struct table descriptors;
extern INTERNAL struct descriptor first_descriptors[256];
#define DESCRIPTORS TABLE_SHAPE(descriptors, first_descriptors)

ALWAYS_INLINE struct descriptor *descriptor_find(int fd) {
    return table_find(DESCRIPTORS, fd);
}

ALWAYS_INLINE struct view *descriptor_view(int fd) {
    struct descriptor *entry = descriptor_find(fd);
    return entry ? load_relaxed(entry->view) : NULL;
}

/* NULL unless PAPI opened it. */
ALWAYS_INLINE struct descriptor *descriptor_known(int fd) {
    struct descriptor *entry = descriptor_find(fd);
    return entry && (load_relaxed(entry->view) || entry->forward_reason) ? entry : NULL;
}

static inline const char *descriptor_forward_reason(int fd) {
    const struct descriptor *entry = descriptor_find(fd);
    return entry && entry->forward_reason ? entry->forward_reason
                                          : "it was opened before papifast found this PAPI";
}

/* Takes the lock of the descriptor's view, and its lease back. NULL, with no lock, if it has
 * none. */
struct view *descriptor_hold_view(int fd, struct hold *hold);

/* Ends the view of a descriptor, if it has one: all its events are forwarded, for `reason`. */
void descriptor_forward(int fd, const char *reason);

/* The same in place of a start, which is made for real. Returns what ioctl does. */
int descriptor_start_forwarded(int fd, const char *reason);

/* Before a forwarded set's ENABLE, which frees the parked counters. Accepts NULL. */
ALWAYS_INLINE void descriptor_note_running(struct descriptor *entry) {
    bool competes = entry && entry->competes;
    if (competes && !entry->counted_as_running) {
        entry->counted_as_running = true;
        parking_count_forwarded(entry->counted, true);
    }
    parking_yield(competes && entry->counted ? entry->counted : thread.owner);
}

ALWAYS_INLINE void descriptor_note_stopped(struct descriptor *entry) {
    store_relaxed(entry->chain.started_by, NULL);
    if (entry->counted_as_running) {
        entry->counted_as_running = false;
        parking_count_forwarded(entry->counted, false);
    }
}

/* Ends the chain that it is in, if any. */
void descriptor_unchain(const struct descriptor *entry);

/* For a known descriptor that is closed. */
void descriptor_forget(int fd, struct descriptor *entry);

/* For a number that PAPI may have had, and that was closed behind its back. */
ALWAYS_INLINE void descriptor_note_reused(int fd) {
    struct descriptor *entry = descriptor_known(fd);
    if (unlikely(entry))
        descriptor_forget(fd, entry);
}
