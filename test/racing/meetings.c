/* One thread's call meets another's. A hang is left to the caller's time-out. */
#define _GNU_SOURCE
#include "cases.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static atomic_bool done;
static int shared_set = PAPI_NULL;

static void catch_signal(int number, void (*handler)(int)) {
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

static void *set_options(void *unused) {
    for (int i = 0; i < 3000; i++, usleep(20)) {
        PAPI_option_t option = {.itimer.ns = 10000000};
        MUST(PAPI_set_opt(PAPI_DEF_ITIMER_NS, &option));
    }
    done = true;
    return unused;
}

/* The option names no set, and must not make a start do nothing. */
void global_option(void) {
    begin(pthread_self);
    int set = make_set(1);
    pthread_t other = spawn(set_options, NULL);
    while (!done)
        count_regions(set, 1);
    pthread_join(other, NULL);
}

static atomic_bool may_read, reading;
static struct tally owners_work;
static _Atomic long long work_before;

static void *watch(void *unused) {
    while (!done) {
        long long values[2];
        reading = true;
        if (may_read) {
            MUST(PAPI_read(shared_set, values));
            long long most = tally_at_most(&owners_work) - work_before;
            for (int i = 0; i < 2; i++)
                REQUIRE(values[i] >= 0 && values[i] <= most * workload.rates[i]);
        }
        reading = false;
        if (!may_read)
            sched_yield();
    }
    return unused;
}

/* A set is read throughout its first start, when a fast path tries things out on PAPI. The sleep
 * gives it a life that is worth the trouble. */
void monitor(void) {
    begin(pthread_self);
    tally_open(&owners_work);
    MUST(PAPI_create_eventset(&shared_set));
    pthread_t other = spawn(watch, NULL);
    for (int round = 0; round < 150; round++) {
        long long values[2];
        MUST(PAPI_add_events(shared_set, workload.codes, 2));
        work_before = tally_read(&owners_work);
        may_read = true;
        MUST(PAPI_start(shared_set));
        usleep(2500);
        may_read = false;
        while (reading)
            sched_yield();
        MUST(PAPI_stop(shared_set, values));
        MUST(PAPI_cleanup_eventset(shared_set));
    }
    done = true;
    pthread_join(other, NULL);
}

static int pair[2];
static _Thread_local int *own_set;
static atomic_long samples;
static pthread_barrier_t together;

static void sample(int signal) {
    (void)signal;
    long long value;
    MUST(PAPI_read(*own_set, &value));
    samples++;
}

static void *read_both(void *place) {
    own_set = place;
    *own_set = make_set(1);
    MUST(PAPI_start(*own_set));
    pthread_barrier_wait(&together);

    timer_t timer;
    struct sigevent to_this_thread = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    to_this_thread._sigev_un._tid = gettid();
    const struct itimerspec often = {{0, 200000 + (own_set - pair) * 1000}, {0, 200000}};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &to_this_thread, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &often, NULL) == 0);
    for (long i = 0; samples < 3000; i++) {
        long long value;
        MUST(PAPI_read(i % 10 ? *own_set : pair[own_set == pair], &value));
    }
    timer_delete(timer);
    pthread_barrier_wait(&together);
    return NULL;
}

/* Each handler reads its own thread's set, perhaps while that thread is reading the other's. */
void handlers(void) {
    begin(pthread_self);
    catch_signal(SIGPROF, sample);
    pthread_barrier_init(&together, NULL, 2);
    pthread_t other = spawn(read_both, &pair[1]);
    read_both(&pair[0]);
    pthread_join(other, NULL);
}

static sem_t paused, resumed;

static void pause_here(int signal) {
    (void)signal;
    sem_post(&paused);
    while (sem_wait(&resumed) != 0)
        continue;
}

static void *start_and_stop(void *unused) {
    shared_set = make_set(1);
    count_regions(shared_set, 100);
    sem_post(&paused);
    while (!done) {
        long long value;
        MUST(PAPI_start(shared_set));
        MUST(PAPI_stop(shared_set, &value));
    }
    return unused;
}

/* A signal holds the owner anywhere in its calls, as a collector or a checkpointer does. */
static void beside_paused_owner(void (*call)(void)) {
    begin(pthread_self);
    catch_signal(SIGUSR1, pause_here);
    sem_init(&paused, 0, 0), sem_init(&resumed, 0, 0);
    pthread_t owner = spawn(start_and_stop, NULL);
    sem_wait(&paused);
    for (int round = 0; round < 200; round++) {
        usleep(100);
        pthread_kill(owner, SIGUSR1);
        sem_wait(&paused);
        call();
        sem_post(&resumed);
    }
    done = true;
    pthread_join(owner, NULL);
}

static void read_it(void) {
    long long value;
    MUST(PAPI_read(shared_set, &value));
    REQUIRE(value >= 0);
}

static void ask_its_state(void) {
    int state;
    MUST(PAPI_state(shared_set, &state));
}

static void fork_a_child(void) {
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void initialise_again(void) {
    initialise(PAPI_library_init);
}

void paused_owner_read(void) {
    beside_paused_owner(read_it);
}

void paused_owner_state(void) {
    beside_paused_owner(ask_its_state);
}

void paused_owner_fork(void) {
    beside_paused_owner(fork_a_child);
}

void paused_owner_init(void) {
    beside_paused_owner(initialise_again);
}
