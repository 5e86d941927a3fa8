#include "compare/text_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <sys/stat.h>

namespace papifast::compare {
namespace {

// Windows' "Unicode text". Characters outside the basic plane can only be in a title.
std::string from_utf16(std::string_view bytes, bool big_endian) {
    std::string text;
    for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
        const unsigned high = static_cast<unsigned char>(bytes[i + (big_endian ? 0 : 1)]);
        const unsigned code =
            high << 8 | static_cast<unsigned char>(bytes[i + (big_endian ? 1 : 0)]);
        if (code < 0x80)
            text += char(code);
        else if (code < 0x800)
            text += {char(0xc0 | code >> 6), char(0x80 | (code & 0x3f))};
        else
            text += {char(0xe0 | code >> 12), char(0x80 | (code >> 6 & 0x3f)),
                     char(0x80 | (code & 0x3f))};
    }
    return text;
}

} // namespace

std::string normalise(std::string_view bytes) {
    static constexpr std::pair<std::string_view, std::string_view> spellings[] = {
        {"\r\r\n", "\n"}, {"\r\n", "\n"},   {"\r", "\n"},    {"\x1a", ""},    {"\ufeff", ""},
        {"\u200b", ""},   {"\u00a0", "_"},  {"\u202f", "_"}, {"\u2009", "_"}, {"\u2019", "'"},
        {"\u2212", "-"},  {"\u201c", "\""}, {"\u201d", "\""}};
    std::string decoded;
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
        bytes = decoded = from_utf16(bytes, bytes[0] == '\xfe');
    std::string text;
    while (!bytes.empty()) {
        // U+FF01 to U+FF3F are the full-width forms of "!" to "_", digits among them.
        if (bytes.size() > 2 && bytes.starts_with("\xef\xbc")) {
            text += char(' ' + (bytes[2] & 0x3f));
            bytes.remove_prefix(3);
            continue;
        }
        const auto *found = std::end(spellings);
        if (bytes[0] < ' ' || bytes[0] > '~')
            found = std::find_if(std::begin(spellings), found, [&](const auto &spelling) {
                return bytes.starts_with(spelling.first);
            });
        const bool known = found != std::end(spellings);
        text += known ? found->second : bytes.substr(0, 1);
        bytes.remove_prefix(known ? found->first.size() : 1);
    }
    return text;
}

std::string read_bounded(const std::string &path, std::size_t most_bytes) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE *)> owned(
        path == "-" ? nullptr : std::fopen(path.c_str(), "rbe"), std::fclose);
    std::FILE *file = path == "-" ? stdin : owned.get();
    struct stat status {};
    if (!file || fstat(fileno(file), &status) != 0)
        throw std::runtime_error(fmt::format("{}: cannot open: {}", path, std::strerror(errno)));
    std::string bytes;
    char block[1 << 16];
    const auto too_large = [&] {
        return std::max(bytes.size(), std::size_t(status.st_size)) > most_bytes;
    };
    while (!too_large() && !std::feof(file) && !std::ferror(file))
        bytes.append(block, std::fread(block, 1, sizeof block, file));
    if (std::ferror(file))
        throw std::runtime_error(fmt::format("{}: cannot read: {}", path, std::strerror(errno)));
    if (too_large())
        throw std::runtime_error(
            fmt::format("{}: larger than the limit of {} MiB for a file of numbers; give one "
                        "number a run, not one a call",
                        path, most_bytes >> 20));
    return bytes;
}

} // namespace papifast::compare
