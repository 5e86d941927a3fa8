/* What an event counts, as perf_event_open is told. */
#pragma once

#include "arch/arch.h"

struct encoding {
    uint32_t type;
    uint64_t config, config1;
};

static inline bool encoding_is_software(const struct encoding *encoding) {
    return encoding->type == PERF_TYPE_SOFTWARE || encoding->type == PERF_TYPE_TRACEPOINT ||
           encoding->type == PERF_TYPE_BREAKPOINT;
}

/* Leaves out the request for user-space reads, which PAPI's versions differ in. */
static inline struct encoding encoding_of(const struct perf_event_attr *attribute) {
    return (struct encoding){attribute->type, attribute->config,
                             attribute->config1 & ~arch_user_access_bits()};
}

static inline bool encoding_equals(const struct encoding *left, const struct encoding *right) {
    return left->type == right->type && left->config == right->config &&
           left->config1 == right->config1;
}

/* Generic events name their PMU in the upper half of the configuration. */
static inline uint64_t encoding_pmu(const struct encoding *encoding) {
    if (encoding->type != PERF_TYPE_HARDWARE && encoding->type != PERF_TYPE_HW_CACHE)
        return encoding->type;
    return encoding->config >> 32 ? encoding->config >> 32 : PERF_TYPE_RAW;
}

static inline uint64_t encoding_hash(uint64_t hash, const struct encoding *encoding) {
    hash = (hash + encoding->config + 1) * 0x9e3779b97f4a7c15U;
    return ((hash ^ hash >> 29) + encoding->config1 + encoding->type) * 0x9e3779b97f4a7c15U;
}
