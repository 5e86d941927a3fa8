#include "stats/slow.h"

#include "arch/arch.h"
#include "stats/histogram.h"
#include "stats/modules.h"
#include "stats/recorder.h"
#include "stats/thread.h"
#include "stats/unwind.h"

#include <errno.h>

static struct papifast_live_slow_call *fastest_kept(struct papifast_block *block) {
    struct papifast_live_slow_call *fastest = block->slow_calls;
    for (unsigned slot = 1; slot < PAPIFAST_SLOW_CALLS_KEPT && fastest->call.ticks != 0; slot++)
        if (block->slow_calls[slot].call.ticks < fastest->call.ticks)
            fastest = &block->slow_calls[slot];
    return fastest;
}

static void keep(struct papifast_live_slow_call *slot, struct papifast_slow_call call,
                 void *caller) {
    int saved_errno = errno;
    void *addresses[PAPIFAST_MAX_FRAMES];
    call.frames = (uint16_t)unwind_stack(caller, addresses);
    uint64_t ticks = call.ticks;
    call.ticks = 0;
    store_relaxed(slot->call.ticks, 0);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    slot->call = call;
    for (unsigned frame = 0; frame < call.frames; frame++)
        slot->frames[frame] = modules_frame((uintptr_t)addresses[frame]);
    store_release(slot->call.ticks, ticks);
    errno = saved_errno;
}

void stats_leave_slow(uint64_t ticks, int32_t first_cpu, enum papifast_call call,
                      enum papifast_tier tier, unsigned causes, void *caller) {
    struct papifast_block *block = stats_thread.block;
    int32_t cpu = *stats_thread.cpu;
    uint64_t now = arch_ticks();
    if ((int64_t)ticks < 0) /* The thread moved to a CPU whose counter is behind. */
        ticks = 0;
    if (recorder_is_first_call(call))
        causes |= PAPIFAST_CAUSE_FIRST_CALL;
    if (cpu != first_cpu)
        causes |= PAPIFAST_CAUSE_MIGRATION;
    stats_add(&block->histograms[call][tier], papifast_bucket(ticks), ticks, now);
    /* The epoch is 0 in a child that a signal handler forked in the middle of this call. */
    if (ticks < stats_thread.slow_ticks || stats_thread.epoch == 0)
        return;

    block->thread.slow_calls++;
    struct papifast_live_slow_call *slot = fastest_kept(block);
    if (ticks <= slot->call.ticks)
        return;
    const struct papifast_head *head = recorder.head;
    int64_t age = (int64_t)(now - ticks - head->start_tick);
    double when_ns = age > 0 ? (double)age * 1e9 / (double)head->process.ticks_per_second : 0;
    keep(slot,
         (struct papifast_slow_call){.ticks = ticks,
                                     .when_ns = (uint64_t)when_ns,
                                     .tid = block->owner,
                                     .cpu = cpu < 0 ? -1 : cpu,
                                     .call = (uint16_t)call,
                                     .tier = (uint16_t)tier,
                                     .causes = (uint16_t)causes},
         caller);
}
