// Times as people write them, on the command line and in files of numbers.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace papifast {

struct TimeUnit {
    std::string_view name; // Empty where there is none.
    double nanoseconds = 0;
};

// "ms", "Msec", "milliseconds". A lone "m" is none: after a measured number it may be a million.
TimeUnit find_time_unit(std::string_view word);

// A number and a unit, where "m" is minutes and no unit is seconds, by the library's parser.
std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text);

} // namespace papifast
