/* Another tool's preload: wraps two libc calls and, with WRAP_PAPI, some of PAPI's. It reports how
 * often at exit. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <papi.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static long reads, starts, others, ioctls, closes;

#ifdef WRAP_PAPI
int PAPI_read(int set, long long *values) {
    reads++;
    return NEXT(PAPI_read)(set, values);
}

int PAPI_start(int set) {
    starts++;
    return NEXT(PAPI_start)(set);
}

#define WRAP(name, parameters, arguments)                                                          \
    int name parameters {                                                                          \
        others++;                                                                                  \
        return NEXT(name) arguments;                                                               \
    }
WRAP(PAPI_stop, (int set, long long *values), (set, values))
WRAP(PAPI_accum, (int set, long long *values), (set, values))
WRAP(PAPI_read_ts, (int set, long long *values, long long *stamp), (set, values, stamp))
WRAP(PAPI_create_eventset, (int *set), (set))
WRAP(PAPI_cleanup_eventset, (int set), (set))
WRAP(PAPI_state, (int set, int *state), (set, state))
WRAP(PAPI_num_events, (int set), (set))
#endif

int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    ioctls++;
    return NEXT(ioctl)(fd, request, argument);
}

int close(int fd) {
    closes++;
    return NEXT(close)(fd);
}

__attribute__((destructor)) static void report(void) {
    fprintf(stderr, "fact spy.reads %ld\nfact spy.starts %ld\n", reads, starts);
    fprintf(stderr, "fact spy.others %ld\n", others);
    fprintf(stderr, "fact spy.ioctls %ld\nfact spy.closes %ld\n", ioctls, closes);
}
