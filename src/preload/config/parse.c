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

bool parse_duration(struct text value, uint64_t *nanoseconds) {
    static const char *const units[] = {"ns", "us", "\u00b5s", "\u03bcs", "ms", "s"};
    static const uint64_t scales[] = {1, 1000, 1000, 1000, 1000000, 1000000000};
    const uint64_t billion = 1000000000;

    if (!starts_with_digit(value))
        return false;
    uint64_t whole = take_digits(&value);
    uint64_t billionths = 0;
    if (value.length && value.start[0] == '.') {
        value = skip(value, 1);
        for (uint64_t place = billion / 10; starts_with_digit(value); place /= 10) {
            billionths += place * (uint64_t)(value.start[0] - '0');
            value = skip(value, 1);
        }
    }
    unsigned unit = 0;
    bool bare_zero = !value.length && !whole && !billionths;
    if (!bare_zero && !parse_word(skip_blanks(value), units, COUNT_OF(units), &unit))
        return false;
    if (whole >= INT64_MAX / scales[unit])
        return false;
    *nanoseconds = whole * scales[unit] + billionths * scales[unit] / billion;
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
