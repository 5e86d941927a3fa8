// Runs doctor, and looks for findings in its text.
#pragma once

#include "support/support.hpp"

#include <gtest/gtest.h>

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

} // namespace support
