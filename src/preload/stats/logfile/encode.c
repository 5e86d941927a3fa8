/* The bytes of a log. A segment that is live or damaged must not make this read out of bounds. */
#include "logfile.h"

#include <string.h>

void log_put(struct log_sink *sink, const void *bytes, size_t size) {
    if (sink->overflowed || size > sink->capacity - sink->size) {
        sink->overflowed = true;
    } else if (size > 0) {
        memcpy(sink->bytes + sink->size, bytes, size);
        sink->size += size;
    }
}

void log_put_string(struct log_sink *sink, const char *text) {
    log_put(sink, text, strlen(text) + 1);
}

static void overwrite(struct log_sink *sink, size_t offset, const void *bytes, size_t size) {
    if (!sink->overflowed)
        memcpy(sink->bytes + offset, bytes, size);
}

size_t log_begin_section(struct log_sink *sink, enum papifast_section_type type) {
    size_t start = sink->size;
    log_put(sink, &(struct papifast_section){.type = type}, sizeof(struct papifast_section));
    return start;
}

void log_end_section(struct log_sink *sink, size_t start) {
    static const char zeros[PAPIFAST_LOG_ALIGNMENT];
    uint32_t size = (uint32_t)(sink->size - start - sizeof(struct papifast_section));
    overwrite(sink, start + offsetof(struct papifast_section, size), &size, sizeof size);
    log_put(sink, zeros, papifast_padded(size) - size);
}

static void put_section(struct log_sink *sink, enum papifast_section_type type, const void *payload,
                        size_t size) {
    size_t start = log_begin_section(sink, type);
    log_put(sink, payload, size);
    log_end_section(sink, start);
}

const struct papifast_section *log_next_section(const void *bytes, size_t size, size_t *offset) {
    if (*offset + sizeof(struct papifast_section) > size)
        return NULL;
    const struct papifast_section *section = (const void *)((const char *)bytes + *offset);
    size_t end = *offset + sizeof *section + papifast_padded(section->size);
    if (end > size)
        return NULL;
    *offset = end;
    return section;
}

size_t segment_notes_size(const struct papifast_head *head) {
    size_t size = __atomic_load_n(&head->notes_size, __ATOMIC_ACQUIRE);
    return size <= sizeof head->notes ? size : 0;
}

const char *segment_process_string(const struct papifast_head *head, enum process_string which) {
    const struct papifast_section *section =
        log_next_section(head->notes, segment_notes_size(head), &(size_t){0});
    size_t offset = sizeof(struct papifast_process);
    for (unsigned index = 0; section && offset < section->size; index++) {
        const char *text = (const char *)(section + 1) + offset;
        offset += strnlen(text, section->size - offset) + 1;
        if (index == which && offset <= section->size)
            return text;
    }
    return "";
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high) {
    return value < low ? low : value > high ? high : value;
}

static uint64_t saturating_product(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static uint64_t clamp_to_bucket(uint64_t ticks, unsigned bucket) {
    return clamp(ticks, papifast_bucket_low(bucket),
                 bucket + 1 < PAPIFAST_BUCKETS ? papifast_bucket_high(bucket) : UINT64_MAX);
}

static void put_histogram(struct log_sink *sink, enum papifast_section_type type, unsigned call,
                          unsigned tier, const struct papifast_live_histogram *live) {
    struct papifast_histogram histogram = {.call = (uint16_t)call, .tier = (uint16_t)tier};
    size_t start = log_begin_section(sink, type);
    log_put(sink, &histogram, sizeof histogram);
    unsigned first = 0;
    unsigned last = 0;
    for (unsigned bucket = 0; bucket < PAPIFAST_BUCKETS; bucket++) {
        uint64_t count =
            clamp(live_histogram_count(live, bucket), 0, papifast_entry_count(UINT64_MAX));
        if (count == 0)
            continue;
        if (histogram.buckets++ == 0)
            first = bucket;
        last = bucket;
        histogram.timed += count;
        log_put(sink, &(uint64_t){papifast_entry(bucket, count)}, sizeof(uint64_t));
    }
    histogram.calls = histogram.timed + live->untimed;
    if (histogram.calls == 0) {
        sink->size = start;
        return;
    }
    /* The bounds only matter in an interval, or for a call that was caught half recorded. */
    if (histogram.timed > 0) {
        histogram.max_ticks = clamp_to_bucket(live->max_ticks, last);
        histogram.min_ticks =
            clamp(clamp_to_bucket(live->min_ticks, first), 0, histogram.max_ticks);
        histogram.sum_ticks =
            clamp(live->sum_ticks, saturating_product(histogram.timed, histogram.min_ticks),
                  saturating_product(histogram.timed, histogram.max_ticks));
    }
    overwrite(sink, start + sizeof(struct papifast_section), &histogram, sizeof histogram);
    log_end_section(sink, start);
}

static void put_histograms(struct log_sink *sink, enum papifast_section_type type,
                           const struct papifast_live_histogram histograms[][PAPIFAST_TIERS]) {
    for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
        for (unsigned tier = 0; tier < PAPIFAST_TIERS; tier++)
            if (live_histogram_used(&histograms[call][tier]))
                put_histogram(sink, type, call, tier, &histograms[call][tier]);
}

void log_put_interval(struct log_sink *sink, const struct papifast_interval *interval,
                      const struct tally *tally) {
    put_section(sink, PAPIFAST_SECTION_INTERVAL, interval, sizeof *interval);
    put_histograms(sink, PAPIFAST_SECTION_INTERVAL_HISTOGRAM, tally->histograms);
}

static struct log_notes put_notes(struct log_sink *sink, const struct papifast_head *head,
                                  const struct papifast_process *process) {
    struct log_notes notes = {.start = sink->size};
    size_t size = segment_notes_size(head);
    const struct papifast_section *section;
    for (size_t next = 0; (section = log_next_section(head->notes, size, &next));
         notes.size = next) {
        size_t payload = sink->size + sizeof *section;
        log_put(sink, section, next - notes.size);
        if (section->type == PAPIFAST_SECTION_PROCESS && section->size >= sizeof *process)
            overwrite(sink, payload, process, sizeof *process);
        else if (section->type == PAPIFAST_SECTION_MODULE)
            notes.modules++;
    }
    return notes;
}

static void put_slow_call(struct log_sink *sink, const struct papifast_live_slow_call *live,
                          unsigned modules) {
    uint64_t ticks = __atomic_load_n(&live->call.ticks, __ATOMIC_ACQUIRE);
    if (ticks == 0)
        return;
    struct papifast_live_slow_call slow = *live;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (__atomic_load_n(&live->call.ticks, __ATOMIC_RELAXED) != ticks || slow.call.frames == 0 ||
        slow.call.frames > PAPIFAST_MAX_FRAMES)
        return;
    struct {
        struct papifast_slow_call call;
        struct papifast_frame frames[PAPIFAST_MAX_FRAMES];
    } logged = {.call = slow.call};
    for (unsigned frame = 0; frame < slow.call.frames; frame++) {
        logged.frames[frame] = log_frame(slow.frames[frame]);
        if (logged.frames[frame].module_id > modules)
            return; /* The call came after the notes were read. */
    }
    put_section(sink, PAPIFAST_SECTION_SLOW_CALL, &logged,
                sizeof logged.call + logged.call.frames * sizeof *logged.frames);
}

static void put_thread(struct log_sink *sink, const struct papifast_block *block,
                       struct log_notes notes, bool sampled) {
    struct papifast_thread thread = block->thread;
    if (thread.threads == 0)
        return;
    thread.name[sizeof thread.name - 1] = '\0';
    put_section(sink, PAPIFAST_SECTION_THREAD, &thread, sizeof thread);
    put_histograms(sink, PAPIFAST_SECTION_HISTOGRAM, block->histograms);
    for (unsigned slot = 0; slot < PAPIFAST_SLOW_CALLS_KEPT; slot++)
        put_slow_call(sink, &block->slow_calls[slot], notes.modules);
    log_put_regions(sink, block, notes, sampled);
}

static uint64_t last_call_ns(const struct log_source *source) {
    uint64_t first = source->segment.head->start_tick;
    uint64_t last = first;
    for (unsigned block = 0; block < source->segment.block_count; block++)
        for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
            for (unsigned tier = 0; tier < PAPIFAST_TIERS; tier++)
                last = clamp(source->segment.blocks[block]->histograms[call][tier].last_tick, last,
                             UINT64_MAX);
    return (uint64_t)((double)(last - first) * 1e9 / (double)source->process.ticks_per_second);
}

static uint32_t crc32_of(const char *bytes, size_t size) {
    uint32_t table[256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = table[(crc ^ (unsigned char)bytes[i]) & 0xff] ^ crc >> 8;
    return ~crc;
}

size_t log_size_bound(const struct log_source *source) {
    return clamp(PAPIFAST_HEAD_SIZE +
                     (size_t)source->segment.block_count * 2 * PAPIFAST_BLOCK_SIZE +
                     source->journal_size + LOG_INTERVAL_ROOM,
                 0, PAPIFAST_LOG_MAX_SIZE);
}

void log_encode(struct log_sink *sink, const struct log_source *source, struct tally *scratch) {
    const struct segment_view *segment = &source->segment;
    const struct papifast_head *head = segment->head;
    struct papifast_interval journalled;
    size_t journal_size = 0;
    tally_intervals(&scratch[0], &journalled, source->journal, source->journal_size, &journal_size,
                    SIZE_MAX);
    uint64_t journal_end = journalled.start_ns + journalled.duration_ns;
    struct papifast_process process = source->process;
    if (process.run_ns == 0)
        process.run_ns = last_call_ns(source);
    process.run_ns = clamp(process.run_ns, journal_end + 1, UINT64_MAX);

    struct papifast_log_header header = {.version = PAPIFAST_LOG_VERSION,
                                         .flags = head->exited ? 0 : PAPIFAST_LOG_INCOMPLETE};
    memcpy(header.magic, PAPIFAST_LOG_MAGIC, sizeof header.magic);
    log_put(sink, &header, sizeof header);
    struct log_notes notes = put_notes(sink, head, &process);
    if (process.mode == PAPIFAST_MODE_VERIFY)
        put_section(sink, PAPIFAST_SECTION_VERIFY, &head->verify, sizeof head->verify);
    for (unsigned block = 0; block < segment->block_count; block++)
        put_thread(sink, segment->blocks[block], notes, process.sample > 1);

    /* The last interval is whatever the sidecar has not seen, so the timeline misses no call. */
    if (*segment_process_string(head, PROCESS_SESSION)) {
        log_put(sink, source->journal, journal_size);
        tally_segment(&scratch[1], segment);
        tally_subtract(&scratch[1], &scratch[0]);
        struct papifast_interval last = {journal_end, process.run_ns - journal_end,
                                         head->exited ? head->resident_bytes
                                                      : journalled.resident_bytes};
        log_put_interval(sink, &last, &scratch[1]);
    }
    if (sink->overflowed)
        return;
    struct papifast_log_header *written = (void *)sink->bytes;
    written->size = sink->size;
    written->checksum =
        crc32_of(sink->bytes + PAPIFAST_LOG_CHECKED_FROM, sink->size - PAPIFAST_LOG_CHECKED_FROM);
}
