#include "stats/overhead.h"

#include "attach/served.h"
#include "base/system.h"
#include "stats/regions.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

/* The median of these is a round that was neither the first, nor interrupted. */
enum { ROUNDS = 7 };

/* A function ignores the arguments that it does not have. */
typedef int probe_function(void *, void *, void *, void *);

struct probe {
    probe_function *function;
    void *arguments[4];
};

enum side { BEGIN, END, SIDES };

struct trial {
    struct papifast_block counts; /* These calls are not the program's, so they are counted here. */
    int number;
    unsigned events;
    bool in_fortran;
    struct probe probes[SIDES][PAPIFAST_CALLS];
    long long values[SIDES][PAPIFAST_MAX_EVENTS], cycles;
    int fortran_status[SIDES];
    int64_t rounds[PAPIFAST_MAX_EVENTS][ROUNDS]; /* Each event's in rising order. */
    int64_t table[SIDES][PAPIFAST_CALLS][PAPIFAST_MAX_EVENTS];
};

ALWAYS_INLINE int make(const struct probe *probe) {
    void *const *arguments = probe->arguments;
    return probe->function(arguments[0], arguments[1], arguments[2], arguments[3]);
}

NOINLINE static bool call_both(struct trial *trial, const struct probe *begin,
                               const struct probe *end) {
    int status = make(begin);
    status |= make(end);
    return (trial->in_fortran ? trial->fortran_status[BEGIN] | trial->fortran_status[END]
                              : status) == PAPI_OK;
}

static bool call_one(struct trial *trial, enum papifast_call call) {
    int status = make(&trial->probes[BEGIN][call]);
    return (trial->in_fortran ? trial->fortran_status[BEGIN] : status) == PAPI_OK;
}

/* Fortran passes the set by reference, and takes the status as one more argument. */
static void aim(struct trial *trial, enum papifast_call call, void *function) {
    for (unsigned side = 0; side < SIDES; side++) {
        struct probe *probe = &trial->probes[side][call];
        void **argument = probe->arguments;
        probe->function = (probe_function *)function;
        *argument++ = trial->in_fortran ? (void *)&trial->number : (void *)(intptr_t)trial->number;
        if (call_gives_values(call))
            *argument++ = trial->values[side];
        if (call == PAPIFAST_CALL_READ_TS)
            *argument++ = &trial->cycles;
        *argument = &trial->fortran_status[side];
    }
}

/* A program that starts through PAPI's Fortran bindings counts those in its regions too. */
static void choose_functions(struct trial *trial, const struct papi_calls *way,
                             const void *caller) {
    enum { LONGEST_BINDING = 64 };
    void *bindings[PAPIFAST_CALLS] = {
#define CALL(name, NAME, parameters, arguments)                                                    \
    [PAPIFAST_CALL_##NAME] = papi_function(&served.papi, "papif_" #name "_"),
#include "attach/calls.def"
    };
    trial->in_fortran =
        (uintptr_t)caller - (uintptr_t)bindings[PAPIFAST_CALL_START] < LONGEST_BINDING;
    for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
        trial->in_fortran &= bindings[call] != NULL;
#define CALL(name, NAME, parameters, arguments)                                                    \
    aim(trial, PAPIFAST_CALL_##NAME,                                                               \
        trial->in_fortran ? bindings[PAPIFAST_CALL_##NAME] : (void *)way->name);
#include "attach/calls.def"
}

/* The set runs before and after. */
static bool measure(struct trial *trial, enum papifast_call begin, enum papifast_call end,
                    int64_t *medians) {
    for (unsigned round = 0; round < ROUNDS; round++) {
        memset(trial->values[END], 0, sizeof trial->values[END]);
        if ((begin == PAPIFAST_CALL_START && !call_one(trial, PAPIFAST_CALL_STOP)) ||
            !call_both(trial, &trial->probes[BEGIN][begin], &trial->probes[END][end]))
            return false;
        for (unsigned event = 0; event < trial->events; event++) {
            uint64_t base = call_keeps_counts(begin) ? (uint64_t)trial->values[BEGIN][event] : 0;
            int64_t count = (int64_t)((uint64_t)trial->values[END][event] - base);
            int64_t *place = &trial->rounds[event][round];
            for (; place > trial->rounds[event] && place[-1] > count; place--)
                place[0] = place[-1];
            *place = count;
        }
        if (end == PAPIFAST_CALL_STOP && !call_one(trial, PAPIFAST_CALL_START))
            return false;
    }
    for (unsigned event = 0; event < trial->events; event++)
        medians[event] = trial->rounds[event][ROUNDS / 2];
    return true;
}

/* A region counts the end of one call and the beginning of the next, so it is enough to pair each
 * function with a read. */
static bool measure_all(struct trial *trial) {
    int64_t(*as_begin)[PAPIFAST_MAX_EVENTS] = trial->table[BEGIN];
    int64_t(*as_end)[PAPIFAST_MAX_EVENTS] = trial->table[END];
    for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
        if (call != PAPIFAST_CALL_STOP && !measure(trial, call, PAPIFAST_CALL_READ, as_begin[call]))
            return false;
    for (unsigned call = 0; call < PAPIFAST_CALLS; call++) {
        if (!call_gives_values(call) || call == PAPIFAST_CALL_READ)
            continue;
        if (!measure(trial, PAPIFAST_CALL_READ, call, as_end[call]))
            return false;
        for (unsigned event = 0; event < trial->events; event++)
            as_end[call][event] -= as_begin[PAPIFAST_CALL_READ][event];
    }
    return true;
}

/* More calls would bring a handler more overflows, skew the estimates of a multiplexed set, or do
 * something unknown in another component. An attached set does not count them. */
static bool is_plain(int number) {
    const struct papi_calls *papi = &served.papi.own;
    int state = 0, index = papi->get_eventset_component(number);
    const PAPI_component_info_t *component = index < 0 ? NULL : papi->get_component_info(index);
    return component && strcmp(component->name, "perf_event") == 0 &&
           papi->state(number, &state) == PAPI_OK && !(state & ~(PAPI_RUNNING | PAPI_STOPPED));
}

/* Half of the words are kept for regions. */
static int64_t *reserve_table(struct papifast_live_set *set) {
    set->overhead = (uint16_t)regions_reserve(
        stats_thread.block, (size_t)set->events * 2 * PAPIFAST_CALLS, PAPIFAST_REGION_WORDS / 2);
    return set->overhead ? &stats_thread.block->region_words[set->overhead] : NULL;
}

/* A handler's calls would go unrecorded meanwhile, and its longjmp would leave it so. And a read is
 * a cancellation point, which a start is not. */
static void run(struct trial *trial, struct papifast_live_set *set) {
    struct stats_thread *thread = &stats_thread;
    sigset_t signals;
    system_block_signals(&signals);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    uint64_t slow_ticks = thread->slow_ticks;
    thread->slow_ticks = PAPIFAST_TICKS_LIMIT;
    thread->counts = &trial->counts;
    int64_t *table = measure_all(trial) ? reserve_table(set) : NULL;
    call_one(trial, PAPIFAST_CALL_STOP);
    thread->counts = thread->block;
    thread->slow_ticks = slow_ticks;
    pthread_setcancelstate(cancel_state, NULL);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    for (size_t row = 0; table && row < 2 * (size_t)PAPIFAST_CALLS; row++)
        memcpy(table + row * trial->events,
               trial->table[row / PAPIFAST_CALLS][row % PAPIFAST_CALLS],
               trial->events * sizeof *table);
}

bool overhead_calibrate(struct papifast_live_set *set, int number, const struct papi_calls *way,
                        const void *caller) {
    set->calibrated = true;
    if (!way || stats_thread.counts != stats_thread.block || !is_plain(number))
        return false;
    int saved_errno = errno;
    struct trial *trial = system_allocate(sizeof *trial, PROT_READ | PROT_WRITE);
    if (trial) {
        trial->number = number;
        trial->events = set->events;
        choose_functions(trial, way, caller);
        run(trial, set);
        munmap(trial, sizeof *trial);
    }
    errno = saved_errno;
    return trial != NULL;
}
