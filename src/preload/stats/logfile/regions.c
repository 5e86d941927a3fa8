/* A thread's regions, as sections of a log. Every place in the block is checked before its use. */
#include "logfile.h"

#include <string.h>

enum { WORD = sizeof(int64_t) };

struct logged_set {
    struct papifast_live_set live;
    const int64_t *words; /* Those that follow it in the block. */
    uint32_t number;
    uint64_t *totals; /* In the log. Unsigned, so that they wrap as the counters do. */
};

/* False also for a set that came after the notes were read. */
static bool find_set(struct log_sink *sink, const struct papifast_block *block,
                     struct log_notes notes, size_t word, struct logged_set *set) {
    size_t end = word + sizeof set->live / WORD;
    if (sink->overflowed || end > PAPIFAST_TOTALS_WORDS)
        return false;
    *set = (struct logged_set){.words = &block->totals[end]};
    memcpy(&set->live, &block->totals[word], sizeof set->live);
    size_t events = set->live.events;
    if (events > PAPIFAST_MAX_EVENTS || end + 2 * events > PAPIFAST_TOTALS_WORDS)
        return false;
    const struct papifast_section *section;
    for (size_t note = 0, next = 0;
         (section = log_next_section(sink->bytes + notes.start, notes.size, &next)); note = next) {
        if (section->type != PAPIFAST_SECTION_SET)
            continue;
        struct papifast_set *logged = (struct papifast_set *)(section + 1);
        if (note == set->live.note) {
            set->totals = (uint64_t *)(logged + 1);
            return section->size >= sizeof *logged + events * WORD && logged->events == events;
        }
        set->number++;
    }
    return false;
}

static void put_region(struct log_sink *sink, const struct logged_set *set,
                       struct papifast_region region, const uint64_t *totals,
                       const uint64_t *overhead) {
    size_t start = log_begin_section(sink, PAPIFAST_SECTION_REGION);
    region.set = set->number;
    if ((int64_t)region.ticks < 0) /* The thread moved to a CPU whose counter is behind. */
        region.ticks = 0;
    log_put(sink, &region, sizeof region);
    log_put(sink, totals, set->live.events * sizeof *totals);
    log_put(sink, overhead, set->live.events * sizeof *overhead);
    log_end_section(sink, start);
    for (unsigned event = 0; event < set->live.events; event++)
        set->totals[event] += totals[event];
}

static void put_other(struct log_sink *sink, const struct logged_set *set, bool sampled) {
    static const uint64_t zeros[PAPIFAST_MAX_EVENTS];
    uint64_t totals[PAPIFAST_MAX_EVENTS] = {0};
    unsigned events = set->live.events;
    for (unsigned word = 0; word < (sampled ? 2 : 1) * events; word++)
        totals[word % events] += (uint64_t)set->words[word];
    struct papifast_region other = {.flags = PAPIFAST_REGION_OTHER,
                                    .count = set->live.other.count,
                                    .ticks = set->live.other.ticks};
    if (other.count > 0 || memcmp(totals, zeros, sizeof zeros) != 0)
        put_region(sink, set, other, totals, zeros);
}

static bool estimate(const struct papifast_block *block, const struct papifast_live_set *set,
                     const struct papifast_region *region, uint64_t *overhead) {
    size_t events = set->events;
    if (!set->overhead || set->overhead + events * 2 * PAPIFAST_CALLS > PAPIFAST_REGION_WORDS)
        return false;
    const int64_t *as_begin = &block->region_words[set->overhead + region->begin_call * events];
    const int64_t *as_end =
        &block->region_words[set->overhead + (PAPIFAST_CALLS + region->end_call) * events];
    for (size_t event = 0; event < events; event++) {
        uint64_t sum = (uint64_t)as_begin[event] + (uint64_t)as_end[event];
        overhead[event] = (int64_t)sum < 0 ? 0 : sum;
    }
    return true;
}

static void put_named(struct log_sink *sink, const struct papifast_block *block,
                      struct log_notes notes, const struct papifast_live_region *live, size_t end) {
    struct papifast_region region = {.begin_call = live->begin_site & PAPIFAST_SITE_CALL_MASK,
                                     .end_call = live->end_site & PAPIFAST_SITE_CALL_MASK,
                                     .begin = log_frame(live->begin),
                                     .end = log_frame(live->end),
                                     .count = live->sum.count,
                                     .ticks = live->sum.ticks};
    struct logged_set set;
    if (!find_set(sink, block, notes, live->set, &set) ||
        end + set.live.events > PAPIFAST_REGION_WORDS || region.count == 0 ||
        region.begin_call >= PAPIFAST_CALLS || region.end_call >= PAPIFAST_CALLS ||
        region.begin.module_id > notes.modules || region.end.module_id > notes.modules)
        return;
    uint64_t totals[PAPIFAST_MAX_EVENTS], overhead[PAPIFAST_MAX_EVENTS] = {0};
    memcpy(totals, &block->region_words[end], set.live.events * sizeof *totals);
    region.flags = estimate(block, &set.live, &region, overhead) ? PAPIFAST_REGION_ESTIMATED : 0;
    put_region(sink, &set, region, totals, overhead);
}

void log_put_regions(struct log_sink *sink, const struct papifast_block *block,
                     struct log_notes notes, bool sampled) {
    struct papifast_live_region live;
    for (unsigned chain = 0; chain < 1 << PAPIFAST_REGION_CHAIN_BITS; chain++)
        /* A chain leads from newer regions to older ones, so the room shrinks at each step. */
        for (size_t word = __atomic_load_n(&block->chains[chain], __ATOMIC_ACQUIRE),
                    room = PAPIFAST_REGION_WORDS;
             word != 0 && word + sizeof live / WORD <= room; room = word, word = live.next) {
            memcpy(&live, &block->region_words[word], sizeof live);
            put_named(sink, block, notes, &live, word + sizeof live / WORD);
        }
    size_t words = __atomic_load_n(&block->totals_words, __ATOMIC_ACQUIRE);
    struct logged_set set;
    for (size_t word = 0; word < words && word + sizeof set.live / WORD <= PAPIFAST_TOTALS_WORDS;
         word += sizeof set.live / WORD + 2 * (size_t)set.live.events) {
        memcpy(&set.live, &block->totals[word], sizeof set.live);
        if (find_set(sink, block, notes, word, &set))
            put_other(sink, &set, sampled);
    }
}
