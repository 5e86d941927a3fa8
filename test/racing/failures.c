/* Calls on attached and inherited sets, which are left to PAPI, that fail or never return. */
#define _GNU_SOURCE
#include "cases.h"
#include "deny.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { UNITS = 50, STACK_BYTES = 1 << 18 };

static int make_inherited_pair(void) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    MUST(PAPI_assign_eventset_component(set, 0));
    PAPI_option_t option = {.inherit = {.eventset = set, .inherit = PAPI_INHERIT_ALL}};
    MUST(PAPI_set_opt(PAPI_INHERIT, &option));
    MUST(PAPI_add_events(set, workload.codes, 2));
    return set;
}

static void require_counting(int set) {
    long long before[2], after[2];
    MUST(PAPI_read(set, before));
    workload_do(UNITS);
    MUST(PAPI_stop(set, after));
    REQUIRE(after[0] - before[0] >= UNITS * workload.unit * workload.rates[0]);
}

static void *fail_to_stop(void *place) {
    int *set = place;
    long long values[2];
    MUST(PAPI_create_eventset(set));
    MUST(PAPI_assign_eventset_component(*set, 0));
    MUST(PAPI_attach(*set, getpid()));
    MUST(PAPI_add_events(*set, workload.codes, 2));
    for (int i = 0; i < 3; i++) {
        MUST(PAPI_start(*set));
        MUST(PAPI_stop(*set, values));
    }
    MUST(PAPI_start(*set));
    REQUIRE(deny_system_call(SYS_read));
    REQUIRE(PAPI_stop(*set, values) == PAPI_ESYS);
    return NULL;
}

/* Another thread's stop cannot read the set that counts this one, so the set runs on. */
void failed_stop(void) {
    int set = PAPI_NULL;
    begin(pthread_self);
    pthread_join(spawn(fail_to_stop, &set), NULL);
    require_counting(set);
}

static int jumpers_set;
static sigjmp_buf way_out;
static volatile sig_atomic_t overflows;

static void jump_out(int signal) {
    siglongjmp(way_out, signal);
}

static void read_into_nowhere(void) {
    PAPI_read(jumpers_set, mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    REQUIRE(!"the read returned");
}

static void on_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
    overflows++;
}

/* A coroutine's read is left by a jump, and its stack is freed. The next read is one that PAPI's
 * own timer makes, through no public function. */
void jump_from_read(void) {
    begin(pthread_self);
    jumpers_set = make_inherited_pair();
    MUST(PAPI_overflow(jumpers_set, workload.codes[0], 1, PAPI_OVERFLOW_FORCE_SW, on_overflow));
    count_regions(jumpers_set, 3);
    MUST(PAPI_start(jumpers_set));

    static ucontext_t coroutine;
    REQUIRE(getcontext(&coroutine) == 0);
    coroutine.uc_stack.ss_size = STACK_BYTES;
    coroutine.uc_stack.ss_sp =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    makecontext(&coroutine, read_into_nowhere, 0);
    signal(SIGSEGV, jump_out);
    if (!sigsetjmp(way_out, true))
        setcontext(&coroutine);
    signal(SIGSEGV, SIG_DFL);
    mprotect(coroutine.uc_stack.ss_sp, STACK_BYTES, PROT_NONE);

    for (overflows = 0; overflows < 2;)
        workload_do(1);
    require_counting(jumpers_set);
}
