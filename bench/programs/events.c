/* Chooses events that this machine can count together, and makes sets of them. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness.h"

/* Later versions of PAPI write a larger structure than the one that we were compiled with. */
union padded_info {
    PAPI_event_info_t fields;
    char room[65536];
};

static const PAPI_event_info_t *event_info(int code) {
    static _Thread_local union padded_info info;
    MUST(PAPI_get_event_info(code, &info.fields));
    return &info.fields;
}

const char *native_name(int code) {
    int native = code & PAPI_PRESET_MASK ? (int)event_info(code)->code[0] : code;
    return event_info(native)->symbol;
}

static bool is_kind(const struct trial *trial, const char *kind) {
    return strcmp(trial->kind, kind) == 0;
}

struct candidates {
    int codes[PAPI_MAX_PRESET_EVENTS];
    unsigned natives[PAPI_MAX_PRESET_EVENTS];
    int count;
};

static void list_software_events(struct candidates *list) {
    static const char *const names[] = {"perf::TASK-CLOCK",       "perf::PAGE-FAULTS",
                                        "perf::CONTEXT-SWITCHES", "perf::CPU-MIGRATIONS",
                                        "perf::MINOR-FAULTS",     "perf::MAJOR-FAULTS"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (PAPI_event_name_to_code(names[i], &list->codes[list->count]) == PAPI_OK)
            list->count++;
}

/* Two presets with one native event would share a counter, and make the set look cheaper. */
static void offer_preset(struct candidates *list, int code, bool derived) {
    const PAPI_event_info_t *info = event_info(code);
    if (info->count == 0 || (info->count > 1) != derived || list->count == PAPI_MAX_PRESET_EVENTS)
        return;
    for (int i = 0; i < list->count; i++)
        if (list->natives[i] == info->code[0])
            return;
    list->natives[list->count] = info->code[0];
    list->codes[list->count++] = code;
}

static void list_presets(struct candidates *list, bool derived, long enough) {
    offer_preset(list, PAPI_TOT_CYC, derived);
    offer_preset(list, PAPI_TOT_INS, derived);
    if (list->count >= enough)
        return;
    int code = PAPI_PRESET_MASK;
    MUST(PAPI_enum_event(&code, PAPI_ENUM_FIRST));
    do
        offer_preset(list, code, derived);
    while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK); /* 7.2 renumbers ENUM_AVAIL. */
}

static int create_empty_set(const struct trial *trial) {
    int set = PAPI_NULL;
    MUST(PAPI_create_eventset(&set));
    if (is_kind(trial, "multiplexed") || trial->inherit || trial->attach)
        MUST(PAPI_assign_eventset_component(set, 0));
    if (is_kind(trial, "multiplexed"))
        MUST(PAPI_set_multiplex(set));
    if (trial->inherit)
        MUST(PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}));
    if (trial->attach)
        MUST(PAPI_attach(set, (unsigned long)getpid()));
    return set;
}

bool choose_events(struct trial *trial) {
    struct candidates list = {.count = 0};
    if (is_kind(trial, "software"))
        list_software_events(&list);
    else if (is_kind(trial, "hardware") || is_kind(trial, "multiplexed"))
        list_presets(&list, false, trial->skip + trial->events);
    else if (is_kind(trial, "derived"))
        list_presets(&list, true, trial->skip + trial->events);
    else
        die("kind=%s: use hardware, software, derived or multiplexed", trial->kind);
    if (list.count == 0)
        return false;
    if (is_kind(trial, "multiplexed"))
        MUST(PAPI_multiplex_init());

    int set = create_empty_set(trial);
    int chosen = 0;
    for (long i = trial->skip; i < list.count && chosen < trial->events; i++)
        if (PAPI_add_event(set, list.codes[i]) == PAPI_OK)
            trial->codes[chosen++] = list.codes[i];
    destroy_set(set);
    if (chosen < trial->events)
        return false;
    if (!trial->software)
        return true;
    return chosen < MAX_EVENTS &&
           PAPI_event_name_to_code("perf::PAGE-FAULTS", &trial->codes[trial->events++]) == PAPI_OK;
}

void name_high_level_events(const struct trial *trial) {
    char list[MAX_EVENTS * PAPI_MAX_STR_LEN];
    char *end = list;
    for (int i = 0; i < trial->events; i++) {
        if (i > 0)
            *end++ = ',';
        MUST(PAPI_event_code_to_name(trial->codes[i], end));
        end += strlen(end);
    }
    setenv("PAPI_EVENTS", list, 1);
}

static void ignore_overflow(int set, void *address, long long vector, void *context) {
    (void)set, (void)address, (void)vector, (void)context;
}

void fill_set(int set, const struct trial *trial) {
    for (int i = 0; i < trial->events; i++)
        MUST(PAPI_add_event(set, trial->codes[i]));
    if (trial->overflow)
        MUST(PAPI_overflow(set, trial->codes[0], INT_MAX, 0, ignore_overflow));
}

int create_set(const struct trial *trial) {
    int set = create_empty_set(trial);
    fill_set(set, trial);
    return set;
}

int start_new_set(const struct trial *trial) {
    int set = create_set(trial);
    MUST(PAPI_start(set));
    return set;
}

void destroy_set(int set) {
    MUST(PAPI_cleanup_eventset(set));
    MUST(PAPI_destroy_eventset(&set));
}

void stop_and_destroy_set(int set) {
    long long values[MAX_EVENTS];
    MUST(PAPI_stop(set, values));
    destroy_set(set);
}

int create_used_set(const struct trial *trial) {
    long long values[MAX_EVENTS];
    int set = start_new_set(trial);
    for (int i = 0; i < trial->warmup; i++)
        MUST(PAPI_read(set, values));
    MUST(PAPI_stop(set, values));
    return set;
}
