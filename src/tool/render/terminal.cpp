#include "render/terminal.hpp"

#include "render/format.hpp"
#include "render/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <langinfo.h>
#include <stdexcept>
#include <sys/ioctl.h>
#include <unistd.h>

namespace papifast {
namespace {

constexpr std::chrono::milliseconds redraw_period{100};
bool progress_is_showing = false;

void write_error_stream(std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stderr);
}

void erase_progress() {
    if (progress_is_showing)
        write_error_stream("\r\033[K");
    progress_is_showing = false;
}

[[noreturn]] void fail_output() {
    throw std::runtime_error(
        fmt::format("cannot write to standard output: {}", std::strerror(errno)));
}

std::size_t columns_of(int descriptor) {
    winsize size{};
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

bool locale_is_utf8() {
    static const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
    return locale != nullptr && std::strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
}

} // namespace

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
        fail_output();
}

void flush_output() {
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
        fail_output();
}

void warn(std::string_view message) {
    erase_progress();
    write_error_stream(fmt::format("papifast: {}\n", escape_terminal(message)));
}

std::size_t terminal_width() {
    return columns_of(STDOUT_FILENO);
}

std::string bar(double fraction, std::size_t width) {
    if (!(fraction > 0))
        return {};
    // Anything above zero shows, since rare outliers are what a histogram is read for.
    const auto eighths = static_cast<std::size_t>(
        std::max(1.0, std::round(std::min(fraction, 1.0) * static_cast<double>(width) * 8)));
    if (!locale_is_utf8())
        return eighths < 4 ? "." : std::string((eighths + 4) / 8, '#');
    constexpr std::string_view partial[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    std::string text;
    for (std::size_t i = 0; i < eighths / 8; ++i)
        text += "█";
    return text.append(partial[eighths % 8]);
}

std::string Table::text(std::size_t indent) const {
    std::vector<std::string> titles;
    std::vector<std::size_t> widths;
    for (const Column &column : columns) {
        titles.push_back(column.title);
        widths.push_back(display_width(escape_terminal(column.title)));
    }
    const bool titled = std::any_of(widths.begin(), widths.end(), [](auto n) { return n > 0; });
    for (const auto &row : rows)
        for (std::size_t i = 0; i < row.size(); ++i)
            widths.at(i) = std::max(widths.at(i), display_width(escape_terminal(row[i])));

    const auto line_of = [&](const std::vector<std::string> &row) {
        std::string line(indent, ' ');
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string cell = escape_terminal(row[i]);
            const std::size_t padding = widths[i] - display_width(cell);
            const std::size_t before = columns[i].align == right ? padding : 0;
            line.append(before, ' ').append(cell).append(padding - before + 2, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
        return line + '\n';
    };
    std::string lines = titled ? line_of(titles) : "";
    for (const auto &row : rows)
        lines += line_of(row);
    return lines;
}

Progress::Progress(std::string label, std::size_t total)
    : label_(std::move(label)), total_(total), on_terminal_(isatty(STDERR_FILENO) != 0),
      started_(std::chrono::steady_clock::now()), drawn_(started_) {}

Progress::~Progress() {
    erase_progress();
}

void Progress::advance(std::size_t steps) {
    done_ += steps;
    const auto now = std::chrono::steady_clock::now();
    if (!on_terminal_ || now - drawn_ < redraw_period)
        return;
    drawn_ = now;
    const double fraction = static_cast<double>(done_) / std::max(1.0, static_cast<double>(total_));
    std::string counts = fmt::format("{}/{}", format_count(done_), format_count(total_));
    if (fraction > 0 && fraction < 1) {
        const double spent = std::chrono::duration<double>(now - started_).count();
        const double left = std::ceil(spent * (1 - fraction) / fraction);
        counts += fmt::format(", {} left", format_duration(left * 1e9));
    }
    // A line that wrapped could not be redrawn in place.
    const std::size_t columns = columns_of(STDERR_FILENO);
    const std::size_t fixed = std::min(columns, display_width(label_) + counts.size() + 5);
    const std::size_t width = std::min<std::size_t>(30, columns - fixed);
    std::string filled = width > 0 ? bar(fraction, width) : "";
    filled.append(width - display_width(filled), ' ');
    write_error_stream(fmt::format("\r{} [{}] {}\033[K", label_, filled, counts));
    progress_is_showing = true;
}

} // namespace papifast
