// Numbers as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace papifast {

std::string format_duration(double nanoseconds); // "41.7 ns", "1.25 us", "3 s", "2.5 min"
std::string format_count(std::uint64_t count);   // "1,234,567"
std::string format_quantity(double value);       // "0.25", "12.3k", "4.56G"
std::string format_bytes(double bytes);          // "12.3 MiB"
// "1 log", "2,000 logs"; `plural` is for nouns that do not just take an s.
std::string format_counted(std::uint64_t count, std::string_view noun,
                           std::string_view plural = {});

} // namespace papifast
