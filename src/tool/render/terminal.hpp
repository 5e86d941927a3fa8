// Standard output, messages, tables and progress.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace papifast {

// Writes to standard output as it is. Both throw if the write fails.
void print(std::string_view text);
void flush_output();

// Writes "papifast: MESSAGE" as one escaped line on standard error, clear of any progress bar.
void warn(std::string_view message);

// Columns of the terminal on standard output, or 100 if there is none.
std::size_t terminal_width();
// A bar that fills `fraction` of `width` columns, unpadded; in ASCII unless the locale is UTF-8.
std::string bar(double fraction, std::size_t width);

// Holds raw text: each way of showing it does its own escaping.
struct Table {
    enum Align { left, right };
    struct Column {
        std::string title;
        Align align = left;
    };

    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows = {};

    void add(std::vector<std::string> row) { rows.push_back(std::move(row)); }
    // Aligned lines. The line of titles is left out if they are all empty.
    std::string text(std::size_t indent = 0) const;
};

// A bar on standard error, if that is a terminal and the work is slow enough to need one.
class Progress {
public:
    Progress(std::string label, std::size_t total);
    Progress(const Progress &) = delete;
    Progress &operator=(const Progress &) = delete;
    ~Progress();

    void advance(std::size_t steps = 1);

private:
    std::string label_;
    std::size_t total_;
    std::size_t done_ = 0;
    bool on_terminal_;
    std::chrono::steady_clock::time_point started_;
    std::chrono::steady_clock::time_point drawn_;
};

} // namespace papifast
