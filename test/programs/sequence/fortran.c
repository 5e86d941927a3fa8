/* Fortran's entries, in each of their spellings, as further ways in. */
#include "sequence.h"

#define ADAPTER(adapter, entry, parameters, arguments, ...)                                        \
    void entry(__VA_ARGS__, int *status);                                                          \
    static int adapter parameters {                                                                \
        int status;                                                                                \
        entry arguments;                                                                           \
        return status;                                                                             \
    }
#define ON_SET(adapter, entry) ADAPTER(adapter, entry, (int set), (&set, &status), int *)
#define ON_HANDLE(adapter, entry) ADAPTER(adapter, entry, (int *set), (set, &status), int *)
#define WITH_VALUES(adapter, entry)                                                                \
    ADAPTER(adapter, entry, (int set, long long *into), (&set, into, &status), int *, long long *)
#define WITH_STAMP(adapter, entry)                                                                 \
    ADAPTER(adapter, entry, (int set, long long *into, long long *stamp),                          \
            (&set, into, stamp, &status), int *, long long *, long long *)

#define SPELLING(name, spell)                                                                      \
    ON_HANDLE(name##_create, spell(create_eventset, CREATE_EVENTSET))                              \
    ON_SET(name##_start, spell(start, START))                                                      \
    WITH_VALUES(name##_stop, spell(stop, STOP))                                                    \
    WITH_VALUES(name##_read, spell(read, READ))                                                    \
    WITH_STAMP(name##_read_ts, spell(read_ts, READ_TS))                                            \
    WITH_VALUES(name##_accum, spell(accum, ACCUM))                                                 \
    ON_SET(name##_reset, spell(reset, RESET))                                                      \
    ON_SET(name##_cleanup, spell(cleanup_eventset, CLEANUP_EVENTSET))                              \
    ON_HANDLE(name##_destroy, spell(destroy_eventset, DESTROY_EVENTSET))                           \
    __attribute__((constructor)) static void offer_##name(void) {                                  \
        offer_route("fortran_" #name, 'f',                                                         \
                    &(struct route){.create_eventset = name##_create,                              \
                                    .start = name##_start,                                         \
                                    .stop = name##_stop,                                           \
                                    .read = name##_read,                                           \
                                    .read_ts = name##_read_ts,                                     \
                                    .accum = name##_accum,                                         \
                                    .reset = name##_reset,                                         \
                                    .cleanup_eventset = name##_cleanup,                            \
                                    .destroy_eventset = name##_destroy});                          \
    }

#define UPPER(lower, upper) PAPIF_##upper
#define BARE(lower, upper) papif_##lower
#define ONE_UNDERSCORE(lower, upper) papif_##lower##_
#define TWO_UNDERSCORES(lower, upper) papif_##lower##__
SPELLING(upper, UPPER)
SPELLING(bare, BARE)
SPELLING(gnu, ONE_UNDERSCORE)
SPELLING(f2c, TWO_UNDERSCORES)

void papif_state_(int *set, int *state, int *status);
void papif_add_event_(int *set, int *code, int *status);
void PAPIF_REMOVE_EVENT(int *set, int *code, int *status);

static int do_fortran_state(void) {
    int state = 0, status;
    papif_state_(&set, &state, &status);
    return status < 0 ? status : state;
}

static int do_fortran_add(void) {
    int code = any_event(), status = 0;
    if (slot->member_count < MAX_VALUES)
        papif_add_event_(&set, &code, &status);
    return after_edit(status);
}

static int do_fortran_remove(void) {
    int code, status = 0;
    if (pick_member(&code))
        PAPIF_REMOVE_EVENT(&set, &code, &status);
    return after_edit(status);
}

OFFER(OPERATION(fortran_state, 2, 'f'), OPERATION(fortran_add, 1, 'f'),
      OPERATION(fortran_remove, 1, 'f'))
