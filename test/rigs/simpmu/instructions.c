/* rdpmc, and rdtsc where the clock is simulated. Both arrive as faults. */
#define _GNU_SOURCE
#include "entry.h"
#include "patch.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <x86intrin.h>

static void complete(greg_t *registers, uint64_t value, int length) {
    registers[REG_RAX] = (uint32_t)value;
    registers[REG_RDX] = (greg_t)(value >> 32);
    registers[REG_RIP] += length;
}

/* Returns the signal that is due, or 0. */
static int interrupt_reader(struct simpmu_interruption *interruption) {
    if (interruption->after > 0) {
        interruption->after--;
        return 0;
    }
    if (interruption->reschedules > 0) {
        interruption->reschedules--;
        if (machine->hybrid)
            pmu_migrate(caller.id, true);
        else
            pmu_schedule(caller.id);
    }
    int due = interruption->signal;
    interruption->signal = 0;
    return due;
}

static bool read_counter(int counter, uint64_t *value) {
    if (!pmu_has_counter(caller.id, counter))
        return false;
    if (machine->tick)
        pmu_run(caller.id, machine->tick, machine->tick);
    if (!pmu_read_counter(caller.id, counter, value))
        COUNT(foreign_rdpmcs);
    *value += machine->lie;
    return true;
}

static bool run_rdpmc(int counter, uint64_t *value) {
    int due = 0;
    enter_trap();
    bool allowed = machine->rdpmc_allowed && process->rdpmc_mappings > 0;
    if (allowed) {
        COUNT(rdpmcs);
        due = interrupt_reader(&caller.interruption);
        allowed = read_counter(counter, value);
    }
    leave_trap();
    if (due)
        raise(due);
    return allowed;
}

bool simulate_rdpmc(greg_t *registers) {
    if (hurried && machine->patch && patch_rdpmc((unsigned char *)registers[REG_RIP]))
        return true;
    uint64_t value;
    if (!run_rdpmc((int)registers[REG_RCX], &value))
        return false;
    complete(registers, value, 2);
    return true;
}

uint64_t patched_rdpmc(int counter) {
    uint64_t value = 0;
    if (!run_rdpmc(counter, &value)) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    return value;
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
