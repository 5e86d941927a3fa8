// The findings as text, JSON and a page.
#pragma once

#include "compare/comparison.hpp"

namespace papifast::compare {

std::string as_text(const Findings &findings);
std::string as_json(const Findings &findings);
std::string as_html(const Findings &findings);

} // namespace papifast::compare
