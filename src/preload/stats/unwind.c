#include "stats/unwind.h"

#include "attach/glibc.h"
#include "attach/opening.h"
#include "base/glibc_only.h"
#include "base/message.h"
#include "config/settings.h"
#include "stats/recorder.h"

#define UNW_LOCAL_ONLY
#include <errno.h>
#include <fcntl.h>
#include <libunwind.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define QUOTED(text) #text
#define SYMBOL_OF(function) QUOTED(function)

enum { MOST_STEPS = PAPIFAST_MAX_FRAMES + 16 }; /* Our own frames come first. */

static __typeof__(unw_init_local) *init_local;
static __typeof__(unw_get_reg) *get_register;
static __typeof__(unw_step) *step; /* Set last. */

/* libunwind tests an address by writing from it to a pipe. It would keep that pipe on the lowest
 * free descriptors, and go on using them after the program has closed and reused them. It gets
 * this number instead, which no file can have, and the test is made without a descriptor. */
enum { NO_PIPE = -2 };

static int pretend_pipe(int ends[2]) {
    ends[0] = ends[1] = NO_PIPE;
    return 0;
}

static ssize_t pretend_read(int descriptor, void *buffer, size_t size) {
    if (descriptor != NO_PIPE)
        return read(descriptor, buffer, size);
    errno = EAGAIN;
    return -1;
}

static ssize_t pretend_write(int descriptor, const void *bytes, size_t size) {
    if (descriptor != NO_PIPE)
        return write(descriptor, bytes, size);
    /* The kernel copies the mask in before it refuses the operation. */
    uintptr_t word = (uintptr_t)bytes & ~(uintptr_t)7;
    syscall(SYS_rt_sigprocmask, -1, word, NULL, sizeof(uint64_t));
    bool readable = word != 0 && errno == EINVAL;
    errno = readable ? 0 : EFAULT;
    return readable ? (ssize_t)size : -1;
}

static long pretend_syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_write && (int)a == NO_PIPE)
        return pretend_write(NO_PIPE, (const void *)b, (size_t)c);
    return syscall(number, a, b, c, d, e, f);
}

/* On arm64 it would also map a module's file for each new address, in search of .debug_frame, and
 * so take page faults and call malloc. The program's own use of libunwind may still do that. */
static THREAD_LOCAL bool walking;

static int open_unless_walking(const char *path, int flags, mode_t mode) {
    if (!walking)
        return open(path, flags, mode);
    errno = ENOENT;
    return -1;
}

static void *replace_import(const struct import *import, const void *unused) {
    (void)unused;
    static const struct {
        const char *name;
        void *function;
    } replacements[] = {
        {"pipe", pretend_pipe},          {"pipe2", pretend_pipe},
        {"read", pretend_read},          {"write", pretend_write},
        {"syscall", pretend_syscall},    {"open", open_unless_walking},
        {"open64", open_unless_walking},
    };
    for (size_t index = 0; index < COUNT_OF(replacements); index++)
        if (strcmp(import->name, replacements[index].name) == 0)
            return replacements[index].function;
    return NULL;
}

/* RTLD_LOCAL, or its _Unwind_* would replace libgcc's for C++ that the program loads later. */
static bool load(void) {
    void *library = glibc.dlopen ? glibc.dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        return false;
    __typeof__(step) found_step = glibc.dlsym(library, SYMBOL_OF(unw_step));
    init_local = glibc.dlsym(library, SYMBOL_OF(unw_init_local));
    get_register = glibc.dlsym(library, SYMBOL_OF(unw_get_reg));
    struct object object;
    if (!found_step || !init_local || !get_register || !object_containing(found_step, &object) ||
        !object_redirect(&object, replace_import, NULL))
        return false;
    store_release(step, found_step);
    return true;
}

void unwind_load(void) {
    if (load())
        return;
    const char *error = glibc.dlerror ? glibc.dlerror() : "the program has no libdl";
    message("PAPIFAST_STACKS is ignored, since libunwind did not load (%s); install libunwind.so.8",
            error ? error : "its imports cannot be changed");
}

/* libunwind needs several KiB, which a signal handler's own stack may not have. */
static bool on_signal_stack(void) {
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

NOINLINE static unsigned walk(void *caller, void *frames[PAPIFAST_MAX_FRAMES]) {
    union {
        ucontext_t ours;
        unw_context_t theirs;
    } context;
    unw_cursor_t cursor;
    errno = 0; /* libunwind repeats some calls for as long as errno is EINTR. */
    if (getcontext(&context.ours) != 0 || init_local(&cursor, &context.theirs) != 0)
        return 0;
    unsigned count = 0;
    unw_word_t address = 0;
    for (unsigned depth = 0; count < PAPIFAST_MAX_FRAMES && depth < MOST_STEPS; depth++) {
        if (step(&cursor) <= 0 || get_register(&cursor, UNW_REG_IP, &address) != 0 || !address)
            break;
        if (count || (void *)address == caller)
            frames[count++] = (void *)address;
    }
    return count;
}

unsigned unwind_stack(void *caller, void *frames[PAPIFAST_MAX_FRAMES]) {
    frames[0] = caller;
    bool can_walk = load_acquire(step) && !recorder.loader_may_be_stuck && !on_signal_stack();
    walking = true;
    unsigned count = can_walk ? walk(caller, frames) : 0;
    walking = false;
    return count ? count : 1;
}
