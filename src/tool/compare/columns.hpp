// One column of a table, as spreadsheets and other tools save it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace papifast::compare {

struct Cell {
    std::size_t line;
    std::string text;
};

// The column's header, and then its cell in each row. `text` is normalised, and `name` is the
// file's. Throws if there is no such column, or a row does not line up with the header.
std::vector<Cell> read_column(std::string_view text, const std::string &name,
                              const std::string &column);

} // namespace papifast::compare
