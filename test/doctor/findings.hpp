// Runs doctor, and looks for findings in its text, or in qualify's.
#pragma once

#include "support/support.hpp"

#include <gtest/gtest.h>
#include <sstream>

namespace support {

inline Outcome doctor(Arguments arguments = {}, const Environment &environment = {}) {
    arguments.insert(arguments.begin(), {tool_path(), "doctor"});
    return run({arguments, environment});
}

// Whether the text has this finding, with `part` in its value.
inline testing::AssertionResult finds(const Outcome &outcome, std::string status, std::string id,
                                      const std::string &part = "") {
    status.resize(9, ' ');
    id.resize(21, ' ');
    const std::string start = "  " + status + id;
    for (const std::string &line : lines(outcome.out))
        if (line.starts_with(start) && contains(line.substr(start.size()), part))
            return testing::AssertionSuccess();
    return testing::AssertionFailure() << outcome.out << outcome.err;
}

// Whether the text has these words, wherever its lines break.
inline testing::AssertionResult explains(const Outcome &outcome, const std::string &words) {
    std::istringstream stream(outcome.out);
    std::string text;
    for (std::string word; stream >> word;)
        text += word + " ";
    return testing::AssertionResult(contains(text, words)) << outcome.out << outcome.err;
}

// `claim` is Python about the JSON `d`.
inline void expect_json(const Outcome &outcome, const std::string &claim) {
    const std::string program = "import json, sys; d = json.load(sys.stdin); assert " + claim;
    EXPECT_TRUE(run({{"python3", "-c", program}, {}, outcome.out}).ok()) << claim << outcome;
}

} // namespace support
