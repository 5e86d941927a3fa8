#include "eventset/describe.h"

#include "attach/pfm.h"
#include "base/message.h"
#include "eventset/tally.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_LINES = 4096, LONGEST_LIST = 3072 };

THREAD_LOCAL struct tally tallies[TALLIES];

struct verdict {
    enum papifast_tier tier;
    const char *reason;
};

struct names {
    unsigned count;
    char text[GROUP_CAPACITY][PAPI_MAX_STR_LEN];
};

static struct verdict judge(const struct group *group, const char *forward_reason) {
    if (forward_reason || !group)
        return (struct verdict){PAPIFAST_TIER_FORWARD, forward_reason};
    const struct group_facts *facts = &group->facts;
    const char *reason = NULL;
    if (!group_is_mine(group))
        reason = "it counts another thread, or the parent process";
    else if (facts->has_software)
        reason = "a software event has no counter to read in user space";
    else if (facts->mapping == MAPPING_REFUSED)
        reason = "mmap of a control page was refused; raise kernel.perf_event_mlock_kb";
    else if (facts->mapping == MAPPING_USELESS || arch_user_access_is_off())
        reason =
            "user-space reads are denied; they need Linux 4.13 and a 1 in " ARCH_USER_ACCESS_SWITCH;
    if (reason)
        return (struct verdict){PAPIFAST_TIER_SYSCALL, reason};
    return (struct verdict){PAPIFAST_TIER_USER, "every event can be read in user space"};
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U + 1;
    return hash;
}

/* What judge depends on, short of the switch that it would have to read. */
static uint64_t hash_state(const struct group *group, const char *forward_reason) {
    uintptr_t state = (uintptr_t)forward_reason;
    if (!forward_reason && group)
        state = group_is_mine(group) |
                (group->facts.mapping == MAPPING_NOT_TRIED ? MAPPING_DONE : group->facts.mapping)
                    << 1;
    return hash_bytes(load_relaxed(served.generation), &state, sizeof state);
}

static bool is_first_sighting(uint64_t hash) {
    static uint64_t seen[MOST_LINES];
    hash |= 1;
    for (unsigned step = 0; step < MOST_LINES; step++) {
        uint64_t found = 0;
        if (__atomic_compare_exchange_n(&seen[((hash >> 32) + step) % MOST_LINES], &found, hash,
                                        false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return true;
        if (found == hash)
            break;
    }
    return false;
}

static void print_once(const struct names *names, struct verdict verdict) {
    static const char *const tiers[] = {[PAPIFAST_TIER_USER] = "user",
                                        [PAPIFAST_TIER_SYSCALL] = "syscall",
                                        [PAPIFAST_TIER_FORWARD] = "forward"};
    char list[LONGEST_LIST] = "";
    for (size_t i = 0, used = 0; i < names->count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "",
                                 names->text[i]);
    if (is_first_sighting(hash_bytes((uintptr_t)verdict.reason, list, strlen(list))))
        message("[%s] tier %s: %s", list, tiers[verdict.tier], verdict.reason);
}

static void record(struct tally *tally, const struct names *names, struct verdict verdict) {
    const char *pointers[GROUP_CAPACITY];
    for (unsigned i = 0; i < names->count; i++)
        pointers[i] = names->text[i];
    struct stats_set *set = stats_note_set(pointers, names->count, verdict.tier, verdict.reason);
    tally->closed = set ? stats_set_totals(set) : NULL;
}

NOINLINE static void describe_codes(struct tally *tally, const int *codes, struct verdict verdict) {
    struct names names = {.count = (unsigned)tally->count};
    for (unsigned i = 0; i < names.count; i++)
        if (served.papi.own.event_code_to_name(codes[i], names.text[i]) != PAPI_OK)
            snprintf(names.text[i], sizeof names.text[i], "%#x", (unsigned)codes[i]);
    if (settings.verbose)
        print_once(&names, verdict);
    if (settings.stats)
        record(tally, &names, verdict);
}

void describe_set(int set, const struct group *group, const char *forward_reason) {
    int codes[GROUP_CAPACITY], count = GROUP_CAPACITY;
    if (!served.papi.complete || served.papi.own.list_events(set, codes, &count) != PAPI_OK ||
        count == 0)
        return;
    uint64_t description =
        hash_bytes(hash_state(group, forward_reason), codes, (size_t)count * sizeof *codes);
    struct tally *tally = tally_place(set);
    if (tally->description != description || tally->epoch != stats_epoch()) {
        int saved_errno = errno;
        *tally = (struct tally){.description = description, .count = count};
        describe_codes(tally, codes, judge(group, forward_reason));
        tally->epoch = stats_epoch();
        errno = saved_errno;
    }
    tally->set = set;
}

static bool has_encoding(const struct perf_event_attr *attribute, const void *wanted) {
    struct encoding encoding = encoding_of(attribute);
    return encoding_equals(&encoding, wanted);
}

NOINLINE static void print_group(const struct group *group, const char *forward_reason) {
    struct names names = {.count = group ? group->count : 1, .text = {"a set started inside PAPI"}};
    for (unsigned lane = 0; group && lane < group->count; lane++) {
        const struct encoding *event = &group->encodings[lane];
        if (!served.present || !pfm_find_name(&served.papi.object, has_encoding, event,
                                              names.text[lane], sizeof names.text[lane]))
            snprintf(names.text[lane], sizeof names.text[lane], "type %u config %#" PRIx64,
                     event->type, event->config);
    }
    print_once(&names, judge(group, forward_reason));
}

void describe_unnumbered(const struct group *group, const char *forward_reason) {
    if (!settings.verbose || (group && group->facts.forwarded))
        return;
    /* Finding a name means encoding every event that the machine has. */
    uint64_t hash = hash_state(group, forward_reason);
    for (unsigned lane = 0; group && lane < group->count; lane++) {
        hash = hash_bytes(hash, &group->encodings[lane].type, sizeof(uint32_t));
        hash = hash_bytes(hash, &group->encodings[lane].config, sizeof(uint64_t));
    }
    int saved_errno = errno;
    if (is_first_sighting(hash))
        print_group(group, forward_reason);
    errno = saved_errno;
}
