// Text from anywhere, in one spelling.
#pragma once

#include <string>
#include <string_view>

namespace papifast::compare {

// "-" is standard input. Throws as soon as the input proves larger than `most_bytes`.
std::string read_bounded(const std::string &path, std::size_t most_bytes);

// Leaves "\n" as the only line end, "_" for the blanks that group digits, and ASCII signs.
std::string normalise(std::string_view bytes);

// Without any of `front` at its start, or of `back` at its end.
std::string_view trim(std::string_view text, std::string_view front, std::string_view back);
// ASCII letters only.
std::string lowered(std::string_view text);

} // namespace papifast::compare
