/* How the resident memory of the process grows with sets and with threads. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

/* Unlike the counters in /proc/self/status, this file is exact. */
static double resident_bytes(const char *field) {
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file)
        die("cannot open /proc/self/smaps_rollup");
    char line[256];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, field, strlen(field)) == 0) {
            fclose(file);
            return strtod(line + strlen(field), NULL) * 1024;
        }
    }
    die("no %s in /proc/self/smaps_rollup", field);
}

/* Statistics live in shared memory. */
static double private_and_shared_bytes(void) {
    return resident_bytes("Anonymous:") + resident_bytes("Pss_Shmem:");
}

/* Control pages are not anonymous, so they are left out. */
static void per_set(const struct trial *trial, const void *detail) {
    (void)detail;
    int *sets = allocate((size_t)trial->size, sizeof *sets);
    int first = create_used_set(trial);
    double before = resident_bytes("Anonymous:");
    for (long i = 0; i < trial->size; i++)
        sets[i] = create_used_set(trial);
    report("bytes", (resident_bytes("Anonymous:") - before) / (double)trial->size);
    for (long i = 0; i < trial->size; i++)
        destroy_set(sets[i]);
    destroy_set(first);
    free(sets);
}

struct team {
    const struct trial *trial;
    pthread_barrier_t barrier;
};

static void *use_a_set(void *argument) {
    struct team *team = argument;
    MUST(PAPI_register_thread());
    int set = create_used_set(team->trial);
    pthread_barrier_wait(&team->barrier);
    pthread_barrier_wait(&team->barrier);
    destroy_set(set);
    MUST(PAPI_unregister_thread());
    return NULL;
}

/* Returns the memory in use while all of the threads are alive. */
static double run_team(const struct trial *trial, long count) {
    struct team team = {.trial = trial};
    pthread_barrier_init(&team.barrier, NULL, (unsigned)count + 1);
    pthread_t *threads = allocate((size_t)count, sizeof *threads);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, use_a_set, &team) != 0)
            die("cannot create thread %ld", i);
    pthread_barrier_wait(&team.barrier);
    double bytes = private_and_shared_bytes();
    pthread_barrier_wait(&team.barrier);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&team.barrier);
    free(threads);
    return bytes;
}

static void per_live_thread(const struct trial *trial, const void *detail) {
    (void)detail;
    double with_one = run_team(trial, 1);
    report("bytes", (run_team(trial, 1 + trial->size) - with_one) / (double)trial->size);
}

static double churn(const struct trial *trial) {
    double bytes = 0;
    for (long i = 0; i < trial->size; i++)
        bytes = run_team(trial, 1);
    return bytes;
}

/* The first round fills any bounded pool, so the second shows growth without bound. */
static void per_dead_thread(const struct trial *trial, const void *detail) {
    (void)detail;
    double settled = churn(trial);
    report("bytes", (churn(trial) - settled) / (double)trial->size);
}

const struct experiment memory_experiments[] = {
    {"memory_per_set", per_set, NULL},
    {"memory_per_live_thread", per_live_thread, NULL},
    {"memory_per_dead_thread", per_dead_thread, NULL},
    {NULL, NULL, NULL},
};
