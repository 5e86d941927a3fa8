#include "stats/segment.h"

#include "base/message.h"
#include "base/system.h"
#include "config/settings.h"
#include "stats/logfile/files.h"
#include "stats/recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

SPARSE static char path[PAPIFAST_PATH_SIZE];
static bool has_file;
static bool growing; /* Every block so far is in the file. */
static bool warned;  /* A forked child does not repeat its parent's warning. */

const char *segment_path(void) {
    struct stat status;
    return has_file && file_stat(AT_FDCWD, path, &status) ? path : NULL;
}

/* Claims the room now, since a full tmpfs would answer a later touch with SIGBUS. */
static void *map_part(size_t offset, size_t size) {
    struct stat status;
    if (!file_size_is_allowed(offset + size))
        return NULL;
    int file = file_open_own(path, O_RDWR, &status);
    if (file < 0)
        return NULL;
    char *pages = MAP_FAILED;
    size_t lead = offset % system_page_size(); /* Where pages are large, two blocks share one. */
    if (TEMP_FAILURE_RETRY(syscall(SYS_fallocate, file, 0, offset, size)) == 0)
        pages = mmap(NULL, lead + size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file,
                     (off_t)(offset - lead));
    int error = errno;
    file_close(file);
    errno = error;
    return pages == MAP_FAILED ? NULL : pages + lead;
}

static void *add_part(size_t offset, size_t size) {
    void *part = growing ? map_part(offset, size) : NULL;
    if (!part) {
        if (!warned)
            message("cannot keep statistics in %s: %s. They will be written at exit, but not "
                    "survive a kill; make room there, or set PAPIFAST_SEGMENTS to another tmpfs",
                    settings.segments, log_error_text(errno));
        warned = true;
        growing = false;
        part = reserve_memory(size);
    }
    for (size_t at = 0; part && at < size; at += SMALLEST_PAGE)
        ((volatile char *)part)[at] = 0;
    return part;
}

/* A mapping keeps the open file, and so its lock, after the descriptor is closed. The kernel ends
 * it at exit or exec, and no child inherits it. */
static bool create_locked(void) {
    int file = file_open(AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL);
    if (file < 0)
        return false;
    has_file = true;
    void *anchor = MAP_FAILED;
    /* Whatever the umask, the file has to be opened again. */
    if (fchmod(file, 0600) == 0 && flock(file, LOCK_EX) == 0)
        anchor = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0);
    bool locked = anchor != MAP_FAILED && madvise(anchor, 1, MADV_DONTFORK) == 0;
    int error = errno;
    file_close(file);
    errno = error;
    return locked;
}

static bool name_segment(uint64_t id) {
    size_t length =
        (size_t)snprintf(path, sizeof path,
                         "%s/" PAPIFAST_SEGMENT_PREFIX "%u-%d-%016" PRIx64 PAPIFAST_SEGMENT_SUFFIX,
                         settings.segments, geteuid(), getpid(), id);
    errno = ENAMETOOLONG;
    return length < sizeof path;
}

static bool create_directory(void) {
    int directory = -1;
    int error = log_open_directory(settings.segments, &directory);
    if (!error)
        file_close(directory);
    errno = error;
    return !error;
}

struct papifast_head *segment_create(uint64_t id) {
    growing = name_segment(id) && create_directory() && create_locked();
    struct papifast_head *head = add_part(0, PAPIFAST_HEAD_SIZE);
    if (has_file && !growing) {
        unlink(path);
        has_file = false;
    }
    return head;
}

struct papifast_block *segment_add_block(void) {
    unsigned index = recorder.block_count;
    if (index == PAPIFAST_MAX_BLOCKS)
        return NULL;
    struct papifast_block *block =
        add_part(PAPIFAST_HEAD_SIZE + (size_t)index * PAPIFAST_BLOCK_SIZE, PAPIFAST_BLOCK_SIZE);
    if (!block)
        return NULL;
    for (unsigned call = 0; call < PAPIFAST_CALLS; call++)
        for (unsigned tier = 0; tier < PAPIFAST_TIERS; tier++)
            block->histograms[call][tier].min_ticks = UINT64_MAX;
    recorder.blocks[index] = block;
    store_release(recorder.block_count, index + 1);
    if (growing)
        store_release(recorder.head->blocks, index + 1);
    return block;
}

/* Covered rather than unmapped, so that a stale pointer harms neither process. */
static void cover(void *part, size_t size) {
    size_t lead = (uintptr_t)part % system_page_size();
    (void)mmap((char *)part - lead, lead + size, PROT_READ | PROT_WRITE,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void segment_forget(void) {
    if (recorder.head)
        cover(recorder.head, PAPIFAST_HEAD_SIZE);
    for (unsigned index = 0; index < recorder.block_count; index++)
        cover(recorder.blocks[index], PAPIFAST_BLOCK_SIZE);
    recorder.head = NULL;
    recorder.block_count = 0;
    has_file = false;
}
