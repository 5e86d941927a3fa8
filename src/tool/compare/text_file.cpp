#include "compare/text_file.hpp"

#include <fmt/format.h>
#include <unicode/errorcode.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/uniset.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <sys/stat.h>

namespace papifast::compare {
namespace {

// UTF-8, unless a byte-order mark says otherwise. Bad bytes become U+FFFD.
icu::UnicodeString decode(std::string_view bytes, icu::ErrorCode &status) {
    const auto size = static_cast<std::int32_t>(bytes.size());
    const char *marked = ucnv_detectUnicodeSignature(bytes.data(), size, nullptr, status);
    return {bytes.data(), size, marked != nullptr ? marked : "UTF-8"};
}

// Only the full-width forms: all of NFKC would turn 10² into 102.
icu::UnicodeString narrowed(const icu::UnicodeString &text, icu::ErrorCode &status) {
    const icu::UnicodeSet wide(u"[:Decomposition_Type=Wide:]", status);
    const icu::Normalizer2 *nfkc = icu::Normalizer2::getNFKCInstance(status);
    icu::UnicodeString narrow;
    if (status.isSuccess())
        icu::FilteredNormalizer2(*nfkc, wide).normalize(text, narrow, status);
    return narrow;
}

// What a character stands for in or around a number.
char16_t plain_sign(char16_t character) {
    constexpr std::u16string_view typeset = u"\u00a0\u202f\u2009\u2019\u2212\u201c\u201d";
    constexpr std::u16string_view plain = u"___'-\"\"";
    const std::size_t at = typeset.find(character);
    return at == typeset.npos ? character : plain[at];
}

} // namespace

std::string normalise(std::string_view bytes) {
    constexpr char16_t dos_end_of_file = 0x1a;
    icu::ErrorCode status;
    const icu::UnicodeString decoded = narrowed(decode(bytes, status), status);
    icu::UnicodeString plain;
    for (std::int32_t at = 0; at < decoded.length(); ++at) {
        const char16_t character = decoded[at];
        if (character == u'\r') {
            // A second conversion to DOS line ends doubles the return.
            if (decoded[at + (decoded[at + 1] == u'\r' ? 2 : 1)] != u'\n')
                plain += u'\n';
        } else if (character != dos_end_of_file &&
                   !u_hasBinaryProperty(character, UCHAR_DEFAULT_IGNORABLE_CODE_POINT)) {
            plain += plain_sign(character);
        }
    }
    // With its data linked in, ICU can only run out of memory.
    if (status.isFailure() || decoded.isBogus() || plain.isBogus())
        throw std::bad_alloc();
    std::string text;
    return plain.toUTF8String(text);
}

std::string_view trim(std::string_view text, std::string_view front, std::string_view back) {
    text.remove_prefix(std::min(text.find_first_not_of(front), text.size()));
    return text.substr(0, text.find_last_not_of(back) + 1);
}

std::string lowered(std::string_view text) {
    std::string lower(text);
    for (char &c : lower)
        c = c >= 'A' && c <= 'Z' ? char(c | 0x20) : c;
    return lower;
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
