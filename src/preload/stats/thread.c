#include "stats/thread.h"

#include "arch/arch.h"
#include "attach/glibc.h"
#include "base/glibc_only.h"
#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"
#include "stats/modules.h"
#include "stats/process.h"
#include "stats/recorder.h"
#include "stats/segment.h"
#include "stats/unwind.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STATS_NEVER (STATS_NOT_READY - 1) /* A `frame` that lies above every real one. */

/* This many threads that have exited keep a record to themselves. Later ones take turns with
 * the others, so memory is flat however many threads come and go. */
enum { EXITED_THREADS_KEPT = 16, RSEQ_CPU_ID_OFFSET = 4 };

THREAD_LOCAL struct stats_thread stats_thread = {.frame = STATS_NOT_READY};
void (*recorder_at_thread_exit)(void);

static const int32_t unknown_cpu = -1;
static const ptrdiff_t *rseq_offset;
static pthread_key_t exit_key;
static bool has_exit_key;
static unsigned last_epoch;

/* From 2.35 on, glibc has the kernel keep each thread's CPU number in memory. */
void recorder_find_rseq(void) {
    if (ARCH_THREAD_POINTER_IS_DATA && glibc.dlsym &&
        strverscmp(gnu_get_libc_version(), "2.35") >= 0)
        store_relaxed(rseq_offset, glibc.dlsym(RTLD_DEFAULT, "__rseq_offset"));
}

static const int32_t *find_cpu(void) {
    const ptrdiff_t *offset = load_relaxed(rseq_offset);
    return offset ? (const int32_t *)(arch_thread_pointer() + *offset + RSEQ_CPU_ID_OFFSET)
                  : &unknown_cpu;
}

void recorder_forget_thread(void) {
    stats_thread.frame = STATS_NOT_READY;
    stats_thread.epoch = 0;
}

static void release_block(void *unused) {
    (void)unused;
    if (stats_thread.epoch == 0)
        return;
    stats_thread.frame = STATS_NEVER;
    stats_thread.epoch = 0;
    compiler_barrier();
    if (load_relaxed(recorder_at_thread_exit))
        recorder_at_thread_exit();
    store_release(stats_thread.block->owner, 0);
    compiler_barrier();
    stats_thread.frame = STATS_NOT_READY; /* A later destructor may call PAPI again. */
}

static void watch_for_exit(void) {
    if (!has_exit_key && glibc.pthread_key_create && glibc.pthread_setspecific)
        has_exit_key = glibc.pthread_key_create(&exit_key, release_block) == 0;
    if (has_exit_key)
        glibc.pthread_setspecific(exit_key, &stats_thread);
}

static bool is_free(const struct papifast_block *block) {
    return load_acquire(block->owner) == 0;
}

static struct papifast_block *choose_block(void) {
    struct papifast_block *most_shared = NULL;
    unsigned free_blocks = 0;
    for (unsigned index = 0; index < recorder.block_count; index++) {
        struct papifast_block *block = recorder.blocks[index];
        if (!is_free(block))
            continue;
        if (block == stats_thread.block)
            return block;
        free_blocks++;
        if (!most_shared || block->thread.threads >= most_shared->thread.threads)
            most_shared = block;
    }
    struct papifast_block *fresh = free_blocks <= EXITED_THREADS_KEPT ? segment_add_block() : NULL;
    return fresh ? fresh : most_shared;
}

/* Changes with every recorded call of the function. */
static uint32_t activity(enum papifast_call call) {
    uint64_t sum = 0;
    for (unsigned tier = 0; tier < PAPIFAST_TIERS; tier++) {
        const struct papifast_live_histogram *histogram =
            &stats_thread.block->histograms[call][tier];
        sum += histogram->untimed + histogram->last_tick;
    }
    return (uint32_t)sum;
}

bool recorder_is_first_call(enum papifast_call call) {
    return activity(call) == stats_thread.block->inherited[call];
}

static void take_block(struct papifast_block *block) {
    struct stats_thread *thread = &stats_thread;
    block->owner = (uint32_t)syscall(SYS_gettid);
    if (block->thread.threads == 0) {
        block->thread.tid = block->owner;
        prctl(PR_GET_NAME, block->thread.name);
    }
    if (block != thread->block) {
        thread->block = thread->counts = block;
        block->thread.threads++;
        for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
            block->inherited[call] = activity(call);
    }
    const struct papifast_process *process = &recorder.head->process;
    double slow_ticks = (double)settings.slow_ns * 1e-9 * (double)process->ticks_per_second;
    thread->slow_ticks =
        slow_ticks < PAPIFAST_TICKS_LIMIT ? (uint64_t)slow_ticks + 1 : PAPIFAST_TICKS_LIMIT;
    thread->cpu = find_cpu();
    thread->epoch = ++last_epoch ? last_epoch : ++last_epoch;
    thread->random = process->id ^ thread->epoch * 0x9e3779b97f4a7c15U;
    thread->stride_range = 2 * settings.sample - 1;
    /* The lesser of two strides is what remains of one that is entered at a random call. So the
     * first call, a slow one, is as likely to be timed as any other. */
    uint32_t first = stats_next_stride(thread);
    uint32_t second = stats_next_stride(thread);
    thread->countdown = first < second ? first : second;
}

static bool claim_block(void) {
    if (!recorder_start())
        return false;
    struct papifast_block *block = choose_block();
    if (!block) {
        if (recorder.head->process.lost_threads++ == 0)
            message("no room for the statistics of more than %u threads at once; the calls of "
                    "the others are not recorded",
                    recorder.block_count);
        return false;
    }
    take_block(block);
    watch_for_exit();
    modules_prepare();
    return true;
}

static void set_up(void) {
    int saved_errno = errno;
    stats_thread.frame = STATS_NEVER; /* An interposed mmap or malloc may call PAPI. */
    /* A handler that left by longjmp would leave the thread unrecorded for good. */
    sigset_t before;
    system_block_signals(&before);
    struct hold hold;
    uintptr_t outcome = STATS_NOT_READY;
    if (lock_take(&recorder.lock, &hold)) {
        outcome = claim_block() ? 0 : STATS_NEVER;
        lock_release(&hold);
    }
    /* The first unwinding faults in libunwind, its caches and the stack below this one. */
    void *frames[PAPIFAST_MAX_FRAMES];
    if (outcome == 0)
        unwind_stack(NULL, frames);
    stats_thread.frame = outcome;
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
}

bool recorder_thread_ready(void) {
    if (stats_thread.frame == STATS_NOT_READY)
        set_up();
    return stats_thread.frame < STATS_NEVER;
}

/* A call inside another has a lower frame. At the same or a higher one, the call that set `frame`
 * was left by longjmp. */
bool stats_admit(uintptr_t frame) {
    return recorder_thread_ready() && frame >= stats_thread.frame;
}
