/* The way into the simulated kernel, and what it knows of the calling process and thread. */
#pragma once

#include "pmu.h"
#include "simpmu.h"

struct mapping {
    char *address;
    struct event *event;
};

/* Zeroed in every child, with or without fork handlers: Linux does not copy control pages. */
struct process {
    pid_t id;
    int mapping_count, mapped_events;
    int rdpmc_mappings; /* Linux allows the instruction only while there is one. */
    struct mapping mappings[MAX_EVENTS];
};

struct caller {
    pid_t id, process;
    struct simpmu_calls calls;
    struct simpmu_interruption interruption;
    uint64_t late_units;
};

extern struct process *process; /* NULL until the first entry. */
extern _Thread_local struct caller caller __attribute__((tls_model("initial-exec")));
extern struct simpmu_calls process_calls;
extern bool hurried;

#define COUNT(call) (caller.calls.call++, process_calls.call++)

/* As in a real kernel, no signal handler runs between entry and exit. */
void enter_kernel(void);
void leave_kernel(void);
/* The same for the fault handler, which runs with signals blocked. */
void enter_trap(void);
void leave_trap(void);

/* NULL unless the descriptor is a simulated event's. */
struct event *event_of(int fd);
