#include "render/format.hpp"

#include <fmt/format.h>

#include <cmath>
#include <initializer_list>

namespace papifast {
namespace {

struct Unit {
    double size;
    std::string_view name;
};

// Three significant digits in the largest unit that the rounded value reaches.
std::string in_units(double value, std::initializer_list<Unit> units) {
    if (!std::isfinite(value))
        return "-";
    Unit best = *units.begin();
    for (const Unit &unit : units)
        if (std::abs(value) >= unit.size * 0.9995)
            best = unit;
    const double scaled = value / best.size;
    if (std::abs(scaled) >= 100 && std::abs(scaled) < 1e6)
        return fmt::format("{:.0f}{}", scaled, best.name);
    return fmt::format("{:.3g}{}", scaled, best.name);
}

} // namespace

std::string format_duration(double nanoseconds) {
    if (std::abs(nanoseconds) >= 120e9)
        return in_units(nanoseconds, {{60e9, " min"}, {3600e9, " h"}});
    return in_units(nanoseconds, {{1, " ns"}, {1e3, " us"}, {1e6, " ms"}, {1e9, " s"}});
}

std::string format_count(std::uint64_t count) {
    std::string digits = std::to_string(count);
    for (std::size_t end = digits.size(); end > 3; end -= 3)
        digits.insert(end - 3, 1, ',');
    return digits;
}

std::string format_quantity(double value) {
    return in_units(value, {{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}, {1e12, "T"}, {1e15, "P"}});
}

std::string format_bytes(double bytes) {
    return in_units(
        bytes, {{1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}, {0x1p40, " TiB"}});
}

std::string format_counted(std::uint64_t count, std::string_view noun, std::string_view plural) {
    if (count != 1 && !plural.empty())
        return fmt::format("{} {}", format_count(count), plural);
    return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

} // namespace papifast
