#include "descriptors/read.h"

#include "descriptors/control.h"
#include "descriptors/counts.h"
#include "descriptors/multiplex.h"
#include "descriptors/table.h"

/* A pinned group's leader reads as the number of events, then each one's count. */
ALWAYS_INLINE ssize_t answer_with(uint64_t *words, const uint64_t *counts, unsigned count) {
    words[0] = count;
    for (unsigned lane = 0; lane < count; lane++)
        words[1 + lane] = counts[lane];
    return (ssize_t)((1 + count) * sizeof *words);
}

NOINLINE static ssize_t read_leader(struct group *group, uint64_t *words, size_t bytes) {
    unsigned count = group->count;
    if (thread.probe)
        return answer_with(words, thread.probe, count);
    if (group->phase == PHASE_PARKED)
        return answer_with(words, group->frozen, count);

    /* Baselines first: a reset in between must not make a count negative. */
    uint64_t baselines[GROUP_CAPACITY];
    group_copy_baselines(group, baselines);
    ssize_t length = (ssize_t)((1 + count) * sizeof *words);
    if (group->phase == PHASE_COUNTING && counts_user_totals(group, words + 1)) {
        words[0] = count;
    } else {
        thread.trace |= TRACE_KERNEL;
        length = read(group->fds[0], words, bytes);
    }
    for (unsigned lane = 0; lane < count && length > 0; lane++)
        words[1 + lane] -= baselines[lane];
    return length;
}

/* Equal times make PAPI take a count as it is. */
NOINLINE static ssize_t read_multiplexed(struct group *group, unsigned lane,
                                         struct timed_total *answer) {
    if (thread.probe || group->phase == PHASE_PARKED) {
        *answer =
            (struct timed_total){thread.probe ? thread.probe[lane] : group->frozen[lane], 1, 1};
        return sizeof *answer;
    }
    if (group->phase == PHASE_COUNTING && multiplex_user_read(group, lane, answer))
        return sizeof *answer;
    thread.trace |= TRACE_KERNEL;
    ssize_t length = read(group->fds[lane], answer, sizeof *answer);
    if (length == sizeof *answer)
        multiplex_adjust(group, lane, answer);
    return length;
}

/* PAPI reads the members one by one only if it was told to inherit after it opened them. */
static ssize_t read_member(struct group *group, unsigned lane, uint64_t *count) {
    if (thread.probe || group->phase == PHASE_PARKED) {
        *count = thread.probe ? thread.probe[lane] : group->frozen[lane];
        return sizeof *count;
    }
    uint64_t baselines[GROUP_CAPACITY];
    group_copy_baselines(group, baselines);
    ssize_t length = read(group->fds[lane], count, sizeof *count);
    if (length > 0)
        *count -= baselines[lane];
    return length;
}

/* PAPI reads a new group, disabled, to see whether it fitted. */
NOINLINE static ssize_t read_tested(struct group *group, uint64_t *words, size_t bytes) {
    ssize_t length = read(group->fds[0], words, bytes);
    group->tested_count =
        length == (ssize_t)((1 + group->count) * sizeof *words) ? group->count : 0;
    for (unsigned lane = 0; lane < group->tested_count; lane++)
        group->frozen[lane] = words[1 + lane];
    return length;
}

static bool kernel_has_the_answer(const struct group *group) {
    if (thread.probe || !group_is_mine(group) || group->phase == PHASE_PARKED ||
        group->facts.multiplexed || (group->phase == PHASE_COUNTING && group_is_readable(group)))
        return false;
    for (unsigned lane = 0; lane < group->count; lane++)
        if (load_relaxed(group->lanes[lane].baseline))
            return false;
    return true;
}

NOINLINE static ssize_t read_in_full(int fd, void *buffer, size_t bytes) {
    struct descriptor *entry = table_find(fd);
    struct group *group = entry ? entry->group : NULL;
    if (!group || (group->facts.forwarded && !group->facts.multiplexed))
        return read(fd, buffer, bytes);
    size_t words = group->facts.multiplexed ? 3 : entry->lane == 0 ? 1 + group->count : 1;
    if (bytes < words * sizeof(uint64_t))
        return read(fd, buffer, bytes);

    thread.trace |= TRACE_SERVED;
    thread.last_read = group;
    if (!group->facts.first_start_ns && entry->lane == 0 && !group->facts.multiplexed)
        return read_tested(group, buffer, bytes);
    if (group->phase == PHASE_OFF && !thread.probe)
        control_flush_resets(group);
    else if (entry->lane == 0 && group->phase == PHASE_COUNTING && !thread.probe &&
             group_is_mine(group) && (group->facts.cold || group->facts.mapping == MAPPING_DONE))
        control_note_read(group);
    if (kernel_has_the_answer(group)) {
        thread.trace |= TRACE_KERNEL;
        return read(fd, buffer, bytes);
    }
    if (group->facts.multiplexed)
        return read_multiplexed(group, entry->lane, buffer);
    return entry->lane == 0 ? read_leader(group, buffer, bytes)
                            : read_member(group, entry->lane, buffer);
}

/* In a leased PAPI_stop, the wrapper has taken the counts already. */
ssize_t read_for_papi(int fd, void *buffer, size_t bytes) {
    if (unlikely(fd != thread.leader_fd || !thread.quiet_fds || !thread.count))
        return read_in_full(fd, buffer, bytes);
    const uint64_t *frozen = thread.group->frozen;
    return thread.count == 2 ? answer_with(buffer, frozen, 2)
                             : answer_with(buffer, frozen, thread.count);
}
