// The spread of a series of runs, as compare and sweep both print it.
#pragma once

#include "analysis/inference.hpp"
#include "render/json.hpp"

namespace papifast::compare {

inline Json summary_json(const analysis::Summary &s) {
    return Json::object({{"runs", s.count},
                         {"min", s.min},
                         {"q1", s.q1},
                         {"median", s.median},
                         {"q3", s.q3},
                         {"max", s.max},
                         {"mean", s.mean},
                         {"stddev", s.count > 1 ? Json(s.stddev) : Json()}});
}

} // namespace papifast::compare
