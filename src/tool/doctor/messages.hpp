// What the library said on standard error, under PAPIFAST_VERBOSE and in the verify mode.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace papifast::doctor {

struct SetMessage {
    std::string events;
    std::string tier;
    std::string reason;

    bool operator==(const SetMessage &) const = default;
};

// Of any number of processes, and among whatever else they printed.
struct Messages {
    explicit Messages(const std::string &text);

    std::string papi_path;   // Of the first PAPI.
    std::string how_reached; // "reached through its entries; start and stop skip PAPI"
    std::vector<SetMessage> sets;
    std::uint64_t reads_checked = 0;
    std::uint64_t disagreements = 0;
    std::string first_disagreement; // With the kernel, in any mode.

    // A set that the library never mentioned was left to PAPI.
    [[nodiscard]] SetMessage last_set() const;
    [[nodiscard]] bool disagreed() const {
        return disagreements > 0 || !first_disagreement.empty();
    }
    // "20,412 reads checked, 0 disagreements"
    [[nodiscard]] std::string verified() const;

private:
    void note(const std::string &message);
};

} // namespace papifast::doctor
