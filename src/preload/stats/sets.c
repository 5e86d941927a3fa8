#include "stats/sets.h"

#include "stats/recorder.h"
#include "stats/thread.h"

#include <string.h>

/* The rest of the notes is kept for modules. */
enum { NOTES_FOR_SETS = 48 << 10, NO_NOTE = 0 };

static struct papifast_live_set *record_at(struct papifast_block *block, size_t word) {
    return (struct papifast_live_set *)&block->totals[word];
}

static size_t record_words(unsigned events) {
    return sizeof(struct papifast_live_set) / sizeof(int64_t) + 2 * (size_t)events;
}

static bool note_matches(size_t note, const struct stats_description *wanted) {
    const struct papifast_section *section =
        (const void *)((const char *)recorder.head->notes + note);
    const struct papifast_set *set = (const void *)(section + 1);
    if (section->type != PAPIFAST_SECTION_SET || set->events != wanted->count ||
        set->tier != wanted->tier)
        return false;
    const char *text = (const char *)(set + 1) + set->events * sizeof(int64_t);
    if (strcmp(text, wanted->reason_text) != 0)
        return false;
    for (unsigned event = 0; event < set->events; event++) {
        text += strlen(text) + 1;
        if (strcmp(text, wanted->names[event]) != 0)
            return false;
    }
    return true;
}

static size_t find_note(const struct stats_description *wanted) {
    size_t size = segment_notes_size(recorder.head);
    for (size_t note = 0, next = 0; log_next_section(recorder.head->notes, size, &next);
         note = next)
        if (note_matches(note, wanted))
            return note;
    return NO_NOTE;
}

static size_t add_note(const struct stats_description *set) {
    struct log_sink notes = notes_open(NOTES_FOR_SETS);
    size_t note = log_begin_section(&notes, PAPIFAST_SECTION_SET);
    log_put(&notes, &(struct papifast_set){set->tier, set->count}, sizeof(struct papifast_set));
    for (unsigned event = 0; event < set->count; event++)
        log_put(&notes, &(int64_t){0}, sizeof(int64_t));
    log_put_string(&notes, set->reason_text);
    for (unsigned event = 0; event < set->count; event++)
        log_put_string(&notes, set->names[event]);
    log_put(&notes, &(uint32_t){set->reason}, sizeof(uint32_t));
    log_end_section(&notes, note);
    return notes_commit(&notes) ? note : NO_NOTE;
}

static size_t find_or_add_note(const struct stats_description *set) {
    size_t note = find_note(set);
    struct hold hold;
    if (note == NO_NOTE && lock_take(&recorder.lock, &hold)) {
        note = find_note(set);
        if (note == NO_NOTE)
            note = add_note(set);
        lock_release(&hold);
    }
    return note;
}

static struct papifast_live_set *find_or_add_record(const struct stats_description *wanted) {
    struct papifast_block *block = stats_thread.block;
    size_t word = 0;
    for (; word < block->totals_words; word += record_words(record_at(block, word)->events))
        if (record_at(block, word)->instance == wanted->instance &&
            note_matches(record_at(block, word)->note, wanted))
            return record_at(block, word);
    size_t end = word + record_words(wanted->count);
    size_t note = end <= PAPIFAST_TOTALS_WORDS ? find_or_add_note(wanted) : NO_NOTE;
    if (note == NO_NOTE)
        return NULL;
    *record_at(block, word) = (struct papifast_live_set){.note = (uint32_t)note,
                                                         .events = (uint16_t)wanted->count,
                                                         .word = (uint16_t)word,
                                                         .instance = wanted->instance};
    store_release(block->totals_words, (uint32_t)end);
    return record_at(block, word);
}

struct papifast_live_set *stats_note_set(const struct stats_description *description) {
    if (!recorder_thread_ready() || stats_thread.epoch == 0)
        return NULL;
    struct papifast_live_set *record =
        description->count <= PAPIFAST_MAX_EVENTS ? find_or_add_record(description) : NULL;
    if (!record)
        __atomic_fetch_add(&recorder.head->process.lost_sets, 1, __ATOMIC_RELAXED);
    return record;
}
