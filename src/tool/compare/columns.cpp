#include "compare/columns.hpp"

#include "compare/text_file.hpp"
#include "render/text.hpp"

#include <boost/token_functions.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>

namespace papifast::compare {
namespace {

using Row = std::vector<std::string>;

constexpr std::size_t most_lines_above = 100;
constexpr auto npos = std::string_view::npos;

std::string_view take_line(std::string_view &text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

// Without the empty cells at its end, or with any if blanks separate them.
Row split(std::string_view line, char separator) {
    const std::string separators = separator == ' ' ? " \t" : std::string(1, separator);
    boost::escaped_list_separator<char> next("", separators, "\"");
    Row row;
    std::string cell;
    for (auto at = line.begin(); next(at, line.end(), cell);)
        if (separator != ' ' || !cell.empty())
            row.emplace_back(trim(cell, " \t_", " \t_"));
    while (!row.empty() && row.back().empty())
        row.pop_back();
    return row;
}

// "time" also finds "Time (ms)", unless there is a better match.
std::vector<std::size_t> places_of(const std::string &column, const Row &row) {
    std::vector<std::size_t> exact;
    std::vector<std::size_t> alike;
    for (std::size_t i = 0; i < row.size(); ++i) {
        const std::string cell = lowered(row[i]);
        const std::string_view bare = std::string_view(cell).substr(0, cell.find_first_of("(["));
        if (row[i] == column)
            exact.push_back(i);
        else if (cell == lowered(column) || trim(bare, "", " _") == lowered(column))
            alike.push_back(i);
    }
    return exact.empty() ? alike : exact;
}

// Spreadsheets put these below the runs, and name them in the first cell that is filled.
bool is_summary(const Row &row) {
    const auto first = std::ranges::find_if(row, [](auto &cell) { return !cell.empty(); });
    const std::string label = first == row.end() ? "" : lowered(trim(*first, "*", "*: "));
    return std::ranges::any_of(std::array{"total", "totals", "subtotal", "grand total", "sum",
                                          "mean", "average", "median"},
                               [&](const char *word) { return label == word; });
}

struct Header {
    std::size_t line;
    char separator;
    Row cells;
    std::string_view below;
};

// A title may hold the word too, so of the lines above the first number, the last counts.
std::optional<Header> find_header(std::string_view text, const std::string &column) {
    std::optional<Header> header;
    for (std::size_t number = 1; number <= most_lines_above && !text.empty(); ++number) {
        const std::string_view line = trim(take_line(text), "# ", " ");
        const std::size_t found = header ? header->line : 0;
        for (const char separator : {'\t', ';', ',', '|', ' '}) {
            Row cells = split(line, separator);
            const bool separates = line.find(separator) != npos;
            const bool whole = separator == ' ' && !places_of(column, {std::string(line)}).empty();
            if (whole)
                header = {number, '\t', {std::string(line)}, text};
            else if ((separates || separator == ' ') && !places_of(column, cells).empty())
                header = {number, separator, std::move(cells), text};
            if (header && header->line == number)
                break;
        }
        if (!header || header->line != found)
            continue;
        const Row row = split(line, header->separator);
        const std::size_t place = places_of(column, header->cells).front();
        if (place < row.size() && row[place].find_first_of("0123456789") <= 1)
            break;
    }
    return header;
}

[[noreturn]] void fail_to_find(std::string_view text, const std::string &name,
                               const std::string &column) {
    const auto separators = [](std::string_view line) {
        return std::ranges::count_if(
            line, [](char c) { return c == ',' || c == ';' || c == '\t' || c == '|'; });
    };
    if (trim(text, " \n", "").empty())
        throw std::runtime_error(name + ": is empty; give a header, and one run a line");
    std::string_view likeliest = take_line(text);
    for (std::size_t line = 0; line < most_lines_above && separators(likeliest) == 0; ++line)
        if (const std::string_view next = take_line(text); separators(next) > 0)
            likeliest = next;
    throw std::runtime_error(fmt::format(
        R"({}: no column is named "{}"; give a name from its header, which may be "{}")", name,
        column, shortened(likeliest, 200)));
}

} // namespace

std::vector<Cell> read_column(std::string_view text, const std::string &name,
                              const std::string &column) {
    const std::optional<Header> header = find_header(text, column);
    if (!header)
        fail_to_find(text, name, column);
    std::size_t number = header->line;
    const auto fail = [&](const std::string &cause) {
        throw std::runtime_error(fmt::format("{}: line {}: {}", name, number, cause));
    };
    const std::vector<std::size_t> places = places_of(column, header->cells);
    if (places.size() > 1)
        fail(fmt::format("several columns are named \"{}\"; rename all but one", column));
    std::vector<Cell> cells{{number, header->cells[places.front()]}};

    for (text = header->below; !text.empty();) {
        ++number;
        std::string line(trim(take_line(text), " ", " "));
        const bool is_comment = line == "#" || line.starts_with("# ");
        const bool is_rule = line.size() > 2 && line.find_first_not_of("-=+:|` ") == npos;
        if (is_comment || is_rule || (line.empty() && header->cells.size() > 1))
            continue;
        std::size_t joined = 0; // A quoted cell may hold line ends.
        for (auto quotes = std::ranges::count(line, '"'); quotes % 2 != 0; ++joined) {
            if (text.empty())
                fail("a quotation mark is never closed; close or remove it");
            const std::string_view more = take_line(text);
            quotes += std::ranges::count(more, '"');
            line.append(" ").append(more);
        }
        Row row = split(line, header->separator);
        if (row.size() > header->cells.size() ||
            (header->separator == ' ' && row.size() < header->cells.size() && !row.empty()))
            fail(fmt::format("has {} cells, and the header on line {} has {}; give each column a "
                             "name and a cell, and quote any cell that holds the separator",
                             row.size(), header->line, header->cells.size()));
        if (is_summary(row) && row != header->cells)
            fail("sums up other rows, and is not a run; remove it, or start it with \"# \"");
        row.resize(header->cells.size());
        if (row != header->cells) // Files that were joined repeat their header.
            cells.push_back({number, std::move(row[places.front()])});
        number += joined;
    }
    return cells;
}

} // namespace papifast::compare
