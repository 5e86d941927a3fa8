/* The kinds of value that a setting can have. Each parser writes its result only on success, and
 * none depends on the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LONGEST_TEXT = 4096 };

struct text {
    const char *start;
    size_t length;
};

/* NULL gives the empty text. */
struct text parse_trim(const char *string);

bool parse_word(struct text value, const char *const *words, size_t count, unsigned *position);
bool parse_boolean(struct text value, bool *result);
bool parse_count(struct text value, uint32_t most, uint32_t *result);
bool parse_is_pattern(struct text value);
bool parse_copy(struct text value, char storage[LONGEST_TEXT], const char **result);

struct time_unit {
    const char *name;
    double nanoseconds;
};

/* "ms", "Msec", "milliseconds"; or NULL. A lone "m" is none: after a measurement it may be a
 * million. */
const struct time_unit *parse_time_unit(struct text word);

/* A number and a unit, where "m" is minutes. With a NULL `bare_unit`, only 0 may go without one. */
bool parse_duration(struct text value, const char *bare_unit, uint64_t *nanoseconds);
