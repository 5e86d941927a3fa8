#include "doctor/messages.hpp"

#include "render/format.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <sstream>

namespace papifast::doctor {
namespace {

// Takes off and returns what comes before `separator`, and the separator with it.
std::string take_until(std::string &text, std::string_view separator) {
    const std::size_t at = std::min(text.find(separator), text.size());
    std::string taken = text.substr(0, at);
    text.erase(0, at + separator.size());
    return taken;
}

} // namespace

Messages::Messages(const std::string &text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        take_until(line, "papifast: "); // A launcher may put the rank first.
        note(line);
    }
}

void Messages::note(const std::string &message) {
    std::string rest = message;
    std::uint64_t reads = 0;
    std::uint64_t wrong = 0;
    if (std::sscanf(message.c_str(), "verify: %" SCNu64 " reads checked, %" SCNu64, &reads,
                    &wrong) == 2) {
        reads_checked += reads;
        disagreements += wrong;
    } else if (message.starts_with('[')) {
        const SetMessage set{take_until(rest, "] tier ").substr(1), take_until(rest, ": "), rest};
        if (std::find(sets.begin(), sets.end(), set) == sets.end())
            sets.push_back(set);
    } else if (message.starts_with("PAPI in ") && how_reached.empty()) {
        take_until(rest, "PAPI in ");
        papi_path = take_until(rest, ": ");
        how_reached = rest;
    } else if (first_disagreement.empty() &&
               (message.starts_with("verify: ") ||
                message.find("between the kernel's") != std::string::npos)) {
        if (rest.starts_with("verify: "))
            take_until(rest, ": ");
        first_disagreement = take_until(rest, "; ");
    }
}

SetMessage Messages::last_set() const {
    return sets.empty() ? SetMessage{"", "forward", "the library did not take the set"}
                        : sets.back();
}

std::string Messages::verified() const {
    return format_counted(reads_checked, "read") + " checked, " +
           format_counted(disagreements, "disagreement");
}

} // namespace papifast::doctor
