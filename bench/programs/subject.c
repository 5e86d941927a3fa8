#include "subject.h"

#include <dlfcn.h>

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
ALWAYS_INLINE int unwrapped_read(struct subject *s) {
    return s->unwrapped_read(s->set, s->values);
}
ALWAYS_INLINE int read_floor(struct subject *s) {
    return floor_read(&s->floor, s->values);
}

ALWAYS_INLINE int read_ts(struct subject *s) {
    long long cycles;
    return PAPI_read_ts(s->set, s->values, &cycles);
}

ALWAYS_INLINE int alternate(struct subject *s) {
    int status = start_then_stop(s->set, s->values);
    return status | start_then_stop(s->other_set, s->values);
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
DEFINE_CALL(call_alternate, alternate, NEEDS_TWO_SETS);
DEFINE_CALL(call_task, task, NEEDS_NOTHING);
DEFINE_CALL(call_unwrapped_read, unwrapped_read, NEEDS_HANDLE);
DEFINE_CALL(call_floor, read_floor, NEEDS_FLOOR);
DEFINE_CALL(call_two_counters, two_counters, NEEDS_FLOOR);
DEFINE_CALL(call_two_timestamps, two_timestamps, NEEDS_NOTHING);

/* A look-up on libpapi's own handle passes by any preloaded wrapper. */
static void *unwrapped(const char *name) {
    Dl_info library;
    void *handle = NULL;
    if (dladdr(dlsym(RTLD_DEFAULT, "PAPI_library_init"), &library))
        handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (!function)
        die("cannot find %s in libpapi", name);
    return function;
}

void subject_prepare(struct subject *subject, const struct trial *trial, const struct call *call) {
    *subject = (struct subject){.trial = trial};
    switch (call->needs) {
    case NEEDS_NOTHING:
        break;
    case NEEDS_TWO_SETS:
        subject->other_set = create_set(trial);
        /* fall through */
    case NEEDS_SET:
        subject->set = create_set(trial);
        break;
    case NEEDS_RUNNING_SET:
        subject->set = start_new_set(trial);
        break;
    case NEEDS_HANDLE:
        subject->set = create_set(trial);
        subject->unwrapped_read = (int (*)(int, long long *))unwrapped("PAPI_read");
        MUST(((int (*)(int))unwrapped("PAPI_start"))(subject->set));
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
    case NEEDS_TWO_SETS:
        destroy_set(subject->other_set);
        /* fall through */
    case NEEDS_SET:
        destroy_set(subject->set);
        break;
    case NEEDS_RUNNING_SET:
    case NEEDS_HANDLE:
        check_read(subject);
        stop_and_destroy_set(subject->set);
        break;
    case NEEDS_FLOOR:
        floor_close(&subject->floor);
        break;
    }
}
