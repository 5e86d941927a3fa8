#include "compare/numbers.hpp"

#include "compare/columns.hpp"
#include "compare/text_file.hpp"
#include "input/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <stdexcept>

namespace papifast::compare {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view digits = "0123456789";
constexpr auto npos = std::string_view::npos;
constexpr const char *google_benchmark_runs =
    R"(.benchmarks[] | select(.run_type == "iteration" and .name == "NAME") | .real_time)";

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}
bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

// As in "time (ms)", "time [s]" and "time_us". A bare "min" or "h" is more likely something else.
TimeUnit unit_of_header(std::string_view header) {
    header = trim(header, "", ")]");
    const std::size_t start = header.find_last_of("([_/ ") + 1;
    const TimeUnit unit = find_time_unit(header.substr(start));
    const bool bracketed = start > 0 && (header[start - 1] == '(' || header[start - 1] == '[');
    const bool rate = header.find('/') != npos || header.find("per") != npos;
    return rate || (unit.nanoseconds > 1e9 && !bracketed) ? TimeUnit{} : unit;
}

// What spreadsheets and scripts write where a run has no value.
bool is_missing_value(std::string_view cell) {
    constexpr std::string_view words =
        " nan -nan inf +inf -inf infinity -infinity na n/a null none "
        "#n/a #div/0! #value! #ref! #num! #name? - ? ";
    return cell.size() < 10 && words.find(" " + lowered(cell) + " ") != npos;
}

// The text of a line's one cell: no comment, quotes, padding or empty cells around it.
std::string_view cell_of(std::string_view line) {
    line = trim(line, " \t_;", " \t_;,");
    if (!is_missing_value(line))
        line = line.substr(0, line.find('#'));
    return trim(line, " \t_;\"'", " \t_;,\"'");
}

// A number whose decimal mark is not settled yet.
struct Token {
    std::size_t line = 0;
    std::string_view cell;
    std::string_view mantissa;
    std::string_view exponent;
    TimeUnit unit;
};

std::optional<Token> tokenise(std::string_view cell, std::size_t line) {
    const std::size_t sign = cell[0] == '+' || cell[0] == '-';
    const std::string_view body = cell.substr(0, cell.find_first_not_of("0123456789.,'_ ", sign));
    Token token{line, cell, trim(body, "", " _"), {}, {}};
    if (token.mantissa.find_first_of(digits) == npos)
        return std::nullopt;
    std::string_view rest = cell.substr(token.mantissa.size());
    if (!rest.empty() && "eEdD"sv.find(rest[0]) != npos) { // Fortran writes D.
        const std::size_t first = 1 + (rest.size() > 1 && (rest[1] == '+' || rest[1] == '-'));
        const std::size_t end = std::min(rest.find_first_not_of(digits, first), rest.size());
        if (end == first)
            return std::nullopt;
        token.exponent = rest.substr(1, end - 1);
        rest.remove_prefix(end);
    }
    rest = trim(rest, " _", "");
    token.unit = find_time_unit(rest);
    if (!rest.empty() && token.unit.name.empty())
        return std::nullopt;
    return token;
}

// Whether a whole part is plain digits, or thousands set off by one of `separators`.
bool is_well_grouped(std::string_view whole, std::string_view separators) {
    const std::size_t first = whole.find_first_not_of(digits);
    if (first == npos)
        return true;
    if (first == 0 || first > 3 || whole[0] == '0' || separators.find(whole[first]) == npos ||
        (whole.size() - first) % 4 != 0)
        return false;
    for (std::size_t i = first; i < whole.size(); ++i)
        if ((i - first) % 4 == 0 ? whole[i] != whole[first] : !is_digit(whole[i]))
            return false;
    return true;
}

// The value if `mark` is the decimal mark; NaN if it is then a number, but out of range.
std::optional<double> value_of(const Token &token, char mark, bool spaces_group) {
    std::string_view mantissa = token.mantissa;
    std::string plain = mantissa[0] == '-' ? "-0" : "0";
    mantissa.remove_prefix(mantissa[0] == '-' || mantissa[0] == '+');
    const std::string_view whole = mantissa.substr(0, mantissa.find(mark));
    const std::string_view fraction = mantissa.substr(std::min(whole.size() + 1, mantissa.size()));
    const char separators[] = {mark == '.' ? ',' : '.', '\'', '_', spaces_group ? ' ' : '_', 0};
    // ",5" may as well be an empty cell and a 5.
    if (!is_well_grouped(whole, separators) || fraction.find_first_not_of(digits) != npos ||
        (whole.empty() && mark == ',' && !spaces_group))
        return std::nullopt;
    std::copy_if(whole.begin(), whole.end(), std::back_inserter(plain), is_digit);
    plain.append(".").append(fraction).append("e");
    plain.append(token.exponent.empty() ? "0" : token.exponent);
    double value = 0;
    const auto result = std::from_chars(plain.data(), plain.data() + plain.size(), value);
    const bool in_range = value == 0 || (std::abs(value) >= 1e-100 && std::abs(value) <= 1e100);
    return result.ec == std::errc() && in_range ? value : std::nan("");
}

// "31 runs of app" is a title; "1.2x" and "1.5 cycles" are mistakes that must not pass for one.
bool could_be_title(std::string_view cell) {
    const std::string_view bare = trim(cell, "+-.,~<>=$( ", "");
    if (bare.empty() || !is_digit(bare[0]))
        return true;
    const std::size_t blank = bare.find(' ');
    const std::string_view first = bare.substr(0, blank);
    const bool date = first.size() >= 8 && (std::count(first.begin(), first.end(), '-') == 2 ||
                                            std::count(first.begin(), first.end(), '/') == 2);
    const bool words = blank != npos && first.find_first_of(".,") == npos &&
                       std::count_if(bare.begin() + blank, bare.end(), is_letter) >= 4;
    return date || words;
}

class Parser {
public:
    Parser(const std::string &name, DecimalMark mark) : name_(name), mark_(mark) {}

    Numbers parse_lines(std::string_view text) {
        const std::size_t padding = text.size() - (text.find_last_of(digits) + 1);
        for (std::size_t line = 1; !text.empty(); ++line) {
            const std::string_view whole = text.substr(0, text.find('\n'));
            const std::string_view cell = cell_of(whole);
            // Blank lines around the runs are only padding, but "" is a cell wherever it is.
            if (cell.empty() && whole.find('#') == npos &&
                (whole.starts_with('"') || (!tokens_.empty() && text.size() > padding)))
                empty_lines_.push_back(line);
            take(cell, line);
            text.remove_prefix(std::min(whole.size() + 1, text.size()));
        }
        if (tokens_.empty() && first_digits_.line != 0)
            fail(first_digits_, "is not a number, nor is any other line; keep one number a line, "
                                "or pick a column with --column NAME");
        return conclude();
    }

    Numbers parse_column(const std::vector<Cell> &cells) {
        in_column_ = true;
        titles_.push_back(cells.front().text);
        for (auto cell = cells.begin() + 1; cell != cells.end(); ++cell) {
            const std::string_view text = trim(cell->text, "'", "'");
            if (text.empty())
                empty_lines_.push_back(cell->line);
            else
                take(text, cell->line);
        }
        return conclude();
    }

private:
    Numbers conclude() {
        if (tokens_.empty())
            throw std::runtime_error(name_ + ": holds no numbers; give one run a line");
        const char mark = settle_mark();
        convert(mark);
        refuse_title_with_value(mark);
        if (!empty_lines_.empty())
            numbers_.warnings.push_back(fmt::format(
                "{}: line {}: left out an empty cell{}", name_, empty_lines_.front(),
                empty_lines_.size() > 1 ? fmt::format(", and {} more", empty_lines_.size() - 1)
                                        : ""));
        return std::move(numbers_);
    }

    [[noreturn]] void fail(const Token &token, std::string_view cause) const {
        throw std::runtime_error(fmt::format("{}: line {}: \"{}{}\" {}", name_, token.line,
                                             token.cell.substr(0, 40),
                                             token.cell.size() > 40 ? "..." : "", cause));
    }

    [[noreturn]] void fail_as_malformed(const Token &token) const {
        const std::string_view cell = token.cell;
        if (is_missing_value(cell))
            fail(token, "is not a finite number; remove the line or fill it in");
        if (in_column_ && token.mantissa.empty())
            fail(token, "is not a number; mend the cell, or remove its row");
        if (token.mantissa.find(' ') != npos &&
            (value_of(token, '.', true) || value_of(token, ',', true)))
            fail(token, "may be one number or two; keep one column, or give --decimal if spaces "
                        "group the thousands");
        const std::size_t separator = cell.find_first_of(";\t, ");
        if (is_digit(cell[0]) && separator != npos)
            fail(token, "has several columns, or is not a number; keep one number a line, or pick "
                        "a column with --column NAME");
        fail(token, "is not a number; keep one number a line, or start the line with # to skip it");
    }

    void take(std::string_view cell, std::size_t line) {
        constexpr std::size_t most_titles = 100;
        if (!in_column_ && cell.find_first_not_of("-=*`") == npos && cell != "-")
            return;
        const Token whole{line, cell, {}, {}, {}};
        const std::optional<Token> token = tokenise(cell, line);
        if (token && tokens_.size() == most_numbers)
            fail(whole, fmt::format("is past the limit of {} runs; give fewer", most_numbers));
        if (token) {
            tokens_.push_back(*token);
            return;
        }
        // Files that were joined repeat their header.
        if (!tokens_.empty() && std::find(titles_.begin(), titles_.end(), cell) != titles_.end())
            return;
        if (in_column_ || !tokens_.empty() || titles_.size() == most_titles ||
            is_missing_value(cell) || !could_be_title(cell))
            fail_as_malformed(whole);
        titles_.push_back(cell);
        last_title_ = whole;
        if (first_digits_.line == 0 && cell.find_first_of(digits) != npos)
            first_digits_ = whole;
        if (is_digit(cell[0]) || is_digit(cell.back()))
            numbers_.warnings.push_back(fmt::format("{}: line {}: took \"{}\" for a title", name_,
                                                    line, cell.substr(0, 40)));
    }

    // What the numbers that can be read only one way say about one mark.
    struct Evidence {
        const Token *first = nullptr;
        bool grouped = false; // One of them also sets off thousands with the other mark.
    };

    char settle_mark() const {
        if (mark_ != DecimalMark::detect)
            return mark_ == DecimalMark::comma ? ',' : '.';
        Evidence point;
        Evidence comma;
        const Token *open_point = nullptr; // Like 1.234, which is also a thousand and more.
        const Token *open_comma = nullptr;
        double largest_open = 0;
        double largest_plain = 0;
        for (const Token &token : tokens_) {
            const std::optional<double> by_point = value_of(token, '.', false);
            const std::optional<double> by_comma = value_of(token, ',', false);
            const bool has_comma = token.mantissa.find(',') != npos;
            const bool has_point = token.mantissa.find('.') != npos;
            if (!by_point && !by_comma)
                fail_as_malformed(token);
            if (!has_comma && !has_point) {
                largest_plain = std::max(largest_plain, *by_point);
            } else if (by_point && by_comma && token.exponent.empty()) {
                const Token *&open = has_comma ? open_comma : open_point;
                open = open ? open : &token;
                largest_open = std::max(largest_open, *by_point);
            } else {
                const bool is_point = by_point && (!by_comma || has_point);
                Evidence &evidence = is_point ? point : comma;
                evidence.first = evidence.first ? evidence.first : &token;
                evidence.grouped |= is_point ? has_comma : has_point;
            }
        }
        if (point.first && comma.first) {
            const auto [earlier, later] = std::minmax(point.first, comma.first);
            fail(*later,
                 fmt::format("has another decimal mark than line {}; use one kind", earlier->line));
        }
        if (comma.first && !in_column_)
            refuse_columns(*comma.first);
        if (open_comma && !comma.first && !point.grouped)
            fail_as_ambiguous(*open_comma);
        // 1.012 beside 987 is more likely a thousand than one.
        const bool out_of_scale = largest_plain >= 100 * largest_open && largest_plain < 1000;
        if (open_point && (comma.first ? !comma.grouped : !point.first && out_of_scale))
            fail_as_ambiguous(*open_point);
        return comma.first ? ',' : '.';
    }

    [[noreturn]] void fail_as_ambiguous(const Token &token) const {
        fail(token, fmt::format("is ambiguous: {} with --decimal point, {} with --decimal comma; "
                                "give one of them",
                                value_of(token, '.', false).value_or(0),
                                value_of(token, ',', false).value_or(0)));
    }

    // Under the header "run,time", "1,25" is two columns.
    void refuse_columns(const Token &token) const {
        const std::string_view header = titles_.empty() ? "" : titles_.back();
        const std::size_t comma = header.find(',');
        const bool prose = comma != npos && header[comma + 1] == ' ' && header.find(' ') < comma;
        if (comma != npos && !prose)
            fail(token, "may be two columns, as the header has a comma; give --column NAME, or "
                        "--decimal comma");
    }

    // Above runs that look like it, "about 2.9" is a run, and skipping it would lose one.
    void refuse_title_with_value(char mark) const {
        const std::string_view word = last_title_.cell.substr(last_title_.cell.rfind(' ') + 1);
        const std::optional<Token> token = word.empty() ? std::nullopt : tokenise(word, 0);
        const double value = token ? value_of(*token, mark, false).value_or(0) : 0;
        const double ratio = value / numbers_.values.front();
        const bool alike = (word.find(mark) == npos) == (tokens_.front().cell.find(mark) == npos);
        if (alike && ratio > 0.5 && ratio < 2)
            fail(last_title_, "may be a title or a run; leave only the number, or start with #");
    }

    void convert(char mark) {
        const Token &first = tokens_.front();
        for (const Token &token : tokens_) {
            const std::optional<double> value = value_of(token, mark, mark_ != DecimalMark::detect);
            if (!value)
                fail(token, fmt::format("is not one number with a decimal {}; check --decimal",
                                        mark == ',' ? "comma" : "point"));
            if (std::isnan(*value))
                fail(token, "is out of range; scale the numbers to between 1e-100 and 1e100");
            if (token.unit.name.empty() != first.unit.name.empty())
                fail(token, fmt::format("and line {} do not both have a unit; give one on every "
                                        "line or on none",
                                        first.line));
            const bool same_unit = token.unit.name == first.unit.name;
            numbers_.values.push_back(
                same_unit ? *value : *value * token.unit.nanoseconds / first.unit.nanoseconds);
        }
        const bool from_header = first.unit.name.empty() && !titles_.empty();
        numbers_.unit = from_header ? unit_of_header(titles_.back()) : first.unit;
    }

    const std::string &name_;
    DecimalMark mark_;
    bool in_column_ = false; // Every cell below the header is a run.
    std::vector<std::size_t> empty_lines_;
    std::vector<std::string_view> titles_;
    std::vector<Token> tokens_;
    Token first_digits_; // The first title that holds a digit.
    Token last_title_;
    Numbers numbers_;
};

void refuse_json(std::string_view text, const std::string &name) {
    text = trim(text, " \t\n", " \t\n");
    const bool list = text.starts_with('[') && text.ends_with(']');
    if (!list && !(text.starts_with('{') && text.ends_with('}')))
        return;
    const char *filter = text.find("\"times\"") != npos       ? ".results[0].times[]"
                         : text.find("\"real_time\"") != npos ? google_benchmark_runs
                         : text.find('"') == npos             ? ".[]"
                                                              : ".. | .NAME? | numbers";
    throw std::runtime_error(
        fmt::format("{}: this is JSON; extract the runs first, one number a line, as with: jq '{}' "
                    "{} > runs.txt",
                    name, filter, join_command({name})));
}

} // namespace

Numbers parse_numbers(std::string_view bytes, const std::string &name, DecimalMark mark,
                      const std::string &column) {
    const std::string text = normalise(bytes);
    if (text.find('\0') != npos)
        throw std::runtime_error(fmt::format(
            "{}: neither a papifast log nor text; save it as UTF-8, one number a line", name));
    Parser parser(name, mark);
    try {
        return column.empty() ? parser.parse_lines(text)
                              : parser.parse_column(read_column(text, name, normalise(column)));
    } catch (const std::runtime_error &) {
        refuse_json(text, name);
        throw;
    }
}

Numbers read_numbers(const std::string &path, DecimalMark mark, const std::string &column) try {
    return parse_numbers(read_bounded(path, most_number_bytes), path, mark, column);
} catch (const std::bad_alloc &) {
    throw std::runtime_error(path + ": out of memory while reading these numbers; give fewer runs, "
                                    "or raise the memory limit (ulimit -v, or the job's)");
}

} // namespace papifast::compare
