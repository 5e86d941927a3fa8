#include "render/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

namespace papifast {
namespace {

struct Character {
    char32_t code;
    std::size_t length;
};

// A byte that starts no valid UTF-8 sequence decodes as NUL.
Character decode(std::string_view text) {
    constexpr Character invalid{0, 1};
    const auto lead = static_cast<unsigned char>(text[0]);
    if (lead < 0x80)
        return {lead, 1};
    const std::size_t length = lead >= 0xf0 ? 4 : (lead >= 0xe0 ? 3 : 2);
    if (lead < 0xc2 || lead > 0xf4 || text.size() < length)
        return invalid;
    char32_t code = lead & (0x7fU >> length);
    for (std::size_t i = 1; i < length; ++i) {
        const auto byte = static_cast<unsigned char>(text[i]);
        if ((byte & 0xc0U) != 0x80)
            return invalid;
        code = code << 6U | (byte & 0x3fU);
    }
    const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return overlong || surrogate || code > 0x10ffff ? invalid : Character{code, length};
}

bool is_printable(char32_t code) {
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !reorders;
}

std::size_t character_width(char32_t code) {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    if (code < 0x80 || utf8 == nullptr)
        return 1;
    const locale_t previous = uselocale(utf8);
    const int width = wcwidth(static_cast<wchar_t>(code));
    uselocale(previous);
    return width < 0 ? 1 : static_cast<std::size_t>(width);
}

std::string_view trim(std::string_view text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

} // namespace

std::string escape_terminal(std::string_view text) {
    std::string escaped;
    while (!text.empty()) {
        const auto [code, length] = decode(text);
        if (is_printable(code))
            escaped += text.substr(0, length);
        else
            for (const char byte : text.substr(0, length))
                escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
        text.remove_prefix(length);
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
        field.insert(0, "'");
    if (field.find_first_of(",;\"") == std::string::npos)
        return field;
    std::string quoted = "\"";
    for (const char byte : field)
        quoted.append(byte == '"' ? 2 : 1, byte);
    return quoted + '"';
}

std::size_t display_width(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty()) {
        const auto [code, length] = decode(text);
        width += character_width(code);
        text.remove_prefix(length);
    }
    return width;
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
