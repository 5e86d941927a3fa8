/* What it costs when one thread meets another's hot set. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "subject.h"

struct meeting {
    struct subject subject;
    const struct trial *trial;
    sem_t ready, finished;
    atomic_bool reading, done;
    atomic_long reads;
};

static pthread_t begin_meeting(struct meeting *meeting, void *(*other)(void *)) {
    pthread_t thread;
    sem_init(&meeting->ready, 0, 0);
    sem_init(&meeting->finished, 0, 0);
    if (pthread_create(&thread, NULL, other, meeting) != 0)
        die("cannot create a thread");
    sem_wait(&meeting->ready);
    return thread;
}

static void *keep_a_set_running(void *argument) {
    struct meeting *meeting = argument;
    MUST(PAPI_register_thread());
    subject_prepare(&meeting->subject, meeting->trial, &call_start_stop);
    MUST(PAPI_start(meeting->subject.set));
    call_read.time(&meeting->subject, meeting->trial->warmup);
    sem_post(&meeting->ready);
    sem_wait(&meeting->finished);
    stop_and_destroy_set(meeting->subject.set);
    MUST(PAPI_unregister_thread());
    return NULL;
}

static void read_the_set(const struct meeting *meeting) {
    long long values[MAX_EVENTS];
    MUST(PAPI_read(meeting->subject.set, values));
}

static void fork_a_child(const struct meeting *meeting) {
    (void)meeting;
    pid_t child = fork();
    if (child < 0)
        die("cannot fork");
    if (child == 0)
        _exit(0);
}

struct visit {
    void (*make)(const struct meeting *meeting);
};

/* Only the first of a process can tell, so this needs a process of its own. */
static void first_visit(const struct trial *trial, const void *detail) {
    const struct visit *visit = detail;
    struct meeting meeting = {.trial = trial};
    pthread_t owner = begin_meeting(&meeting, keep_a_set_running);
    int64_t begin = nanoseconds();
    visit->make(&meeting);
    report("visit_us", (double)(nanoseconds() - begin) / 1000);
    while (wait(NULL) > 0)
        continue;
    sem_post(&meeting.finished);
    pthread_join(owner, NULL);
}

/* It wakes whether or not it reads, so that only the reads differ. */
static void *monitor(void *argument) {
    struct meeting *meeting = argument;
    MUST(PAPI_register_thread());
    sem_post(&meeting->ready);
    for (; !meeting->done; usleep(1000)) {
        if (meeting->reading) {
            read_the_set(meeting);
            meeting->reads++;
        }
    }
    MUST(PAPI_unregister_thread());
    return NULL;
}

static double own_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* A mean, since a median would hide the few calls that a visit makes slow. */
static double mean_cost(struct meeting *meeting, const struct call *call, bool watched) {
    enum { BATCH = 256 };
    meeting->reading = watched;
    long calls = 0, reads = meeting->reads;
    double begin = own_nanoseconds();
    int64_t end = nanoseconds() + meeting->trial->budget_us * 1000;
    for (; nanoseconds() < end || (watched && meeting->reads == reads); calls += BATCH)
        call->time(&meeting->subject, BATCH);
    return (own_nanoseconds() - begin) / (double)calls;
}

static void beside_a_monitor(const struct trial *trial, const void *call) {
    enum { PAIRS = 3 };
    struct meeting meeting = {.trial = trial};
    struct samples ratios = samples_create(PAIRS);
    subject_prepare(&meeting.subject, trial, call);
    pthread_t other = begin_meeting(&meeting, monitor);
    for (int i = 0; i < PAIRS; i++) {
        double alone = mean_cost(&meeting, call, false);
        samples_add(&ratios, mean_cost(&meeting, call, true) / alone);
    }
    meeting.done = true;
    pthread_join(other, NULL);
    subject_release(&meeting.subject, call);
    report("watched_over_alone", samples_median(&ratios));
    report("reads", (double)meeting.reads);
}

const struct experiment visit_experiments[] = {
    {"visit_read", first_visit, &(struct visit){read_the_set}},
    {"visit_fork", first_visit, &(struct visit){fork_a_child}},
    {"monitored_read", beside_a_monitor, &call_read},
    {"monitored_start_stop", beside_a_monitor, &call_start_stop},
    {NULL, NULL, NULL},
};
