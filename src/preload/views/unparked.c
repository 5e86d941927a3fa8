#include "views/unparked.h"

#include "views/parking.h"

void unparked_disable(struct lease *lease) {
    struct view *view = lease->view;
    int saved_errno = errno;
    struct hold hold;
    bool stays = lock_take(&view->owner->lock, &hold) &&
                 lease->manner.after_stop & AFTER_STOP_STAY && lease_holds(lease);
    if (stays)
        lease_set_key(lease, load_relaxed(lease->key) | KEY_DISABLED);
    else
        lease_clear_view(view);
    if (stays || view_is_parked(view))
        parking_disable(view);
    lock_release(&hold);
    errno = saved_errno;
}

/* The times have stood still since the stop, so their baselines hold. */
bool unparked_arm(struct lease *lease, uint64_t running_key) {
    struct view *view = lease->view;
    struct group *group = &view->group;
    struct hold hold;
    bool armed = lock_take(&view->owner->lock, &hold) && lease_holds(lease) &&
                 !view->owner->enabled && !group_is_shared(group) &&
                 lease_reset_for_real(lease, group);
    if (armed) {
        lease_commit_start(lease, running_key);
        armed = lease_commit_stands(lease);
    }
    if (armed) {
        parking_enlist(view);
        group_note_enabled(group);
    }
    lock_release(&hold);
    return armed;
}
