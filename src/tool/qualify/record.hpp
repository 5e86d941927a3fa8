// A whole qualification: its steps in order, and all that they found.
#pragma once

#include "qualify/node.hpp"
#include "qualify/verdict.hpp"

#include <string_view>

namespace papifast::qualify {

struct Request {
    std::vector<std::string> command; // The user's program and its arguments, if any.
    std::chrono::milliseconds time;   // For the checks to share.
    std::size_t runs;                 // Of the program, on each side.
};

struct Record {
    Node node;
    std::vector<std::string> command;
    doctor::Diagnosis diagnosis;
    Verdict verdict;

    // The version and the path of the one that was tested.
    [[nodiscard]] std::string papi() const;
};

// Gives its progress to `tell`. Throws if the program cannot be read or started.
Record examine(const Request &request, void (*tell)(std::string_view));

} // namespace papifast::qualify
