/* monitor PROGRAM ARGS: runs a program while every CPU counts, as under a node's monitor. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_HARDWARE, .size = sizeof event, .config = PERF_COUNT_HW_INSTRUCTIONS};
    int failures = argc < 2;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        failures += syscall(SYS_perf_event_open, &event, -1, cpu, -1, 0) < 0;
    if (failures == 0)
        execvp(argv[1], argv + 1);
    perror("monitor");
    return 125;
}
