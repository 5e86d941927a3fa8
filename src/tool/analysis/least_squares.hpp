// Straight lines, from which the trends and the phases are both built.
#pragma once

#include "analysis/inference.hpp"

#include <boost/math/statistics/linear_regression.hpp>

#include <algorithm>
#include <functional>
#include <numeric>

namespace papifast::analysis::least_squares {

using Series = std::vector<double>;

// Below this share of the total variation, a residual is rounding error.
inline constexpr double rounding = 1e-14;

inline double square(double value) {
    return value * value;
}

inline double mean(Values values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
}

inline double dot(Values a, Values b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

struct Line {
    double intercept = 0;
    double slope = 0;

    [[nodiscard]] double at(double x) const { return intercept + slope * x; }
};

inline Line fit_line(Values x, Values y) {
    if (std::adjacent_find(x.begin(), x.end(), std::not_equal_to()) == x.end())
        return {mean(y), 0};
    const auto [intercept, slope] = boost::math::statistics::simple_ordinary_least_squares(
        Series(x.begin(), x.end()), Series(y.begin(), y.end()));
    return {intercept, slope};
}

inline Series residuals(Values x, Values y) {
    const Line line = fit_line(x, y);
    Series left(y.size());
    for (std::size_t i = 0; i < y.size(); ++i)
        left[i] = y[i] - line.at(x[i]);
    return left;
}

} // namespace papifast::analysis::least_squares
