#include "api/entries.h"

#include "base/system.h"
#include "sets/backlog.h"
#include "sets/lifetime.h"
#include "views/life.h"
#include "views/retests.h"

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

ALWAYS_INLINE struct need need_of(enum entry_class class, unsigned set_position,
                                  const long *arguments) {
    if (class == SETS_OPTION)
        return arguments[1] ? need_of_option((int)arguments[0], (const PAPI_option_t *)arguments[1])
                            : (struct need){FREE, PAPI_NULL};
    if (class == DESTROYS)
        return (struct need){DESTROYS, arguments[0] ? *(const int *)arguments[0] : PAPI_NULL};
    return (struct need){class, (int)arguments[set_position]};
}

NOINLINE static struct visit prepare_all(enum entry_class class, int number) {
    struct visit visit = backlog_visit_all();
    if (class == ATTACHES) {
        lifetime_note_attach(number);
        lifetime_note_edit(set_find(number));
    }
    for (int set = 0; class == ANYTHING && set < table_end(SETS); set++)
        lifetime_note_edit(set_find(set));
    return visit;
}

ALWAYS_INLINE struct visit prepare(struct need need) {
    switch (need.class) {
    case ANYTHING:
    case ATTACHES:
    case INITIALISES:
    case SHUTS_DOWN:
        return prepare_all(need.class, need.set);
    case TOUCHES:
    case EDITS:
    case ADDS:
    case DESTROYS: {
        struct set *set = set_find(need.set);
        struct visit visit = backlog_visit(set);
        if (need.class == EDITS || need.class == ADDS)
            lifetime_note_edit(set);
        return visit;
    }
    case RATE:
    case UNREGISTERS:
        backlog_visit_own();
        break;
    default:
        break;
    }
    return (struct visit){NULL};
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

ALWAYS_INLINE void conclude(struct need need, int status, const long *arguments) {
    int saved_errno = errno;
    if (need.class == CREATES && status == PAPI_OK) {
        touch_own_code();
        lifetime_note_created(*(const int *)arguments[0]);
    } else if (need.class == DESTROYS && status == PAPI_OK) {
        lifetime_note_destroyed(need.set);
    } else if (need.class == INITIALISES && status > 0) {
        note_initialised();
    } else if (need.class == REGISTERS && status == PAPI_OK) {
        master_note_known(master_self(), true);
    } else if (need.class == UNREGISTERS && status != PAPI_EMISC && status != PAPI_EBUG) {
        lifetime_note_unregistered();
    } else if (need.class == SHUTS_DOWN) {
        lifetime_forget_all();
    }
    errno = saved_errno;
}

/* PAPI also reopens a set to renew its overflow handler. */
static bool reopens_only_to_grow(int set) {
    int state = 0;
    return served.papi.own.state(set, &state) == PAPI_OK &&
           !(state & (PAPI_OVERFLOWING | PAPI_PROFILING));
}

ALWAYS_INLINE long enter_for(struct need need, any_function *function, const long *arguments) {
    struct call call;
    call_begin(&call, need.class == RATE ? CALL_RATE : CALL_PLAIN, NULL);
    struct visit visit = prepare(need);
    if (need.class == ADDS && reopens_only_to_grow(need.set))
        retests_begin_add(&call);
    const long *a = arguments;
    long result = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    if (need.class >= CREATES)
        conclude(need, (int)result, arguments);
    backlog_leave(visit);
    call_end(&call);
    return result;
}

/* A set that lives for one task makes each of these once, so they are compiled for their class. */
#define ENTER_AS(class)                                                                            \
    case class:                                                                                    \
        return enter_for(need_of(class, entry->set_position, arguments), function, arguments)

long entries_enter(const struct entry *entry, any_function *function, const long *arguments) {
    life_notice_fork();
    switch (entry->class) {
        ENTER_AS(CREATES);
        ENTER_AS(ADDS);
        ENTER_AS(EDITS);
        ENTER_AS(DESTROYS);
    default:
        return enter_for(need_of(entry->class, entry->set_position, arguments), function,
                         arguments);
    }
}

NOINLINE static int state_of_any(int set, int *state) {
    life_notice_fork();
    return backlog_state(set, state);
}

/* PAPI's own takes 20 instructions, so that of the running set takes no more. */
int entries_state(int set, int *state) {
    const struct lease *lease = lease_behind(load_relaxed(unforked.gates[GATE_ENTRIES]));
    if ((load_relaxed(lease->key) & ~KEY_UNPAIRED) != (uint32_t)set || !state || !lease->running)
        return state_of_any(set, state);
    *state = load_relaxed(lease->set->options) | PAPI_RUNNING;
    return PAPI_OK;
}
