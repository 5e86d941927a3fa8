#include "sets/describe.h"

#include "base/message.h"
#include "base/system.h"
#include "sets/lifetime.h"
#include "stats/sweep.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* PAPI's own limit on a name depends on its version. */
enum { MOST_LINES = 4096, LONGEST_LIST = 3072, NAME_ROOM = 1024 };

struct verdict {
    enum papifast_tier tier;
    enum papifast_reason reason;
};

static const char *text_of(enum papifast_reason reason) {
    return reason == PAPIFAST_REASON_READS_DENIED
               ? "user-space reads are denied; " ARCH_USER_ACCESS_ADVICE
               : papifast_reason_text(reason);
}

/* Too large for a small thread's stack. */
struct names {
    unsigned count;
    const char *pointers[GROUP_CAPACITY];
    char text[GROUP_CAPACITY][NAME_ROOM];
    char list[LONGEST_LIST];
};

static enum papifast_reason why_syscall(const struct view *view) {
    const struct group *group = &view->group;
    if (!view_is_mine(view))
        return PAPIFAST_REASON_OTHER_THREAD;
    if (group->has_software)
        return PAPIFAST_REASON_SOFTWARE_EVENT;
    if (group_is_readable(group))
        return PAPIFAST_REASON_NONE;
    enum papifast_reason reason = trust_why_no_user_reads();
    if (reason || group->mapping == MAPPING_NOT_TRIED)
        return reason;
    return group->mapping == MAPPING_REFUSED ? PAPIFAST_REASON_MMAP_REFUSED
                                             : PAPIFAST_REASON_READS_DENIED;
}

static struct verdict judge(const struct view *view, enum papifast_reason forward_reason) {
    if (!view)
        return (struct verdict){PAPIFAST_TIER_FORWARD, forward_reason};
    enum papifast_reason reason = why_syscall(view);
    if (!reason && view->cold)
        reason = PAPIFAST_REASON_SHORT_LIVED;
    if (reason)
        return (struct verdict){PAPIFAST_TIER_SYSCALL, reason};
    return (struct verdict){PAPIFAST_TIER_USER, PAPIFAST_REASON_READABLE};
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U + 1;
    return hash;
}

static uint64_t hash_verdict(struct verdict verdict) {
    return hash_bytes(load_relaxed(served.generation), &verdict.reason, sizeof verdict.reason);
}

static bool is_first_sighting(uint64_t hash) {
    SPARSE static uint64_t seen[MOST_LINES];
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

static void print_once(struct names *names, struct verdict verdict) {
    char *list = names->list;
    for (size_t i = 0, used = 0; i < names->count && used < LONGEST_LIST; i++)
        used += (size_t)snprintf(list + used, LONGEST_LIST - used, "%s%s", i ? ", " : "",
                                 names->text[i]);
    uint64_t hash = hash_bytes(0, &verdict.reason, sizeof verdict.reason);
    if (is_first_sighting(hash_bytes(hash, list, strlen(list))))
        message("[%s] tier %s: %s", list, papifast_tier_name(verdict.tier),
                text_of(verdict.reason));
}

static void name_codes(struct names *names, const int *codes) {
    for (unsigned i = 0; i < names->count; i++) {
        bool may_ask = codes[i] & PAPI_PRESET_MASK || lifetime_thread_is_known();
        if (!may_ask || served.papi.own.event_code_to_name(codes[i], names->text[i]) != PAPI_OK)
            snprintf(names->text[i], NAME_ROOM, "%#x", (unsigned)codes[i]);
        names->pointers[i] = names->text[i];
    }
}

NOINLINE static void describe_codes(struct tally *tally, const int *codes, struct verdict verdict,
                                    uint32_t instance) {
    struct names *names = system_allocate(sizeof *names, PROT_READ | PROT_WRITE);
    if (!names)
        return;
    names->count = (unsigned)tally->count;
    name_codes(names, codes);
    if (settings.verbose)
        print_once(names, verdict);
    struct stats_description description = {
        names->pointers,         names->count, verdict.tier, verdict.reason,
        text_of(verdict.reason), instance};
    struct papifast_live_set *record = settings.sweep   ? sweep_note_set(&description)
                                       : settings.stats ? stats_note_set(&description)
                                                        : NULL;
    tally->closed = record ? (int64_t *)sum_totals(&record->other) : NULL;
    munmap(names, sizeof *names);
}

void describe_set(struct set *set, const struct view *view, enum papifast_reason forward_reason) {
    int codes[GROUP_CAPACITY], count = GROUP_CAPACITY;
    if (!served.papi.complete ||
        served.papi.own.list_events(set->number, codes, &count) != PAPI_OK || count == 0)
        return;
    struct verdict verdict = judge(view, forward_reason);
    uint64_t description = hash_bytes(hash_verdict(verdict), codes, (size_t)count * sizeof *codes);
    struct tally *tally = &set->tally;
    if (tally->description != description || tally->epoch != stats_epoch()) {
        int saved_errno = errno;
        *tally = (struct tally){.description = description, .count = count};
        bool runs_beside_equals = verdict.reason == PAPIFAST_REASON_ATTACHED ||
                                  verdict.reason == PAPIFAST_REASON_CPU_WIDE;
        describe_codes(tally, codes, verdict, runs_beside_equals ? (uint32_t)set->number : 0);
        tally->epoch = stats_epoch();
        errno = saved_errno;
    }
}

static void name_events(struct names *names, const struct group *group) {
    names->count = group->count;
    for (unsigned i = 0; i < group->count; i++) {
        const struct encoding *event = &group->encodings[i];
        snprintf(names->text[i], NAME_ROOM, "type %u config %#" PRIx64, event->type, event->config);
    }
}

void describe_unseen_start(const struct view *view, enum papifast_reason forward_reason) {
    if (!settings.verbose)
        return;
    struct verdict verdict = judge(view, forward_reason);
    if (!is_first_sighting(hash_verdict(verdict) + (view ? view->group.list_hash : 0)))
        return;
    int saved_errno = errno;
    struct names *names = system_allocate(sizeof *names, PROT_READ | PROT_WRITE);
    if (names) {
        names->count = 1;
        if (view)
            name_events(names, &view->group);
        else
            strcpy(names->text[0], "a set started inside PAPI");
        print_once(names, verdict);
        munmap(names, sizeof *names);
    }
    errno = saved_errno;
}
