/* Runs a program in exactly the given environment, and adds a line of JSON to its output with its
 * exit status, wall time and peak memory. */
#include <errno.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "clock.h"

static int fail(const char *what, int error) {
    fprintf(stderr, "stopwatch: %s: %s\n", what, strerror(error));
    return 1;
}

int main(int argc, char **argv) {
    int next = 1;
    if (argc > 2 && strcmp(argv[1], "--cpu") == 0) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(strtoul(argv[2], NULL, 10), &cpus);
        if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
            return fail("--cpu", errno);
        next = 3;
    }
    char **environment = argv + next;
    while (next < argc && strcmp(argv[next], "--") != 0)
        next++;
    if (next + 1 >= argc) {
        fputs("usage: stopwatch [--cpu N] [NAME=VALUE]... -- PROGRAM [ARGUMENT]...\n", stderr);
        return 2;
    }
    argv[next] = NULL;
    char **command = argv + next + 1;

    int64_t begin = nanoseconds();
    pid_t child;
    int error = posix_spawnp(&child, command[0], NULL, NULL, command, environment);
    if (error)
        return fail(command[0], error);
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) < 0)
        return fail("wait4", errno);
    double wall_us = (double)(nanoseconds() - begin) / 1000;
    printf("\n{\"status\": %d, \"wall_us\": %.1f, \"peak_kib\": %ld}\n",
           WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), wall_us,
           usage.ru_maxrss);
    return 0;
}
