/* sequence [-f FEATURES] [-q QUANTUM] [-l] [-r] [-v] SEED STEPS EVENT...
 *
 * Makes seeded random PAPI calls, legal and illegal, on several sets, and prints every result.
 * The transcript must be the same with and without papifast. A step of many calls prints a digest
 * of their results, or with -v each of them.
 *
 * On the simulated PMU counts are exact. Elsewhere, work comes in quanta that dwarf the calls' own
 * cost, and counts are printed in whole quanta: page faults, or with -l instructions of a loop.
 * -r puts stock PAPI on its read() path. FEATURES are letters. With sequence/calls.c and edits.c:
 *   e edit sets        h calls through a handle        t a second thread
 * The rest of sequence/ adds:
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
struct slot *favourite = slots;
long calls_made;

static const char *features = "";
static long long quantum = 1;
static bool work_in_loop, verbose;
static uint64_t random_state, digest;
static int codes[MAX_VALUES], code_count;
static struct slot *followed;
static long steps, step;

static const struct operation *operations[MAX_OPERATIONS];
static int operation_count;

static struct way_in {
    const char *name;
    char feature;
    struct route route;
} ways[8] = {{"import", ' ', IMPORTED_ROUTE}}, *way = ways;
static int way_count = 1;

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

bool comes_by_import(void) {
    return way == ways;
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

/* A set that has lost its counters can never be stopped, and its thread can start no other. */
void end_soon_if_stuck(int stop_status) {
    enum { LAST_STEPS = 75 };
    if (stop_status == PAPI_ESYS && steps > step + LAST_STEPS)
        steps = step + LAST_STEPS;
}

static int do_work(void) {
    some_work();
    return 0;
}

OFFER(OPERATION(work, 30, ' '))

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
        MUST(replace_at_random());

    watch_calls();
    run_steps();
    report_calls("sequence");
    fact("sequence.steps", step);
    fact("sequence.calls", calls_made);
    report_hot_calls();
    puts("end");
    return 0;
}
