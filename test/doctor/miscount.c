/* Preloaded, this does extra work inside regions, which then count too much: after a sleep with
 * papifast, after a move to a CPU without it, and after a fork either way. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool is_stock(void) {
    const char *mode = getenv("PAPIFAST_MODE");
    return mode && strcmp(mode, "off") == 0;
}

static void add_work(bool wanted) {
    for (int turn = 0; wanted && turn < 1000000; turn++)
        __asm__ volatile("");
}

int usleep(useconds_t time) {
    add_work(!is_stock() && time > 1000);
    return REAL(usleep)(time);
}

int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *cpus) {
    add_work(is_stock());
    return REAL(sched_setaffinity)(thread, size, cpus);
}

pid_t fork(void) {
    add_work(true);
    return REAL(fork)();
}
