// The findings as text, CSV, JSON and a page.
#pragma once

#include "compare/comparison.hpp"

namespace papifast::compare {

// `format` is table, csv, json or html.
std::string present(const Findings &findings, std::string_view format);

} // namespace papifast::compare
