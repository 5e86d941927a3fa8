/* sequence [-f FEATURES] [-q QUANTUM] [-l] [-r] SEED STEPS EVENT...
 *
 * Makes seeded random PAPI calls, legal and illegal, on several sets, and prints every result.
 * The transcript must be the same with and without papifast.
 *
 * On the simulated PMU counts are exact. Elsewhere, work comes in quanta that dwarf the calls' own
 * cost, and counts are printed in whole quanta: page faults, or with -l instructions of a loop.
 * -r puts stock PAPI on its read() path. FEATURES are letters:
 *   e edit sets   d domains   m multiplexing   h calls through a handle   t a second thread
 *   o attach and inherit      v overflow       s scheduling, on the simulator
 */
#define _GNU_SOURCE
#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SETS = 3, MAX_VALUES = 64, UNTOUCHED_ERRNO = 4242, UNTOUCHED_QUANTA = -7 };

static const char *features = "";
static long long quantum = 1;
static bool work_in_loop;
static uint64_t random_state;
static int codes[MAX_VALUES], code_count;
static int sets[SETS], favourite;
static bool near_end;
static struct route routes[2] = {IMPORTED_ROUTE};

/* The arguments and results of the current step. */
static const struct route *papi;
static int set, *slot;
static long long values[MAX_VALUES];

static unsigned below(unsigned limit) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(random_state >> 33) % limit;
}

static bool one_in(unsigned odds) {
    return below(odds) == 0;
}

static bool enabled(char feature) {
    return feature == ' ' || strchr(features, feature);
}

static int any_event(void) {
    return one_in(40) ? PAPI_PRESET_MASK | 0x7f : codes[below(code_count)];
}

static long long *values_or_null(void) {
    return one_in(25) ? NULL : values;
}

/* Two instructions a turn, one of them a branch. */
static void spin(long turns) {
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
}

static int do_work(void) {
    if (simpmu)
        simpmu->work(one_in(60) ? 1ULL << 41 : 1 + below(5000));
    else if (work_in_loop)
        spin(quantum * (1 + below(2)));
    else
        touch_pages(quantum * (1 + below(2)));
    return 0;
}

static bool is_in_state(int which, int bits) {
    int state = 0;
    return PAPI_state(which, &state) == PAPI_OK && (state & bits) == bits;
}

static int do_start(void) {
    if (is_in_state(set, PAPI_ATTACHED | PAPI_RUNNING))
        return 1; /* Stock PAPI allows it, and then has the set both running and stopped. */
    int status = papi->start(set);
    if (status == PAPI_OK)
        favourite = (int)(slot - sets);
    return status;
}

static int do_stop(void) {
    return papi->stop(set, values_or_null());
}

static int do_read(void) {
    return papi->read(set, values_or_null());
}

static int do_read_ts(void) {
    long long before = PAPI_get_real_cyc(), stamp = -1;
    int status = papi->read_ts(set, values_or_null(), &stamp);
    REQUIRE(status == PAPI_OK ? before <= stamp && stamp <= PAPI_get_real_cyc() : stamp == -1);
    return status;
}

static int do_accum(void) {
    return papi->accum(set, values_or_null());
}

static int do_reset(void) {
    return papi->reset(set);
}

/* Enough calls for papifast to find the set hot, whether or not they pass through its wrappers. */
static int do_many_reads(void) {
    int status = 0;
    for (int i = papi != routes && simpmu && one_in(6) ? 5000 : 40; i > 0; i--)
        status = papi->read(set, values);
    return status;
}

static int do_many_regions(void) {
    int status = papi->stop(set, values);
    for (int i = 0; i < 20; i++) {
        papi->start(set);
        status = papi->stop(set, values);
    }
    return status;
}

static int do_state(void) {
    int state = 0;
    int status = PAPI_state(set, &state);
    return status < 0 ? status : state;
}

static int do_write(void) {
    return PAPI_write(set, values);
}

static int do_query(void) {
    return PAPI_query_event(any_event());
}

/* After a conflict, stock PAPI may go on using descriptors that it has closed. */
static int after_edit(int status) {
    if (status == PAPI_ECNFLCT)
        PAPI_cleanup_eventset(set);
    return status;
}

static int do_add(void) {
    return PAPI_num_events(set) < MAX_VALUES ? after_edit(PAPI_add_event(set, any_event())) : 0;
}

static int do_remove(void) {
    int members[MAX_VALUES], count = MAX_VALUES;
    if (PAPI_list_events(set, members, &count) != PAPI_OK || count == 0)
        return 0; /* Stock PAPI can crash on an empty set. */
    int code = one_in(10) ? any_event() : members[below(count)];
    /* Stock PAPI corrupts a set from which a user-defined event is removed. */
    return (code & PAPI_UE_MASK) == PAPI_UE_MASK ? 0 : after_edit(PAPI_remove_event(set, code));
}

static int do_cleanup(void) {
    return papi->cleanup_eventset(set);
}

static int do_destroy(void) {
    int stale = set;
    return papi->destroy_eventset(&stale);
}

static int do_multiplex(void) {
    return PAPI_set_multiplex(set);
}

static int do_replace(void) {
    papi->stop(*slot, NULL);
    papi->cleanup_eventset(*slot);
    papi->destroy_eventset(slot);
    *slot = PAPI_NULL;
    int status = papi->create_eventset(slot);
    for (int i = 0; i < SETS; i++)
        if (&sets[i] != slot && sets[i] == *slot)
            sets[i] = PAPI_NULL;
    set = *slot;
    PAPI_assign_eventset_component(set, 0);
    bool multiplexed = enabled('m') && one_in(3) && do_multiplex() == PAPI_OK;
    for (unsigned i = 1 + below(multiplexed ? 12 : 4); i > 0; i--)
        do_add();
    return status;
}

static int do_domain(void) {
    static const int domains[] = {PAPI_DOM_USER, PAPI_DOM_KERNEL, PAPI_DOM_ALL};
    PAPI_option_t option = {.domain = {.eventset = set, .domain = domains[below(3)]}};
    return PAPI_set_opt(PAPI_DOMAIN, &option);
}

static int do_inherit(void) {
    PAPI_option_t option = {.inherit = {set, one_in(2) ? PAPI_INHERIT_ALL : PAPI_INHERIT_NONE}};
    /* Stock PAPI goes on to use descriptors and pages of the old kind if it has any. */
    return PAPI_num_events(set) == 0 ? PAPI_set_opt(PAPI_INHERIT, &option) : 0;
}

static int do_attach(void) {
    return one_in(2) ? PAPI_attach(set, getpid()) : PAPI_detach(set);
}

static void ignore_overflow(int overflowed, void *address, long long vector, void *context) {
    (void)overflowed, (void)address, (void)vector, (void)context;
}

static int do_overflow(void) {
    int first, count = 1;
    if (PAPI_list_events(set, &first, &count) != PAPI_OK || count == 0)
        return 0;
    return PAPI_overflow(set, first, one_in(2) ? 2000000000 : 0, 0, ignore_overflow);
}

static int do_reschedule(void) {
    simpmu->reschedule();
    return 0;
}

static int do_rotate(void) {
    simpmu->rotate();
    return 0;
}

static int do_change_core(void) {
    simpmu->visit_other_core(one_in(4));
    return 0;
}

/* A running set that loses its counters can never be stopped, so that is left for the end. */
static int do_steal(void) {
    for (int i = 0; i < SETS && !near_end; i++)
        if (is_in_state(sets[i], PAPI_RUNNING))
            return 0;
    simpmu->steal(1 + (int)below(6));
    if (!near_end || one_in(2))
        simpmu->steal(0);
    return 1;
}

static const struct operation {
    const char *name;
    int (*perform)(void);
    unsigned weight;
    char feature;
} operations[] = {
#define OPERATION(name, weight, feature)                                                           \
    { #name, do_##name, weight, feature }
    OPERATION(work, 30, ' '),       OPERATION(start, 36, ' '),     OPERATION(stop, 12, ' '),
    OPERATION(read, 30, ' '),       OPERATION(read_ts, 8, ' '),    OPERATION(accum, 12, ' '),
    OPERATION(reset, 10, ' '),      OPERATION(many_reads, 5, ' '), OPERATION(many_regions, 3, ' '),
    OPERATION(state, 4, ' '),       OPERATION(write, 1, ' '),      OPERATION(query, 2, ' '),
    OPERATION(replace, 3, ' '),     OPERATION(add, 6, 'e'),        OPERATION(remove, 5, 'e'),
    OPERATION(cleanup, 1, 'e'),     OPERATION(destroy, 1, 'e'),    OPERATION(domain, 3, 'd'),
    OPERATION(multiplex, 1, 'm'),   OPERATION(inherit, 4, 'o'),    OPERATION(attach, 2, 'o'),
    OPERATION(overflow, 3, 'v'),    OPERATION(reschedule, 6, 's'), OPERATION(rotate, 10, 's'),
    OPERATION(change_core, 3, 's'), OPERATION(steal, 3, 's'),
#undef OPERATION
};

static const struct operation *operation;

static void choose_operation(void) {
    do
        operation = &operations[below(LENGTH(operations))];
    while (!enabled(operation->feature) || below(50) >= operation->weight);
}

static void choose_arguments(void) {
    if (one_in(60))
        favourite = (int)below(SETS);
    slot = &sets[one_in(12) ? (int)below(SETS) : favourite];
    set = !one_in(50) ? *slot : one_in(2) ? PAPI_NULL : 1000;
    papi = &routes[enabled('h') && one_in(3)];
    for (int i = 0; i < MAX_VALUES; i++)
        values[i] = UNTOUCHED_QUANTA * quantum;
}

static long long in_quanta(long long count) {
    return (count + (count < 0 ? -quantum : quantum) / 2) / quantum;
}

static void perform_step(const char *thread) {
    if (simpmu)
        simpmu->work(below(10));
    if (simpmu && enabled('s') && one_in(3)) {
        simpmu->work_late(below(100));
        int after = (int)below(3);
        int reschedules = one_in(20) ? 1000 : (int)below(3);
        simpmu->interrupt((struct simpmu_interruption){after, reschedules, 0});
    }
    errno = UNTOUCHED_ERRNO;
    int status = operation->perform();
    int error = errno;
    if (simpmu) {
        simpmu->interrupt((struct simpmu_interruption){0});
        simpmu->work(0);
    }

    printf("%s %s %s(%d) = %d", thread, papi == routes ? "import" : "handle", operation->name, set,
           status);
    if (error != UNTOUCHED_ERRNO)
        printf(" errno %d", error);
    int shown = MAX_VALUES;
    while (shown > 0 && values[shown - 1] == UNTOUCHED_QUANTA * quantum)
        shown--;
    for (int i = 0; i < shown; i++)
        printf(" %lld", quantum == 1 ? values[i] : in_quanta(values[i]));
    putchar('\n');
}

static sem_t step_ready, step_done;

static void *second_thread(void *unused) {
    MUST(PAPI_register_thread());
    for (;;) {
        sem_post(&step_done);
        sem_wait(&step_ready);
        if (!operation)
            return unused;
        perform_step("second");
    }
}

static void run_steps(long steps) {
    pthread_t second;
    sem_init(&step_ready, 0, 0);
    sem_init(&step_done, 0, 0);
    REQUIRE(pthread_create(&second, NULL, second_thread, NULL) == 0);
    sem_wait(&step_done);

    bool second_leads = false;
    for (long step = 0; step < steps; step++) {
        near_end = step > steps - steps / 20;
        second_leads ^= one_in(second_leads ? 30 : 120);
        choose_operation();
        choose_arguments();
        if (enabled('t') && second_leads != one_in(12)) {
            sem_post(&step_ready);
            sem_wait(&step_done);
        } else {
            perform_step("main");
        }
    }
    operation = NULL;
    sem_post(&step_ready);
    pthread_join(second, NULL);
}

static int usage(void) {
    fputs("usage: sequence [-f FEATURES] [-q QUANTUM] [-l] [-r] SEED STEPS EVENT...\n", stderr);
    return 2;
}

int main(int argc, char **argv) {
    bool by_read = false;
    for (int option; (option = getopt(argc, argv, "f:q:lr")) != -1;) {
        if (option == 'f')
            features = optarg;
        else if (option == 'q')
            quantum = strtoll(optarg, NULL, 0);
        else if (option == 'l')
            work_in_loop = true;
        else if (option == 'r')
            by_read = true;
        else
            return usage();
    }
    code_count = argc - optind - 2;
    if (code_count < 1 || code_count > MAX_VALUES || quantum < 1 || (enabled('s') && !simpmu))
        return usage();
    random_state = strtoull(argv[optind], NULL, 0);

    initialise(PAPI_library_init);
    if (by_read)
        ((PAPI_component_info_t *)PAPI_get_component_info(0))->fast_counter_read = 0;
    MUST(PAPI_thread_init(pthread_self));
    MUST(PAPI_multiplex_init());
    if (enabled('h'))
        routes[1] = route_by_handle(handle_of(PAPI_library_init));
    for (int i = 0; i < code_count; i++)
        MUST(PAPI_event_name_to_code(argv[optind + 2 + i], &codes[i]));

    papi = routes;
    for (slot = sets; slot < sets + SETS; slot++)
        *slot = PAPI_NULL;
    for (slot = sets; slot < sets + SETS; slot++)
        MUST(do_replace());

    watch_calls();
    run_steps(strtol(argv[optind + 1], NULL, 0));
    report_calls("sequence");
    puts("end");
    return 0;
}
