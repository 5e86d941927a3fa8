#include "descriptors/loan.h"

#include "base/system.h"
#include "config/settings.h"
#include "descriptors/pages.h"
#include "descriptors/solitude.h"
#include "descriptors/table.h"

#include <sys/mman.h>

enum {
    MOST_REFUSALS = 22,
    /* In shorter regions, a real start and stop cost more than the detours do. */
    SHORTEST_LENT_REGION_NS = 20000,
};

/* There is one reader's loan at most, as there is one thread. */
static struct group *lent_to_reader;

/* A read of PAPI's that is under way sees the sequence change, and then index 0. */
void loan_recall(struct group *group) {
    if (!group->loan.active)
        return;
    for (unsigned lane = 0; lane < group->count; lane++)
        pages_map_one(table_decoy(group->fds[lane]), MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
    group->loan.active = false;
    if (load_relaxed(lent_to_reader) == group)
        store_relaxed(lent_to_reader, NULL);
}

static bool can_lend(const struct group *group) {
    for (unsigned lane = 0; lane < group->count; lane++)
        if (group->lanes[lane].baseline || !group->lanes[lane].page ||
            !table_find(group->fds[lane])->has_decoy)
            return false;
    return group_is_readable(group) && !group->facts.multiplexed;
}

static void lend(struct group *group) {
    if (group->loan.active || !can_lend(group))
        return;
    group->loan.active = true;
    if (!group->facts.forwarded)
        store_relaxed(lent_to_reader, group);
    for (unsigned lane = 0; lane < group->count && group->loan.active; lane++)
        if (!pages_map_one(table_decoy(group->fds[lane]), MAP_SHARED | MAP_FIXED, group->fds[lane]))
            loan_recall(group);
}

static void refuse(struct group *group) {
    loan_recall(group);
    group->loan.wanted = false;
    if (group->loan.refusals < MOST_REFUSALS)
        group->loan.refusals++;
}

void loan_end_for_reader(struct group *group) {
    bool locked = lock_take(&group->lock);
    if (group->loan.active && !group->facts.forwarded) {
        refuse(group);
        group_revoke_leases(group);
    }
    lock_release_if(&group->lock, locked);
}

static void end_any_readers_loan(void) {
    struct group *group = load_relaxed(lent_to_reader);
    if (group)
        loan_end_for_reader(group);
}

/* PAPI's own read gives any other thread a stranger's counter, so there must be none. */
static bool may_lend_to_reader(void) {
    return !load_relaxed(lent_to_reader) && solitude_watch(end_any_readers_loan);
}

void loan_before_start(struct group *group) {
    if (group->facts.forwarded || (group->loan.wanted && may_lend_to_reader()))
        lend(group);
    if (group->loan.active)
        group->loan.since_ns = system_now_ns();
    else if (group->loan.wanted)
        refuse(group);
}

void loan_after_stop(struct group *group) {
    if (group->loan.wanted && group->loan.active &&
        system_now_ns() - group->loan.since_ns < SHORTEST_LENT_REGION_NS)
        refuse(group);
}

/* Where the baselines are not 0, the loan waits for the next start, which is then real. */
void loan_offer(struct group *group) {
    group->loan.reads = 0;
    if (group->loan.wanted || group->facts.multiplexed || settings.mode == MODE_VERIFY)
        return;
    if (!table_find(group->fds[0])->has_decoy || !may_lend_to_reader()) {
        refuse(group);
        return;
    }
    group->loan.wanted = true;
    if (group->holder == &thread)
        store_relaxed(thread.running, load_relaxed(thread.running) | LEASE_GENERAL);
    if (!group->loan.barred)
        lend(group);
}

void loan_before_wrapped_read(bool to_lease) {
    struct group *group = load_relaxed(lent_to_reader);
    if (group &&
        (!group_is_mine(group) || (to_lease && load_relaxed(thread.running) == LEASE_NONE)))
        loan_end_for_reader(group);
}
