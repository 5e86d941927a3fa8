/* From a descriptor's number to what we know of it. The thread that opens or closes it writes its
 * entry, except that `view` is cleared under that view's lock. */
#pragma once

#include "base/table.h"
#include "views/view.h"

struct descriptor {
    struct view *view;                   /* NULL unless a view stands in for the event. */
    enum papifast_reason forward_reason; /* Set for an event of PAPI's that has none. */
    uint8_t event;
    bool follows;    /* It is not the first event of its set. */
    bool is_generic; /* One of the kernel's generic hardware events. */
    bool untested;   /* PAPI will enable this leader once, to see that the newest event fits. */

    /* For the first event of a forwarded set that takes counters from a thread of this process. */
    bool competes, counted_as_running;
    struct owner *counted; /* NULL if it is not known which thread. */
};

extern INTERNAL struct table descriptors;
extern INTERNAL struct descriptor first_descriptors[256];
#define DESCRIPTORS TABLE_SHAPE(descriptors, first_descriptors)

ALWAYS_INLINE struct descriptor *descriptor_find(int fd) {
    return table_find(DESCRIPTORS, fd);
}

ALWAYS_INLINE struct view *descriptor_view(int fd) {
    struct descriptor *entry = descriptor_find(fd);
    return entry ? load_acquire(entry->view) : NULL;
}

/* NULL unless PAPI opened it. */
ALWAYS_INLINE struct descriptor *descriptor_known(int fd) {
    struct descriptor *entry = descriptor_find(fd);
    return entry && (load_relaxed(entry->view) || entry->forward_reason) ? entry : NULL;
}

/* Takes the lock of the descriptor's view. NULL, with no lock, if it has none. */
struct view *descriptor_hold_view(int fd, struct hold *hold);

/* Ends the view of a descriptor, if it has one: all its events are forwarded, for `reason`. This
 * is the one place where a view leaves its lease, its backlog, the counters and its set. */
void descriptor_forward(int fd, enum papifast_reason reason);

/* Before a forwarded set's ENABLE, which frees the parked counters, and its DISABLE. */
void descriptor_note_running(struct descriptor *entry, bool running);

/* For a number that is closed, or that has been closed behind PAPI's back. */
void descriptor_note_reused(int fd);
