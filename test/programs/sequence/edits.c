/* Making, changing and destroying sets. */
#include "sequence.h"

/* After a conflict, stock PAPI may go on using descriptors that it has closed. The cleanup of a
 * set with an overflow handler can fail too, and then the set is given up. */
int after_edit(int status) {
    calls_made++;
    if (status == PAPI_ECNFLCT && PAPI_cleanup_eventset(set) != PAPI_OK)
        *slot = (struct slot){.set = PAPI_NULL};
    slot->starts = slot->streak = 0;
    slot->member_count = MAX_VALUES;
    if (PAPI_list_events(slot->set, slot->members, &slot->member_count) != PAPI_OK)
        slot->member_count = 0;
    return status;
}

void forget_destroyed_sets(void) {
    for (struct slot *each = slots; each < slots + slot_count; each++)
        if (each->destroyed)
            *each = (struct slot){.set = PAPI_NULL};
}

int renew(void) {
    end_soon_if_stuck(papi->stop(slot->set, NULL));
    papi->cleanup_eventset(slot->set);
    papi->destroy_eventset(&slot->set);
    *slot = (struct slot){.set = PAPI_NULL, .maker = thread};
    int status = papi->create_eventset(&slot->set);
    set = slot->set;
    for (struct slot *other = slots; other < slots + slot_count; other++)
        if (other != slot && other->set == set)
            *other = (struct slot){.set = PAPI_NULL};
    return status;
}

static int do_add(void) {
    return slot->member_count < MAX_VALUES ? after_edit(PAPI_add_event(set, any_event())) : 0;
}

int replace(unsigned most_events, bool multiplexed) {
    int status = renew();
    PAPI_assign_eventset_component(set, 0);
    slot->unusual = multiplexed && PAPI_set_multiplex(set) == PAPI_OK;
    for (unsigned i = 1 + below(most_events); i > 0; i--)
        do_add();
    return status;
}

int replace_at_random(void) {
    bool multiplexed = enabled('m') && one_in(3);
    return replace(multiplexed ? 12 : 4, multiplexed);
}

static int do_replace(void) {
    return replace_at_random();
}

static int do_remove(void) {
    int code;
    return pick_member(&code) ? after_edit(PAPI_remove_event(set, code)) : 0;
}

static int do_cleanup(void) {
    return after_edit(papi->cleanup_eventset(set));
}

static int do_destroy(void) {
    int stale = set;
    int status = papi->destroy_eventset(&stale);
    slot->destroyed |= status == PAPI_OK;
    return status;
}

OFFER(OPERATION(replace, 3, ' '), OPERATION(add, 6, 'e'), OPERATION(remove, 5, 'e'),
      OPERATION(cleanup, 1, 'e'), OPERATION(destroy, 1, 'e'))
