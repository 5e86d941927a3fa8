#include "config/parse.h"

#include "base/hints.h"

#include <string.h>

static bool is_blank(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static bool starts_with_digit(struct text value) {
    return value.length && value.start[0] >= '0' && value.start[0] <= '9';
}

static struct text skip(struct text value, size_t count) {
    return (struct text){value.start + count, value.length - count};
}

static struct text skip_blanks(struct text value) {
    while (value.length && is_blank(value.start[0]))
        value = skip(value, 1);
    return value;
}

struct text parse_trim(const char *string) {
    struct text value = skip_blanks((struct text){string, string ? strlen(string) : 0});
    while (value.length && is_blank(value.start[value.length - 1]))
        value.length--;
    return value;
}

static bool spells(struct text value, const char *word) {
    if (strlen(word) != value.length)
        return false;
    for (size_t i = 0; i < value.length; i++) {
        char letter = value.start[i];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != word[i])
            return false;
    }
    return true;
}

bool parse_word(struct text value, const char *const *words, size_t count, unsigned *position) {
    for (unsigned i = 0; i < count; i++) {
        if (spells(value, words[i])) {
            *position = i;
            return true;
        }
    }
    return false;
}

bool parse_boolean(struct text value, bool *result) {
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    unsigned position;
    if (!parse_word(value, words, COUNT_OF(words), &position))
        return false;
    *result = position % 2;
    return true;
}

/* Stops before it could overflow; the digits that are left then fail the caller's parse. */
static uint64_t take_digits(struct text *value) {
    uint64_t number = 0;
    for (; starts_with_digit(*value) && number < UINT64_MAX / 100; *value = skip(*value, 1))
        number = number * 10 + (uint64_t)(value->start[0] - '0');
    return number;
}

bool parse_count(struct text value, uint32_t most, uint32_t *result) {
    uint64_t number = take_digits(&value);
    if (value.length || number < 1 || number > most)
        return false;
    *result = (uint32_t)number;
    return true;
}

const struct time_unit *parse_time_unit(struct text word) {
    static const struct {
        struct time_unit unit;
        const char *spellings[8];
    } units[] = {
        {{"ns", 1}, {"ns", "nsec", "nanoseconds"}},
        {{"us", 1e3},
         {"us", "\u00b5s", "\u03bcs", "usec", "\u00b5sec", "\u03bcsec", "microseconds"}},
        {{"ms", 1e6}, {"ms", "msec", "milliseconds"}},
        {{"s", 1e9}, {"s", "sec", "secs", "second", "seconds"}},
        {{"min", 60e9}, {"min", "minutes"}},
        {{"h", 3600e9}, {"h", "hours"}},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (const char *const *spelling = units[i].spellings; *spelling; spelling++)
            if (spells(word, *spelling))
                return &units[i].unit;
    return NULL;
}

static bool take_one_of(struct text *value, const char *characters) {
    bool found = value->length && value->start[0] && strchr(characters, value->start[0]);
    *value = skip(*value, found);
    return found;
}

/* Digits and a power of ten, as in 2, .5 or 1e-3. strtod would follow the host's locale. */
static bool take_decimal(struct text *value, double *digits, int64_t *power) {
    bool any = false, in_fraction = false;
    for (*digits = 0, *power = 0;; *value = skip(*value, 1), any = true) {
        in_fraction = in_fraction || take_one_of(value, ".");
        if (!starts_with_digit(*value))
            break;
        *digits = *digits * 10 + (value->start[0] - '0');
        *power -= in_fraction;
    }
    if (!take_one_of(value, "eE"))
        return any;
    int sign = take_one_of(value, "-") ? -1 : (take_one_of(value, "+"), 1);
    any = any && starts_with_digit(*value);
    *power += sign * (int64_t)take_digits(value);
    return any;
}

bool parse_duration(struct text value, const char *bare_unit, uint64_t *nanoseconds) {
    enum { LARGEST_POWER = 300 };
    double amount, scale = 1;
    int64_t power;
    if (!take_decimal(&value, &amount, &power) || power > LARGEST_POWER || power < -LARGEST_POWER)
        return false;
    struct text word = skip_blanks(value);
    if (!word.length || spells(word, "m"))
        word = parse_trim(word.length ? "min" : amount == 0 ? "s" : bare_unit);
    const struct time_unit *unit = parse_time_unit(word);
    if (!unit)
        return false;
    for (int64_t i = 0; i < power || i < -power; i++)
        scale *= 10;
    amount *= unit->nanoseconds;
    amount = (power < 0 ? amount / scale : amount * scale) + 0.5;
    if (!(amount < 0x1p63))
        return false;
    *nanoseconds = (uint64_t)amount;
    return true;
}

bool parse_is_pattern(struct text value) {
    const char *end = value.start + value.length;
    for (const char *at = value.start; at < end; at++) {
        if (*at != '%')
            continue;
        if (++at == end)
            return false;
        if (*at == 'q') {
            const char *close = memchr(at, '}', (size_t)(end - at));
            if (!close || at[1] != '{' || close == at + 2)
                return false;
            at = close;
        } else if (!strchr("hpr%", *at)) {
            return false;
        }
    }
    return true;
}

bool parse_copy(struct text value, char storage[LONGEST_TEXT], const char **result) {
    if (value.length >= LONGEST_TEXT)
        return false;
    memcpy(storage, value.start, value.length);
    storage[value.length] = '\0';
    *result = storage;
    return true;
}
