/* Sets, threads and processes whose numbers are used again. */
#define _GNU_SOURCE
#include "cases.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int omp_get_thread_num(void); /* The linter's compiler has no omp.h. */

static void destroy(int *set) {
    MUST(PAPI_cleanup_eventset(*set));
    MUST(PAPI_destroy_eventset(set));
}

static unsigned long place_in_team(void) {
    return omp_get_thread_num();
}

/* Teams grow and shrink. Threads that a smaller team drops just exit, and PAPI frees their sets
 * when a later thread with the same ID unregisters. */
void openmp_teams(void) {
    begin(place_in_team);
    for (int round = 0; round < 150; round++) {
#pragma omp parallel num_threads(2 + round * 2 % 5)
        {
            static _Thread_local int set = PAPI_NULL;
            if (set == PAPI_NULL) {
                MUST(PAPI_register_thread());
                set = make_set(1);
            }
            count_regions(set, 10);
            if (round % 3 == 0) {
                destroy(&set);
                if (omp_get_thread_num() != 0)
                    MUST(PAPI_unregister_thread());
            }
        }
    }
}

static unsigned long kernel_id(void) {
    return gettid();
}

static void unregister(void *unused) {
    (void)unused;
    MUST(PAPI_unregister_thread());
}

static void *leave_a_set(void *key) {
    MUST(PAPI_register_thread());
    pthread_setspecific(*(pthread_key_t *)key, key);
    count_regions(make_set(1), 5);
    return NULL;
}

/* The next set gets the number of the one that was freed. */
void unregister_in_destructor(void) {
    pthread_key_t key;
    begin(kernel_id);
    REQUIRE(pthread_key_create(&key, unregister) == 0);
    pthread_join(spawn(leave_a_set, &key), NULL);

    int set = make_set(1), state;
    count_regions(set, 5);
    MUST(PAPI_state(set, &state));
    REQUIRE(state == PAPI_STOPPED);
    destroy(&set);
    count_regions(make_set(1), 5);
}

static int *doomed;
static struct sigaction earlier_action;
static sem_t freed, in_use, destroyed;

static void hold_up_the_write(int signal) {
    sigaction(signal, &earlier_action, NULL); /* The simulator needs its own. */
    sem_post(&freed);
    sem_wait(&in_use);
    mprotect(doomed, sizeof *doomed, PROT_READ | PROT_WRITE);
}

static void *take_the_number(void *unused) {
    MUST(PAPI_register_thread());
    sem_wait(&freed);
    int set = make_set(1);
    REQUIRE(set == *doomed);
    count_regions(set, 2);
    sem_post(&in_use);
    sem_wait(&destroyed);
    count_regions(set, 2);
    return unused;
}

/* PAPI_destroy_eventset frees the number, and then writes to its argument. In between, another
 * thread gets that number. */
void destroy_and_create(void) {
    begin(pthread_self);
    sem_init(&freed, 0, 0), sem_init(&in_use, 0, 0), sem_init(&destroyed, 0, 0);
    doomed = mmap(NULL, sizeof *doomed, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *doomed = PAPI_NULL;
    MUST(PAPI_create_eventset(doomed));
    pthread_t other = spawn(take_the_number, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = hold_up_the_write}, &earlier_action);
    mprotect(doomed, sizeof *doomed, PROT_READ);
    MUST(PAPI_destroy_eventset(doomed));
    sem_post(&destroyed);
    pthread_join(other, NULL);
}

static void require_success(pid_t child) {
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* Parent and child are each the first process of a namespace, and no fork handler runs. */
void clone_with_parents_pid(void) {
    if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) {
        perror("no PID namespace");
        exit(77);
    }
    pid_t parent = fork();
    if (parent != 0) {
        require_success(parent);
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* A time-out's other signals do not reach it. */
    begin(pthread_self);
    int set = make_set(1);
    count_regions(set, 5);
    MUST(PAPI_start(set));
    workload_do(3);
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
    long long value;
    REQUIRE(getpid() == 1);
    MUST(PAPI_read(set, &value));
    REQUIRE(value >= 3 * workload.unit * workload.rates[0]);
    if (child != 0)
        require_success(child);
    _exit(0);
}
