#include "input/words.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <wordexp.h>

namespace papifast {
namespace {

bool is_plain(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return std::isalnum(byte) != 0 || byte >= 0x80 ||
           std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
}

} // namespace

std::vector<std::string> split_command(const std::string &command) {
    wordexp_t found{};
    const int error = wordexp(command.c_str(), &found, WRDE_NOCMD | WRDE_UNDEF);
    if (error == WRDE_BADVAL)
        throw std::invalid_argument("it uses a variable that is not exported");
    if (error == WRDE_BADCHAR || error == WRDE_CMDSUB)
        throw std::invalid_argument("no shell runs it; for | & ; < > ( ) or `, use sh -c '...'");
    if (error != 0)
        throw std::invalid_argument("it has an unclosed quotation mark or bracket");
    std::vector<std::string> words(found.we_wordv, found.we_wordv + found.we_wordc);
    wordfree(&found);
    if (words.empty())
        throw std::invalid_argument("it is empty; give a command, such as './app 2'");
    if (words[0].find('=') < words[0].find('/'))
        throw std::invalid_argument("to set a variable, start with env, as in 'env N=2 ./app'");
    return words;
}

std::string join_command(const std::vector<std::string> &words) {
    std::string text;
    for (const std::string &word : words) {
        const char *quote = !word.empty() && std::ranges::all_of(word, is_plain) ? "" : "'";
        text.append(text.empty() ? "" : " ").append(quote);
        for (const char c : word)
            text += c == '\'' ? R"('\'')" : std::string(1, c);
        text += quote;
    }
    return text;
}

} // namespace papifast
