#include "config/settings.h"

#include "base/hints.h"
#include "base/message.h"
#include "config/parse.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "PAPIFAST_"
#define BOOLEANS "1/0, true/false, yes/no or on/off"

enum { LONGEST_QUOTE = 200, MOST_SAMPLE = 1000000 };

struct settings settings = {.patch = true, .sample = 1, .slow_ns = 10000, .segments = "/dev/shm"};

/* Copies, since a program may overwrite its environment to set its title. */
SPARSE static char stats_text[LONGEST_TEXT], segments_text[LONGEST_TEXT];
SPARSE static char tags_text[LONGEST_TEXT], session_text[LONGEST_TEXT], sweep_text[LONGEST_TEXT];

static bool take_mode(struct text value) {
    static const char *const words[] = {[MODE_FAST] = "fast",
                                        [MODE_OFF] = "off",
                                        [MODE_VERIFY] = "verify",
                                        [MODE_SYSCALL] = "syscall"};
    return parse_word(value, words, COUNT_OF(words), &settings.mode);
}

static bool take_stop(struct text value) {
    static const char *const words[] = {[STOP_LAZY] = "lazy", [STOP_REAL] = "real"};
    return parse_word(value, words, COUNT_OF(words), &settings.stop);
}

static bool take_patch(struct text value) {
    return parse_boolean(value, &settings.patch);
}

static bool take_verbose(struct text value) {
    return parse_boolean(value, &settings.verbose);
}

static bool take_stats(struct text value) {
    return parse_is_pattern(value) && parse_copy(value, stats_text, &settings.stats);
}

static bool take_sample(struct text value) {
    return parse_count(value, MOST_SAMPLE, &settings.sample);
}

static bool take_slow(struct text value) {
    return parse_duration(value, NULL, &settings.slow_ns);
}

static bool take_stacks(struct text value) {
    return parse_boolean(value, &settings.stacks);
}

static bool take_segments(struct text value) {
    return value.start[0] == '/' && parse_copy(value, segments_text, &settings.segments);
}

static bool take_tags(struct text value) {
    return memchr(value.start, '=', value.length) && parse_copy(value, tags_text, &settings.tags);
}

static bool take_session(struct text value) {
    return parse_copy(value, session_text, &settings.session);
}

/* Its row comes last, since it looks at the others. */
static bool take_sweep(struct text value) {
    return settings.stats && settings.sample == 1 && parse_copy(value, sweep_text, &settings.sweep);
}

static const struct setting {
    const char *name;
    bool (*take)(struct text value); /* Leaves the default in place when it fails. */
    const char *allowed;
} table[] = {
    {"PAPIFAST_MODE", take_mode, "fast, syscall, off or verify"},
    {"PAPIFAST_STOP", take_stop, "lazy or real"},
    {"PAPIFAST_PATCH", take_patch, BOOLEANS},
    {"PAPIFAST_VERBOSE", take_verbose, BOOLEANS},
    {"PAPIFAST_STATS", take_stats,
     "a directory of under 4096 bytes, in which % starts %h, %p, %r, %q{VAR} or %%"},
    {"PAPIFAST_SAMPLE", take_sample, "a whole number from 1 to 1000000"},
    {"PAPIFAST_SLOW", take_slow, "a time with its unit (ns, us, ms or s), such as 500ns or 20us"},
    {"PAPIFAST_STACKS", take_stacks, BOOLEANS},
    {"PAPIFAST_SEGMENTS", take_segments, "an absolute directory of under 4096 bytes, on tmpfs"},
    {"PAPIFAST_TAGS", take_tags, "NAME=VALUE pairs between commas, of under 4096 bytes in all"},
    {"PAPIFAST_SESSION", take_session, "text of under 4096 bytes"},
    {"PAPIFAST_SWEEP", take_sweep, "papifast sweep, which sets it"},
};

static bool refused[COUNT_OF(table)];

void settings_load(void) {
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct text value = parse_trim(secure_getenv(table[i].name));
        refused[i] = value.length && !table[i].take(value);
    }
}

static bool is_known(const char *name, size_t length) {
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strlen(table[i].name) == length && memcmp(table[i].name, name, length) == 0)
            return true;
    return false;
}

static void warn_if_unknown(const char *entry) {
    size_t length = strcspn(entry, "=");
    if (strncmp(entry, PREFIX, strlen(PREFIX)) != 0 || !entry[length] ||
        !parse_trim(entry + length + 1).length || is_known(entry, length))
        return;
    char names[COUNT_OF(table) * 24] = "";
    char *end = names;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), table[i].name);
    message("ignoring %.*s, which is not a setting: use %s",
            length < LONGEST_QUOTE ? (int)length : LONGEST_QUOTE, entry, names);
}

void settings_warn(void) {
    static bool warned;
    if (__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        return;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const char *value = secure_getenv(table[i].name);
        if (refused[i] && value)
            message("ignoring %s=%.*s: use %s", table[i].name, LONGEST_QUOTE, value,
                    table[i].allowed);
    }
    for (char **entry = environ; entry && *entry; entry++)
        warn_if_unknown(*entry);
}
