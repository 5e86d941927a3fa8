/* rdpmc, and rdtsc where the clock is simulated. Both arrive as faults. */
#define _GNU_SOURCE
#include "entry.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <x86intrin.h>

static void complete(greg_t *registers, uint64_t value, int length) {
    registers[REG_RAX] = (uint32_t)value;
    registers[REG_RDX] = (greg_t)(value >> 32);
    registers[REG_RIP] += length;
}

static void interrupt_reader(struct simpmu_interruption *interruption) {
    if (interruption->after > 0) {
        interruption->after--;
        return;
    }
    if (interruption->reschedules > 0) {
        interruption->reschedules--;
        if (machine->hybrid)
            pmu_migrate(caller.id, true);
        else
            pmu_schedule(caller.id);
    }
    if (interruption->signal)
        raise(interruption->signal);
    interruption->signal = 0;
}

static bool run_rdpmc(greg_t *registers) {
    if (!machine->rdpmc_allowed || process->rdpmc_mappings == 0)
        return false;
    COUNT(rdpmcs);
    interrupt_reader(&caller.interruption);
    int counter = (int)registers[REG_RCX];
    if (!pmu_has_counter(caller.id, counter))
        return false;
    if (machine->tick)
        pmu_run(caller.id, machine->tick, machine->tick);
    uint64_t value;
    if (!pmu_read_counter(caller.id, counter, &value))
        COUNT(foreign_rdpmcs);
    complete(registers, value + machine->lie, 2);
    return true;
}

bool simulate_rdpmc(greg_t *registers) {
    enter_trap();
    bool allowed = run_rdpmc(registers);
    leave_trap();
    return allowed;
}

static uint64_t real_ticks(void) {
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    uint64_t ticks = __rdtsc();
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    return ticks;
}

/* The vDSO gets the real counter, so that the time of day stays right. */
bool simulate_rdtsc(greg_t *registers, int length) {
    enum { VDSO_BYTES = 2 * PAGE_BYTES };
    if (!machine || machine->clock != CLOCK_FROM_TSC)
        return false;
    bool in_vdso = (uintptr_t)registers[REG_RIP] - getauxval(AT_SYSINFO_EHDR) < VDSO_BYTES;
    complete(registers, in_vdso ? real_ticks() : pmu_ticks(), length);
    if (length == RDTSCP_BYTES)
        registers[REG_RCX] = 0;
    return true;
}
