/* The papifast statistics log, version 1, for C11 and C++. papifast-log(5) is the specification.
 *
 * A log is a header and then sections. Integers are little-endian, structures have no padding,
 * and a string is any bytes up to a NUL. Readers skip section types that they do not know. */
#pragma once

#include <assert.h>
#include <stdint.h>

#define PAPIFAST_LOG_MAGIC "PAPIFAST" /* Eight bytes, without the NUL. */
#define PAPIFAST_LOG_SUFFIX ".pflog"

enum {
    PAPIFAST_LOG_VERSION = 1,
    PAPIFAST_LOG_CHECKED_FROM = 16,    /* The checksum covers this offset to the end. */
    PAPIFAST_LOG_MAX_SIZE = 256 << 20, /* No log is larger. */
    PAPIFAST_LOG_ALIGNMENT = 8,        /* Every section starts at a multiple of this. */
    PAPIFAST_MAX_EVENTS = 48,
    PAPIFAST_MAX_FRAMES = 24,
    PAPIFAST_MAX_BUILD_ID = 32,
};

enum papifast_call {
    PAPIFAST_CALL_START,
    PAPIFAST_CALL_STOP,
    PAPIFAST_CALL_READ,
    PAPIFAST_CALL_READ_TS,
    PAPIFAST_CALL_ACCUM,
    PAPIFAST_CALL_RESET,
};
enum papifast_tier { PAPIFAST_TIER_USER, PAPIFAST_TIER_SYSCALL, PAPIFAST_TIER_FORWARD };
enum { PAPIFAST_CALLS = PAPIFAST_CALL_RESET + 1, PAPIFAST_TIERS = PAPIFAST_TIER_FORWARD + 1 };

/* Why a call was slow. No bit set means that the cause is not known. */
enum papifast_cause {
    PAPIFAST_CAUSE_FIRST_CALL = 1 << 0, /* The thread's first call of this function. */
    PAPIFAST_CAUSE_ARMING = 1 << 1,     /* The call prepared the fast path of its event set. */
    PAPIFAST_CAUSE_RESCHEDULE = 1 << 2, /* The kernel changed a counter's state during the read. */
    PAPIFAST_CAUSE_MIGRATION = 1 << 3,  /* The call ended on another CPU than it began on. */
    PAPIFAST_CAUSE_KERNEL = 1 << 4,     /* The call fell back to the kernel. */
};

enum papifast_mode { PAPIFAST_MODE_FAST, PAPIFAST_MODE_OFF, PAPIFAST_MODE_VERIFY };

enum papifast_ending {
    PAPIFAST_ENDING_UNKNOWN, /* A kill, a crash, _exit or exec that nobody watched. */
    PAPIFAST_ENDING_EXIT,    /* `status` is the exit status. */
    PAPIFAST_ENDING_SIGNAL,  /* `status` is the signal's number. */
};

enum papifast_log_flag {
    /* The process did not run its exit handlers, and the log was collected from its segment.
     * Every finished call is there; run_ns may be too short. */
    PAPIFAST_LOG_INCOMPLETE = 1 << 0,
};

struct papifast_log_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* CRC-32, as zlib's crc32 computes it. */
    uint64_t size;     /* Of the whole file. */
    uint32_t flags;    /* enum papifast_log_flag */
    uint32_t reserved;
};

struct papifast_section {
    uint32_t type; /* enum papifast_section_type */
    uint32_t size; /* Of the payload that follows, without the zeros that align the next section. */
};

enum papifast_section_type {
    PAPIFAST_SECTION_PROCESS = 1, /* The first section, and the only one of its type. */
    PAPIFAST_SECTION_COMMAND = 2, /* One string an argument. */
    PAPIFAST_SECTION_TAG = 3,     /* Two strings: name and value. */
    PAPIFAST_SECTION_MODULE = 4,  /* Comes before the sections that refer to it. */
    PAPIFAST_SECTION_SET = 5,     /* One for each distinct list of events, tier and reason. */
    PAPIFAST_SECTION_THREAD = 6,  /* Owns the HISTOGRAM, SLOW_CALL and REGION sections after it. */
    PAPIFAST_SECTION_HISTOGRAM = 7, /* At most one for each thread, call and tier. */
    PAPIFAST_SECTION_SLOW_CALL = 8,
    PAPIFAST_SECTION_INTERVAL = 9,            /* Owns the INTERVAL_HISTOGRAM sections after it. */
    PAPIFAST_SECTION_INTERVAL_HISTOGRAM = 10, /* All threads' calls within that interval. */
    PAPIFAST_SECTION_VERIFY = 11,             /* At most one. */
    PAPIFAST_SECTION_REGION = 12,             /* Comes after its set and its modules. */
};

/* Followed by five strings: host, executable, papifast's version, the session of `papifast run`,
 * and the launcher's name for the job. The last two are empty where there is none. */
struct papifast_process {
    uint64_t id;               /* Random: two logs with one id are copies. */
    uint64_t start_unix_ns;    /* Every other time in the log is relative to this. */
    uint64_t run_ns;           /* Wall time from the start (or fork) to the end. */
    uint64_t ticks_per_second; /* Never 0. */
    uint64_t timer_ticks;      /* What timing an empty call measures. It is not subtracted. */
    uint64_t slow_ns;          /* PAPIFAST_SLOW */
    uint32_t pid;
    uint32_t parent_pid;
    int32_t rank;          /* -1 where there is none. */
    uint32_t papi_version; /* Major, minor, revision, increment, from the top byte down; or 0. */
    uint32_t sample;       /* PAPIFAST_SAMPLE */
    uint32_t mode;         /* enum papifast_mode */
    uint32_t ending;       /* enum papifast_ending */
    uint32_t status;
    uint32_t lost_threads; /* Threads whose calls are missing, for want of room. */
    uint32_t lost_sets;    /* Starts of event sets that are missing, for want of room. */
};

/* Followed by one string: the path of the executable or shared library. */
struct papifast_module {
    uint32_t id; /* From 1. */
    uint32_t build_id_size;
    uint8_t build_id[PAPIFAST_MAX_BUILD_ID];
};

/* Followed by int64_t totals[events], over all threads and measured regions, then by strings:
 * the reason for the tier, and the name of each event. Then, unaligned and not in the oldest logs,
 * by the reason's code as a uint32_t. */
struct papifast_set {
    uint32_t tier;
    uint32_t events;
};

struct papifast_thread {
    uint32_t tid;        /* Of the first of `threads`. */
    uint32_t threads;    /* More than 1 where short-lived threads took turns with one record. */
    uint64_t slow_calls; /* All that were seen. Only the slowest have a section. */
    char name[16];       /* NUL-terminated. */
};

/* Followed by uint64_t entries[buckets], one for each bucket in use, in rising order: see
 * papifast_entry_bucket and papifast_entry_count. The counts add up to `timed`. */
struct papifast_histogram {
    uint16_t call;
    uint16_t tier;
    uint32_t buckets;
    uint64_t calls;
    uint64_t timed; /* At most `calls`. When it is 0, so are the next three. */
    uint64_t sum_ticks;
    uint64_t min_ticks; /* In an interval, these two are only as exact as a bucket. */
    uint64_t max_ticks;
};

/* A return address. Subtract 1 to find the line of the call. */
struct papifast_frame {
    uint64_t address; /* As in the module's ELF file; in the process when `module_id` is 0. */
    uint32_t module_id;
    uint32_t reserved;
};

/* Followed by struct papifast_frame[frames]: the caller of PAPI, then its callers. */
struct papifast_slow_call {
    uint64_t ticks;
    uint64_t when_ns;
    uint32_t tid;
    int32_t cpu; /* Where the call ended, or -1. */
    uint16_t call;
    uint16_t tier;
    uint16_t causes; /* enum papifast_cause */
    uint16_t frames; /* 1 to PAPIFAST_MAX_FRAMES */
};

enum papifast_region_flag {
    PAPIFAST_REGION_OTHER = 1 << 0,     /* What no other region holds. It has no calls or frames. */
    PAPIFAST_REGION_ESTIMATED = 1 << 1, /* Without this, its overhead is not known. */
};

/* The stretch between two consecutive calls on a running set. Followed by int64_t totals[events],
 * and by int64_t overhead[events]: what one empty region between such calls would count. */
struct papifast_region {
    uint32_t set; /* Its place among the SET sections, from 0. */
    uint16_t flags;
    uint8_t begin_call;
    uint8_t end_call;
    struct papifast_frame begin;
    struct papifast_frame end;
    uint64_t count;
    uint64_t ticks; /* Between the calls. */
};

/* Intervals are in order and do not overlap, but differ in length. The call rate is the `calls`
 * of the interval's histograms over duration_ns. */
struct papifast_interval {
    uint64_t start_ns;
    uint64_t duration_ns;    /* Never 0. */
    uint64_t resident_bytes; /* The last sample up to the interval's end; 0 if there is none. */
};

/* What PAPIFAST_MODE=verify found. */
struct papifast_verify {
    uint64_t checked;
    uint64_t disagreements;
};

static_assert(sizeof(struct papifast_log_header) == 32 && sizeof(struct papifast_process) == 88 &&
                  sizeof(struct papifast_module) == 40 && sizeof(struct papifast_thread) == 32 &&
                  sizeof(struct papifast_histogram) == 48 && sizeof(struct papifast_frame) == 16 &&
                  sizeof(struct papifast_slow_call) == 32 &&
                  sizeof(struct papifast_interval) == 24 && sizeof(struct papifast_region) == 56,
              "the layout of version 1 is fixed");

/* Buckets are one tick wide up to 64 ticks; from there each power of two has 32 of them. The last
 * also takes everything from PAPIFAST_TICKS_LIMIT up. */
enum { PAPIFAST_SUB_BUCKET_BITS = 5, PAPIFAST_BUCKETS = 1024, PAPIFAST_ENTRY_BUCKET_BITS = 16 };
#define PAPIFAST_TICKS_LIMIT (UINT64_C(1) << 36)

static inline unsigned papifast_bucket_below_limit(uint64_t ticks) {
    unsigned top_bit = 63 ^ (unsigned)__builtin_clzll(ticks | 1U << PAPIFAST_SUB_BUCKET_BITS);
    unsigned shift = top_bit - PAPIFAST_SUB_BUCKET_BITS;
    return (shift << PAPIFAST_SUB_BUCKET_BITS) + (unsigned)(ticks >> shift);
}

static inline unsigned papifast_bucket(uint64_t ticks) {
    return papifast_bucket_below_limit(ticks < PAPIFAST_TICKS_LIMIT ? ticks
                                                                    : PAPIFAST_TICKS_LIMIT - 1);
}

/* The least and the greatest number of ticks in a bucket. */
static inline uint64_t papifast_bucket_low(unsigned bucket) {
    unsigned row = bucket >> PAPIFAST_SUB_BUCKET_BITS;
    unsigned shift = row ? row - 1 : 0;
    return (uint64_t)(bucket - (shift << PAPIFAST_SUB_BUCKET_BITS)) << shift;
}

static inline uint64_t papifast_bucket_high(unsigned bucket) {
    return papifast_bucket_low(bucket + 1) - 1;
}

static inline uint64_t papifast_entry(unsigned bucket, uint64_t count) {
    return count << PAPIFAST_ENTRY_BUCKET_BITS | bucket;
}

static inline unsigned papifast_entry_bucket(uint64_t entry) {
    return (unsigned)(entry & ((1U << PAPIFAST_ENTRY_BUCKET_BITS) - 1));
}

static inline uint64_t papifast_entry_count(uint64_t entry) {
    return entry >> PAPIFAST_ENTRY_BUCKET_BITS;
}

/* The room that a payload takes, with its padding. */
static inline uint64_t papifast_padded(uint64_t size) {
    return (size + PAPIFAST_LOG_ALIGNMENT - 1) & ~(uint64_t)(PAPIFAST_LOG_ALIGNMENT - 1);
}

/* These take any value, and return "?" for one that version 1 does not define. */
static inline const char *papifast_call_name(unsigned call) {
    static const char *const names[] = {"PAPI_start",   "PAPI_stop",  "PAPI_read",
                                        "PAPI_read_ts", "PAPI_accum", "PAPI_reset"};
    return call < PAPIFAST_CALLS ? names[call] : "?";
}

static inline const char *papifast_tier_name(unsigned tier) {
    static const char *const names[] = {"user", "syscall", "forward"};
    return tier < PAPIFAST_TIERS ? names[tier] : "?";
}
