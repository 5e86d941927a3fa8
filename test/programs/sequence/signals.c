/* Reads and resets from a signal handler, between calls and in the middle of them. */
#include "sequence.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

static volatile sig_atomic_t handled, handler_resets, handler_status;
static long long handler_values[MAX_VALUES];

static void on_signal(int number) {
    (void)number;
    int saved_errno = errno;
    // NOLINTNEXTLINE(bugprone-signal-handler): that it is safe is what is being tested.
    handler_status = handler_resets ? papi->reset(set) : papi->read(set, handler_values);
    handled = true;
    errno = saved_errno;
}

static void expect_signal(bool resets) {
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    memset(handler_values, 0, sizeof handler_values);
    handled = false;
    handler_resets = resets;
}

static int finish_signal(void) {
    simpmu->interrupt((struct simpmu_interruption){0});
    if (!handled)
        raise(SIGUSR1);
    note(handler_status, handler_values, slot->member_count);
    return handler_status;
}

static int do_in_handler(void) {
    expect_signal(one_in(2));
    return finish_signal();
}

/* The signal arrives at an rdpmc, or after the call if that makes none. So the pairs are those
 * whose results do not depend on the order. */
static void interrupt_next_call(bool resets) {
    expect_signal(resets);
    int after = (int)below(2);
    simpmu->interrupt((struct simpmu_interruption){after, (int)below(2), SIGUSR1});
}

/* After some removals, PAPI gives a value of a stopped set that it leaves out while that runs. */
static bool gives_every_value(void) {
    long long given[MAX_VALUES];
    for (int i = 0; i < slot->member_count; i++)
        given[i] = LLONG_MIN;
    bool every = true;
    for (int i = 0, status = call(READ, given); status == PAPI_OK && i < slot->member_count; i++)
        every &= given[i] != LLONG_MIN;
    return every;
}

static int do_read_in_call(void) {
    bool may_stop = gives_every_value();
    interrupt_next_call(false);
    call(one_in(3) && may_stop ? STOP : READ, values);
    return finish_signal();
}

static int do_reset_in_call(void) {
    long long before_or_after[MAX_VALUES];
    interrupt_next_call(true);
    note(call(one_in(2) ? RESET : READ, before_or_after), NULL, 0);
    finish_signal();
    return call(READ, values);
}

OFFER(OPERATION(in_handler, 8, 'g'), OPERATION(read_in_call, 8, 'g'),
      OPERATION(reset_in_call, 5, 'g'))
