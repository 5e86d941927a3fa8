/* Runs a program in exactly the given environment, and adds a line of JSON to its output with its
 * exit status, wall time and peak memory; or with the system calls between each pair of its marks.
 */
#include <errno.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../clock.h"
#include "../mark.h"

static int fail(const char *what, int error) {
    fprintf(stderr, "stopwatch: %s: %s\n", what, strerror(error));
    return 1;
}

static int exit_status(int status) {
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int count_system_calls(char **command, char **environment) {
    pid_t child = fork();
    if (child < 0)
        return fail("fork", errno);
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(fail("ptrace", errno));
        execvpe(command[0], command, environment);
        _exit(fail(command[0], errno));
    }
    enum { MOST_PAIRS = 100 };
    long stops[MOST_PAIRS] = {0};
    int marks = 0;
    int status = 0;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        long number = WSTOPSIG(status);
        marks += number == MARK_SIGNAL && marks < 2 * MOST_PAIRS;
        if (number == SIGTRAP && marks % 2)
            stops[marks / 2]++;
        /* The simulated PMU needs its faults. */
        long passed_on = number == MARK_SIGNAL || number == SIGTRAP ? 0 : number;
        ptrace(marks % 2 ? PTRACE_SYSCALL : PTRACE_CONT, child, NULL, (void *)passed_on);
    }
    printf("\n{\"status\": %d, \"system_calls\": [", exit_status(status));
    /* A call stops on its way in and out, and the last is the mark itself. */
    for (int i = 0; i < marks / 2; i++)
        printf("%s%ld", i ? ", " : "", stops[i] / 2 - 1);
    puts("]}");
    return 0;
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
    bool counting = next < argc && strcmp(argv[next], "--system-calls") == 0;
    next += counting;
    char **environment = argv + next;
    while (next < argc && strcmp(argv[next], "--") != 0)
        next++;
    if (next + 1 >= argc) {
        fputs("usage: stopwatch [--cpu N] [--system-calls] [NAME=VALUE]... -- PROGRAM "
              "[ARGUMENT]...\n",
              stderr);
        return 2;
    }
    argv[next] = NULL;
    char **command = argv + next + 1;
    if (counting)
        return count_system_calls(command, environment);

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
    printf("\n{\"status\": %d, \"wall_us\": %.1f, \"peak_kib\": %ld}\n", exit_status(status),
           wall_us, usage.ru_maxrss);
    return 0;
}
