/* A program without PAPI that is as hard as can be to tell from one linked with libpapi.a: it has
 * 100,000 functions in its symbol table, and the same imports. */

// clang-format off
#define IMPORTS(X) \
    X(abort) X(access) X(calloc) X(close) X(closedir) X(dlclose) X(dlerror) X(dlopen) \
    X(dlsym) X(exit) X(fclose) X(fcntl) X(fdopen) X(fgets) X(fopen) X(fread) X(free) \
    X(fwrite) X(getcontext) X(getcwd) X(getenv) X(getpagesize) X(getpid) X(getrusage) \
    X(gettimeofday) X(getuid) X(ioctl) X(localtime) X(lseek) X(malloc) X(memcpy) \
    X(memmove) X(memset) X(mkdir) X(mmap) X(munmap) X(open) X(opendir) X(putenv) X(qsort) \
    X(rand_r) X(random) X(read) X(readdir) X(readlink) X(realloc) X(rename) X(rewind) \
    X(sched_getaffinity) X(sched_getcpu) X(sched_setaffinity) X(setitimer) X(sigaction) \
    X(sigaddset) X(sigemptyset) X(signal) X(sigprocmask) X(sleep) X(srandom) X(stat) \
    X(strcasecmp) X(strchr) X(strcmp) X(strdup) X(strerror) X(strlen) X(strncmp) X(strtok_r) \
    X(strtol) X(syscall) X(sysconf) X(tdelete) X(tfind) X(time) X(timer_create) \
    X(timer_delete) X(timer_gettime) X(timer_settime) X(times) X(tsearch) X(uname) X(usleep) \
    X(__libc_current_sigrtmax) X(__libc_current_sigrtmin) X(__sched_cpucount)
// clang-format on

#define DECLARE(name) void import_##name(void) __asm__(#name);
#define CALL(name) import_##name();

IMPORTS(DECLARE)

/* glibc lacks it before 2.30. */
void import_gettid(void) __asm__("gettid") __attribute__((weak));

__attribute__((used)) static void never_called(void) {
    import_gettid();
    IMPORTS(CALL)
}

/* The assembler makes these in a fraction of the compiler's time. */
__asm__(".pushsection .text\n"
        ".macro one_function\n"
        ".globl a_function_of_a_large_application_\\@\n"
        ".type a_function_of_a_large_application_\\@, %function\n"
        "a_function_of_a_large_application_\\@: ret\n"
        ".size a_function_of_a_large_application_\\@, . - a_function_of_a_large_application_\\@\n"
        ".endm\n"
        ".rept 100000\n"
        "one_function\n"
        ".endr\n"
        ".popsection");

int main(void) {
    return 0;
}
