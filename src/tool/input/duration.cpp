#include "input/duration.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <string>

namespace papifast {
namespace {

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\n\v\f\r";
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

} // namespace

TimeUnit find_time_unit(std::string_view word) {
    static constexpr std::pair<TimeUnit, const char *> units[] = {
        {{"ns", 1}, " ns nsec nanoseconds "},
        {{"us", 1e3}, " us \u00b5s \u03bcs usec \u00b5sec \u03bcsec microseconds "},
        {{"ms", 1e6}, " ms msec milliseconds "},
        {{"s", 1e9}, " s sec secs second seconds "},
        {{"min", 60e9}, " min minutes "},
        {{"h", 3600e9}, " h hours "}};
    if (word.empty() || word.find_first_of(std::string_view(" \0", 2)) != word.npos)
        return {};
    const std::string key = " " + std::string(word) + " ";
    for (const auto &[unit, spellings] : units)
        if (strcasestr(spellings, key.c_str()) != nullptr)
            return unit;
    return {};
}

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) {
    text = trim(text);
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const std::string_view word = trim(text.substr(static_cast<std::size_t>(end - text.data())));
    const TimeUnit unit = find_time_unit(word.empty()                 ? "s"
                                         : word == "m" || word == "M" ? "min"
                                                                      : word);
    const double ns = number * unit.nanoseconds;
    if (error != std::errc() || unit.name.empty() || !(ns >= 0 && ns < 0x1p63))
        return std::nullopt;
    return std::chrono::nanoseconds(std::llround(ns));
}

} // namespace papifast
