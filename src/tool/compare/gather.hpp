// Runs a program on stock PAPI and with papifast, turn about.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace papifast::compare {

struct Plan {
    std::vector<std::string> program;
    std::size_t runs = 31;
    bool times_only = false;
    std::string directory; // New or empty; a temporary one is made if this is empty.
};

struct Gathered {
    std::string directory;
    std::string stock; // Each side's directory, as `load` reads it.
    std::string fast;
    std::size_t timed_rounds = 0; // Rounds in which both sides were timed.
    bool saw_papi = false;
    std::string failure; // Why it stopped early; empty if it did not.
    std::vector<std::string> last_output;
    int interrupted_by = 0; // The signal that stopped it, if one did.
};

// Writes every result to the directory as it comes, so that nothing is lost if a run fails.
Gathered gather(const Plan &plan);

} // namespace papifast::compare
