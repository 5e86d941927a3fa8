/* sequence [-f FEATURES] [-q QUANTUM] [-l] [-r] [-v] SEED STEPS EVENT...
 *
 * Makes seeded random PAPI calls, legal and illegal, on several sets, and prints every result.
 * The transcript must be the same with and without papifast. A step of many calls prints a digest
 * of their results, or with -v each of them.
 *
 * On the simulated PMU counts are exact. Elsewhere, work comes in quanta that dwarf the calls' own
 * cost, and counts are printed in whole quanta: page faults, or with -l instructions of a loop.
 * -r puts stock PAPI on its read() path. FEATURES are letters. This file alone has:
 *   e edit sets        h calls through a handle        t a second thread
 * and sequence/ adds:
 *   a all other calls on a set   d domains   m multiplexing   o attach and inherit
 *   v overflow and profil        b bursts on up to eight sets     f Fortran's entries
 *   u unregistering              c the rate calls
 * and, for the simulator only:
 *   s scheduling   g signal handlers   k forks   K clones that run no fork handler
 */
#define _GNU_SOURCE
#include "sequence/sequence.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { UNTOUCHED_ERRNO = 4242, UNTOUCHED_QUANTA = -7, NO_SUCH_SET = 1000000, MAX_OPERATIONS = 128 };

struct slot slots[MAX_SETS];
int slot_count;
_Thread_local int thread;
bool near_end, hindered;
const struct route *papi;
struct slot *slot;
int set;
long long values[MAX_VALUES];

static const char *features = "";
static long long quantum = 1;
static bool work_in_loop, verbose;
static uint64_t random_state, digest;
static int codes[MAX_VALUES], code_count;
static struct slot *favourite = slots, *followed;
static long steps, step, calls_made;

static const struct operation *operations[MAX_OPERATIONS];
static int operation_count;

static struct way_in {
    const char *name;
    char feature;
    struct route route;
} ways[8] = {{"import", ' ', IMPORTED_ROUTE}}, *way = ways;
static int way_count = 1;

/* Successful calls on hot sets, and those of them that took rdpmc and no system call. */
static struct share { long calls, served; } hot_reads, hot_controls;

void offer_operations(const struct operation *table, int count) {
    REQUIRE(operation_count + count <= MAX_OPERATIONS);
    for (int i = 0; i < count; i++)
        operations[operation_count++] = &table[i];
}

void offer_route(const char *name, char feature, const struct route *route) {
    REQUIRE(way_count < LENGTH(ways));
    ways[way_count++] = (struct way_in){name, feature, *route};
}

unsigned below(unsigned limit) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (unsigned)(random_state >> 33) % limit;
}

bool one_in(unsigned odds) {
    return below(odds) == 0;
}

bool enabled(char feature) {
    return feature == ' ' || strchr(features, feature);
}

int any_event(void) {
    return one_in(40) ? PAPI_PRESET_MASK | 0x7f : codes[below(code_count)];
}

bool pick_member(int *code) {
    if (set != slot->set || slot->member_count == 0)
        return false; /* Stock PAPI can crash on an empty set. */
    *code = one_in(10) ? any_event() : slot->members[below(slot->member_count)];
    /* Stock PAPI corrupts a set from which a user-defined event is removed. */
    return (*code & PAPI_UE_MASK) != PAPI_UE_MASK;
}

void choose_slot(struct slot *chosen) {
    slot = chosen;
    set = slot->set;
    slot->unusual |= slot->maker != thread;
}

void follow_up(struct slot *chosen) {
    favourite = followed = chosen;
}

/* Two instructions a turn, one of them a branch. */
static void spin(long turns) {
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
}

void some_work(void) {
    if (simpmu)
        simpmu->work(one_in(60) ? 1ULL << 41 : 1 + below(5000));
    else if (work_in_loop)
        spin(quantum * (1 + below(2)));
    else
        touch_pages(quantum * (1 + below(2)));
}

static long long in_quanta(long long count) {
    return quantum == 1 ? count : (count + (count < 0 ? -quantum : quantum) / 2) / quantum;
}

static void print_counts(const long long *counts, int count) {
    for (int i = 0; i < count; i++)
        printf(" %lld", in_quanta(counts[i]));
    putchar('\n');
}

void note(int status, const long long *counts, int count) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    digest = (digest + status + 1) * odd;
    for (int i = 0; i < count; i++)
        digest = ((digest ^ digest >> 32) + in_quanta(counts[i])) * odd;
    if (!verbose)
        return;
    int saved_errno = errno;
    printf("    set %d = %d", set, status);
    print_counts(counts, count);
    errno = saved_errno;
}

static int read_with_stamp(long long *into) {
    long long before = PAPI_get_real_cyc(), stamp = -1;
    int status = papi->read_ts(set, into, &stamp);
    REQUIRE(status == PAPI_OK ? before <= stamp && stamp <= PAPI_get_real_cyc() : stamp == -1);
    return status;
}

static int dispatch(enum call which, long long *into) {
    calls_made++;
    switch (which) {
    case START:
        return papi->start(set);
    case STOP:
        return papi->stop(set, into);
    case READ:
        return papi->read(set, into);
    case READ_TS:
        return read_with_stamp(into);
    case ACCUM:
        return papi->accum(set, into);
    default:
        return papi->reset(set);
    }
}

static int dispatch_hot(enum call which, long long *into) {
    struct simpmu_calls before = simpmu->calls();
    int status = dispatch(which, into);
    struct simpmu_calls after = simpmu->calls();
    struct share *share = which == READ || which == READ_TS ? &hot_reads : &hot_controls;
    if (status == PAPI_OK) {
        share->calls++;
        share->served +=
            after.rdpmcs > before.rdpmcs && system_calls_in(&after) == system_calls_in(&before);
    }
    return status;
}

static bool is_attached_and_running(void) {
    const int both = PAPI_ATTACHED | PAPI_RUNNING;
    int state = 0;
    return slot->ever_attached && PAPI_state(set, &state) == PAPI_OK && (state & both) == both;
}

/* Beside another running set, which may count the same thread, a stop has to free the counters. */
static bool is_hot(void) {
    for (const struct slot *other = slots; other < slots + slot_count; other++)
        if (other != slot && other->running)
            return false;
    return !hindered && !slot->unusual && slot->streak >= STARTS_TO_HEAT;
}

/* A set that has lost its counters can never be stopped, and its thread can start no other. */
static void end_soon_if_stuck(int stop_status) {
    enum { LAST_STEPS = 75 };
    if (stop_status == PAPI_ESYS && steps > step + LAST_STEPS)
        steps = step + LAST_STEPS;
}

int call(enum call which, long long *into) {
    if (which == START && is_attached_and_running())
        return 1; /* Stock PAPI allows it, and then has the set both running and stopped. */
    bool hot = simpmu && (slot->running || which == START) && is_hot();
    int status = hot ? dispatch_hot(which, into) : dispatch(which, into);
    if (which == START && status == PAPI_ECNFLCT)
        after_edit(status);
    if (which == STOP)
        end_soon_if_stuck(status);
    if (status == PAPI_OK && which == STOP)
        slot->running = false;
    if (status == PAPI_OK && which == START) {
        slot->running = true;
        slot->starts++;
        favourite = slot;
        for (struct slot *other = slots; other < slots + slot_count; other++)
            other->streak = other == slot ? other->streak + 1 : 0;
    }
    return status;
}

int noted_call(enum call which) {
    long long counts[MAX_VALUES];
    memset(counts, 0, slot->member_count * sizeof *counts);
    int status = call(which, counts);
    note(status, counts, which == START || which == RESET ? 0 : slot->member_count);
    return status;
}

void stop_all(void) {
    struct slot *chosen = slot;
    for (struct slot *each = slots; each < slots + slot_count; each++) {
        if (each->running) {
            choose_slot(each);
            noted_call(STOP);
        }
    }
    choose_slot(chosen);
}

/* After a conflict, stock PAPI may go on using descriptors that it has closed. The cleanup of a
 * set with an overflow handler can fail too, and then the set is given up. */
int after_edit(int status) {
    calls_made++;
    if (status == PAPI_ECNFLCT && PAPI_cleanup_eventset(set) != PAPI_OK)
        *slot = (struct slot){.set = PAPI_NULL};
    slot->starts = slot->streak = 0;
    slot->member_count = MAX_VALUES;
    if (PAPI_list_events(slot->set, slot->members, &slot->member_count) != PAPI_OK)
        slot->member_count = 0;
    return status;
}

void forget_destroyed_sets(void) {
    for (struct slot *each = slots; each < slots + slot_count; each++)
        if (each->destroyed)
            *each = (struct slot){.set = PAPI_NULL};
}

int renew(void) {
    end_soon_if_stuck(papi->stop(slot->set, NULL));
    papi->cleanup_eventset(slot->set);
    papi->destroy_eventset(&slot->set);
    *slot = (struct slot){.set = PAPI_NULL, .maker = thread};
    int status = papi->create_eventset(&slot->set);
    set = slot->set;
    for (struct slot *other = slots; other < slots + slot_count; other++)
        if (other != slot && other->set == set)
            *other = (struct slot){.set = PAPI_NULL};
    return status;
}

static int do_add(void) {
    return slot->member_count < MAX_VALUES ? after_edit(PAPI_add_event(set, any_event())) : 0;
}

int replace(unsigned most_events, bool multiplexed) {
    int status = renew();
    PAPI_assign_eventset_component(set, 0);
    slot->unusual = multiplexed && PAPI_set_multiplex(set) == PAPI_OK;
    for (unsigned i = 1 + below(most_events); i > 0; i--)
        do_add();
    return status;
}

static int do_replace(void) {
    bool multiplexed = enabled('m') && one_in(3);
    return replace(multiplexed ? 12 : 4, multiplexed);
}

static int do_remove(void) {
    int code;
    return pick_member(&code) ? after_edit(PAPI_remove_event(set, code)) : 0;
}

static int do_cleanup(void) {
    return after_edit(papi->cleanup_eventset(set));
}

static int do_destroy(void) {
    int stale = set;
    int status = papi->destroy_eventset(&stale);
    slot->destroyed |= status == PAPI_OK;
    return status;
}

static int do_work(void) {
    some_work();
    return 0;
}

static long long *values_or_null(void) {
    return one_in(25) ? NULL : values;
}

static int do_start(void) {
    return call(START, NULL);
}

static int do_stop(void) {
    return call(STOP, values_or_null());
}

static int do_read(void) {
    return call(READ, values_or_null());
}

static int do_read_ts(void) {
    return call(READ_TS, values_or_null());
}

static int do_accum(void) {
    return call(ACCUM, values_or_null());
}

static int do_reset(void) {
    return call(RESET, NULL);
}

/* Enough calls for papifast to find the set hot, whichever way they come in. */
static int do_many_reads(void) {
    int status = 0;
    for (int i = way != ways && simpmu && one_in(30) ? 5000 : 40; i > 0; i--)
        status = call(READ, values);
    return status;
}

static int do_many_regions(void) {
    int status = call(STOP, values);
    for (int i = 0; i < 20; i++) {
        call(START, NULL);
        status = call(STOP, values);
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

OFFER(OPERATION(work, 30, ' '), OPERATION(start, 36, ' '), OPERATION(stop, 12, ' '),
      OPERATION(read, 30, ' '), OPERATION(read_ts, 8, ' '), OPERATION(accum, 12, ' '),
      OPERATION(reset, 10, ' '), OPERATION(many_reads, 5, ' '), OPERATION(many_regions, 3, ' '),
      OPERATION(state, 4, ' '), OPERATION(write, 1, ' '), OPERATION(query, 2, ' '),
      OPERATION(replace, 3, ' '), OPERATION(add, 6, 'e'), OPERATION(remove, 5, 'e'),
      OPERATION(cleanup, 1, 'e'), OPERATION(destroy, 1, 'e'))

static const struct operation *choose_operation(bool by_weight) {
    const struct operation *operation;
    do
        operation = operations[below(operation_count)];
    while (!enabled(operation->feature) || (by_weight && below(50) >= operation->weight));
    return operation;
}

static void choose_arguments(void) {
    if (one_in(60))
        favourite = &slots[below(slot_count)];
    choose_slot(one_in(12) ? &slots[below(slot_count)] : favourite);
    if (one_in(50))
        set = one_in(2) ? PAPI_NULL : NO_SUCH_SET;
    bool direct = !one_in(3);
    do
        way = direct ? ways : &ways[below(way_count)];
    while (!enabled(way->feature));
    papi = &way->route;
}

void perform_step(const char *who, const struct operation *operation) {
    for (int i = 0; i < MAX_VALUES; i++)
        values[i] = UNTOUCHED_QUANTA * quantum;
    if (simpmu)
        simpmu->work(below(10));
    if (simpmu && enabled('s') && one_in(3)) {
        simpmu->work_late(below(100));
        int after = (int)below(3);
        int reschedules = one_in(20) ? 1000 : (int)below(3);
        simpmu->interrupt((struct simpmu_interruption){after, reschedules, 0});
    }
    long calls_before = calls_made;
    digest = 0;
    errno = UNTOUCHED_ERRNO;
    int status = operation->perform();
    int error = errno;
    if (simpmu) {
        simpmu->interrupt((struct simpmu_interruption){0});
        simpmu->work(0);
    }

    calls_made += calls_made == calls_before && operation->perform != do_work;

    printf("%s %s %s(%d) = %d", who, way->name, operation->name, set, status);
    if (error != UNTOUCHED_ERRNO)
        printf(" errno %d", error);
    if (digest)
        printf(" digest %llx", (unsigned long long)digest);
    int shown = MAX_VALUES;
    while (shown > 0 && values[shown - 1] == UNTOUCHED_QUANTA * quantum)
        shown--;
    print_counts(values, shown);
}

static sem_t turn[2];
static void (*pending_errand)(void);

static void await_turn(void) {
    for (;;) {
        REQUIRE(sem_wait(&turn[thread]) == 0);
        void (*errand)(void) = pending_errand;
        if (!errand)
            return;
        pending_errand = NULL;
        errand();
        sem_post(&turn[!thread]);
    }
}

static void hand_over(void) {
    sem_post(&turn[!thread]);
    await_turn();
}

void on_other_thread(void (*errand)(void)) {
    pending_errand = errand;
    hand_over();
}

static void take_steps(void) {
    static bool second_leads;
    while (step < steps) {
        near_end = ++step > steps - steps / 20;
        choose_arguments();
        const struct operation *operation = choose_operation(!followed || one_in(2));
        followed = NULL;
        perform_step(thread ? "second" : "main", operation);
        second_leads ^= one_in(second_leads ? 30 : 120);
        if (enabled('t') && thread != (second_leads != one_in(followed ? 3 : 12)))
            hand_over();
    }
    sem_post(&turn[!thread]);
}

static void *second_thread(void *unused) {
    thread = 1;
    MUST(PAPI_register_thread());
    hand_over();
    take_steps();
    return unused;
}

static void run_steps(void) {
    pthread_t second;
    sem_init(&turn[0], 0, 0);
    sem_init(&turn[1], 0, 0);
    REQUIRE(pthread_create(&second, NULL, second_thread, NULL) == 0);
    await_turn();
    take_steps();
    pthread_join(second, NULL);
}

static bool has_feature(char feature) {
    bool found = strchr("ht", feature);
    for (int i = 0; i < operation_count; i++)
        found |= operations[i]->feature == feature;
    for (int i = 0; i < way_count; i++)
        found |= ways[i].feature == feature;
    return found && (simpmu || !strchr("sgkK", feature));
}

static int usage(void) {
    fputs("usage: sequence [-f FEATURES] [-q QUANTUM] [-l] [-r] [-v] SEED STEPS EVENT...\n",
          stderr);
    return 2;
}

int main(int argc, char **argv) {
    bool by_read = false;
    for (int option; (option = getopt(argc, argv, "f:q:lrv")) != -1;) {
        if (option == 'f')
            features = optarg;
        else if (option == 'q')
            quantum = strtoll(optarg, NULL, 0);
        else if (option == 'l')
            work_in_loop = true;
        else if (option == 'r')
            by_read = true;
        else if (option == 'v')
            verbose = true;
        else
            return usage();
    }
    code_count = argc - optind - 2;
    if (code_count < 1 || code_count > MAX_VALUES || quantum < 1)
        return usage();
    for (const char *feature = features; *feature; feature++)
        if (!has_feature(*feature))
            return usage();
    steps = strtol(argv[optind + 1], NULL, 0);
    slot_count = enabled('b') ? MAX_SETS : 3;
    if (simpmu)
        simpmu->hurry();
    random_state = strtoull(argv[optind], NULL, 0);

    initialise(PAPI_library_init);
    if (by_read)
        ((PAPI_component_info_t *)PAPI_get_component_info(0))->fast_counter_read = 0;
    MUST(PAPI_thread_init(pthread_self));
    MUST(PAPI_multiplex_init());
    if (enabled('h')) {
        struct route handle = route_by_handle(handle_of(PAPI_library_init));
        offer_route("handle", 'h', &handle);
    }
    for (int i = 0; i < code_count; i++)
        MUST(PAPI_event_name_to_code(argv[optind + 2 + i], &codes[i]));

    papi = &way->route;
    for (slot = slots; slot < slots + slot_count; slot++)
        slot->set = PAPI_NULL;
    for (slot = slots; slot < slots + slot_count; slot++)
        MUST(do_replace());

    watch_calls();
    run_steps();
    report_calls("sequence");
    fact("sequence.steps", step);
    fact("sequence.calls", calls_made);
    fact("hot_reads.calls", hot_reads.calls);
    fact("hot_reads.served", hot_reads.served);
    fact("hot_controls.calls", hot_controls.calls);
    fact("hot_controls.served", hot_controls.served);
    puts("end");
    return 0;
}
