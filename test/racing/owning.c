/* A thread's steps on its own sets. Most are bursts of calls with no system call of ours between
 * them, judged afterwards by their extremes. */
#include "race.h"

#include <string.h>

enum { SHORT_BURST = 48 };

struct extremes {
    long count;
    long long least[MAX_EVENTS], most[MAX_EVENTS];
};

struct answers {
    struct extremes calm, disturbed;
    bool last_was_calm;
};

/* Changes with each visit; negative during one. */
static long visits_so_far(void) {
    long left = self->left;
    return self->entered == left ? left : -1;
}

static void note(struct answers *answers, const struct set *set, const long long *values,
                 long visits_before) {
    answers->last_was_calm = self->entered == visits_before;
    struct extremes *seen = answers->last_was_calm ? &answers->calm : &answers->disturbed;
    for (int i = 0; i < set->count; i++) {
        if (!seen->count || values[i] < seen->least[i])
            seen->least[i] = values[i];
        if (!seen->count || values[i] > seen->most[i])
            seen->most[i] = values[i];
    }
    seen->count++;
}

static void judge_answers(const struct answers *answers, const struct set *set, long long least,
                          long long most) {
    if (answers->calm.count) {
        judge("the owner", set, answers->calm.least, set->samples ? 0 : least, most);
        judge("the owner", set, answers->calm.most, 0, most);
    }
    if (answers->disturbed.count) {
        judge_disturbed("the owner", set, answers->disturbed.least, self->known - set->horizon);
        judge_disturbed("the owner", set, answers->disturbed.most, self->known - set->horizon);
    }
    race.calm_values += answers->calm.count;
    race.disturbed_values += answers->disturbed.count;
}

/* These two return the tally. */
static long long begin_calls(bool changes) {
    self->version += changes;
    self->pausable = true;
    return self->known;
}

static long long end_calls(long count) {
    self->pausable = false;
    self->calls += count;
    self->known = tally_read(&self->tally);
    return self->known;
}

static void note_zeroed(struct set *set, long long before, bool calmly) {
    set->earliest = before;
    set->latest = self->known;
    if (calmly)
        set->horizon = before;
}

static void do_work(long units) {
    tally_work(&self->tally, units);
    self->known = tally_read(&self->tally);
}

/* Where a call is as cheap as it should be, only long bursts give signals and visitors a fair
 * chance of meeting one. */
static int burst_length(void) {
    int longest = workload.has_real_counters && !race.is_stock ? 20 * SHORT_BURST : SHORT_BURST;
    return draw(&self->random, 2) ? 1 : 1 + draw(&self->random, longest);
}

static void start(struct set *set) {
    long visits = visits_so_far();
    long long before = begin_calls(true);
    MUST(PAPI_start(set->number));
    end_calls(1);
    set->running = true;
    note_zeroed(set, before, self->entered == visits);
    self->version++;
}

void own_stop(void) {
    struct set *set = self->current;
    if (!set->running)
        return;
    struct answers answers = {0};
    long visits = visits_so_far();
    long long before = begin_calls(true);
    MUST(PAPI_stop(set->number, set->last));
    note(&answers, set, set->last, visits);
    long long after = end_calls(1);
    judge_answers(&answers, set, before - set->latest, after - set->earliest);
    set->running = false;
    self->version++;
}

static void read_running(struct set *set) {
    struct answers answers = {0};
    int repeats = burst_length();
    bool stamped = draw(&self->random, 4) == 0;
    long long before = begin_calls(false);
    for (int i = 0; i < repeats; i++) {
        long long values[MAX_EVENTS], stamp;
        long visits = visits_so_far();
        MUST(stamped ? PAPI_read_ts(set->number, values, &stamp) : PAPI_read(set->number, values));
        note(&answers, set, values, visits);
    }
    long long after = end_calls(repeats);
    judge_answers(&answers, set, before - set->latest, after - set->earliest);
}

/* Accums, or a profiler's reads and resets. Only the first takes what went before. */
static void drain_running(struct set *set) {
    struct answers first = {0}, later = {0};
    int repeats = burst_length();
    bool accumulates = draw(&self->random, 2);
    long long before = begin_calls(true);
    for (int i = 0; i < repeats; i++) {
        long long values[MAX_EVENTS] = {0};
        long visits = visits_so_far();
        MUST(accumulates ? PAPI_accum(set->number, values) : PAPI_read(set->number, values));
        if (!accumulates)
            MUST(PAPI_reset(set->number));
        note(i ? &later : &first, set, values, visits);
    }
    long long after = end_calls(accumulates ? repeats : 2L * repeats);
    judge_answers(&first, set, before - set->latest, after - set->earliest);
    judge_answers(&later, set, 0, after - before);
    note_zeroed(set, before, first.last_was_calm);
    self->version++;
}

static void drain_stopped(struct set *set) {
    long long values[MAX_EVENTS] = {0};
    begin_calls(true);
    MUST(PAPI_accum(set->number, values));
    end_calls(1);
    judge_stopped("the owner's accum", set, values);
    memset(set->last, 0, sizeof set->last);
    self->version++;
}

static void check_state(const struct set *set) {
    int state;
    long long values[MAX_EVENTS];
    MUST(PAPI_state(set->number, &state));
    REQUIRE((state & (PAPI_RUNNING | PAPI_STOPPED)) ==
            (set->running ? PAPI_RUNNING : PAPI_STOPPED));
    if (set->running) {
        REQUIRE(PAPI_start(set->number) == PAPI_EISRUN);
    } else {
        REQUIRE(PAPI_stop(set->number, values) == PAPI_ENOTRUN);
        MUST(PAPI_read(set->number, values));
        judge_stopped("the owner's read", set, values);
    }
    self->calls += set->running ? 2 : 3;
}

void own_call(void) {
    struct set *set = self->current;
    int choice = draw(&self->random, 16);
    if (draw(&self->random, 2))
        do_work(1 + draw(&self->random, 3));
    if (choice == 0)
        check_state(set);
    else if (!set->running)
        choice < 3 ? drain_stopped(set) : start(set);
    else if (choice < 4)
        own_stop();
    else
        choice < 10 ? read_running(set) : drain_running(set);
}

/* There is as much work between the regions as in them, and none of it may be counted. */
static void regions_in_turn(struct set *const *sets, int set_count) {
    struct answers answers[SETS] = {0};
    int regions = set_count * burst_length();
    long units = regions <= SETS * SHORT_BURST && draw(&self->random, 4) == 0;
    bool watched = regions >= SHORT_BURST / 2 && draw(&self->random, 4) == 0;
    long reads = watched ? kernel_reads() : 0;
    long long before = begin_calls(true);
    for (int i = 0; i < regions; i++) {
        struct set *set = sets[i % set_count];
        long visits = visits_so_far();
        MUST(PAPI_start(set->number));
        tally_work(&self->tally, units);
        MUST(PAPI_stop(set->number, set->last));
        note(&answers[i % set_count], set, set->last, visits);
        tally_work(&self->tally, units);
    }
    self->pausable = false;
    race.watched_bursts += watched;
    race.quiet_bursts += watched && kernel_reads() == reads;
    long long after = end_calls(2L * regions);
    long long own = units * workload.unit;
    for (int i = 0; i < set_count; i++) {
        judge_answers(&answers[i], sets[i], own, after - before - (2L * regions - 1) * own);
        note_zeroed(sets[i], before, answers[i].last_was_calm);
    }
    self->version++;
}

void own_regions(void) {
    own_stop();
    regions_in_turn(&self->current, 1);
}

/* Opens the door again, to anyone or not. */
static void settle_on(struct set *set) {
    self->current = set;
    self->known = tally_read(&self->tally);
    set_door(draw(&self->random, 3) ? ANYONE : OWN_HANDLERS);
}

void own_turns(void) {
    struct set *sets[SETS];
    int count = 0;
    for (struct set *set = self->sets; set < self->sets + SETS; set++)
        if (set->number != PAPI_NULL)
            sets[count++] = set;
    if (count == 0)
        return;
    own_stop();
    set_door(OWN_HANDLERS);
    regions_in_turn(sets, count);
    settle_on(sets[count - 1]);
}

void own_switch(void) {
    struct set *set = &self->sets[draw(&self->random, SETS)];
    own_stop();
    set_door(OWN_HANDLERS);
    settle_on(set->number != PAPI_NULL ? set : self->current);
}

void own_discard(struct set *set) {
    if (set->number == PAPI_NULL)
        return;
    MUST(PAPI_cleanup_eventset(set->number));
    MUST(PAPI_destroy_eventset(&set->number));
    self->calls += 2;
}

/* PAPI multiplexes only where there are hardware counters. These sets always fit on them. */
static void multiplex(struct set *set) {
    if (!workload.is_hardware)
        return;
    MUST(PAPI_assign_eventset_component(set->number, 0));
    MUST(PAPI_set_multiplex(set->number));
    set->multiplexed = true;
}

static void add_next_event(struct set *set) {
    int event = set->count ? (set->events[set->count - 1] + 1) % workload.event_count
                           : draw(&self->random, workload.event_count);
    MUST(PAPI_add_event(set->number, workload.codes[event]));
    set->events[set->count++] = event;
    self->calls++;
}

static void make_anew(struct set *set) {
    if (set->number != PAPI_NULL && !set->multiplexed && draw(&self->random, 2))
        MUST(PAPI_cleanup_eventset(set->number));
    else
        own_discard(set);
    *set = (struct set){.number = set->number, .horizon = self->known};
    if (set->number == PAPI_NULL)
        MUST(PAPI_create_eventset(&set->number));
    if (draw(&self->random, 8) == 0)
        multiplex(set);
    for (int more = draw(&self->random, workload.event_count); more >= 0; more--)
        add_next_event(set);
    self->calls++;
    race.sets++;
}

void own_edit(void) {
    struct set *set = &self->sets[draw(&self->random, SETS)];
    own_stop();
    set_door(SHUT);
    if (set->number != PAPI_NULL && set->count < workload.event_count &&
        draw(&self->random, 3) == 0)
        add_next_event(set);
    else
        make_anew(set);
    settle_on(set);
}

static void refill(struct set *set) {
    own_stop();
    set_door(SHUT);
    MUST(PAPI_cleanup_eventset(set->number));
    for (int i = 0; i < set->count; i++)
        MUST(PAPI_add_event(set->number, workload.codes[set->events[i]]));
    memset(set->last, 0, sizeof set->last);
    self->calls += 1 + set->count;
    settle_on(set);
}

/* Sets of the same events that run once, which papifast learns to prepare less for. The last one
 * then turns out to be busy. */
void own_tasks(void) {
    enum { TASKS = 4, BUSY_STEPS = 6 };
    struct set *set = self->current;
    for (int task = 1; task <= TASKS && !set->multiplexed; task++) {
        refill(set);
        start(set);
        for (int step = 0; task == TASKS && step < BUSY_STEPS; step++) {
            do_work(1);
            set_alarm();
            draw(&self->random, 2) ? read_running(set) : drain_running(set);
        }
        own_stop();
    }
}

static void on_overflow(int number, void *address, long long vector, void *context) {
    (void)address, (void)context;
    REQUIRE(number == self->current->number && vector == 1);
    uint64_t random = ++self->overflows;
    race.handler_reads += visit(self, &random);
}

static void set_threshold(struct set *set, long long threshold) {
    set_door(SHUT);
    MUST(PAPI_overflow(set->number, workload.codes[0], (int)threshold, 0, on_overflow));
    set->samples = threshold != 0;
    settle_on(set);
}

/* The simulator raises no overflow, but its sets still become sampling sets. */
void own_overflows(void) {
    enum { UNITS_TO_OVERFLOW = 20, UNITS_PER_REGION = 45, REGIONS = 3 };
    struct set *set = self->current;
    if (set->events[0] != 0 || set->multiplexed)
        return;
    own_stop();
    long long threshold = UNITS_TO_OVERFLOW * workload.unit;
    self->overflows = 0;
    long long before = self->known;
    set_threshold(set, threshold);
    for (int i = 0; i < REGIONS; i++) {
        start(set);
        do_work(UNITS_PER_REGION);
        draw(&self->random, 2) ? read_running(set) : drain_running(set);
        own_stop();
    }
    set_threshold(set, 0);
    /* A counter's interrupt may come late, or be throttled. */
    REQUIRE(workload.is_hardware ||
            self->overflows >= REGIONS * UNITS_PER_REGION / UNITS_TO_OVERFLOW);
    REQUIRE(self->overflows <= (self->known - before) / threshold);
    race.overflows += self->overflows;
}
