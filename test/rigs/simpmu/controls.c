/* The controls that simpmu.h describes. */
#define _GNU_SOURCE
#include "entry.h"

#include <stdio.h>

static void work(uint64_t units) {
    enter_kernel();
    pmu_run(caller.id, units, units);
    leave_kernel();
}

static void work_late(uint64_t units) {
    caller.late_units += units;
}

static void interrupt(struct simpmu_interruption next) {
    caller.interruption = next;
}

static void reschedule_and_leave(void) {
    pmu_schedule_all();
    leave_kernel();
}

static void reschedule(void) {
    enter_kernel();
    reschedule_and_leave();
}

static void rotate(void) {
    enter_kernel();
    machine->rotation++;
    reschedule_and_leave();
}

static void steal(int counters) {
    enter_kernel();
    machine->stolen = counters;
    reschedule_and_leave();
}

static void visit_other_core(bool there) {
    enter_kernel();
    machine->on_other_core = there;
    reschedule_and_leave();
}

static void allow_rdpmc(bool allowed) {
    enter_kernel();
    machine->rdpmc_allowed = allowed;
    reschedule_and_leave();
}

static int busy_counters(void) {
    int busy = 0;
    enter_kernel();
    FOR_EACH_EVENT(event) {
        busy += event->counter != NO_COUNTER;
    }
    leave_kernel();
    return busy;
}

static int mapped_events(void) {
    return process ? process->mapped_events : 0;
}

static struct simpmu_calls calls(void) {
    return caller.calls;
}

static void hurry(void) {
    hurried = true;
}

EXPORT const struct simpmu_controls simpmu_controls = {
    work,        work_late,     interrupt,     reschedule, rotate, steal, visit_other_core,
    allow_rdpmc, busy_counters, mapped_events, calls,      hurry,
};

__attribute__((destructor)) static void report(void) {
    const struct simpmu_calls *seen = &process_calls;
    if (setting("SIMPMU_REPORT", 0))
        fprintf(stderr, "simpmu: opens %ld ioctls %ld reads %ld maps %ld rdpmcs %ld\n", seen->opens,
                seen->ioctls, seen->reads, seen->maps, seen->rdpmcs);
}
