#include "base/message.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_LINE = 4096, KERNEL_SIGSET_BYTES = 8 };

/* Raw calls, because the libc ones are cancellation points. */
static void write_without_sigpipe(const char *line, size_t length) {
    sigset_t pipe_only, before, pending;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    sigprocmask(SIG_BLOCK, &pipe_only, &before);
    sigpending(&pending);
    if (syscall(SYS_write, STDERR_FILENO, line, length) < 0 && errno == EPIPE &&
        !sigismember(&pending, SIGPIPE))
        syscall(SYS_rt_sigtimedwait, &pipe_only, NULL, &(struct timespec){0}, KERNEL_SIGSET_BYTES);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void message(const char *format, ...) {
    int saved_errno = errno;
    char line[LONGEST_LINE] = "papifast: ";
    size_t length = strlen(line);

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);

    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
            line[length] = '?';
    line[length++] = '\n';
    write_without_sigpipe(line, length);
    errno = saved_errno;
}
