#define _GNU_SOURCE
#include "harness.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Enough to drown the few page faults that a program takes anyway. */
enum { FAULTS_PER_UNIT = 64 };

const struct simpmu_controls *simpmu;
static _Thread_local struct simpmu_calls watched;

__attribute__((constructor)) static void find_simulator(void) {
    simpmu = dlsym(RTLD_DEFAULT, "simpmu_controls");
}

void give_up(const char *text, const char *file, int line) {
    fprintf(stderr, "%s:%d: failed: %s (errno %d)\n", file, line, text, errno);
    fflush(stdout);
    _exit(1);
}

void must(int status, const char *text, const char *file, int line) {
    if (status == PAPI_OK)
        return;
    fprintf(stderr, "PAPI returned %d\n", status);
    give_up(text, file, line);
}

void initialise(int (*library_init)(int)) {
    int status = library_init(PAPI_VER_CURRENT);
    for (int major = 5; major <= 7; major++)
        for (int minor = 0; minor <= 7 && status == PAPI_EINVAL; minor++)
            status = library_init(PAPI_VERSION_NUMBER(major, minor, 0, 0));
    REQUIRE(status > 0);
}

void touch_pages(long count) {
    if (count == 0)
        return;
    size_t page = (size_t)getpagesize();
    size_t size = (size_t)count * page;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        ((volatile char *)pages)[at] = 1;
    munmap(pages, size);
}

void fact(const char *name, long value) {
    fprintf(stderr, "fact %s %ld\n", name, value);
}

void watch_calls(void) {
    if (simpmu)
        watched = simpmu->calls();
}

long system_calls_in(const struct simpmu_calls *calls) {
    return calls->opens + calls->closes + calls->ioctls + calls->reads + calls->maps +
           calls->unmaps + calls->ids;
}

void report_calls(const char *name) {
    if (!simpmu)
        return;
    struct simpmu_calls now = simpmu->calls();
    const struct {
        const char *name;
        long value;
    } facts[] = {
        {"kernel", system_calls_in(&now) - system_calls_in(&watched)},
        {"opens", now.opens - watched.opens},
        {"ioctls", now.ioctls - watched.ioctls},
        {"ids", now.ids - watched.ids},
        {"reads", now.reads - watched.reads},
        {"maps", now.maps - watched.maps},
        {"rdpmcs", now.rdpmcs - watched.rdpmcs},
        {"foreign", now.foreign_rdpmcs - watched.foreign_rdpmcs},
        {"remaps", now.remaps - watched.remaps},
        {"software_maps", now.software_maps - watched.software_maps},
    };
    for (int i = 0; i < LENGTH(facts); i++)
        fprintf(stderr, "fact %s.%s %ld\n", name, facts[i].name, facts[i].value);
}

struct route route_by_handle(void *handle) {
    REQUIRE(handle != NULL);
#define FIND(name) .name = (__typeof__(&PAPI_##name))dlsym(handle, "PAPI_" #name)
    return (struct route){
        FIND(library_init),
        FIND(create_eventset),
        FIND(add_named_event),
        FIND(start),
        FIND(stop),
        FIND(read),
        FIND(read_ts),
        FIND(accum),
        FIND(reset),
        FIND(cleanup_eventset),
        FIND(destroy_eventset),
        FIND(shutdown),
    };
#undef FIND
}

void *handle_of(int (*function)(int)) {
    Dl_info library;
    REQUIRE(dladdr((void *)function, &library));
    return dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
}

void work(long units) {
    if (simpmu)
        simpmu->work(units);
    else
        touch_pages(units * FAULTS_PER_UNIT);
}

void show(const char *label, int status, const long long *values, int count) {
    printf("%s = %d:", label, status);
    for (int i = 0; i < count && status == PAPI_OK; i++)
        printf(" %lld", simpmu ? values[i] : (values[i] + FAULTS_PER_UNIT / 2) / FAULTS_PER_UNIT);
    putchar('\n');
}

void heat(const struct route *papi, int set) {
    long long values[64] = {0}, stamp;
    for (int i = 0; i < 32; i++) {
        MUST(papi->start(set));
        MUST(papi->read(set, values));
        MUST(papi->read_ts(set, values, &stamp));
        MUST(papi->accum(set, values));
        MUST(papi->reset(set));
        MUST(papi->stop(set, values));
    }
}

void measure(const struct route *papi, int set, const char *name) {
    long long values[2] = {0}, stamp;
    watch_calls();
    work(1);
    show("start", papi->start(set), NULL, 0);
    work(2);
    show("read", papi->read(set, values), values, 2);
    work(4);
    show("accum", papi->accum(set, values), values, 2);
    work(8);
    show("read_ts", papi->read_ts(set, values, &stamp), values, 2);
    show("reset", papi->reset(set), NULL, 0);
    work(16);
    show("stop", papi->stop(set, values), values, 2);
    work(32);
    show("read when stopped", papi->read(set, values), values, 2);
    report_calls(name);
}

int make_pair(const struct route *papi, const char *first, const char *second) {
    int set = PAPI_NULL;
    MUST(papi->create_eventset(&set));
    MUST(papi->add_named_event(set, first));
    if (second)
        MUST(papi->add_named_event(set, second));
    return set;
}

void discard(const struct route *papi, int set) {
    MUST(papi->cleanup_eventset(set));
    MUST(papi->destroy_eventset(&set));
}
