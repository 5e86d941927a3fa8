#define _GNU_SOURCE
#include "stepper.h"

#include "../programs/harness.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { TRAP_FLAG = 0x100, BREAKPOINT = 0xcc, LONGEST_PATH = 1 << 18, PAGE = 4096 };

enum region { OURS, PAPI, OPAQUE };

static struct code {
    uintptr_t start, end;
    enum region region;
} code[64];
static int code_count;

/* papifast's locks rely on these two, so they are stepped although they are libc's. */
static uintptr_t cleanup_push, cleanup_pop;

static uintptr_t path[LONGEST_PATH];
static bool first_visit[LONGEST_PATH], masked[LONGEST_PATH];

static volatile struct {
    bool active, arrived, was_masked;
    int position, target;
    void (*intrude)(void); /* NULL while recording. */
    void (*at_unlock)(void);
    unsigned char *breakpoint, displaced;
    uintptr_t previous, return_address;
} run;

/* A call that is stepped over returns here. */
extern const char stepper_landing[];
__asm__(".pushsection .text\nstepper_landing: int3\n.popsection");

static int note_code(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *name = object->dlpi_name;
    enum region region = !*name || strstr(name, "libpapifast") ? OURS
                         : strstr(name, "libpapi.")            ? PAPI
                                                               : OPAQUE;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        REQUIRE(code_count < LENGTH(code));
        code[code_count++] = (struct code){start, end, region};
        start -= start % PAGE;
        if (region != OPAQUE)
            REQUIRE(mprotect((void *)start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    }
    return 0;
}

/* NULL for papifast's trampolines. */
static const struct code *code_at(uintptr_t address) {
    for (int i = 0; i < code_count; i++)
        if (address >= code[i].start && address < code[i].end)
            return &code[i];
    return NULL;
}

static bool is_in(enum region region, uintptr_t address) {
    const struct code *found = code_at(address);
    return found && found->region == region;
}

static void remove_breakpoint(void) {
    if (run.breakpoint)
        *run.breakpoint = run.displaced;
    run.breakpoint = NULL;
}

static void on_trap(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (run.breakpoint && registers[REG_RIP] == (greg_t)run.breakpoint + 1) {
        registers[REG_RIP]--;
        remove_breakpoint();
    } else if (registers[REG_RIP] == (greg_t)stepper_landing + 1) {
        registers[REG_RIP] = (greg_t)run.return_address;
    }
    if (!run.active)
        return;

    uintptr_t address = (uintptr_t)registers[REG_RIP];
    if (is_in(OPAQUE, address) && !is_in(OPAQUE, run.previous) && address != cleanup_push &&
        address != cleanup_pop) {
        uintptr_t *top = (uintptr_t *)registers[REG_RSP];
        run.return_address = *top;
        *top = (uintptr_t)stepper_landing;
        return;
    }
    run.previous = address;
    bool is_masked = sigismember(&((ucontext_t *)context)->uc_sigmask, SIGALRM);
    if (!run.intrude) {
        REQUIRE(run.position < LONGEST_PATH);
        path[run.position] = address;
        masked[run.position] = is_masked;
    } else if (run.position == run.target) {
        run.active = false;
        run.arrived = address == path[run.target];
        if (run.arrived)
            run.intrude();
        if (!run.at_unlock)
            return;
        run.active = true;
    } else if (run.at_unlock && run.was_masked && !is_masked) {
        run.active = false;
        run.at_unlock();
        return;
    }
    run.was_masked = is_masked;
    run.position++;
    registers[REG_EFL] |= TRAP_FLAG;
    /* The simulator carries out an rdpmc in a fault handler, after which no trap comes. */
    const unsigned char *bytes = (const unsigned char *)address;
    if (bytes[0] == 0x0f && bytes[1] == 0x33)
        simpmu->interrupt((struct simpmu_interruption){.signal = SIGTRAP});
}

void stepper_install(void) {
    dl_iterate_phdr(note_code, NULL);
    cleanup_push = (uintptr_t)dlsym(RTLD_DEFAULT, "_pthread_cleanup_push");
    cleanup_pop = (uintptr_t)dlsym(RTLD_DEFAULT, "_pthread_cleanup_pop");
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    REQUIRE(sigaction(SIGTRAP, &action, NULL) == 0);
}

__attribute__((noinline)) static void run_from(void (*call)(void), int position) {
    run.position = position;
    run.previous = 0;
    run.at_unlock = NULL;
    run.breakpoint = (unsigned char *)(position < 0 ? (uintptr_t)call : path[position]);
    run.position += position < 0;
    run.displaced = *run.breakpoint;
    *run.breakpoint = BREAKPOINT;
    run.active = true;
    call();
    run.active = false;
    remove_breakpoint();
}

/* The handler and the simulator may run the program's code and libc's too, so only the call's entry
 * and the two libraries get breakpoints. */
static void find_first_visits(int length) {
    static uintptr_t seen[2 * LONGEST_PATH];
    memset(seen, 0, 2 * (size_t)length * sizeof *seen);
    for (int i = 0; i < length; i++) {
        size_t slot = path[i] * 0x9e3779b1 % (2 * (size_t)length);
        while (seen[slot] && seen[slot] != path[i])
            slot = (slot + 1) % (2 * (size_t)length);
        const struct code *found = code_at(path[i]);
        first_visit[i] = i == 0 || (!seen[slot] && found && found->region != OPAQUE &&
                                    found != code_at(path[0]));
        seen[slot] = path[i];
    }
}

int stepper_record(void (*call)(void)) {
    run.intrude = NULL;
    run_from(call, -1);
    find_first_visits(run.position);
    return run.position;
}

bool stepper_interrupt(void (*call)(void), int instruction, void (*intrude)(void)) {
    int start = instruction;
    while (!first_visit[start])
        start--;
    run.intrude = intrude;
    run.target = instruction;
    run.arrived = false;
    run_from(call, start);
    return run.arrived;
}

void stepper_go_on_to_unlock(void (*intrude)(void)) {
    run.at_unlock = intrude;
}

bool stepper_is_in_program(int instruction) {
    return code_at(path[instruction]) == code_at(path[0]);
}

bool stepper_blocks_signals(int instruction) {
    return masked[instruction];
}

bool stepper_is_in_papi(int instruction) {
    return is_in(PAPI, path[instruction]);
}

const char *stepper_describe(int instruction) {
    static char text[256];
    Dl_info object;
    if (!dladdr((void *)path[instruction], &object))
        return "a trampoline";
    snprintf(text, sizeof text, "%s+%#lx", basename(object.dli_fname),
             path[instruction] - (uintptr_t)object.dli_fbase);
    return text;
}
