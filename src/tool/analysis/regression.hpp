// Least-squares models of one quantity against another. Every value must be finite.
#pragma once

#include "analysis/inference.hpp"

#include <array>
#include <string_view>

namespace papifast::analysis {

enum class Model { linear, quadratic, exponential };

std::string_view name(Model model);

struct Fit {
    Model model = Model::linear;
    // linear: c0 + c1 x; quadratic: c0 + c1 x + c2 x^2; exponential: c0 exp(c1 x).
    std::array<double, 3> coefficients{};
    double r_squared = 0; // Of y itself for every model, so that models can be compared.
    double p = 1;         // F-test against "y does not depend on x"; 1 when no residual is free.

    [[nodiscard]] double at(double x) const;
};

struct Trend {
    // Linear needs two distinct x, exponential three and y > 0, quadratic four. Empty when y is
    // constant or x has one value.
    std::vector<Fit> fits;
    std::optional<Fit> best; // A curve only where it beats the line by more than chance would.
    bool constant = false;
};

// y is constant when its range is within `resolution` times its largest magnitude.
Trend fit_trend(Values x, Values y, double resolution = 0.01);

struct PhaseSplit {
    std::size_t first_steady = 0; // Index of the first sample after the warm-up.
    std::vector<bool> changed;    // For each series, whether it shows the change.
};

// Fewer samples than this are always one phase.
inline constexpr std::size_t fewest_phase_samples = 8;

// Segmented regression of several series over the same increasing times: two lines each, with one
// shared break. None for a run with one phase, which includes steady growth, noise, lone spikes,
// changes under 10% and a brief tear-down at the end.
std::optional<PhaseSplit> split_phases(Values times, std::span<const std::vector<double>> series);

} // namespace papifast::analysis
