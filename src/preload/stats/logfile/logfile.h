/* From a segment to a log. The library does this at exit, and the command for a process that died.
 * Nothing here uses malloc or a lock, and the segment may change while it is read. */
#pragma once

#include <papifast/segment.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A buffer that sections are appended to. It is aligned for uint64_t. */
struct log_sink {
    char *bytes;
    size_t capacity;
    size_t size;
    bool overflowed;
};

void log_put(struct log_sink *sink, const void *bytes, size_t size);
void log_put_string(struct log_sink *sink, const char *text);
/* Returns what log_end_section needs once the payload has been put. */
size_t log_begin_section(struct log_sink *sink, enum papifast_section_type type);
void log_end_section(struct log_sink *sink, size_t start);

/* The whole section at *offset, which then moves past it; NULL if there is none. */
const struct papifast_section *log_next_section(const void *bytes, size_t size, size_t *offset);

struct segment_view {
    const struct papifast_head *head;
    const struct papifast_block *const *blocks;
    unsigned block_count;
};

size_t segment_notes_size(const struct papifast_head *head);

/* The strings of the process section, in their order. */
enum process_string { PROCESS_HOST, PROCESS_EXECUTABLE, PROCESS_VERSION, PROCESS_SESSION };
const char *segment_process_string(const struct papifast_head *head, enum process_string which);

static inline struct papifast_frame log_frame(papifast_live_frame live) {
    struct papifast_frame frame = {live & PAPIFAST_ADDRESS_MASK,
                                   (uint32_t)(live >> PAPIFAST_ADDRESS_BITS), 0};
    return frame;
}

/* The part of a sink that holds a copy of the head's notes. */
struct log_notes {
    size_t start;
    size_t size;
    unsigned modules;
};

/* Also adds each region to its set's totals, so that they agree even while the block changes. */
void log_put_regions(struct log_sink *sink, const struct papifast_block *block,
                     struct log_notes notes, bool sampled);

/* The calls of all threads together. */
struct tally {
    struct papifast_live_histogram histograms[PAPIFAST_CALLS][PAPIFAST_TIERS];
};

static inline bool live_histogram_used(const struct papifast_live_histogram *histogram) {
    return histogram->untimed != 0 || histogram->last_tick != 0;
}

static inline uint64_t live_histogram_count(const struct papifast_live_histogram *histogram,
                                            unsigned bucket) {
    uint64_t count = __atomic_load_n(&histogram->buckets[bucket], __ATOMIC_ACQUIRE);
    return count + (__atomic_load_n(&histogram->newest, __ATOMIC_RELAXED) == bucket + 1);
}

void tally_segment(struct tally *tally, const struct segment_view *segment);
void tally_subtract(struct tally *tally, const struct tally *earlier);
/* Adds up to `limit` intervals from *offset on, which then moves past them. `span` becomes one
 * interval that covers them. A torn or foreign section ends the list. */
void tally_intervals(struct tally *tally, struct papifast_interval *span, const void *bytes,
                     size_t size, size_t *offset, size_t limit);

/* The most that log_put_interval appends. */
enum { LOG_INTERVAL_ROOM = 2 * sizeof(struct tally) };
void log_put_interval(struct log_sink *sink, const struct papifast_interval *interval,
                      const struct tally *tally);

struct log_source {
    struct segment_view segment;
    struct papifast_process process; /* The head's, with whatever else the caller knows. */
    const void *journal;
    size_t journal_size;
};

size_t log_size_bound(const struct log_source *source);
/* `scratch` is two zeroed tallies. */
void log_encode(struct log_sink *sink, const struct log_source *source, struct tally *scratch);

enum { LOG_NAME_SIZE = 160 };

struct log_request {
    struct segment_view segment;
    struct papifast_process process;
    const char *segment_path; /* NULL if it has no file. */
    const char *directory;
    /* The process lives on: keep its segment, and never replace its own, later log. */
    bool provisional;
    char name[LOG_NAME_SIZE]; /* Set to the log's file name. */
};

/* Writes the log, then removes the segment. Returns 0, an errno value, or one of these. */
enum { LOG_FOREIGN_LINK = -1, LOG_ALREADY_COLLECTED = -2 };
int log_store(struct log_request *request);
const char *log_error_text(int error);

/* Opens a directory with O_PATH, creating what is missing, and following no symbolic link of
 * another user. Returns 0 or an error as log_store does. */
int log_open_directory(const char *path, int *descriptor);

#ifdef __cplusplus
}
#endif
