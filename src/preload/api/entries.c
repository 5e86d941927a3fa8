#include "api/entries.h"

#include "api/leased.h"
#include "sets/lifetime.h"
#include "sets/visits.h"
#include "views/call.h"
#include "views/life.h"

struct need {
    enum entry_class class;
    int set;
};

static struct need need_of_option(int option, const PAPI_option_t *value) {
    switch (option) {
    case PAPI_ATTACH:
    case PAPI_DETACH:
    case PAPI_CPU_ATTACH:
        return (struct need){ATTACHES, value->attach.eventset};
    case PAPI_DOMAIN:
    case PAPI_GRANUL:
    case PAPI_INHERIT:
    case PAPI_MULTIPLEX:
    case PAPI_DATA_ADDRESS:
    case PAPI_INSTR_ADDRESS:
        return (struct need){EDITS, value->domain.eventset}; /* Each begins with its set. */
    case PAPI_DEBUG:
    case PAPI_DEFDOM:
    case PAPI_DEFGRN:
        return (struct need){FREE, PAPI_NULL};
    default:
        return (struct need){ANYTHING, PAPI_NULL};
    }
}

static struct need need_of(enum entry_class class, unsigned set_position, const long *arguments) {
    if (class == SETS_OPTION)
        return arguments[1] ? need_of_option((int)arguments[0], (const PAPI_option_t *)arguments[1])
                            : (struct need){FREE, PAPI_NULL};
    if (class == DESTROYS)
        return (struct need){DESTROYS, arguments[0] ? *(const int *)arguments[0] : PAPI_NULL};
    return (struct need){class, (int)arguments[set_position]};
}

/* Where threads reuse IDs, the sets that PAPI frees for one that unregisters may be another's. */
static struct visit visit_for(struct need need) {
    if (need.class == TOUCHES || need.class == EDITS || need.class == DESTROYS)
        return visit_set(set_find(need.set));
    if (need.class == ANYTHING || need.class == ATTACHES || need.class == INITIALISES ||
        need.class == UNREGISTERS || need.class == SHUTS_DOWN)
        return visit_all();
    if (need.class == RATE)
        visit_own();
    return (struct visit){NULL};
}

static void prepare(struct need need) {
    if (need.class == EDITS || need.class == ATTACHES)
        lifetime_note_edit(set_find(need.set));
    if (need.class == ATTACHES)
        lifetime_note_attach(set_find(need.set));
    if (need.class == DESTROYS)
        lifetime_note_destroying(set_find(need.set));
    for (int set = 0; need.class == ANYTHING && set < table_end(SETS); set++)
        lifetime_note_edit(set_find(set));
}

/* In a forked child, PAPI begins anew. */
static void note_initialised(void) {
    static pid_t process;
    pid_t earlier = __atomic_exchange_n(&process, getpid(), __ATOMIC_RELAXED);
    if (earlier && earlier != load_relaxed(process))
        lifetime_forget_all();
}

/* Takes the page faults on this library's code before any region does. */
static void touch_own_code(void) {
    if (!load_relaxed(unforked.code_touched))
        object_touch_code(&served.library);
    store_relaxed(unforked.code_touched, true);
}

static void conclude(struct need need, int status, const long *arguments) {
    int saved_errno = errno;
    if (need.class == CREATES && status == PAPI_OK) {
        touch_own_code();
        lifetime_note_created(*(const int *)arguments[0]);
    } else if (need.class == INITIALISES && status > 0) {
        note_initialised();
    } else if (need.class == REGISTERS && status == PAPI_OK) {
        lifetime_note_registered();
    } else if (need.class == UNREGISTERS && status != PAPI_EMISC && status != PAPI_EBUG) {
        lifetime_note_unregistered();
    } else if (need.class == SHUTS_DOWN) {
        lifetime_forget_all();
    }
    errno = saved_errno;
}

long entries_enter(const struct entry *entry, any_function *function, const long *arguments) {
    life_notice_fork();
    struct need need = need_of(entry->class, entry->set_position, arguments);
    struct call call;
    call_begin(&call, CALL_ORDINARY, NULL);
    struct visit visit = visit_for(need);
    prepare(need);
    const long *a = arguments;
    long result = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    if (need.class >= CREATES)
        conclude(need, (int)result, arguments);
    visit_leave(visit);
    call_end(&call);
    return result;
}

/* PAPI's own takes 20 instructions, so that of the running set takes no more. */
int entries_state(int set, int *state) {
    const struct lease *lease = lease_behind(load_relaxed(unforked.gates[GATE_ENTRIES]));
    if (!lease_runs(lease, set) || !state || !lease_holds(lease))
        return leased_state(set, state);
    *state = load_relaxed(lease->set->options) | PAPI_RUNNING;
    return PAPI_OK;
}
