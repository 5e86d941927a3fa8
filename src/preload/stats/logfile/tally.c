/* Sums and differences of histograms, from which intervals are made. */
#include "logfile.h"

#include <string.h>

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}
static uint64_t reduced(uint64_t value, uint64_t by) {
    return value > by ? value - by : 0;
}

static void add_extremes(struct papifast_live_histogram *sum, uint64_t min, uint64_t max) {
    if (!live_histogram_used(sum) || min < sum->min_ticks)
        sum->min_ticks = min;
    sum->max_ticks = larger(sum->max_ticks, max);
    sum->last_tick = 1; /* In a tally, it only marks the histogram as used. */
}

static void add_live(struct papifast_live_histogram *sum,
                     const struct papifast_live_histogram *part) {
    add_extremes(sum, part->min_ticks, part->max_ticks);
    sum->untimed += part->untimed;
    sum->sum_ticks += part->sum_ticks;
    for (unsigned bucket = 0; bucket < PAPIFAST_BUCKETS; bucket++)
        sum->buckets[bucket] += live_histogram_count(part, bucket);
}

void tally_segment(struct tally *tally, const struct segment_view *segment) {
    for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
        for (unsigned tier = 0; tier < PAPIFAST_TIERS; tier++) {
            struct papifast_live_histogram *sum = &tally->histograms[call][tier];
            if (live_histogram_used(sum))
                memset(sum, 0, sizeof *sum);
            for (unsigned block = 0; block < segment->block_count; block++)
                if (live_histogram_used(&segment->blocks[block]->histograms[call][tier]))
                    add_live(sum, &segment->blocks[block]->histograms[call][tier]);
        }
}

void tally_subtract(struct tally *tally, const struct tally *earlier) {
    for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
        for (unsigned tier = 0; tier < PAPIFAST_TIERS; tier++) {
            struct papifast_live_histogram *rest = &tally->histograms[call][tier];
            const struct papifast_live_histogram *part = &earlier->histograms[call][tier];
            if (!live_histogram_used(part))
                continue;
            rest->untimed = reduced(rest->untimed, part->untimed);
            rest->sum_ticks = reduced(rest->sum_ticks, part->sum_ticks);
            for (unsigned bucket = 0; bucket < PAPIFAST_BUCKETS; bucket++)
                rest->buckets[bucket] = reduced(rest->buckets[bucket], part->buckets[bucket]);
        }
}

static bool add_encoded(struct tally *tally, const struct papifast_section *section) {
    const struct papifast_histogram *part = (const void *)(section + 1);
    if (section->type != PAPIFAST_SECTION_INTERVAL_HISTOGRAM || section->size < sizeof *part ||
        section->size != sizeof *part + part->buckets * sizeof(uint64_t) ||
        part->call >= PAPIFAST_CALLS || part->tier >= PAPIFAST_TIERS)
        return false;
    struct papifast_live_histogram *sum = &tally->histograms[part->call][part->tier];
    add_extremes(sum, part->timed ? part->min_ticks : UINT64_MAX, part->max_ticks);
    sum->untimed += part->calls - part->timed;
    sum->sum_ticks += part->sum_ticks;
    const uint64_t *entries = (const void *)(part + 1);
    for (unsigned i = 0; i < part->buckets; i++)
        sum->buckets[papifast_entry_bucket(entries[i]) % PAPIFAST_BUCKETS] +=
            papifast_entry_count(entries[i]);
    return true;
}

void tally_intervals(struct tally *tally, struct papifast_interval *span, const void *bytes,
                     size_t size, size_t *offset, size_t limit) {
    size_t count = 0;
    const struct papifast_section *section;
    *span = (struct papifast_interval){0};
    for (size_t next = *offset; (section = log_next_section(bytes, size, &next)); *offset = next) {
        if (section->type == PAPIFAST_SECTION_INTERVAL && section->size == sizeof *span) {
            const struct papifast_interval *interval = (const void *)(section + 1);
            if (count == limit)
                return;
            if (count++ == 0)
                span->start_ns = interval->start_ns;
            span->duration_ns = interval->start_ns + interval->duration_ns - span->start_ns;
            span->resident_bytes = interval->resident_bytes;
        } else if (count == 0 || !add_encoded(tally, section)) {
            return;
        }
    }
}
