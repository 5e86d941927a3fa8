#pragma once

#include "preload/comparison.hpp"

namespace preload {

// A case of faults.c. Without events, it takes two of the simulator's.
inline Arguments fault(const std::string &name, const Arguments &words = {},
                       const Arguments &events = {}) {
    Arguments arguments = {build_path("test/threads/faults")};
    for (const auto &event : events)
        arguments.insert(arguments.end(), {"-e", event});
    arguments.push_back(name);
    arguments.insert(arguments.end(), words.begin(), words.end());
    return arguments;
}

} // namespace preload
