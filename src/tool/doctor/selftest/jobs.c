#include "jobs.h"

#include "cpus.h"
#include "loading.h"
#include "work.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A full set fits where it was filled; elsewhere the NMI watchdog may hold a counter. */
static const struct job {
    const char *name;
    void (*run)(void);
    enum placement placement;
} jobs[] = {
    {"costs", time_calls, ONE_CPU},
    {"calls", each_call, ONE_KIND},
    {"full_set", full_set, ONE_CPU},
    {"sets_in_turn", sets_in_turn, ONE_CPU},
    {"multiplexing", multiplexed_set, ONE_CPU},
    {"sampling", sampling_set, ONE_KIND},
    {"sleeps", sleeps, ONE_KIND},
    {"preemption", preemption, ONE_CPU},
    {"cores", every_core, ONE_KIND},
    {"threads", threads_at_once, ONE_KIND},
    {"fork", forks, ONE_KIND},
    {"other_user", other_user, ONE_CPU},
};

static int probe(char **libraries) {
    probe_kernel();
    bool loaded = load_papi(libraries);
    probe_libpfm(papi_library);
    if (loaded)
        probe_papi();
    return loaded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_scenario(const struct job *job, long milliseconds, char **libraries) {
    take_place(job->placement);
    if (!load_papi(libraries))
        return EXIT_FAILURE;
    start_papi();
    allow_time(milliseconds);
    job->run();
    report_counts();
    return EXIT_SUCCESS;
}

int run_job(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0); /* What was learnt must survive a fault. */
    if (argc >= 3 && strcmp(argv[1], "probe") == 0)
        return probe(argv + 3);
    for (size_t i = 0; argc >= 3 && i < COUNT_OF(jobs); i++)
        if (strcmp(argv[1], jobs[i].name) == 0)
            return run_scenario(&jobs[i], strtol(argv[2], NULL, 10), argv + 3);
    fputs("papifast-selftest is part of `papifast doctor`: run that instead\n", stderr);
    return 2;
}
