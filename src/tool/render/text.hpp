// Users' text, made safe for each kind of output.
#pragma once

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
// Cut between characters, and ended with "...", if it is wider than `width`.
std::string shortened(std::string_view text, std::size_t width);
// Breaks at spaces into lines of `width` columns, and indents all but the first.
std::string wrap_words(std::string_view text, std::size_t width, std::size_t indent = 0);

} // namespace papifast
