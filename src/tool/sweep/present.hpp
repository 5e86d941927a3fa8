// What a sweep of one program counted, as text, CSV, JSON and a page.
#pragma once

#include "sweep/survey.hpp"

namespace papifast::sweep {

// `format` is table, csv, json or html.
std::string present(Survey survey, std::string_view format);

} // namespace papifast::sweep
