/* Sets and the threads that own, borrow and abandon them. */
#define _GNU_SOURCE
#include "threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { CROWD = 256 };

static pthread_barrier_t barrier;
int shared_set;
int codes[2];
static atomic_long kernel_calls, rdpmcs;

void use_threads(void) {
    MUST(PAPI_thread_init(pthread_self));
    for (int i = 0; i < 2; i++)
        MUST(PAPI_event_name_to_code(events[i], &codes[i]));
}

/* By code, because PAPI's look-up of names is not safe in parallel. */
static int thread_set(void) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_add_events(set, codes, 2));
    return set;
}

static void *borrow_set(void *unused) {
    long long values[2] = {0};
    MUST(PAPI_register_thread());
    int own = make_pair(&papi, "PAPI_BR_INS", "PAPI_L1_DCM");
    heat(&papi, own);
    MUST(PAPI_start(own));
    work(77);
    watch_calls();
    for (int i = 0; i < 50; i++)
        MUST(PAPI_read(shared_set, values));
    show("read", PAPI_OK, values, 2);
    show("accum", PAPI_accum(shared_set, values), values, 2);
    report_calls("borrowed");
    show_read("its own", own);
    return unused;
}

static void *stop_set(void *unused) {
    show_stop("stopped by another thread", shared_set);
    return unused;
}

void *start_set(void *unused) {
    show("start", PAPI_start(shared_set), NULL, 0);
    work(1000);
    return unused;
}

static void *replace_set(void *unused) {
    MUST(PAPI_register_thread());
    MUST(PAPI_stop(shared_set, NULL));
    discard(&papi, shared_set);
    REQUIRE(make_pair(&papi, "PAPI_BR_INS", NULL) == shared_set);
    return unused;
}

static void other_thread(void) {
    use_threads();
    shared_set = hot_set();
    MUST(PAPI_start(shared_set));
    work(100);
    on_thread(borrow_set, NULL);
    work(10);
    show_read("after the accum", shared_set);
    on_thread(stop_set, NULL);
    work(10);
    show_read("after the stop", shared_set);
    on_thread(start_set, NULL);
    work(20);
    show_read("after the start", shared_set);
    on_thread(replace_set, NULL);
    show_read("after the replacement", shared_set);
    measure(&papi, hot_set(), "hot");
}

static void *watch_set(void *unused) {
    long long values[2];
    for (long i = 0; i < repeats; i++)
        MUST(PAPI_read(shared_set, values));
    pthread_barrier_wait(&barrier);
    return unused;
}

/* A monitor thread reads while the owner reads. */
static void concurrent_reader(void) {
    use_threads();
    shared_set = hot_set();
    MUST(PAPI_start(shared_set));
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t monitor;
    REQUIRE(pthread_create(&monitor, NULL, watch_set, NULL) == 0);
    watch_set(NULL);
    pthread_join(monitor, NULL);
    work(10);
    show_stop("stop", shared_set);
}

static long long results[CROWD][2];

static void count_in_crowd(long long *values) {
    MUST(PAPI_register_thread());
    int set = thread_set();
    pthread_barrier_wait(&barrier); /* PAPI's table of sets moves as it grows, under no lock. */
    heat(&papi, set);
    struct simpmu_calls before = simpmu ? simpmu->calls() : (struct simpmu_calls){0};
    MUST(PAPI_start(set));
    work(1 + (values - results[0]));
    pthread_barrier_wait(&barrier);
    MUST(PAPI_stop(set, values));
    if (simpmu) {
        struct simpmu_calls after = simpmu->calls();
        kernel_calls += after.ioctls + after.reads - before.ioctls - before.reads;
        rdpmcs += after.rdpmcs - before.rdpmcs;
    }
    discard(&papi, set);
    MUST(PAPI_unregister_thread());
}

static void gather(int threads) {
    use_threads();
    pthread_barrier_init(&barrier, NULL, threads);
    /* Grow PAPI's table of sets now. */
    int sets[CROWD + 1];
    for (int i = 0; i <= threads; i++) {
        sets[i] = PAPI_NULL;
        MUST(PAPI_create_eventset(&sets[i]));
    }
    for (int i = 0; i <= threads; i++)
        MUST(PAPI_destroy_eventset(&sets[i]));
}

static void show_crowd(int threads) {
    for (int i = 0; i < threads; i++)
        show("thread", PAPI_OK, results[i], 2);
    fact("hot.kernel", kernel_calls);
    fact("hot.rdpmcs", rdpmcs);
}

static void *crowd_member(void *values) {
    count_in_crowd(values);
    return NULL;
}

static void many_threads(void) {
    int count = repeats < CROWD ? (int)repeats : CROWD;
    gather(count);
    pthread_t threads[CROWD];
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&threads[i], NULL, crowd_member, results[i]) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    show_crowd(count);
}

static void openmp(void) {
    enum { TEAM = 8 };
    gather(TEAM);
#pragma omp parallel for num_threads(TEAM) schedule(static, 1)
    for (int i = 0; i < TEAM; i++)
        count_in_crowd(results[i]);
    show_crowd(TEAM);
}

static void *short_life(void *number) {
    long long values[2];
    long index = *(long *)number;
    int set = thread_set();
    if (index % 50 == 0)
        heat(&papi, set);
    MUST(PAPI_start(set));
    MUST(PAPI_read(set, values));
    MUST(PAPI_stop(set, values));
    discard(&papi, set);
    if (index % 100 != 0) /* Some forget. */
        MUST(PAPI_unregister_thread());
    return NULL;
}

static void thread_churn(void) {
    use_threads();
    for (long i = 0; i < 200; i++)
        on_thread(short_life, &i);
    long memory = anonymous_kib(), descriptors = open_descriptors(""), regions = mappings("");
    for (long i = 0; i < repeats; i++)
        on_thread(short_life, &i);
    fact("grown_kib", anonymous_kib() - memory);
    fact("grown_descriptors", open_descriptors("") - descriptors);
    fact("grown_mappings", mappings("") - regions);
}

static void *unregister_and_return(void *unused) {
    MUST(PAPI_register_thread());
    int set = wide_set(6, false);
    heat(&papi, set);
    MUST(PAPI_unregister_thread());
    fact("busy_counters", simpmu->busy_counters());
    show_read("a freed set", set);

    MUST(PAPI_register_thread());
    set = hot_set();
    measure(&papi, set, "hot");
    MUST(PAPI_start(set));
    MUST(PAPI_unregister_thread());
    show_read("a freed running set", set);
    show("reset", PAPI_reset(set), NULL, 0);
    return unused;
}

unsigned long kernel_thread_id(void) {
    return gettid();
}

/* PAPI frees a thread's sets only if the thread's number fits an int. */
static void unregistered_thread(void) {
    MUST(PAPI_thread_init(kernel_thread_id));
    on_thread(unregister_and_return, NULL);
}

/* The set is another thread's, so it outlives the unregistering. */
static void *unregister_in_a_region(void *unused) {
    MUST(PAPI_register_thread());
    MUST(PAPI_add_named_event(shared_set, events[0]));
    heat(&papi, shared_set);
    MUST(PAPI_start(shared_set));
    MUST(PAPI_unregister_thread());
    MUST(PAPI_register_thread());
    work(10);
    show_stop("stop", shared_set);
    int wide = wide_set(6, false);
    MUST(PAPI_start(wide));
    work(10);
    show_stop("all the counters", wide);
    measure(&papi, hot_set(), "hot");
    return unused;
}

static void unregistered_while_running(void) {
    MUST(PAPI_thread_init(kernel_thread_id));
    shared_set = PAPI_NULL;
    MUST(PAPI_create_eventset(&shared_set));
    on_thread(unregister_in_a_region, NULL);
}

static void *abandon_set(void *running) {
    shared_set = hot_set();
    MUST(PAPI_start(shared_set));
    work(100);
    if (!running)
        show_stop("stop", shared_set);
    return NULL;
}

static void *heir(void *unused) {
    work(5);
    watch_calls();
    show_read("a new thread on the old one's stack", shared_set);
    report_calls("heir");
    return unused;
}

static void inherit_abandoned_sets(void) {
    for (int running = 0; running < 2; running++) {
        on_thread(abandon_set, running ? &shared_set : NULL);
        on_thread(heir, NULL);
        show_stop("stop", shared_set);
        measure(&papi, shared_set, "adopted");
        discard(&papi, shared_set);
    }
    measure(&papi, hot_set(), "hot");
}

static void abandoned_sets(void) {
    use_threads();
    inherit_abandoned_sets();
}

/* PAPI then takes all threads for one. */
static void without_thread_init(void) {
    MUST(PAPI_register_thread());
    shared_set = hot_set();
    MUST(PAPI_start(shared_set));
    work(100);
    on_thread(heir, NULL);
    on_thread(stop_set, NULL);
    on_thread(start_set, NULL);
    work(10);
    show_stop("stop", shared_set);
    measure(&papi, hot_set(), "hot");
}

static void finish_thread(void *set) {
    work(10);
    show_read("in a thread's destructor", *(int *)set);
    show_stop("stop", *(int *)set);
    measure(&papi, *(int *)set, "late");
    discard(&papi, *(int *)set);
}

static void *leave_set_to_destructor(void *unused) {
    shared_set = hot_set();
    pthread_key_t key; /* Created late, so that its destructor runs after papifast's. */
    REQUIRE(pthread_key_create(&key, finish_thread) == 0);
    pthread_setspecific(key, &shared_set);
    MUST(PAPI_start(shared_set));
    work(100);
    return unused;
}

static void thread_destructor(void) {
    use_threads();
    on_thread(leave_set_to_destructor, NULL);
    measure(&papi, hot_set(), "hot");
}

const struct scenario thread_scenarios[] = {
    SCENARIO(other_thread),
    SCENARIO(concurrent_reader),
    SCENARIO(many_threads),
    SCENARIO(openmp),
    SCENARIO(thread_churn),
    SCENARIO(unregistered_thread),
    SCENARIO(unregistered_while_running),
    SCENARIO(abandoned_sets),
    SCENARIO(without_thread_init),
    SCENARIO(thread_destructor),
    {0},
};
