/* What a preload could take from its host: a descriptor, a signal, or the last of its stack. */
#define _GNU_SOURCE
#include "uses.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>
#include <ucontext.h>
#include <unistd.h>

/* Under PAPIFAST_VERBOSE, each new list of events brings a message. */
USE(speak) {
    static const int signals[] = {SIGPIPE, SIGXFSZ, SIGTTOU};
    sigset_t blocked, pending;
    sigemptyset(&blocked);
    show_region(new_set_of("1"));
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int i = 0; i < LENGTH(signals); i++) {
        REQUIRE(!sigismember(&blocked, signals[i]));
        sigaddset(&blocked, signals[i]);
    }

    /* A program that blocks them must not be left with one, nor lose one of its own. */
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    show_region(new_set_of("2"));
    sigpending(&pending);
    for (int i = 0; i < LENGTH(signals); i++) {
        REQUIRE(!sigismember(&pending, signals[i]));
        raise(signals[i]);
    }
    show_region(new_set_of("3"));
    sigpending(&pending);
    for (int i = 0; i < LENGTH(signals); i++)
        REQUIRE(sigismember(&pending, signals[i]));
}

/* A new program, because the library notes its stderr when it is loaded. */
static void speak_to(int descriptor, bool in_background) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGPIPE, SIG_DFL), signal(SIGXFSZ, SIG_DFL), signal(SIGTTOU, SIG_DFL);
        if (in_background)
            setpgid(0, 0);
        dup2(descriptor, STDERR_FILENO);
        execl("/proc/self/exe", "uses", "speak", NULL);
        _exit(1);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, WUNTRACED) == child);
    if (WIFSTOPPED(status))
        kill(child, SIGKILL);
    printf("status %#x\n", status);
    REQUIRE(status == 0);
}

static void report_bytes_waiting(int descriptor) {
    char text[4096];
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
    fact("heard", read(descriptor, text, sizeof text));
}

USE(closed_pipe) {
    int ends[2];
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
    speak_to(ends[1], false);
    report_bytes_waiting(ends[0]);
    close(ends[0]);
    speak_to(ends[1], false);
}

/* The first message is cut short, and the others fail. */
USE(file_size_limit) {
    enum { LIMIT = 1 << 30, ROOM = 5 };
    int file = memfd_create("stderr", 0);
    REQUIRE(lseek(file, LIMIT - ROOM, SEEK_SET) > 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, LIMIT}) == 0);
    speak_to(file, false);
    fact("heard", lseek(file, 0, SEEK_CUR) - (LIMIT - ROOM));
}

USE(background_terminal) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(master >= 0 && grantpt(master) == 0 && unlockpt(master) == 0);
    pid_t leader = fork();
    if (leader == 0) {
        struct termios modes;
        REQUIRE(setsid() > 0);
        int terminal = open(ptsname(master), O_RDWR);
        REQUIRE(ioctl(terminal, TIOCSCTTY, 0) == 0 && tcgetattr(terminal, &modes) == 0);
        modes.c_lflag |= TOSTOP;
        REQUIRE(tcsetattr(terminal, TCSANOW, &modes) == 0);
        speak_to(terminal, true);
        report_bytes_waiting(master);
        _exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(leader, &status, 0) == leader && status == 0);
}

USE(reused_stderr) {
    int original = dup(STDERR_FILENO);
    close(STDERR_FILENO);
    int file = memfd_create("results", 0);
    show_region(new_set_of("1"));
    printf("descriptor %d holds %ld bytes\n", file, (long)lseek(file, 0, SEEK_END));
    dup2(original, STDERR_FILENO);
    off_t before = lseek(STDERR_FILENO, 0, SEEK_CUR);
    show_region(new_set_of("2"));
    fact("heard", lseek(STDERR_FILENO, 0, SEEK_CUR) - before);
}

static int the_set;
static long long the_values[MOST_EVENTS], the_stamp;

static void fill(void) {
    the_set = new_set();
}
static void start(void) {
    MUST(PAPI_start(the_set));
}
static void read_set(void) {
    MUST(PAPI_read(the_set, the_values));
}
static void read_ts(void) {
    MUST(PAPI_read_ts(the_set, the_values, &the_stamp));
}
static void reset(void) {
    MUST(PAPI_reset(the_set));
}
static void accum(void) {
    MUST(PAPI_accum(the_set, the_values));
}
static void stop(void) {
    MUST(PAPI_stop(the_set, the_values));
}
static void state(void) {
    MUST(PAPI_state(the_set, &(int){0}));
}
static void destroy(void) {
    discard(&papi, the_set);
}

enum { FILL, START, READ, READ_TS, RESET, ACCUM, STOP, STATE, DESTROY, CALLS };
static struct {
    const char *name;
    void (*make)(void);
    long deepest;
} calls[CALLS] = {{"fill", fill, 0},       {"start", start, 0}, {"read", read_set, 0},
                  {"read_ts", read_ts, 0}, {"reset", reset, 0}, {"accum", accum, 0},
                  {"stop", stop, 0},       {"state", state, 0}, {"destroy", destroy, 0}};

/* A first region, hot ones, reads of the stopped set, and a call that has to catch up with them. */
static void live(void (*make)(int call)) {
    make(FILL);
    for (int round = 0; round < 12; round++) {
        for (int call = START; call <= STOP; call++)
            make(call);
        if (round % 4 == 3)
            make(STATE), make(READ), make(RESET);
    }
    make(DESTROY);
}

static void make_on_painted_stack(int call) {
    enum { PAINT = 0xa5 };
    static unsigned char stack[128 << 10];
    ucontext_t here, there;
    memset(stack, PAINT, sizeof stack);
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    there.uc_link = &here;
    makecontext(&there, calls[call].make, 0);
    swapcontext(&here, &there);
    long depth = sizeof stack;
    while (stack[sizeof stack - depth] == PAINT)
        depth--;
    if (depth > calls[call].deepest)
        calls[call].deepest = depth;
}

/* The simulator's signal frames go elsewhere. */
static void give_signals_a_stack(void) {
    static char stack[64 << 10];
    struct sigaction action;
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGSEGV, NULL, &action);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGSEGV, &action, NULL);
}

USE(stack_depths) {
    give_signals_a_stack();
    live(make_on_painted_stack);
    for (int call = 0; call < CALLS; call++)
        fact(calls[call].name, calls[call].deepest);
}

static void make_here(int call) {
    calls[call].make();
}

static void *live_on_thread(void *unused) {
    give_signals_a_stack();
    live(make_here);
    return unused;
}

USE(smallest_thread) {
    pthread_t thread;
    pthread_attr_t attributes;
    MUST(PAPI_thread_init(pthread_self));
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    REQUIRE(pthread_create(&thread, &attributes, live_on_thread, NULL) == 0);
    pthread_join(thread, NULL);
}
