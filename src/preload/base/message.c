#include "base/message.h"

#include "base/hints.h"
#include "base/system.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_LINE = 4096, KERNEL_SIGSET_BYTES = 8 };

struct file_identity {
    bool open;
    dev_t device;
    ino_t inode;
};

static struct file_identity first_stderr;

static struct file_identity identify_stderr(void) {
    struct stat status = {0};
    bool open = syscall(SYS_fstat, STDERR_FILENO, &status) == 0;
    return (struct file_identity){open, status.st_dev, status.st_ino};
}

void message_note_stderr(void) {
    first_stderr = identify_stderr();
}

static bool stderr_is_unchanged(void) {
    struct file_identity now = identify_stderr();
    return now.open && first_stderr.open && now.device == first_stderr.device &&
           now.inode == first_stderr.inode;
}

/* A write raises these for a closed pipe, past the file size limit, and from the background.
 * Raw calls, because the libc ones are cancellation points. */
static void write_without_signals(const char *line, size_t length) {
    sigset_t signals, before, pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigaddset(&signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, &signals, &before);
    sigpending(&pending);
    bool failed = syscall(SYS_write, STDERR_FILENO, line, length) < (long)length;
    int raised = errno == EFBIG ? SIGXFSZ : SIGPIPE;
    if (failed && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        syscall(SYS_rt_sigtimedwait, &signals, NULL, &(struct timespec){0}, KERNEL_SIGSET_BYTES);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void message(const char *format, ...) {
    int saved_errno = errno;
    /* Not on the stack, which may be a very small thread's. */
    char *line =
        stderr_is_unchanged() ? system_allocate(LONGEST_LINE, PROT_READ | PROT_WRITE) : NULL;
    if (line) {
        size_t length = (size_t)(stpcpy(line, "papifast: ") - line);
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(line + length, LONGEST_LINE - length, format, arguments);
        va_end(arguments);

        for (; line[length]; length++)
            if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
                line[length] = '?';
        line[length++] = '\n';
        errno = 0;
        write_without_signals(line, length);
        munmap(line, LONGEST_LINE);
    }
    errno = saved_errno;
}
