#include "subject.h"

/* The result is opaque, so that this loop is the others' loop without their call. */
ALWAYS_INLINE int nothing(struct subject *subject) {
    (void)subject;
    int status = PAPI_OK;
    __asm__ volatile("" : "+r"(status));
    return status;
}

ALWAYS_INLINE int start_then_stop(int set, long long *values) {
    int status = PAPI_start(set);
    return status | PAPI_stop(set, values);
}

ALWAYS_INLINE int start_stop(struct subject *s) {
    return start_then_stop(s->set, s->values);
}
ALWAYS_INLINE int read_set(struct subject *s) {
    return PAPI_read(s->set, s->values);
}
ALWAYS_INLINE int accum(struct subject *s) {
    return PAPI_accum(s->set, s->values);
}
ALWAYS_INLINE int reset(struct subject *s) {
    return PAPI_reset(s->set);
}
ALWAYS_INLINE int read_floor(struct subject *s) {
    return floor_read(&s->floor, s->values);
}

/* The edge of a region must wait for the work before it, which a counter read does not. */
ALWAYS_INLINE int fenced_floor(struct subject *s) {
    fence();
    return read_floor(s);
}

ALWAYS_INLINE int two_fenced_floors(struct subject *s) {
    int status = fenced_floor(s);
    return status | fenced_floor(s);
}

ALWAYS_INLINE int read_ts(struct subject *s) {
    long long cycles;
    return PAPI_read_ts(s->set, s->values, &cycles);
}

ALWAYS_INLINE int state(struct subject *s) {
    int flags;
    return PAPI_state(s->set, &flags);
}

ALWAYS_INLINE int start_state_stop(struct subject *s) {
    int status = PAPI_start(s->set);
    status |= state(s);
    return status | PAPI_stop(s->set, s->values);
}

ALWAYS_INLINE int start_reset_stop(struct subject *s) {
    int status = PAPI_start(s->set);
    status |= reset(s);
    return status | PAPI_stop(s->set, s->values);
}

/* A whole round, because the turns need not cost alike. */
ALWAYS_INLINE int turns(struct subject *s) {
    int status = PAPI_OK;
    for (const int *set = s->turns, *end = set + s->trial->sets; set < end; set++)
        status |= start_then_stop(*set, s->values);
    return status;
}

ALWAYS_INLINE int high_level(struct subject *s) {
    (void)s;
    int status = PAPI_hl_region_begin("region");
    return status | PAPI_hl_region_end("region");
}

ALWAYS_INLINE int real_usec(struct subject *s) {
    s->values[0] = PAPI_get_real_usec();
    return PAPI_OK;
}

ALWAYS_INLINE int ipc(struct subject *s) {
    float real, virtual, rate;
    return PAPI_ipc(&real, &virtual, s->values, &rate);
}

ALWAYS_INLINE int epc(struct subject *s) {
    float real, virtual, rate;
    return PAPI_epc(0, &real, &virtual, &s->values[0], &s->values[1], &s->values[2], &rate);
}

ALWAYS_INLINE int flops_rate(struct subject *s) {
    float real, virtual, rate;
    return PAPI_flops_rate(PAPI_DP_OPS, &real, &virtual, s->values, &rate);
}

ALWAYS_INLINE int task(struct subject *s) {
    stop_and_destroy_set(start_new_set(s->trial));
    return PAPI_OK;
}

ALWAYS_INLINE int two_counters(struct subject *s) {
    if (s->counters[0] == UINT32_MAX || s->counters[1] == UINT32_MAX)
        return PAPI_ENOSUPP;
    s->values[0] = (long long)read_counter(s->counters[0]);
    s->values[1] = (long long)read_counter(s->counters[1]);
    return PAPI_OK;
}

ALWAYS_INLINE int two_timestamps(struct subject *s) {
    s->values[0] = (long long)ticks_unordered();
    s->values[1] = (long long)ticks_unordered();
    __asm__ volatile("" ::: "memory");
    return PAPI_OK;
}

ALWAYS_INLINE uint64_t time_calls(int (*call)(struct subject *), struct subject *subject,
                                  long count) {
    int status = PAPI_OK;
    uint64_t begin = ticks();
    for (; count > 0; count--)
        status |= call(subject);
    uint64_t elapsed = ticks() - begin;
    if (status != PAPI_OK)
        die("a call of '%s' failed", subject->trial->name);
    return elapsed;
}

/* Each call gets a loop of its own, so that no indirect call is timed. */
#define DEFINE_CALL(name, function, needs)                                                         \
    static uint64_t time_##function(struct subject *subject, long count) {                         \
        return time_calls(function, subject, count);                                               \
    }                                                                                              \
    const struct call name = {needs, time_##function}

DEFINE_CALL(call_nothing, nothing, NEEDS_NOTHING);
DEFINE_CALL(call_start_stop, start_stop, NEEDS_SET);
DEFINE_CALL(call_read, read_set, NEEDS_RUNNING_SET);
DEFINE_CALL(call_read_ts, read_ts, NEEDS_RUNNING_SET);
DEFINE_CALL(call_accum, accum, NEEDS_RUNNING_SET);
DEFINE_CALL(call_reset, reset, NEEDS_RUNNING_SET);
DEFINE_CALL(call_state, state, NEEDS_RUNNING_SET);
DEFINE_CALL(call_start_state_stop, start_state_stop, NEEDS_SET);
DEFINE_CALL(call_start_reset_stop, start_reset_stop, NEEDS_SET);
DEFINE_CALL(call_turns, turns, NEEDS_TURNS);
DEFINE_CALL(call_task, task, NEEDS_NOTHING);
DEFINE_CALL(call_high_level, high_level, NEEDS_HIGH_LEVEL);
DEFINE_CALL(call_real_usec, real_usec, NEEDS_NOTHING);
DEFINE_CALL(call_ipc, ipc, NEEDS_RATE);
DEFINE_CALL(call_epc, epc, NEEDS_RATE);
DEFINE_CALL(call_flops_rate, flops_rate, NEEDS_RATE);
DEFINE_CALL(call_floor, read_floor, NEEDS_FLOOR);
DEFINE_CALL(call_fenced_floor, fenced_floor, NEEDS_FLOOR);
DEFINE_CALL(call_two_fenced_floors, two_fenced_floors, NEEDS_FLOOR);
DEFINE_CALL(call_two_counters, two_counters, NEEDS_FLOOR);
DEFINE_CALL(call_two_timestamps, two_timestamps, NEEDS_NOTHING);

void subject_prepare(struct subject *subject, const struct trial *trial, const struct call *call) {
    *subject = (struct subject){.trial = trial};
    switch (call->needs) {
    case NEEDS_NOTHING:
    case NEEDS_RATE:
        break;
    case NEEDS_TURNS:
        for (int i = 0; i < trial->sets; i++)
            subject->turns[i] = create_set(trial);
        break;
    case NEEDS_SET:
        subject->set = create_set(trial);
        break;
    case NEEDS_RUNNING_SET:
        subject->set = start_new_set(trial);
        break;
    case NEEDS_HIGH_LEVEL:
        name_high_level_events(trial);
        break;
    case NEEDS_FLOOR:
        floor_open(&subject->floor, trial);
        /* Only for that call: the first read of an untouched page is an experiment of its own. */
        for (int i = 0; i < 2 && call == &call_two_counters; i++)
            subject->counters[i] = subject->floor.pages[i % subject->floor.count]->index - 1;
        break;
    }
    call->time(subject, trial->warmup);
}

/* A read that is quick because it leaves a value out must not make a figure. */
static void check_read(const struct subject *subject) {
    const long long unwritten = 0x5a5a5a5a5a5a5a5a;
    long long values[MAX_EVENTS];
    for (int i = 0; i < MAX_EVENTS; i++)
        values[i] = unwritten;
    MUST(PAPI_read(subject->set, values));
    for (int i = 0; i < MAX_EVENTS; i++)
        if ((values[i] != unwritten) != (i < subject->trial->events))
            die("PAPI_read of %ld events got value %d wrong", subject->trial->events, i);
}

void subject_release(struct subject *subject, const struct call *call) {
    switch (call->needs) {
    case NEEDS_NOTHING:
        break;
    case NEEDS_TURNS:
        for (int i = 0; i < subject->trial->sets; i++)
            destroy_set(subject->turns[i]);
        break;
    case NEEDS_HIGH_LEVEL:
        MUST(PAPI_hl_stop());
        break;
    case NEEDS_RATE:
        MUST(PAPI_rate_stop());
        break;
    case NEEDS_SET:
        destroy_set(subject->set);
        break;
    case NEEDS_RUNNING_SET:
        check_read(subject);
        stop_and_destroy_set(subject->set);
        break;
    case NEEDS_FLOOR:
        floor_close(&subject->floor);
        break;
    }
}
