/* race [-s] [-t THREADS] self|small SEED CALLS WORK EVENT...
 *
 * "self" and "small" are the thread IDs that PAPI is given: pthread_self, or the numbers of a team,
 * which new threads reuse. -s says that PAPI is stock. See workload.h for the rest. The seed fixes
 * each thread's choices, but not how the threads interleave. */
#define _GNU_SOURCE
#include "race.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Abandoned sets keep their descriptors. */
enum { TABLE_SIZE = 200, MOST_ABANDONED = 60, SECONDS_TO_HANG = 30 };

struct race race = {.racer_count = 4};
_Thread_local struct racer *self;

static long wanted_calls;
static pthread_key_t unregisters_at_exit;

int draw(uint64_t *random, int limit) {
    uint64_t bits = *random += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (int)((bits >> 33) % (unsigned)limit);
}

static void require_between(const char *what, const struct set *set, int i, long long value,
                            long long least, long long most) {
    if (value >= least && value <= most)
        return;
    dprintf(2, "thread %d in %s: %s got %lld, not %lld to %lld, for event %d of %d in set %d%s%s\n",
            self->index, self->step, what, value, least, most, i, set->count, set->number,
            set->multiplexed ? ", multiplexed" : "", set->samples ? ", sampling" : "");
    _exit(1);
}

void judge(const char *what, const struct set *set, const long long *values, long long least,
           long long most) {
    least -=
        workload.unit / 2; /* A set does not count papifast's instructions that map its pages. */
    for (int i = 0; i < set->count; i++) {
        long long rate = workload.rates[set->events[i]];
        require_between(what, set, i, values[i], least > 0 ? least * rate : 0, most * rate);
    }
}

void judge_disturbed(const char *what, const struct set *set, const long long *values,
                     long long most) {
    for (int i = 0; i < set->count; i++)
        require_between(what, set, i, values[i], race.is_stock ? -1 : 0,
                        most * workload.rates[set->events[i]]);
}

void judge_stopped(const char *what, const struct set *set, const long long *values) {
    for (int i = 0; i < set->count; i++)
        require_between(what, set, i, values[i], set->last[i], set->last[i]);
}

static long calls_so_far(void) {
    long calls = 0;
    for (int i = 0; i < race.racer_count; i++)
        calls += race.racers[i].calls;
    return calls;
}

static void take_a_step(void) {
    static const struct {
        const char *name;
        void (*take)(void);
        int weight;
    } steps[] = {
#define STEP(name, weight) {#name, name, weight}
        STEP(own_call, 500),     STEP(own_regions, 150), STEP(own_turns, 10),
        STEP(own_switch, 12),    STEP(own_edit, 8),      STEP(own_overflows, 5),
        STEP(visit_another, 80), STEP(set_an_option, 8), STEP(set_alarm, 80),
        STEP(fork_and_read, 2),  STEP(own_tasks, 3),
#undef STEP
    };
    int total = 0;
    for (int i = 0; i < LENGTH(steps); i++)
        total += steps[i].weight;
    int chosen = 0;
    for (int lot = draw(&self->random, total); lot >= steps[chosen].weight; chosen++)
        lot -= steps[chosen].weight;
    self->step = steps[chosen].name;
    steps[chosen].take();
    attend_the_paused();
}

static void forget_sets(void) {
    for (int i = 0; i < SETS; i++)
        self->sets[i] = (struct set){.number = PAPI_NULL};
    self->current = self->sets;
}

/* With small IDs, PAPI frees the sets of this thread, or of a dead one that had its ID. */
static void unregister(void *unused) {
    (void)unused;
    MUST(PAPI_unregister_thread());
    race.unregistrations++;
}

/* Only a thread that is about to exit may abandon a running set, which keeps its counters. */
static void use_sets(bool until_exit) {
    self->step = "beginning";
    if (draw(&self->random, 2))
        MUST(PAPI_register_thread());
    own_edit();
    for (int steps = 1 << draw(&self->random, 10); steps > 0; steps--)
        take_a_step();

    self->step = "ending";
    if (!until_exit)
        own_stop();
    set_door(SHUT);
    if (self->index && race.abandoned < MOST_ABANDONED && draw(&self->random, 3) == 0) {
        for (int i = 0; i < SETS; i++)
            race.abandoned += self->sets[i].number != PAPI_NULL;
    } else {
        own_stop();
        for (int i = 0; i < SETS; i++)
            own_discard(&self->sets[i]);
    }
    forget_sets();
}

static void *live(void *racer) {
    self = racer;
    struct sigevent to_this_thread = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
    to_this_thread._sigev_un._tid = gettid();
    REQUIRE(timer_create(CLOCK_MONOTONIC, &to_this_thread, &self->timer) == 0);
    tally_open(&self->tally);
    self->known = 0;
    forget_sets();

    while (self->index && draw(&self->random, 2)) {
        use_sets(false);
        unregister(NULL);
        visit_another();
    }
    use_sets(true);
    int ending = self->index ? draw(&self->random, 3) : 0;
    if (ending == 1)
        unregister(NULL);
    if (ending == 2)
        pthread_setspecific(unregisters_at_exit, self);

    timer_delete(self->timer);
    tally_close(&self->tally);
    race.lives++;
    return NULL;
}

static void *keep_alive(void *racer) {
    while (calls_so_far() < wanted_calls) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, live, racer) == 0);
        pthread_join(thread, NULL);
    }
    return NULL;
}

static void *watch_for_a_hang(void *unused) {
    for (long before = -1, calls; (calls = calls_so_far()) != before; before = calls)
        sleep(SECONDS_TO_HANG);
    for (const struct racer *racer = race.racers; racer < race.racers + race.racer_count; racer++)
        dprintf(2, "hung: thread %d in %s%s\n", racer->index, racer->step,
                racer->pause == GOING ? "" : ", paused");
    _exit(1);
    return unused;
}

static unsigned long small_id(void) {
    return self ? self->index : 0;
}

static void grow_the_table(void) {
    int sets[TABLE_SIZE];
    for (int i = 0; i < TABLE_SIZE; i++) {
        sets[i] = PAPI_NULL;
        MUST(PAPI_create_eventset(&sets[i]));
    }
    for (int i = 0; i < TABLE_SIZE; i++)
        MUST(PAPI_destroy_eventset(&sets[i]));
}

int main(int argc, char **argv) {
    for (int option; (option = getopt(argc, argv, "st:")) != -1;) {
        REQUIRE(option != '?');
        if (option == 's')
            race.is_stock = true;
        else
            race.racer_count = (int)strtol(optarg, NULL, 10);
    }
    char **words = argv + optind;
    REQUIRE(argc - optind > 3 && race.racer_count >= 2 && race.racer_count <= MAX_RACERS);
    uint64_t seed = strtoull(words[1], NULL, 10);
    wanted_calls = strtol(words[2], NULL, 10);

    initialise(PAPI_library_init);
    MUST(PAPI_thread_init(strcmp(words[0], "small") ? pthread_self : small_id));
    MUST(PAPI_multiplex_init());
    workload_choose(words + 3, argc - optind - 3);
    grow_the_table();
    catch_alarms();
    REQUIRE(pthread_key_create(&unregisters_at_exit, unregister) == 0);

    pthread_t threads[MAX_RACERS];
    for (int i = 0; i < race.racer_count; i++) {
        race.racers[i].index = i;
        race.racers[i].random = (seed << 32) + ((uint64_t)i << 24);
    }
    REQUIRE(pthread_create(&threads[0], NULL, watch_for_a_hang, NULL) == 0);
    for (int i = 1; i < race.racer_count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, keep_alive, &race.racers[i]) == 0);
    while (calls_so_far() < wanted_calls)
        live(&race.racers[0]);
    for (int i = 1; i < race.racer_count; i++)
        pthread_join(threads[i], NULL);

    fact("calls", calls_so_far());
#define REPORT(name) fact(#name, race.name);
    FACTS(REPORT)
    puts("end");
    return 0;
}
