#include "render/text.hpp"

#include <fmt/format.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>

namespace papifast {
namespace {

// Removes the first character. Bytes that are not UTF-8 give a negative code.
UChar32 take_character(std::string_view &text) {
    const auto *bytes = reinterpret_cast<const std::uint8_t *>(text.data());
    std::size_t length = 0;
    UChar32 code = 0;
    U8_NEXT(bytes, length, text.size(), code);
    text.remove_prefix(length);
    return code;
}

bool is_printable(UChar32 code) {
    return code >= 0 && (U_GET_GC_MASK(code) & (U_GC_CC_MASK | U_GC_ZL_MASK | U_GC_ZP_MASK)) == 0 &&
           !u_hasBinaryProperty(code, UCHAR_BIDI_CONTROL);
}

std::size_t character_width(UChar32 code) {
    if ((U_GET_GC_MASK(code) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0)
        return 0;
    const int width = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
    return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

std::string_view trim(std::string_view text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

} // namespace

std::string escape_terminal(std::string_view text) {
    std::string escaped;
    while (!text.empty()) {
        const char *start = text.data();
        const bool printable = is_printable(take_character(text));
        for (const char byte : std::string_view(start, text.data())) {
            if (printable)
                escaped += byte;
            else
                escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
        }
    }
    return escaped;
}

std::string escape_html(std::string_view text) {
    std::string escaped;
    for (const char byte : escape_terminal(text)) {
        if (byte == '&')
            escaped += "&amp;";
        else if (byte == '<')
            escaped += "&lt;";
        else if (byte == '>')
            escaped += "&gt;";
        else if (byte == '"')
            escaped += "&quot;";
        else if (byte == '\'')
            escaped += "&#39;";
        else
            escaped += byte;
    }
    return escaped;
}

std::string escape_csv(std::string_view text) {
    std::string field = escape_terminal(text);
    if (trim(field).find_first_of("=+-@") == 0)
        field.insert(0, 1, '\'');
    if (field.find_first_of(",;\"") == std::string::npos)
        return field;
    std::string quoted = "\"";
    for (const char byte : field)
        quoted.append(byte == '"' ? 2 : 1, byte);
    return quoted + '"';
}

std::size_t display_width(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty())
        width += character_width(take_character(text));
    return width;
}

std::string shortened(std::string_view text, std::size_t width) {
    constexpr std::string_view dots = "...";
    if (display_width(text) <= width)
        return std::string(text);
    std::string_view rest = text;
    const char *end = text.data();
    for (std::size_t used = dots.size(); (used += character_width(take_character(rest))) <= width;)
        end = rest.data();
    return std::string(text.data(), end).append(dots);
}

std::string wrap_words(std::string_view text, std::size_t width, std::size_t indent) {
    std::string wrapped;
    std::size_t column = 0;
    for (text = trim(text); !text.empty();) {
        const std::string_view word = text.substr(0, text.find(' '));
        if (column > 0 && column + 1 + display_width(word) > width) {
            wrapped.append("\n").append(indent, ' ');
            column = 0;
        } else if (column > 0) {
            wrapped += ' ';
            ++column;
        }
        wrapped += word;
        column += display_width(word);
        text = trim(text.substr(word.size()));
    }
    return wrapped;
}

} // namespace papifast
