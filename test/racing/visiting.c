/* A thread's steps that meet other threads: reads of their sets, signals, forks and options. */
#define _GNU_SOURCE
#include "race.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool admits(const struct racer *owner) {
    return owner->door >= (owner == self ? OWN_HANDLERS : ANYONE);
}

/* Returns the visit's number, or 0. It never waits, so a signal handler may try. */
static long enter(struct racer *owner) {
    if (!admits(owner))
        return 0;
    long number = ++owner->entered;
    if (admits(owner))
        return number;
    owner->left++;
    return 0;
}

void set_door(enum door door) {
    self->door = door;
    for (long left; door != ANYONE && (left = self->left, self->entered != left);)
        sched_yield();
}

/* Mostly the one that is in use. */
static const struct set *choose_set(const struct racer *owner, uint64_t *random) {
    const struct set *set = &owner->sets[draw(random, SETS)];
    return set->number != PAPI_NULL && draw(random, 4) == 0 ? set : owner->current;
}

bool visit(struct racer *owner, uint64_t *random) {
    long number = enter(owner);
    if (!number)
        return false;
    bool alone = owner->left == number - 1;
    long version = owner->version;
    const struct set set = *choose_set(owner, random);
    long long known = owner->known;
    atomic_thread_fence(memory_order_acquire);

    long long values[MAX_EVENTS];
    int state = 0;
    bool asks_state = draw(random, 8) == 0;
    MUST(PAPI_read(set.number, values));
    if (asks_state)
        MUST(PAPI_state(set.number, &state));
    long long after = tally_at_most(&owner->tally);

    const char *what = owner == self ? "a handler" : "a visitor";
    bool unchanged = version % 2 == 0 && owner->version == version;
    if (unchanged && asks_state)
        REQUIRE(state & (set.running ? PAPI_RUNNING : PAPI_STOPPED));
    if (unchanged && !set.running)
        judge_stopped(what, &set, values);
    else if (unchanged && alone && owner->entered == number)
        judge(what, &set, values, set.samples ? 0 : known - set.latest, after - set.earliest);
    else
        judge_disturbed(what, &set, values, after - set.horizon);
    owner->left++;
    self->calls += 1 + asks_state;
    return true;
}

static struct racer *another(uint64_t *random) {
    return &race.racers[(self->index + 1 + draw(random, race.racer_count - 1)) % race.racer_count];
}

void visit_another(void) {
    struct racer *owner = another(&self->random);
    for (int i = draw(&self->random, 8); i >= 0; i--)
        race.visits += visit(owner, &self->random);
}

/* Another thread may have held any of PAPI's locks, so the child makes only calls that take none.
 * The other thread's set goes on changing in the parent. */
_Noreturn static void be_the_child(const struct racer *other) {
    long long values[MAX_EVENTS];
    const struct set *set = self->current;
    if (other)
        MUST(PAPI_read(other->current->number, values));
    if (set->number == PAPI_NULL)
        _exit(0);
    MUST(PAPI_read(set->number, values));
    if (set->running)
        judge("a child", set, values, self->known - set->latest,
              tally_at_most(&self->tally) - set->earliest);
    else
        judge_stopped("a child", set, values);
    _exit(0);
}

static void fork_beside(struct racer *other) {
    bool entered = enter(other);
    /* A raw clone runs no fork handlers. */
    pid_t child = draw(&self->random, 2) ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    REQUIRE(child >= 0);
    if (child == 0)
        be_the_child(entered ? other : NULL);
    int status;
    REQUIRE(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
    other->left += entered;
    race.forks++;
}

void fork_and_read(void) {
    fork_beside(another(&self->random));
}

/* None of these names a set, or changes what one counts. */
void set_an_option(void) {
    PAPI_option_t option = {.itimer.ns = 10000000};
    int threads = 0;
    switch (draw(&self->random, 4)) {
    case 0:
        MUST(PAPI_set_domain(PAPI_DOM_USER));
        break;
    case 1:
        MUST(PAPI_list_threads(NULL, &threads));
        break;
    default:
        MUST(PAPI_set_opt(PAPI_DEF_ITIMER_NS, &option));
    }
    self->calls++;
    race.options++;
}

/* As a collector or a checkpointer would: a thread that is attended to stays in its handler until
 * the other's call has returned. */
static void pause_here(void) {
    enum { PATIENCE = 4 };
    const struct timespec moment = {.tv_nsec = 50000};
    self->pause = PAUSED;
    for (int waits = 0; self->pause != GOING; waits++) {
        nanosleep(&moment, NULL);
        enum pause unattended = PAUSED;
        if (waits >= PATIENCE)
            atomic_compare_exchange_strong(&self->pause, &unattended, GOING);
    }
}

void attend_the_paused(void) {
    for (struct racer *other = race.racers; other < race.racers + race.racer_count; other++) {
        enum pause paused = PAUSED;
        if (other->pause != PAUSED ||
            !atomic_compare_exchange_strong(&other->pause, &paused, ATTENDED))
            continue;
        self->step = "attend_the_paused";
        int choice = draw(&self->random, 16);
        if (choice == 0)
            fork_beside(other);
        else if (choice < 6)
            set_an_option();
        else
            visit(other, &self->random);
        race.pauses++;
        other->pause = GOING;
    }
}

static void on_alarm(int signal) {
    (void)signal;
    static _Thread_local uint64_t random;
    int saved_errno = errno;
    random += self->random;
    /* One act may leave the interrupted call in a state that only the next one spoils. */
    for (int acts = 1 + draw(&random, 3); acts > 0; acts--) {
        int choice = draw(&random, 4);
        if (choice == 0 && self->pausable)
            pause_here();
        else
            race.handler_reads += visit(choice == 1 ? another(&random) : self, &random);
    }
    errno = saved_errno;
}

void catch_alarms(void) {
    const struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    REQUIRE(sigaction(SIGALRM, &action, NULL) == 0);
}

/* One at a time, so that handlers cannot starve a slow machine. */
void set_alarm(void) {
    const struct itimerspec soon = {.it_value.tv_nsec = 1000 + draw(&self->random, 100000)};
    REQUIRE(timer_settime(self->timer, 0, &soon, NULL) == 0);
}
