// Numbers as people read them, and users' text made safe for each kind of output.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace papifast {

// Control characters, direction overrides and invalid UTF-8 become \xNN.
std::string escape_terminal(std::string_view text);
// For element content and quoted attribute values.
std::string escape_html(std::string_view text);
// One field, quoted where needed. Text that a spreadsheet would evaluate gets an apostrophe.
std::string escape_csv(std::string_view text);

// Columns that UTF-8 text takes on a terminal.
std::size_t display_width(std::string_view text);
// Breaks at spaces into lines of `width` columns, and indents all but the first.
std::string wrap_words(std::string_view text, std::size_t width, std::size_t indent = 0);

std::string format_duration(double nanoseconds); // "41.7 ns", "1.25 us", "3 s", "2.5 min"
std::string format_count(std::uint64_t count);   // "1,234,567"
std::string format_quantity(double value);       // "0.25", "12.3k", "4.56G"
std::string format_bytes(double bytes);          // "12.3 MiB"
// "1 log", "2,000 logs"; `plural` is for nouns that do not just take an s.
std::string format_counted(std::uint64_t count, std::string_view noun,
                           std::string_view plural = {});

// "500ns", "20us", "1.5ms", "2s", "1m" or "1min", "1h"; a bare number is seconds.
std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text);

} // namespace papifast
