/* Scenarios in which the kernel takes a thread's counters off a CPU, and puts them back. */
#include "cpus.h"
#include "jobs.h"
#include "loading.h"
#include "work.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, function, argument);
    if (error)
        give_up("pthread_create", strerror(error));
    return thread;
}

/* The longer ones let the core into its deep idle states. */
void sleeps(void) {
    static const useconds_t pauses[] = {50, 1000, 20000};
    struct set set = make_parked_pair();
    puts("about running and stopped, for up to 20 ms");
    for (int round = 0; has_round(round, COUNT_OF(pauses)); round++) {
        useconds_t pause = pauses[round % COUNT_OF(pauses)];
        usleep(pause);
        MUST(start, set.number);
        work(1);
        usleep(pause);
        expect_read(set, 1);
        work(1);
        usleep(pause);
        expect_stop(set, 2);
    }
}

static atomic_long wakings;
static atomic_bool rival_may_end;

static void *wake_often(void *unused) {
    struct set set = make_set(1, false);
    long long value;
    MUST(start, set.number);
    while (!rival_may_end)
        usleep(100 + wakings++ % 37);
    MUST(stop, set.number, &value);
    return unused;
}

/* A read that mixed two states of the control page would jump, or go back. */
void preemption(void) {
    enum { LEAST_WAKINGS = 30, READS = 100 };
    check(papi.thread_init(pthread_self), "PAPI_thread_init");
    struct set set = make_parked_pair();
    pthread_t rival = start_thread(wake_often, NULL);
    while (wakings == 0)
        usleep(1000);
    long long last = 0, values[2];
    long first_waking = wakings;
    MUST(start, set.number);
    while (has_round((int)(wakings - first_waking), LEAST_WAKINGS)) {
        long long steps[READS];
        for (int i = 0; i < READS; i++) {
            MUST(read, set.number, values);
            steps[i] = values[0] - last;
            last = values[0];
        }
        for (int i = 0; i < READS; i++)
            expect_count("the step between two reads", steps[i], 0, TOLERANCE);
    }
    MUST(stop, set.number, values);
    rival_may_end = true;
    pthread_join(rival, NULL);
    printf("about reads back to back, beside a thread that woke %ld times\n",
           wakings - first_waking);
}

/* Moves to each CPU while the set is stopped, and from there to the next while it runs. On a core
 * of another kind than the event's, it counts nothing. Notes where it counted. */
static void tour(struct set set, bool at_home, cpu_set_t *counted_on) {
    int from = -1;
    for (int step = 0; step < 2 * CPU_SETSIZE; step++) {
        int cpu = step % CPU_SETSIZE;
        if (!CPU_ISSET(cpu, &allowed_cpus))
            continue;
        bool counts_here = !CPU_ISSET(cpu, &home_cpus) == !at_home;
        move_to(cpu);
        if (from >= 0) {
            work(1);
            expect_stop(set, (!CPU_ISSET(from, &home_cpus) == !at_home) + counts_here);
        }
        if (step >= CPU_SETSIZE)
            return; /* Back at the first. */
        MUST(start, set.number);
        work(1);
        expect_read(set, counts_here);
        if (counts_here)
            CPU_SET(cpu, counted_on);
        from = cpu;
    }
}

/* A set that counts on the other kind of core, if there is one and PAPI knows its events. */
static struct set make_set_for_other_cores(void) {
    struct core_pmu pmus[MOST_PMUS];
    int other = 0;
    while (other < CPU_SETSIZE &&
           (!CPU_ISSET(other, &allowed_cpus) || CPU_ISSET(other, &home_cpus)))
        other++;
    for (int i = other < CPU_SETSIZE ? list_core_pmus(papi_library, pmus) : 0; i-- > 0;) {
        long long count = 0;
        move_to(other);
        struct set set = make_set_on(pmus[i].name);
        if (set.events > 0 && papi.start(set.number) == PAPI_OK) {
            work(1);
            MUST(stop, set.number, &count);
        }
        if (count != 0)
            return set;
        discard(set);
    }
    return (struct set){PAPI_NULL, 0};
}

void every_core(void) {
    struct set home = make_parked_pair();
    struct set away = make_set_for_other_cores();
    cpu_set_t counted_on;
    CPU_ZERO(&counted_on);
    for (int round = 0; has_round(round, 2); round++) {
        tour(home, true, &counted_on);
        if (away.events > 0)
            tour(away, false, &counted_on);
    }
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    int visited = CPU_COUNT(&allowed_cpus);
    printf("about moves among %d of %ld CPUs\nunvisited %ld\nuncounted %d\n", visited, online,
           online - visited, visited - CPU_COUNT(&counted_on));
}

static pthread_barrier_t all_ready;

/* Stock PAPI's table of native events is not safe for threads that add at once. */
static void *count_own_work(void *units) {
    static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&adding);
    struct set set = make_pair();
    pthread_mutex_unlock(&adding);
    pthread_barrier_wait(&all_ready);
    for (int round = 0; has_round(round, 3); round++) {
        MUST(start, set.number);
        work(1);
        expect_read(set, 1);
        MUST(reset, set.number);
        work((int)(long)units);
        expect_stop(set, (int)(long)units);
    }
    if ((long)units == 1) /* The others just exit. */
        check(papi.unregister_thread(), "PAPI_unregister_thread");
    return NULL;
}

/* More threads than CPUs, so that they also take turns and move. */
void threads_at_once(void) {
    enum { SPARE = 2, MOST_THREADS = 256 }; /* Two descriptors each, of the usual 1,024. */
    pthread_t threads[MOST_THREADS] = {0};
    int count = CPU_COUNT(&home_cpus) + SPARE;
    count = count < MOST_THREADS ? count : MOST_THREADS;
    printf("about %d at once\n", count);
    check(papi.thread_init(pthread_self), "PAPI_thread_init");
    struct set own = make_parked_pair();
    pthread_barrier_init(&all_ready, NULL, (unsigned)count);
    expect_region(own);
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(count_own_work, (void *)(1 + i % 2));
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    expect_read(own, 1);
    expect_region(own);
}

/* The child does not initialise PAPI again: with an uncore PMU, PAPI 7.0 crashes there. */
static void work_in_child(bool counting) {
    pid_t child = fork();
    if (child == 0) {
        if (counting)
            expect_region(make_parked_pair());
        else
            work(2);
        _exit(0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        give_up("fork", strerror(errno));
    if (WIFSIGNALED(status))
        give_up("the child", strsignal(WTERMSIG(status)));
    if (status != 0)
        _exit(1); /* It has said why. */
}

void forks(void) {
    struct set set = make_parked_pair();
    puts("about beside a running set and a stopped one");
    for (int round = 0; has_round(round, 2); round++) {
        MUST(start, set.number);
        work(1);
        work_in_child(false);
        expect_read(set, 1);
        work(1);
        expect_stop(set, 2);
        work_in_child(true);
        expect_region(set);
    }
}
