#include "work.h"

#include "loading.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { LOOP_LENGTH = 256, MOST_CYCLES_AN_INSTRUCTION = 50 };

static volatile char *faulting_page;
static double deadline_ns;
static struct {
    pthread_mutex_t lock;
    long long counts, wrong, counted, expected;
    double worst;
} tally = {.lock = PTHREAD_MUTEX_INITIALIZER};

void work_in_page_faults(void) {
    faulting_page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (faulting_page == MAP_FAILED)
        give_up("mmap", strerror(errno));
}

static long long unit(void) {
    return faulting_page ? UNIT_FAULTS : UNIT_INSTRUCTIONS;
}

/* Additions, since a CPU may drop a no-op uncounted. With the decrement and the branch they make
 * LOOP_LENGTH. */
static void run_instructions(long long turns) {
    long long sum = 0;
#ifdef __aarch64__
    __asm__ volatile("1: .rept 254\n add %1, %1, 1\n .endr\n subs %0, %0, 1\n b.ne 1b"
                     : "+r"(turns), "+r"(sum)
                     :
                     : "cc");
#else
    __asm__ volatile("1: .rept 254\n lea 1(%1), %1\n .endr\n sub $1, %0\n jne 1b"
                     : "+r"(turns), "+r"(sum)
                     :
                     : "cc");
#endif
}

static void take_page_faults(long long faults) {
    for (; faults > 0; faults--) {
        *faulting_page = 1;
        madvise((void *)faulting_page, 1, MADV_DONTNEED);
    }
}

void work(int units) {
    if (faulting_page)
        take_page_faults(units * unit());
    else if (units > 0)
        run_instructions(units * unit() / LOOP_LENGTH);
}

/* The lock is held. */
static void note_wrong(const char *what, long long counted, long long expected, double error) {
    if (tally.wrong++ == 0)
        printf("wrong %s gave %lld, not about %lld\nwrong_at %s\nwrong_by %f\n", what, counted,
               expected, what, error);
}

void expect_count(const char *what, long long counted, long long expected, double tolerance) {
    double scale = (double)(expected > 0 ? expected : unit());
    double error = ((double)counted - (double)expected) / scale;
    pthread_mutex_lock(&tally.lock);
    tally.counts++;
    tally.counted += counted;
    tally.expected += expected;
    if (fabs(error) > tally.worst)
        tally.worst = fabs(error);
    if (fabs(error) > tolerance || counted < 0)
        note_wrong(what, counted, expected, error);
    pthread_mutex_unlock(&tally.lock);
}

/* Nobody knows how many cycles the work takes, but a stale or wrapped count is far outside this. */
static void expect_cycles(long long cycles, int units) {
    if (cycles >= units * unit() / MOST_CYCLES_AN_INSTRUCTION &&
        cycles <= (units + 1) * unit() * MOST_CYCLES_AN_INSTRUCTION)
        return;
    pthread_mutex_lock(&tally.lock);
    note_wrong("the count of cycles", cycles, units * unit(), cycles > units * unit() ? 1 : -1);
    pthread_mutex_unlock(&tally.lock);
}

void expect_units(const char *what, struct set set, const long long values[], int units) {
    for (int event = 0; event < set.events; event++) {
        if (event != CLOCK_EVENT)
            expect_count(what, values[event], units * unit(), TOLERANCE);
        else if (!faulting_page)
            expect_cycles(values[event], units);
    }
}

void expect_read(struct set set, int units) {
    long long values[MOST_EVENTS];
    MUST(read, set.number, values);
    expect_units("PAPI_read", set, values, units);
}

void expect_stop(struct set set, int units) {
    long long values[MOST_EVENTS];
    MUST(stop, set.number, values);
    expect_units("PAPI_stop", set, values, units);
}

void expect_region(struct set set) {
    work(1);
    MUST(start, set.number);
    work(1);
    expect_stop(set, 1);
}

void report_counts(void) {
    printf("unit %s\ncounts %lld\ncounted %lld\nexpected %lld\nworst %f\n",
           faulting_page ? "page faults" : "instructions", tally.counts, tally.counted,
           tally.expected, tally.worst);
}

double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void allow_time(long milliseconds) {
    deadline_ns = now_ns() + (double)milliseconds * 1e6;
}

bool has_round(int round, int least) {
    return round < least || now_ns() < deadline_ns;
}
