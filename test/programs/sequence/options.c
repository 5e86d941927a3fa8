/* The other calls that take an event set. */
#include "sequence.h"

#include <unistd.h>

enum { NEVER = 2000000000, NAME_BYTES = 2 * PAPI_MAX_STR_LEN };

static int do_create(void) {
    return renew();
}

static int do_assign(void) {
    return PAPI_assign_eventset_component(set, 0);
}

static int do_component(void) {
    return PAPI_get_eventset_component(set);
}

static int do_num_events(void) {
    return PAPI_num_events(set);
}

static int do_get_multiplex(void) {
    return PAPI_get_multiplex(set);
}

static int note_list(int status, const int *list, int count) {
    for (int i = 0; i < count && status == PAPI_OK; i++)
        note(list[i], NULL, 0);
    return status == PAPI_OK ? count : status;
}

static int do_list_events(void) {
    int members[MAX_VALUES], count = MAX_VALUES;
    int status = PAPI_list_events(set, members, &count);
    return note_list(status, members, count);
}

static int do_overflow_index(void) {
    int indexes[MAX_VALUES], count = MAX_VALUES;
    int status = PAPI_get_overflow_event_index(set, below(16), indexes, &count);
    return note_list(status, indexes, count);
}

static int do_get_opt(void) {
    static const int names[] = {PAPI_DOMAIN, PAPI_GRANUL, PAPI_INHERIT, PAPI_MULTIPLEX,
                                PAPI_ATTACH};
    /* Each of these options begins with the set, and all but the last have an int next. */
    PAPI_option_t option = {.domain = {.eventset = set}};
    int name = names[below(LENGTH(names))];
    int status = PAPI_get_opt(name, &option);
    note(name == PAPI_ATTACH ? option.attach.tid == (unsigned long)getpid() : option.domain.domain,
         NULL, 0);
    return status;
}

static int do_add_named(void) {
    char name[NAME_BYTES] = "NO_SUCH_EVENT";
    PAPI_event_code_to_name(any_event(), name);
    return slot->member_count < MAX_VALUES ? after_edit(PAPI_add_named_event(set, name)) : 0;
}

static int do_remove_named(void) {
    char name[NAME_BYTES] = "NO_SUCH_EVENT";
    int code;
    if (!pick_member(&code))
        return 0;
    PAPI_event_code_to_name(code, name);
    return after_edit(PAPI_remove_named_event(set, name));
}

/* A count of those that succeeded may hide a conflict. */
static int after_edits(int status) {
    after_edit(status > 0 ? PAPI_ECNFLCT : status);
    return status;
}

static int do_add_events(void) {
    int codes[2];
    for (int i = 0; i < 2; i++)
        codes[i] = any_event();
    if (slot->member_count + 2 > MAX_VALUES)
        return 0;
    return after_edits(PAPI_add_events(set, codes, 2));
}

static int do_remove_events(void) {
    int codes[2];
    if (slot->member_count < 2 || !pick_member(&codes[0]) || !pick_member(&codes[1]))
        return 0;
    return after_edits(PAPI_remove_events(set, codes, 2));
}

static int do_granularity(void) {
    PAPI_option_t option = {.granularity = {.eventset = set, .granularity = PAPI_GRN_THR}};
    return PAPI_set_opt(PAPI_GRANUL, &option);
}

/* It takes effect when PAPI next reopens the set. */
static int do_domain(void) {
    static const int domains[] = {PAPI_DOM_USER, PAPI_DOM_KERNEL, PAPI_DOM_ALL};
    PAPI_option_t option = {.domain = {.eventset = set, .domain = domains[below(3)]}};
    return PAPI_set_opt(PAPI_DOMAIN, &option);
}

static int unusual_if_ok(int status) {
    slot->unusual |= status == PAPI_OK;
    return status == PAPI_ECNFLCT ? after_edit(status) : status;
}

static int do_multiplex(void) {
    return unusual_if_ok(PAPI_set_multiplex(set));
}

static int do_inherit(void) {
    PAPI_option_t option = {.inherit = {set, one_in(2) ? PAPI_INHERIT_ALL : PAPI_INHERIT_NONE}};
    /* Stock PAPI goes on to use descriptors and pages of the old kind if it has any. */
    return slot->member_count == 0 ? unusual_if_ok(PAPI_set_opt(PAPI_INHERIT, &option)) : 0;
}

/* Stock PAPI's stop crashes on a set that is both attached and profiled. */
static int do_attach(void) {
    if (slot->ever_profiled)
        return 0;
    slot->ever_attached = true;
    return unusual_if_ok(one_in(2) ? PAPI_attach(set, getpid()) : PAPI_detach(set));
}

static void ignore_overflow(int overflowed, void *address, long long vector, void *context) {
    (void)overflowed, (void)address, (void)vector, (void)context;
}

static int do_overflow(void) {
    if (slot->member_count == 0)
        return 0;
    return unusual_if_ok(
        PAPI_overflow(set, slot->members[0], one_in(2) ? NEVER : 0, 0, ignore_overflow));
}

static int do_profil(void) {
    static unsigned short buckets[1024];
    static PAPI_sprofil_t range = {buckets, sizeof buckets, (void *)do_profil, 65536};
    if (slot->member_count == 0 || slot->ever_attached)
        return 0;
    slot->ever_profiled = true;
    int code = slot->members[0], threshold = one_in(2) ? NEVER : 0;
    return unusual_if_ok(PAPI_sprofil(&range, 1, set, code, threshold, PAPI_PROFIL_POSIX));
}

/* PAPI_profil frees the range when it ends, so it ends only what it began. */
static int do_profiled_region(void) {
    static unsigned short buckets[1024];
    if (set != slot->set || slot->member_count == 0 || slot->unusual)
        return 0;
    int code = slot->members[0];
    int status = unusual_if_ok(PAPI_profil(buckets, sizeof buckets, (void *)do_profil, 65536, set,
                                           code, NEVER, PAPI_PROFIL_POSIX));
    if (status != PAPI_OK)
        return status;
    noted_call(START);
    some_work();
    noted_call(STOP);
    return PAPI_profil(buckets, sizeof buckets, (void *)do_profil, 65536, set, code, 0,
                       PAPI_PROFIL_POSIX);
}

OFFER(OPERATION(create, 1, 'a'), OPERATION(assign, 1, 'a'), OPERATION(component, 1, 'a'),
      OPERATION(num_events, 2, 'a'), OPERATION(get_multiplex, 1, 'a'),
      OPERATION(list_events, 2, 'a'), OPERATION(overflow_index, 1, 'a'), OPERATION(get_opt, 2, 'a'),
      OPERATION(add_named, 2, 'a'), OPERATION(remove_named, 1, 'a'), OPERATION(add_events, 1, 'a'),
      OPERATION(remove_events, 1, 'a'), OPERATION(granularity, 1, 'a'), OPERATION(domain, 4, 'd'),
      OPERATION(multiplex, 1, 'm'), OPERATION(inherit, 4, 'o'), OPERATION(attach, 2, 'o'),
      OPERATION(overflow, 3, 'v'), OPERATION(profil, 1, 'v'), OPERATION(profiled_region, 1, 'v'))
