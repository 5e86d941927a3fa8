#include "stats/process.h"

#include "arch/arch.h"
#include "base/glibc_only.h"
#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"
#include "stats/clock.h"
#include "stats/identity.h"
#include "stats/logfile/files.h"
#include "stats/recorder.h"
#include "stats/segment.h"

#include <linux/random.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static struct {
    pid_t pid;
    uint64_t monotonic_ns;
    char directory[PAPIFAST_PATH_SIZE];
} birth SPARSE;
static int papi_version;
static bool attempted;
static bool exiting;

static void note_birth(void) {
    birth.pid = getpid();
    birth.monotonic_ns = system_now_ns();
}

/* The run time, and a relative directory, count from here rather than from the first call. */
__attribute__((constructor(102))) static void note_start(void) {
    int saved_errno = errno;
    if (secure_getenv("PAPIFAST_STATS") && !birth.pid) {
        note_birth();
        syscall(SYS_getcwd, birth.directory, sizeof birth.directory);
    }
    errno = saved_errno;
}

void recorder_note_papi_version(int version) {
    store_relaxed(papi_version, version);
}

void recorder_forget_process(void) {
    segment_forget();
    attempted = false;
    note_birth();
}

static void write_log(int status) {
    struct papifast_head *head = recorder.head;
    head->process.run_ns = system_now_ns() - head->start_monotonic_ns;
    head->process.ending = PAPIFAST_ENDING_EXIT;
    head->process.status = (uint32_t)status & 0xff;
    head->resident_bytes = file_resident_bytes("/proc/self/statm");
    store_release(head->exited, 1);
    struct log_request request = {
        .segment = {head, (const struct papifast_block *const *)recorder.blocks,
                    recorder.block_count},
        .process = head->process,
        .segment_path = segment_path(),
        .directory = head->directory,
    };
    int error = log_store(&request);
    if (!error)
        return;
    head->refused = 1;
    message("cannot write the log in %s: %s; %s", head->directory, log_error_text(error),
            request.segment_path ? "'papifast collect --stats DIR' on this host saves it elsewhere"
                                 : "set PAPIFAST_STATS to a writable directory with room");
}

static void finish(int status, void *unused) {
    (void)unused;
    int saved_errno = errno;
    /* A child of vfork or of a bare clone sees its parent's segment. */
    if (recorder.head && recorder.head->process.pid == (uint32_t)getpid()) {
        struct hold hold;
        lock_take(&recorder.lock, &hold);
        if (!recorder.head->exited)
            write_log(status);
        lock_release(&hold);
    }
    errno = saved_errno;
}

/* Other libraries' destructors run after this one, and tools call PAPI from theirs. A handler that
 * is registered now runs after them all. */
__attribute__((destructor)) static void note_exit(void) {
    exiting = true;
    if (recorder.head && on_exit(finish, NULL) != 0)
        finish(0, NULL);
}

static uint64_t random_id(void) {
    uint64_t id = 0;
    syscall(SYS_getrandom, &id, sizeof id, GRND_NONBLOCK); /* Missing before Linux 3.17. */
    return id ^ (clock_ns(CLOCK_REALTIME) + ((uint64_t)getpid() << 40)) * 0x9e3779b97f4a7c15U;
}

static void set_clocks(struct papifast_head *head, struct clock_reading first_reading) {
    struct papifast_process *process = &head->process;
    process->timer_ticks = clock_timer_ticks();
    process->ticks_per_second = clock_ticks_per_second(first_reading);
    uint64_t age_ns = system_now_ns() - birth.monotonic_ns;
    head->start_tick =
        arch_ticks() - (uint64_t)((double)age_ns * 1e-9 * (double)process->ticks_per_second);
    head->start_monotonic_ns = birth.monotonic_ns;
    process->start_unix_ns = clock_ns(CLOCK_REALTIME) - age_ns;
}

static void set_up(void) {
    note_start(); /* Another library's constructor can call PAPI before ours has run. */
    if (birth.pid != getpid())
        note_birth();
    struct clock_reading first_reading = clock_read();
    uint64_t id = random_id();
    struct papifast_head *head = recorder.head = segment_create(id);
    if (!head)
        return;
    static const uint32_t modes[] = {[MODE_FAST] = PAPIFAST_MODE_FAST,
                                     [MODE_OFF] = PAPIFAST_MODE_OFF,
                                     [MODE_VERIFY] = PAPIFAST_MODE_VERIFY,
                                     [MODE_SYSCALL] = PAPIFAST_MODE_FAST};
    head->process = (struct papifast_process){.id = id,
                                              .slow_ns = settings.slow_ns,
                                              .sample = settings.sample,
                                              .mode = modes[settings.mode]};
    if (!identity_describe(head, birth.directory)) {
        message("PAPIFAST_STATS is ignored: the path is longer than %d bytes",
                PAPIFAST_PATH_SIZE - 1);
        if (segment_path())
            unlink(segment_path());
        segment_forget();
        return;
    }
    set_clocks(head, first_reading);
    head->version = PAPIFAST_SEGMENT_VERSION;
    store_release(head->magic, PAPIFAST_SEGMENT_MAGIC);
    if (exiting)
        on_exit(finish, NULL);
}

bool recorder_start(void) {
    if (!attempted) {
        attempted = true;
        set_up();
    }
    if (recorder.head)
        recorder.head->process.papi_version = (uint32_t)load_relaxed(papi_version);
    return recorder.head != NULL;
}
