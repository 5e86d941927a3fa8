#include "descriptors/group.h"

#include "base/system.h"
#include "descriptors/control.h"
#include "descriptors/pages.h"
#include "descriptors/table.h"

#include <sys/mman.h>

enum {
    GROUPS_PER_SLAB = 24,
    /* A mapping costs about as much as this many calls through the kernel. */
    USES_TO_WARM = 8,
    SHORT_LIVES_TO_COOL = 16,
    SHORT_LIFE_NS = 2000000,
};

static struct {
    struct lock lock;
    struct group *free, *fresh, *fresh_end;
    uint64_t serials;
} pool;

static struct group *take_from_pool(void) {
    struct group *group = pool.free;
    if (group) {
        pool.free = group->next_free;
        return group;
    }
    if (pool.fresh == pool.fresh_end) {
        group = system_allocate(GROUPS_PER_SLAB * sizeof *group, PROT_READ | PROT_WRITE);
        if (!group)
            return NULL;
        pool.fresh = group;
        pool.fresh_end = group + GROUPS_PER_SLAB;
    }
    return pool.fresh++;
}

struct group *group_create(bool multiplexed) {
    if (!lock_take(&pool.lock))
        return NULL;
    struct group *group = take_from_pool();
    uint64_t serial = ++pool.serials;
    lock_release(&pool.lock);
    if (!group)
        return NULL;

    thread_register();
    group->facts = (struct group_facts){.serial = serial,
                                        .forks_at_open = thread_forks(),

                                        .multiplexed = multiplexed};
    group->lanes = group->own_lanes;
    group->loan = (struct loan){0};
    group->phase = PHASE_OFF;
    group->times_frozen = false;
    group->pending_resets = group->tested_count = 0;
    group->owner = thread.serial;
    group->inherited = false;
    group->count = group->consecutive_fds = 0;
    return group;
}

void group_add(struct group *group, int fd, const struct perf_event_attr *attribute) {
    unsigned lane = group->count++;
    group->lanes[lane] = (struct lane){0};
    group->frozen[lane] = group->times[lane].enabled_ns = group->times[lane].running_ns = 0;
    group->fds[lane] = fd;
    group->encodings[lane] = encoding_of(attribute);
    group->facts.has_software |= encoding_is_software(&group->encodings[lane]);
    if (group->consecutive_fds == lane && fd == group->fds[0] + (int)lane)
        group->consecutive_fds++;
}

void group_move_lanes(struct group *group, struct lane *destination) {
    for (unsigned lane = 0; destination != group->lanes && lane < group->count; lane++)
        destination[lane] = group->lanes[lane];
    compiler_barrier();
    group->lanes = destination;
}

void group_copy_baselines(struct group *group, uint64_t *baselines) {
    bool locked = !group_is_mine(group) && lock_take(&group->lock);
    for (unsigned lane = 0; lane < group->count; lane++)
        baselines[lane] = load_relaxed(group->lanes[lane].baseline);
    lock_release_if(&group->lock, locked);
}

static uint8_t *short_lives_of(const struct group *group) {
    uint64_t hash = 0;
    for (unsigned lane = 0; lane < group->count; lane++)
        hash = (hash + group->encodings[lane].config + 1) * 0x9e3779b97f4a7c15U;
    return &thread.short_lives[(hash >> 32) % COUNT_OF(thread.short_lives)];
}

void group_note_first_start(struct group *group) {
    group->facts.first_start_ns = system_now_ns();
    group->facts.cold = *short_lives_of(group) >= SHORT_LIVES_TO_COOL;
}

bool group_warms(struct group *group) {
    if (!group->facts.cold || !group_is_mine(group) || ++group->facts.cold_uses < USES_TO_WARM)
        return false;
    group->facts.cold = false;
    *short_lives_of(group) = 0;
    return true;
}

/* The hot path counts nothing, so a life is judged by its length: beside a long one, the cost of
 * mapping is lost anyway. */
static void note_life(const struct group *group) {
    if (!group->facts.first_start_ns || group->facts.cold)
        return;
    uint8_t *short_lives = short_lives_of(group);
    if (system_now_ns() - group->facts.first_start_ns > SHORT_LIFE_NS)
        *short_lives = 0;
    else if (*short_lives < SHORT_LIVES_TO_COOL)
        ++*short_lives;
}

void group_dissolve(struct group *group, const char *reason) {
    bool locked = lock_take(&group->lock);
    control_detach(group);
    pages_unmap(group);
    note_life(group);
    for (unsigned lane = 0; lane < group->count; lane++)
        table_forward(group->fds[lane], reason);
    lock_release_if(&group->lock, locked);

    /* A signal handler that interrupted the group's user, or the pool's, gives the group up. */
    if (locked && lock_take(&pool.lock)) {
        group->next_free = pool.free;
        pool.free = group;
        lock_release(&pool.lock);
    }
}

/* Another thread may have been in the middle of a change; its lists are then abandoned. */
void group_pool_after_fork(void) {
    if (pool.lock.holder)
        pool.free = pool.fresh = pool.fresh_end = NULL;
    pool.lock = (struct lock){0};
}
