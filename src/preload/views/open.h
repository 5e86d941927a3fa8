/* PAPI's perf_event_open calls: which get a view, and why the others do not. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

struct open_request {
    struct perf_event_attr *attribute;
    pid_t pid;
    int cpu;
    int leader_fd;
    unsigned long flags;
};

/* These return what the system calls would. */
long hooked_open(const struct open_request *request);
int hooked_close(int fd);
