#include "input/settings.hpp"

extern "C" {
#include "config/parse.h"
}

#include <cstdlib>

namespace papifast {
namespace {

text value_of(const char *name) {
    return parse_trim(std::getenv(name));
}

} // namespace

std::string setting(const char *name) {
    const text value = value_of(name);
    return {value.start, value.start + value.length};
}

bool setting_is(const char *name, const char *word) {
    unsigned position = 0;
    return parse_word(value_of(name), &word, 1, &position);
}

bool setting_is_off(const char *name) {
    bool on = true;
    return parse_boolean(value_of(name), &on) && !on;
}

bool is_stats_pattern(const std::string &directory) {
    return parse_is_pattern({directory.data(), directory.size()});
}

std::string default_segment_directory() {
    const std::string value = setting("PAPIFAST_SEGMENTS");
    return value.starts_with('/') ? value : "/dev/shm";
}

} // namespace papifast
