#include "cpus.h"

#include "loading.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cpu_set_t allowed_cpus, home_cpus;

/* "0-7,16" */
static cpu_set_t read_cpu_list(const char *path) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    FILE *file = fopen(path, "re");
    if (!file)
        return cpus;
    for (int first, last; fscanf(file, "%d", &first) == 1; fgetc(file)) {
        if (fscanf(file, "-%d", &last) != 1)
            last = first;
        for (; first <= last; first++)
            CPU_SET(first, &cpus);
    }
    fclose(file);
    return cpus;
}

static void confine_to(const cpu_set_t *cpus) {
    if (sched_setaffinity(0, sizeof *cpus, cpus) != 0)
        give_up("sched_setaffinity", strerror(errno));
}

void move_to(int cpu) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    confine_to(&cpus);
}

void take_place(enum placement placement) {
    if (sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0)
        return; /* More CPUs than a cpu_set_t holds. */
    int first = 0;
    while (!CPU_ISSET(first, &allowed_cpus))
        first++;
    home_cpus = allowed_cpus;
    glob_t kinds = {0};
    glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &kinds);
    for (size_t i = 0; i < kinds.gl_pathc; i++) {
        cpu_set_t kind = read_cpu_list(kinds.gl_pathv[i]);
        if (CPU_ISSET(first, &kind))
            CPU_AND(&home_cpus, &home_cpus, &kind);
    }
    globfree(&kinds);
    if (placement == ONE_CPU)
        move_to(first);
    else
        confine_to(&home_cpus);
}
