// Files of numbers, one run a line, as people and spreadsheets save them.
#pragma once

#include "input/duration.hpp"

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace papifast::compare {

inline constexpr std::size_t most_number_bytes = std::size_t(32) << 20;
inline constexpr std::size_t most_numbers = 1'000'000;

enum class DecimalMark { detect, point, comma };

struct Numbers {
    std::vector<double> values;
    TimeUnit unit;
    std::vector<std::string> warnings;
};

// Both throw an error that names the file, the line, the cause and the fix. "-" is standard input.
// Without a `column`, the file must have only one.
Numbers read_numbers(const std::string &path, DecimalMark mark, const std::string &column = {});
Numbers parse_numbers(std::string_view bytes, const std::string &name, DecimalMark mark,
                      const std::string &column = {});

} // namespace papifast::compare
