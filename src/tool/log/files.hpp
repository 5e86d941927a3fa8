// From the paths that a user gives to logs, one at a time.
#pragma once

#include "log/log.hpp"

#include <functional>

namespace papifast {

// "-" is standard input. Throws LogError.
Log read_log(const std::string &path);

struct Reading {
    std::size_t logs = 0;
    std::size_t copies = 0;          // Logs left out because another file held the same one.
    std::vector<std::string> errors; // "PATH: CAUSE"; each has been printed already.
};

// Visits each log once, in order of name, with progress on a terminal. A directory stands for all
// the *.pflog files below it. A bad path or log is reported and skipped; so is a log for which
// `visit` throws LogError.
Reading for_each_log(const std::vector<std::string> &paths,
                     const std::function<void(const Log &)> &visit);

} // namespace papifast
