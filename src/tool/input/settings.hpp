// The library's settings, read as the library reads them.
#pragma once

#include <string>

namespace papifast {

// Without the blanks around it, and empty when unset.
std::string setting(const char *name);

// Whether it is this lower-case word, in any case.
bool setting_is(const char *name, const char *word);
// For a boolean that is on by default.
bool setting_is_off(const char *name);
// Whether every % in a directory starts a field that PAPIFAST_STATS knows.
bool is_stats_pattern(const std::string &directory);

// PAPIFAST_SEGMENTS, or its default.
std::string default_segment_directory();

} // namespace papifast
