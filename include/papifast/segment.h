/* The shared-memory segment in which a running process counts, for C11 and C++.
 *
 * It is a file on tmpfs: a head, then one block for each thread. The process holds an exclusive
 * flock on it through a mapping, so the lock ends with a kill, a crash or an exec. Unlike the log,
 * this layout is private to one release of the library and the command. */
#pragma once

#include "log.h"

/* A segment is PREFIX, the uid, '-', the pid, '-', the id in hexadecimal, and SEGMENT_SUFFIX. */
#define PAPIFAST_SEGMENT_PREFIX "papifast-"
#define PAPIFAST_SEGMENT_SUFFIX ".segment"
/* Added to a segment's name: the interval sections that `papifast run` has taken so far. */
#define PAPIFAST_JOURNAL_SUFFIX ".intervals"
#define PAPIFAST_SEGMENT_MAGIC UINT64_C(0x544e454d47455350)

enum {
    PAPIFAST_SEGMENT_VERSION = 2,
    PAPIFAST_HEAD_SIZE = 64 << 10,
    PAPIFAST_BLOCK_SIZE = 224 << 10,
    PAPIFAST_MAX_BLOCKS = 4096,
    PAPIFAST_SLOW_CALLS_KEPT = 64,
    PAPIFAST_TOTALS_WORDS = 4352,
    PAPIFAST_REGION_WORDS = 3680,
    PAPIFAST_REGION_CHAIN_BITS = 10,
    PAPIFAST_NOTES_SIZE = 59 << 10,
    PAPIFAST_PATH_SIZE = 4096,
    PAPIFAST_TAGS_SIZE = 4096, /* The most that PAPIFAST_TAGS may hold. */
};

struct papifast_head {
    uint64_t magic; /* Written last. */
    uint32_t version;
    uint32_t exited;  /* The exit handlers ran, and `process` is final. */
    uint32_t refused; /* The process could not write its log, and has said so. */
    uint32_t blocks;
    uint32_t notes_size;
    uint32_t reserved;
    uint64_t start_tick;
    uint64_t start_monotonic_ns;
    uint64_t pid_namespace;  /* The inode of /proc/self/ns/pid, or 0. */
    uint64_t resident_bytes; /* At the exit. */
    struct papifast_process process;
    struct papifast_verify verify;
    char directory[PAPIFAST_PATH_SIZE]; /* Absolute: where the log belongs. */
    /* Log sections, only ever appended. Those of the process and of sets lack their final numbers,
     * which are in `process` and in the blocks. */
    uint64_t notes[PAPIFAST_NOTES_SIZE / sizeof(uint64_t)];
};

/* No field repeats another, so a kill between two stores leaves the counts consistent. */
struct papifast_live_histogram {
    uint64_t untimed;
    uint64_t sum_ticks;
    uint64_t min_ticks; /* UINT64_MAX before the first timed call, 0 if never prepared. */
    uint64_t max_ticks;
    uint64_t last_tick;
    /* The newest call's bucket plus 1, or 0. It joins `buckets` at the next call: a store whose
     * address waits for a timestamp would hold up the program's loads. */
    uint64_t newest;
    uint64_t reserved[2];
    uint64_t buckets[PAPIFAST_BUCKETS];
};

/* A frame in one word: its module above 48 bits of its address. */
enum { PAPIFAST_ADDRESS_BITS = 48 };
#define PAPIFAST_ADDRESS_MASK ((UINT64_C(1) << PAPIFAST_ADDRESS_BITS) - 1)
typedef uint64_t papifast_live_frame; // NOLINT(modernize-use-using): this is C too.

struct papifast_live_slow_call {
    struct papifast_slow_call call; /* `ticks` is 0 while the rest is empty or being written. */
    papifast_live_frame frames[PAPIFAST_MAX_FRAMES];
};

/* Followed by int64_t totals[events]. */
struct papifast_live_sum {
    uint64_t count;
    uint64_t ticks;
};

/* A site is a return address and the function that was called. */
enum { PAPIFAST_SITE_CALL_BITS = 3, PAPIFAST_SITE_CALL_MASK = 7 };

/* Followed by int64_t[2 * events]: the totals of `other`, then the last values that the program was
 * given since the counts were 0. Where calls are sampled, no sum holds those yet. */
struct papifast_live_set {
    uint32_t note; /* The offset in `notes` of the set's section. */
    uint16_t events;
    uint16_t word;     /* Its own place in `totals`. */
    uint32_t instance; /* Tells apart equal sets that can run at once. */
    /* The place in `region_words` of int64_t[2][PAPIFAST_CALLS][events], or 0: what each function
     * adds to a region that it begins, and to one that it ends. */
    uint16_t overhead;
    uint8_t calibrated;  /* Or it never will be. */
    uint8_t open;        /* Where calls are sampled: no stop has followed the last start. */
    uint64_t site, tick; /* Of the last call's return. */
    struct papifast_live_sum other;
};

struct papifast_live_region {
    uint64_t begin_site, end_site;
    uint16_t set;  /* A place in `totals`. */
    uint16_t next; /* In its chain, or 0. */
    uint32_t reserved;
    papifast_live_frame begin, end;
    struct papifast_live_sum sum;
};

struct papifast_block {
    uint16_t chains[1 << PAPIFAST_REGION_CHAIN_BITS]; /* Places in `region_words`, or 0. */
    int64_t region_words[PAPIFAST_REGION_WORDS];      /* The first is unused. */
    struct papifast_live_histogram histograms[PAPIFAST_CALLS][PAPIFAST_TIERS];
    struct papifast_thread thread;
    uint32_t owner;                     /* The tid of the thread that counts here now, or 0. */
    uint32_t inherited[PAPIFAST_CALLS]; /* Each function's activity when the owner came. */
    uint32_t totals_words;
    struct papifast_live_slow_call slow_calls[PAPIFAST_SLOW_CALLS_KEPT];
    int64_t totals[PAPIFAST_TOTALS_WORDS]; /* struct papifast_live_set, one after another. */
    uint32_t region_words_used;
};

static_assert(sizeof(struct papifast_head) <= PAPIFAST_HEAD_SIZE, "the head outgrew its room");
static_assert(sizeof(struct papifast_block) <= PAPIFAST_BLOCK_SIZE, "a block outgrew its room");
