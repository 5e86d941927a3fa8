#include "compare/wording.hpp"

#include "render/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace papifast::compare {

std::string_view key_of(Verdict verdict) {
    constexpr std::string_view keys[] = {"faster",        "slower",       "lower",     "higher",
                                         "no_difference", "too_few_runs", "not_normal"};
    return keys[std::size_t(verdict)];
}

std::string words_of(Verdict verdict) {
    std::string words(key_of(verdict));
    std::replace(words.begin(), words.end(), '_', ' ');
    return words;
}

std::string full_name(const Comparison &comparison) {
    return comparison.name + (comparison.region.empty() ? "" : " in " + comparison.region);
}

std::string format_total(double total) {
    return total >= 1000 && total < 1e19 ? format_count(std::uint64_t(std::round(total)))
                                         : fmt::format("{:.6g}", total);
}

std::string format_value(const Comparison &comparison, double value) {
    if (comparison.kind == Kind::run_time || comparison.kind == Kind::call)
        return format_duration(value);
    if (comparison.kind == Kind::event)
        return format_total(value);
    return fmt::format("{:.6g}{}", value, comparison.unit.empty() ? "" : " " + comparison.unit);
}

// Three digits, and a fourth where they would all but hide a small change.
std::string format_ratio(double ratio) {
    if (std::abs(ratio - 1) < 0.1)
        return fmt::format("{:.3f}", ratio);
    return ratio >= 99.5 && ratio < 1e6 ? fmt::format("{:.0f}", ratio)
                                        : fmt::format("{:#.3g}", ratio);
}

std::string format_p(const std::optional<double> &p) {
    if (!p)
        return "-";
    return *p < 0.0001 ? "<0.0001" : fmt::format("{:.4f}", *p);
}

} // namespace papifast::compare
