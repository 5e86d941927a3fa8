// What regions are called: in one report, and across runs of different builds.
#pragma once

#include "log/runs.hpp"
#include "report/symbols.hpp"

namespace papifast {

struct RegionEnd {
    Location where;
    unsigned call = 0;

    // The copies that a compiler makes of one call in the source are equal.
    std::strong_ordering operator<=>(const RegionEnd &other) const;
    bool operator==(const RegionEnd &other) const { return std::is_eq(*this <=> other); }
};

struct RegionPlace {
    RegionEnd begin;
    RegionEnd end;

    std::string name() const; // "solve (app.c:12-19)"
    auto operator<=>(const RegionPlace &) const = default;
};

// Among inlined functions, takes the outermost in which the two sites differ: not a probe that
// wraps the call, nor the function that a whole region was inlined into.
RegionPlace locate_region(Symbols &symbols, const Site &begin, const Site &end);

struct MatchedRegions {
    // For each run, its regions by key. "solve[1-2]" runs from the first call site of solve to its
    // second. If some build has no symbols, the sites are numbered by address alone: "region[1-2]".
    std::vector<std::map<std::string, EventTotals>> runs;
    std::map<std::string, std::string> names; // By key, as in the first run that has it.
    std::vector<std::string> notes;           // On files whose symbols could not be read.
};

// Give it the runs of every side at once.
MatchedRegions match_regions(const std::vector<const RunTotals *> &runs);

} // namespace papifast
