/* interleave [-p] [-u] [-m MOST] SHAPE CALL,... INTRUSION,...
 *
 * For each call and each intrusion, stops the owner of a set at every instruction of the call (or
 * at MOST, evenly spread), intrudes, and judges all that the two threads are told. With -p the
 * results need only be plausible: see model.h. With -u only the prelude comes there, and the rest
 * when the call next unblocks signals. Needs the simulator. */
#define _GNU_SOURCE
#include "../programs/harness.h"
#include "model.h"
#include "stepper.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RECORD = -1, REHEARSE = -2, MOST_PRINTED = 2, SECONDS_TO_HANG = 60 };

static const struct shape {
    const char *name;
    int events;
    bool two_sets;        /* In turn: the call is on the first, after a region of the second. */
    enum set_name victim; /* Of the intrusion. */
    enum set_name callee; /* The second is stopped, while the first runs. */
    bool multiplexed, inherited;
    bool new;  /* It has never been started. */
    bool cold; /* The same, after sets like it have died young. */
    int reads; /* Before the call, so that an intruding handler gives it its pages. */
} shapes[] =
    {
        {.name = "one", .events = 1},
        {.name = "pair", .events = 2},
        {.name = "three", .events = 3},
        {.name = "multiplexed", .events = 2, .multiplexed = true},
        {.name = "switch-to", .events = 2, .two_sets = true},
        {.name = "switch-from", .events = 2, .two_sets = true, .victim = SECOND},
        {.name = "beside", .events = 2, .two_sets = true, .callee = SECOND},
        {.name = "new", .events = 2, .new = true},
        {.name = "cold", .events = 2, .new = true, .cold = true},
        {.name = "warming", .events = 2, .new = true, .cold = true, .reads = 6},
        {.name = "inherited", .events = 2, .inherited = true},
},
  *shape;

enum manner { CALLS, CALLS_RIVAL, FORKS, JUMPS };

static void set_an_option(void), reset_the_victim(void), restart_the_victim(void);

/* The owner intrudes on itself from a signal handler. After a jump, the actor is the first to
 * call. */
static const struct intrusion {
    const char *name;
    enum manner manner;
    enum actor actor;
    enum action action;
    void (*prelude)(void); /* The other thread takes the lease back, for the handler to renew. */
} intrusions[] =
    {
        {"read", CALLS, OTHER, READ, NULL},
        {"accum", CALLS, OTHER, ACCUM, NULL},
        {"reset", CALLS, OTHER, RESET, NULL},
        {"stop", CALLS, OTHER, STOP, NULL},
        {"start", CALLS, OTHER, START, NULL},
        {"state", CALLS, OTHER, STATE, NULL},
        {"edit", CALLS, OTHER, EDIT, NULL},
        {"rival-start", CALLS_RIVAL, OTHER, START, NULL},
        {"rival-stop", CALLS_RIVAL, OTHER, STOP, NULL},
        {"handler-read", CALLS, OWNER, READ, NULL},
        {"rival-handler-read", CALLS_RIVAL, OWNER, READ, NULL},
        {"option-handler-read", CALLS, OWNER, READ, set_an_option},
        {"reset-handler-read", CALLS, OWNER, READ, reset_the_victim},
        {"restart-handler-read", CALLS, OWNER, READ, restart_the_victim},
        {"handler-reset", CALLS, OWNER, RESET, NULL},
        {"fork", FORKS, OTHER, READ, NULL},
        {"handler-fork", FORKS, OWNER, READ, NULL},
        {"jump", JUMPS, OTHER, STOP, NULL},
        {"jump-alone", JUMPS, OWNER, STOP, NULL},
},
  *intrusion;

static const int event_codes[MOST_EVENTS] = {PAPI_TOT_INS, PAPI_TOT_CYC, PAPI_BR_INS, PAPI_L1_DCM};
static long long rates[MOST_EVENTS];

static enum action call_action;
static bool plausible_suffices, waits_for_unlock;
static int sets[SETS];
static struct history *history; /* Shared with forked children. */
static long next_units;
static sigjmp_buf escape;

static struct {
    int instruction, length;
    bool arrived, acted, waited, failed;
} trial;

/* The main thread is the other one. The two take turns, so that a trial depends on no timing. */
static struct {
    sem_t other_may_run, owner_may_run;
    void (*errand)(void); /* NULL ends the trial. */
    struct step *step;
    bool owner_is_stopped, other_waits;
} turns;
static _Thread_local enum actor self = OTHER;

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0)
        continue;
}

/* Returns when the other thread has finished, or waits for a lock. */
static void let_other_run(void) {
    turns.other_waits = false;
    sem_post(&turns.other_may_run);
    await(&turns.owner_may_run);
}

static void on_other_thread(void (*errand)(void)) {
    turns.errand = errand;
    let_other_run();
}

/* papifast yields while it waits for a lock. */
int sched_yield(void) {
    if (self == OWNER) {
        REQUIRE(turns.other_waits);
        let_other_run();
        return 0;
    }
    if (!turns.owner_is_stopped) {
        fprintf(stderr, "a lock is still held after %s\n", stepper_describe(trial.instruction));
        _exit(1);
    }
    turns.other_waits = trial.waited = true;
    sem_post(&turns.owner_may_run);
    await(&turns.other_may_run);
    return 0;
}

static int call_papi(enum action action, int set, long long *values) {
    switch (action) {
    case START:
        return PAPI_start(set);
    case STOP:
        return PAPI_stop(set, values);
    case READ:
        return PAPI_read(set, values);
    case ACCUM:
        return PAPI_accum(set, values);
    case RESET:
        return PAPI_reset(set);
    case EDIT:
        return PAPI_add_event(set, event_codes[shape->events]);
    case WRITE:
        return PAPI_write(set, values);
    default: {
        int state = 0, status = PAPI_state(set, &state);
        *values = state & (PAPI_RUNNING | PAPI_STOPPED);
        return status;
    }
    }
}

static void note_counts(struct step *step, const long long *values) {
    for (int event = 0; event < shape->events; event++)
        step->counts[event] = step->action == STATE          ? values[0]
                              : values[event] % rates[event] ? -1
                                                             : values[event] / rates[event];
}

static void perform(void) {
    struct step *step = turns.step;
    long long values[MOST_EVENTS] = {0};
    step->status = call_papi(step->action, sets[step->set], values);
    note_counts(step, values);
}

static struct step *add_step(enum actor actor, enum action action, enum set_name set) {
    REQUIRE(history->length < MOST_STEPS);
    struct step *step = &history->steps[history->length++];
    *step = (struct step){.action = action, .set = set, .actor = actor};
    return step;
}

static void as(enum actor actor, void (*errand)(void)) {
    if (actor == OWNER)
        errand();
    else
        on_other_thread(errand);
}

static const struct step *make_call(enum actor actor, enum action action, enum set_name set) {
    turns.step = add_step(actor, action, set);
    as(actor, perform);
    return turns.step;
}

static void do_work(void) {
    add_step(OWNER, WORK, FIRST)->units = next_units;
    work(next_units);
    next_units *= 2;
}

static const struct step *make_region(enum set_name set) {
    make_call(OWNER, START, set);
    do_work();
    return make_call(OWNER, STOP, set);
}

static int create_set(void) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_assign_eventset_component(set, 0));
    if (shape->multiplexed)
        MUST(PAPI_set_multiplex(set));
    if (shape->inherited)
        MUST(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}));
    return set;
}

static int filled(int set) {
    for (int event = 0; event < shape->events; event++)
        MUST(PAPI_add_event(set, event_codes[event]));
    return set;
}

static void measure_one_unit(long long *values) {
    const struct route papi = IMPORTED_ROUTE;
    int set = filled(create_set());
    MUST(PAPI_start(set));
    work(1);
    MUST(PAPI_stop(set, values));
    discard(&papi, set);
}

/* The child reads the inherited set. Outside a signal handler, it also counts for itself. */
static void fork_and_read(void) {
    pid_t child = fork();
    if (child == 0) {
        turns.owner_is_stopped = false;
        perform();
        long long values[MOST_EVENTS] = {0};
        if (self == OTHER) {
            measure_one_unit(values);
            REQUIRE(memcmp(values, rates, sizeof rates) == 0);
        }
        _exit(0);
    }
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (status != 0)
        fprintf(stderr, "the child ended with status %#x\n", status);
    trial.failed |= status != 0;
}

/* It names no set, so papifast takes every lease back. */
static void set_an_option(void) {
    MUST(PAPI_set_opt(PAPI_DEF_ITIMER_NS, &(PAPI_option_t){.itimer.ns = 10000000}));
}

static void call_on_victim(enum action action) {
    turns.step = add_step(OTHER, action, shape->victim);
    perform();
}

static void reset_the_victim(void) {
    call_on_victim(RESET);
}

static void restart_the_victim(void) {
    call_on_victim(STOP);
    call_on_victim(START);
}

static void act(void) {
    trial.acted = true;
    if (intrusion->manner == JUMPS)
        siglongjmp(escape, 1);
    turns.step = add_step(intrusion->actor, intrusion->action,
                          intrusion->manner == CALLS_RIVAL ? RIVAL : shape->victim);
    as(intrusion->actor, intrusion->manner == FORKS ? fork_and_read : perform);
    if (!turns.other_waits)
        do_work();
}

static void intrude(void) {
    trial.arrived = true;
    do_work();
    turns.owner_is_stopped = true;
    if (intrusion->prelude)
        on_other_thread(intrusion->prelude);
    if (waits_for_unlock)
        stepper_go_on_to_unlock(act);
    else
        act();
}

static struct {
    int set, status;
    long long values[MOST_EVENTS];
} stepped;

static void stepped_call(void) {
    stepped.status = call_papi(call_action, stepped.set, stepped.values);
}

static void make_stepped_call(void) {
    history->call = history->length;
    /* A write to a stopped set changes nothing, but has PAPI brought up to date. */
    struct step *step = add_step(OWNER, call_action, call_action == WRITE ? SECOND : shape->callee);
    memset(&stepped, 0, sizeof stepped);
    stepped.set = sets[step->set];
    if (trial.instruction == REHEARSE) {
        stepped_call();
    } else if (trial.instruction == RECORD) {
        char name[64];
        snprintf(name, sizeof name, "%s.%s", action_names[call_action], intrusion->name);
        watch_calls();
        trial.length = stepper_record(stepped_call);
        report_calls(name);
    } else if (!sigsetjmp(escape, 1)) {
        stepper_interrupt(stepped_call, trial.instruction, intrude);
    }
    turns.owner_is_stopped = false;
    if (turns.other_waits)
        let_other_run();
    step->status = stepped.status;
    note_counts(step, stepped.values);
    history->call_end = history->length;
}

static void warm_up(void) {
    int rounds = shape->new ? 0 : 3;
    for (int round = 0; round < rounds; round++) {
        for (int set = FIRST; set <= (int)history->touched_last; set++) {
            MUST(PAPI_start(sets[set]));
            MUST(PAPI_stop(sets[set], NULL));
        }
    }
}

static void before_the_call(void) {
    for (int life = 0; shape->cold && life < 2; life++)
        measure_one_unit((long long[MOST_EVENTS]){0});
    sets[FIRST] = filled(create_set());
    if (shape->two_sets)
        sets[SECOND] = filled(create_set());
    if (intrusion->manner == CALLS_RIVAL) {
        filled(sets[RIVAL]);
        if (intrusion->action != START)
            make_call(OTHER, START, RIVAL);
    }
    warm_up();
    for (int set = FIRST; !shape->new &&set <= (int)history->touched_last; set++)
        make_region(set);
    do_work();
    if (call_action != START) {
        make_call(OWNER, START, FIRST);
        do_work();
        for (int i = 0; i < shape->reads; i++)
            MUST(PAPI_read(sets[FIRST], (long long[MOST_EVENTS]){0}));
    }
}

/* Nothing makes a call start over after a signal handler or a fork, and stock PAPI's does not. So a
 * handler's reset may miss the work that the handler itself did, and a stop may miss the reset.
 * Nor does a look from another thread: it may miss a call that has read its counters. */
static bool results_are_right(void) {
    bool only_looks = intrusion->action == READ || intrusion->action == STATE;
    if (!plausible_suffices && intrusion->actor == OTHER && !only_looks)
        return history_is_legal(history);
    long disregarded = 0;
    int first = call_action == STOP ? history->call - 1 : history->call;
    bool may_be_missed = intrusion->action == RESET ||
                         (call_action == STOP && intrusion->prelude == reset_the_victim);
    for (int i = first; may_be_missed && i < history->call_end; i++)
        disregarded |= history->steps[i].units;
    return history_is_plausible(history, disregarded);
}

/* The owner asks first, while its lease is as the intrusion left it. */
static void after_the_call(void) {
    for (enum actor actor = OWNER; actor <= OTHER; actor++) {
        do_work();
        for (int set = FIRST; set <= (int)history->touched_last; set++) {
            make_call(actor, READ, set);
            make_call(actor, STATE, set);
        }
    }
    for (int set = FIRST; set < SETS; set++)
        if (sets[set] != PAPI_NULL)
            make_call(set == RIVAL ? OTHER : OWNER, STOP, set);
    do_work();
    make_call(OTHER, READ, FIRST);
    make_region(FIRST);
    trial.failed |= !results_are_right();
}

/* The abandoned call may or may not have taken effect, but a stop must settle that. */
static void after_the_jump(void) {
    for (int set = FIRST; set <= (int)history->touched_last; set++) {
        trial.failed |= make_call(intrusion->actor, READ, set)->status != PAPI_OK;
        bool running = make_call(intrusion->actor, STATE, set)->counts[0] == PAPI_RUNNING;
        trial.failed |= call_action != START && call_action != STOP && running != (set == FIRST);
        trial.failed |=
            make_call(intrusion->actor, STOP, set)->status != (running ? PAPI_OK : PAPI_ENOTRUN);
    }
    for (int round = 0; round < 2; round++) {
        for (int set = FIRST; set <= (int)history->touched_last; set++) {
            do_work();
            long units = next_units;
            const struct step *stop = make_region(set);
            for (int event = 0; event < shape->events; event++)
                trial.failed |= stop->counts[event] != units;
        }
    }
}

static void *own_sets(void *unused) {
    self = OWNER;
    before_the_call();
    make_stepped_call();
    if (trial.arrived && intrusion->manner == JUMPS)
        after_the_jump();
    else
        after_the_call();
    for (int set = FIRST; set < SETS; set++)
        if (sets[set] != PAPI_NULL)
            trial.failed |= PAPI_cleanup_eventset(sets[set]) != PAPI_OK ||
                            PAPI_destroy_eventset(&sets[set]) != PAPI_OK;
    PAPI_unregister_thread();
    turns.errand = NULL;
    sem_post(&turns.other_may_run);
    return unused;
}

/* Each has a new owner, so that no trial depends on another. */
static void run_trial(int instruction) {
    trial.instruction = instruction;
    trial.arrived = trial.acted = trial.waited = trial.failed = false;
    history->length = 0;
    next_units = 1;
    sets[FIRST] = sets[SECOND] = PAPI_NULL;
    sets[RIVAL] = intrusion->manner == CALLS_RIVAL ? create_set() : PAPI_NULL;
    alarm(SECONDS_TO_HANG);
    pthread_t owner;
    REQUIRE(pthread_create(&owner, NULL, own_sets, NULL) == 0);
    for (await(&turns.other_may_run); turns.errand; await(&turns.other_may_run)) {
        turns.errand();
        sem_post(&turns.owner_may_run);
    }
    REQUIRE(pthread_join(owner, NULL) == 0);
}

static void report(const char *what, long value) {
    fprintf(stderr, "fact %s.%s.%s %ld\n", action_names[call_action], intrusion->name, what, value);
}

static bool is_worth_trying(int instruction) {
    bool by_signal = intrusion->manner == JUMPS || intrusion->actor == OWNER;
    /* Between two stores of PAPI_stop, a jump breaks stock PAPI too. Not so in a replay. */
    bool papi_is_fragile = intrusion->manner == JUMPS && call_action == STOP;
    return !stepper_is_in_program(instruction) &&
           !(by_signal && stepper_blocks_signals(instruction)) &&
           !(papi_is_fragile && stepper_is_in_papi(instruction));
}

static int try_instructions(int most) {
    int tried = 0, acts = 0, missed = 0, waits = 0, failures = 0, in_papi = 0;
    for (int i = 0; i < 3; i++) {
        run_trial(i < 2 ? REHEARSE : RECORD);
        if (trial.failed)
            history_print(history);
        REQUIRE(!trial.failed);
    }
    int *places = calloc(trial.length, sizeof *places), length = 0;
    REQUIRE(places != NULL);
    for (int i = 0; i < trial.length; i++) {
        in_papi += stepper_is_in_papi(i);
        if (is_worth_trying(i))
            places[length++] = i;
    }
    for (long i = 0, count = length < most ? length : most; i < count; i++) {
        int instruction = places[i * length / count];
        run_trial(instruction);
        tried += trial.arrived;
        acts += trial.acted;
        missed += !trial.arrived;
        waits += trial.waited;
        if (!trial.failed)
            continue;
        fprintf(stderr, "wrong: %s at instruction %d of %s, %s\n", intrusion->name, instruction,
                action_names[call_action], stepper_describe(instruction));
        if (failures++ < MOST_PRINTED)
            history_print(history);
    }
    free(places);
    report("instructions", length);
    report("in_papi", in_papi);
    report("tried", tried);
    report("acts", acts);
    report("missed", missed);
    report("waits", waits);
    report("wrong", failures);
    return failures;
}

static bool is_listed(const char *name, const char *list) {
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

/* Turns are cheapest on one CPU. */
static void stay_on_this_cpu(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv) {
    int most = INT_MAX, failures = 0;
    for (int option; (option = getopt(argc, argv, "pum:")) != -1;) {
        plausible_suffices |= option == 'p';
        waits_for_unlock |= option == 'u';
        most = option == 'm' ? atoi(optarg) : most;
    }
    REQUIRE(simpmu && argc - optind == 3);
    for (shape = shapes; strcmp(shape->name, argv[optind]) != 0;)
        REQUIRE(++shape < shapes + LENGTH(shapes));
    history =
        mmap(NULL, sizeof *history, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(history != MAP_FAILED);
    history->events = shape->events;
    history->touched_last = shape->two_sets ? SECOND : FIRST;
    sem_init(&turns.other_may_run, 0, 0);
    sem_init(&turns.owner_may_run, 0, 0);

    stay_on_this_cpu();
    simpmu->hurry();
    initialise(PAPI_library_init);
    MUST(PAPI_thread_init(pthread_self));
    MUST(PAPI_multiplex_init());
    measure_one_unit(rates);
    stepper_install();
    for (call_action = START; call_action < WORK; call_action++)
        for (intrusion = intrusions; intrusion < intrusions + LENGTH(intrusions); intrusion++)
            if (is_listed(action_names[call_action], argv[optind + 1]) &&
                is_listed(intrusion->name, argv[optind + 2]))
                failures += try_instructions(most);
    puts("end");
    return failures != 0;
}
