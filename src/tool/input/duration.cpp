#include "input/duration.hpp"

#include <string>

extern "C" {
#include "config/parse.h"
}

namespace papifast {

TimeUnit find_time_unit(std::string_view word) {
    const time_unit *unit = parse_time_unit({word.data(), word.size()});
    return unit != nullptr ? TimeUnit{unit->name, unit->nanoseconds} : TimeUnit{};
}

std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text) {
    std::uint64_t ns = 0;
    if (!::parse_duration(parse_trim(std::string(text).c_str()), "s", &ns))
        return std::nullopt;
    return std::chrono::nanoseconds(ns);
}

} // namespace papifast
