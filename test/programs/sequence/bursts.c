/* Runs of calls with nothing else in between, in which papifast can leave PAPI far behind. */
#include "sequence.h"

static long opens_in_hot_turns;

static void maybe_work(void) {
    if (simpmu || one_in(8))
        some_work();
}

static int region(void) {
    static const enum call inside[] = {READ, READ, READ_TS, ACCUM, RESET};
    int status = noted_call(START);
    maybe_work();
    while (one_in(3)) {
        noted_call(inside[below(LENGTH(inside))]);
        maybe_work();
    }
    noted_call(STOP);
    maybe_work();
    return status;
}

/* A plain set, used by its maker alone: every seed has some on which the fast path must run. */
static int do_new_hot_set(void) {
    if (!simpmu)
        return 0;
    stop_all();
    int status = replace(2, false);
    for (int i = 0; i < 2 * STARTS_TO_HEAT + 4; i++)
        region();
    follow_up(slot);
    return status;
}

/* As a timer library does. */
static int do_timer_loop(void) {
    int status = 0;
    stop_all();
    for (unsigned i = 1 + below(2 * STARTS_TO_HEAT + 4); i > 0; i--) {
        noted_call(RESET);
        status = region();
        noted_call(READ);
    }
    follow_up(slot);
    return status;
}

static void take_turn(void) {
    bool hot = simpmu && !slot->unusual && slot->starts >= STARTS_TO_HEAT;
    long opens = hot ? simpmu->calls().opens : 0;
    region();
    if (hot)
        opens_in_hot_turns += simpmu->calls().opens - opens;
}

__attribute__((destructor)) static void report_turns(void) {
    fact("hot_turns.opens", opens_in_hot_turns);
}

static int do_turns(void) {
    struct slot *players[MAX_SETS];
    int count = 0, wanted = 2 + (int)below(one_in(2) ? 2 : MAX_SETS - 1);
    bool fresh = one_in(4);
    stop_all();
    for (int i = 0, first = one_in(2) ? (int)(slot - slots) : 0; i < slot_count && count < wanted;
         i++) {
        choose_slot(&slots[(first + i) % slot_count]);
        if (fresh || slot->member_count == 0)
            replace(2, enabled('m') && one_in(6));
        if (slot->member_count > 0)
            players[count++] = slot;
    }
    if (count == 0)
        return 0;
    bool in_order = !one_in(4);
    int turns = count * (int)(fresh ? STARTS_TO_HEAT + 3 : 2 + below(6)) + (int)below(count);
    for (int i = 0; i < turns; i++) {
        choose_slot(players[in_order ? i % count : (int)below(count)]);
        take_turn();
    }
    choose_slot(players[below(count)]);
    if (one_in(3))
        noted_call(START);
    follow_up(players[below(count)]);
    return count;
}

OFFER(OPERATION(new_hot_set, 3, ' '), OPERATION(timer_loop, 5, 'b'), OPERATION(turns, 6, 'b'))
