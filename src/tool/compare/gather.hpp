// Runs the two sides turn about: a program on stock PAPI and with papifast, or two programs.
#pragma once

#include "compare/runner.hpp"

namespace papifast::compare {

struct Plan {
    std::vector<std::string> program;
    std::vector<std::string> against; // If there is one, it is B, and both sides get papifast.
    std::size_t runs = 31;
    bool times_only = false;
    std::string directory; // New or empty; a temporary one is made if this is empty.
};

struct Gathered {
    std::string directory;
    std::string a; // Each side's directory, as `load` reads it.
    std::string b;
    std::size_t timed_rounds = 0; // Rounds in which both sides were timed.
    bool saw_papi = false;
    std::optional<Failure> failure;
};

// Writes every result to the directory as it comes, so that nothing is lost if a run fails.
Gathered gather(const Plan &plan);

} // namespace papifast::compare
