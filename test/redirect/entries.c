/* Redirects the functions of prologues.S. Usage: entries CASE */
#include "arch/jump.h"
#include "attach/redirect.h"
#include "base/hints.h"
#include "check.h"
#include "prologues.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST = 64, MOST_FRAMES = 32 };

static const long values[] = {-5, 0, 1, 2, 1000};
static struct object object;
static const struct prologue *movable[MOST];
static struct redirection list[MOST + 1];
static void *originals[MOST + 1];
static long answers[MOST][COUNT_OF(values)];
static size_t count;
static struct trampolines trampolines;

static long eleven(void) {
    return 11;
}

static long constant(void) {
    return -77;
}

static void expect_old_answers(size_t index, void *function) {
    for (size_t i = 0; i < COUNT_OF(values); i++)
        REQUIRE(((prologue_function *)function)(values[i], eleven) == answers[index][i]);
}

static void list_movable_functions(void) {
    REQUIRE(object_containing((void *)prologues()->function, &object));
    for (const struct prologue *next = prologues(); next->name; next++) {
        if (next->refusal[0])
            continue;
        for (size_t i = 0; i < COUNT_OF(values); i++)
            answers[count][i] = next->function(values[i], eleven);
        movable[count] = next;
        list[count] = (struct redirection){(void *)next->function, next->size, (void *)constant,
                                           &originals[count]};
        count++;
    }
    REQUIRE(count > 10);
}

static const char *attempt(size_t functions) {
    errno = EDOM;
    const char *refusal = redirect_entries(&object, list, functions, &trampolines);
    REQUIRE(errno == EDOM);
    return refusal;
}

static void redirect_all(void *replacement) {
    for (size_t i = 0; i < count; i++)
        list[i].replacement = replacement;
    const char *refusal = attempt(count);
    if (refusal)
        puts(refusal);
    REQUIRE(!refusal);
}

static void expect_refusal(size_t functions, const char *reason) {
    const ElfW(Phdr) *segment = object_segment(&object, (uintptr_t)prologues()->function, 1, PF_X);
    const void *code = (const void *)(object.base + segment->p_vaddr);
    size_t bytes = segment->p_filesz;
    void *before = memcpy(malloc(bytes), code, bytes);
    const char *refusal = attempt(functions);
    REQUIRE(refusal && strstr(refusal, reason));
    REQUIRE(memcmp(before, code, bytes) == 0);
    REQUIRE(!trampolines.memory && !trampolines.bytes);
    for (size_t i = 0; i < functions; i++)
        REQUIRE(!originals[i]);
    for (size_t i = 0; i < count; i++)
        expect_old_answers(i, list[i].function);
    free(before);
}

static void case_originals(void) {
    redirect_all((void *)constant);
    for (size_t i = 0; i < count; i++) {
        fprintf(stderr, "%s\n", movable[i]->name);
        REQUIRE(movable[i]->function(1, eleven) == constant());
        expect_old_answers(i, originals[i]);
    }
}

struct arrival {
    long integers[10];
    double reals[8];
    void *frame, *caller;
};
static struct arrival arrival;

static void receive(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                    double k, double l, double m, double n, double o, double p, double q,
                    double r) {
    arrival = (struct arrival){{a, b, c, d, e, f, g, h, i, j},
                               {k, l, m, n, o, p, q, r},
                               __builtin_frame_address(0),
                               __builtin_return_address(0)};
}

static NOINLINE void send(__typeof__(receive) *volatile function) {
    memset(&arrival, 0, sizeof arrival);
    function(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8);
    compiler_barrier();
}

static void case_arguments(void) {
    redirect_all((void *)receive);
    send(receive);
    struct arrival direct = arrival;
    for (size_t i = 0; i < count; i++) {
        send(list[i].function);
        REQUIRE(memcmp((char *)&arrival, (char *)&direct, sizeof direct) == 0);
    }
}

struct trace {
    uintptr_t frames[MOST_FRAMES];
    size_t depth;
};
static struct trace trace;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *unused) {
    (void)unused;
    trace.frames[trace.depth++] = _Unwind_GetIP(context);
    return trace.depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static long take_trace(void) {
    trace = (struct trace){0};
    _Unwind_Backtrace(note_frame, NULL);
    return 0;
}

static size_t current;

static long forward(long value, long (*callback)(void)) {
    return ((prologue_function *)originals[current])(value, callback) + 1;
}

/* The same frames as without the redirection, and one more for the replacement. */
static void case_backtraces(void) {
    static struct trace before[MOST];
    for (volatile int redirected = 0; redirected < 2; redirected++) {
        if (redirected)
            redirect_all((void *)forward);
        for (current = 0; current < count; current++) {
            if (strncmp(movable[current]->name, "calls_", 6) != 0)
                continue;
            REQUIRE(movable[current]->function(5, take_trace) == 5 + redirected);
            if (!redirected) {
                before[current] = trace;
                continue;
            }
            const struct trace *old = &before[current];
            size_t inner = 0;
            while (inner < old->depth && old->frames[inner] == trace.frames[inner])
                inner++;
            REQUIRE(trace.depth == old->depth + 1 && inner >= 2 && inner + 2 < old->depth);
            REQUIRE(trace.frames[inner - 1] - (uintptr_t)list[current].function <
                    list[current].size);
            REQUIRE(memcmp(&trace.frames[inner + 1], &old->frames[inner],
                           (old->depth - inner) * sizeof(uintptr_t)) == 0);
        }
    }
}

static void case_refusals(void) {
    size_t refused = 0;
    for (const struct prologue *next = prologues(); next->name; next++) {
        if (!next->refusal[0])
            continue;
        fprintf(stderr, "%s\n", next->name);
        list[count] = (struct redirection){(void *)next->function, next->size, (void *)constant,
                                           &originals[count]};
        expect_refusal(count + 1, next->refusal);
        refused++;
    }
    REQUIRE(refused >= 5);
    list[count].function = list[0].function;
    expect_refusal(count + 1, "merged");
    list[count].function = (void *)prologues();
    expect_refusal(count + 1, "segment of code");
}

/* The kernel's flags for the mapping, such as "rd ex mr mw me bt"; empty if there is none. */
static const char *flags_at(const void *address) {
    static char line[4352];
    FILE *maps = fopen("/proc/self/smaps", "r");
    REQUIRE(maps);
    bool inside = false, found = false;
    while (!found && fgets(line, sizeof line, maps)) {
        uintptr_t start, end;
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            inside = start <= (uintptr_t)address && (uintptr_t)address < end;
        found = inside && strncmp(line, "VmFlags:", 8) == 0;
    }
    fclose(maps);
    return found ? line : "";
}

static void expect_code(const void *address, bool guarded) {
    const char *flags = flags_at(address);
    REQUIRE(strstr(flags, " ex") && !strstr(flags, " wr"));
    REQUIRE((strstr(flags, " bt") != NULL) == guarded);
}

static void case_protection(void) {
    bool guarded = strstr(flags_at(list[0].function), " bt");
    printf("BTI: %d\n", guarded);
    redirect_all((void *)constant);
    for (size_t i = 0; i < count; i++) {
        expect_code(list[i].function, guarded);
        expect_code(originals[i], guarded);
    }
    redirect_release(&trampolines);
    REQUIRE(!trampolines.memory && !strstr(flags_at(originals[0]), " ex"));
    redirect_release(&trampolines);
}

static void case_mdwe(void) {
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0)
        SKIP("PR_SET_MDWE needs Linux 6.3");
    bool guarded = strstr(flags_at(list[0].function), " bt");
    expect_refusal(count, "security policy");
    expect_code(list[0].function, guarded);
}

/* A policy that allows the trampolines, and so refuses only the last step. */
static void case_no_writable_code(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PROT_WRITE | PROT_EXEC),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_WRITE | PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}))
        SKIP("the kernel has no seccomp filters");
    expect_refusal(count, "security policy");
}

static void case_heap(void) {
    redirect_all((void *)constant);
    uintptr_t memory = (uintptr_t)trampolines.memory, heap = (uintptr_t)syscall(SYS_brk, 0);
    REQUIRE(memory < heap || memory - heap > (uintptr_t)1 << 36);
}

static void occupy(uintptr_t start, uintptr_t end) {
    if (start < end)
        (void)mmap((void *)start, end - start, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

/* Takes all the free addresses within reach, except those above the heap. */
static void crowd(void) {
    uintptr_t low = object.start > 2 * jump_reach ? object.start - 2 * jump_reach : 1 << 16;
    uintptr_t high = object.end + 2 * jump_reach, heap = (uintptr_t)syscall(SYS_brk, 0);
    uintptr_t page = (uintptr_t)getpagesize(), previous = low & -page, start, end;
    high = (heap > object.start && heap < high ? heap : high) & -page;
    static char line[4352];
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps) && sscanf(line, "%lx-%lx", &start, &end) == 2) {
        if (strstr(line, "[stack]"))
            start -= 1 << 22;
        occupy(previous, start < high ? start : high);
        previous = end > previous ? end : previous;
        if (strstr(line, "[stack]"))
            occupy(previous, high);
    }
    fclose(maps);
}

/* A distant hole is found, even though the kernel would choose another. */
static void case_crowded(void) {
    size_t page = (size_t)getpagesize();
    char *hole = (char *)((object.start - (object.start > 1U << 30 ? 64 << 20 : 1 << 20)) & -page);
    crowd();
    REQUIRE(munmap(hole, page) == 0);
    case_originals();
    REQUIRE(trampolines.memory == hole);
}

static void case_no_room(void) {
    crowd();
    expect_refusal(count, "no free memory");
}

int main(int argc, char **argv) {
#define CASE(name)                                                                                 \
    { #name, case_##name }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(originals),  CASE(arguments),        CASE(backtraces), CASE(refusals),
                 CASE(protection), CASE(no_writable_code), CASE(mdwe),       CASE(heap),
                 CASE(crowded),    CASE(no_room)};
    setvbuf(stdout, NULL, _IONBF, 0);
    list_movable_functions();
    for (size_t i = 0; argc == 2 && i < COUNT_OF(cases); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
