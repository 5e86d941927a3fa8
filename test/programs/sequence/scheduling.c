/* What the simulated kernel does to the counters between calls. */
#include "sequence.h"

static bool away, ever_robbed;

static int do_reschedule(void) {
    simpmu->reschedule();
    return 0;
}

static int do_rotate(void) {
    simpmu->rotate();
    return 0;
}

static int do_change_core(void) {
    away = one_in(4);
    hindered = away || ever_robbed;
    simpmu->visit_other_core(away);
    return 0;
}

static void open_an_event(void) {
    int scratch = PAPI_NULL;
    MUST(PAPI_create_eventset(&scratch));
    for (int tries = 0, status = PAPI_ENOEVNT; tries < 10 && status == PAPI_ENOEVNT; tries++)
        status = PAPI_add_event(scratch, any_event());
    PAPI_cleanup_eventset(scratch);
    PAPI_destroy_eventset(&scratch);
}

/* A running set that loses its counters can never be stopped, so that is left for the end. */
static int do_steal(void) {
    bool any_running = false;
    for (int i = 0; i < slot_count; i++)
        any_running |= slots[i].running;
    if (any_running && !near_end)
        return 0;
    /* Parked sets can cost a running one the counters that stock PAPI keeps. An open frees them. */
    if (any_running) {
        open_an_event();
        on_other_thread(open_an_event);
    }
    simpmu->steal(1 + (int)below(6));
    if (!near_end || one_in(2))
        simpmu->steal(0);
    ever_robbed = near_end;
    hindered = away || ever_robbed;
    return 1;
}

OFFER(OPERATION(reschedule, 6, 's'), OPERATION(rotate, 10, 's'), OPERATION(change_core, 3, 's'),
      OPERATION(steal, 3, 's'))
