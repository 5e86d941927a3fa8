// A comparison's numbers and verdicts, as people read them.
#pragma once

#include "compare/comparison.hpp"

namespace papifast::compare {

std::string_view key_of(Verdict verdict); // "no_difference"
std::string words_of(Verdict verdict);    // "no difference"
// With its region, if it has one.
std::string full_name(const Comparison &comparison);

std::string format_total(double total); // Of an event.
std::string format_value(const Comparison &comparison, double value);
std::string format_ratio(double ratio);
std::string format_p(const std::optional<double> &p);

} // namespace papifast::compare
