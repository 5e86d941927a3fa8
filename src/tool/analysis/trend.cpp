#include "analysis/least_squares.hpp"
#include "analysis/regression.hpp"

#include <boost/math/tools/minima.hpp>

#include <algorithm>
#include <cmath>

namespace papifast::analysis {
namespace {

using namespace least_squares;

// Maps x onto [-1, 1], where its powers and exponentials are well conditioned.
struct Scale {
    double centre = 0;
    double radius = 0;
    Series u;

    explicit Scale(Values x) {
        const auto [low, high] = std::minmax_element(x.begin(), x.end());
        centre = std::midpoint(*low, *high);
        radius = *high - centre;
        for (const double value : x)
            u.push_back((value - centre) / radius);
    }
};

// A model with the sum of its squared residuals.
struct Candidate {
    Model model;
    std::array<double, 3> coefficients;
    double error;

    [[nodiscard]] double parameters() const { return model == Model::quadratic ? 3 : 2; }
};

Candidate fit_linear(const Scale &x, Values y) {
    const Line line = fit_line(x.u, y);
    const Series left = residuals(x.u, y);
    return {
        Model::linear, {line.at(-x.centre / x.radius), line.slope / x.radius, 0}, dot(left, left)};
}

// Regresses what a line leaves of y on what a line leaves of u^2.
Candidate fit_quadratic(const Scale &x, Values y) {
    Series squares = x.u;
    std::transform(squares.begin(), squares.end(), squares.begin(), square);
    const Series bend = residuals(x.u, squares);
    const double curvature = dot(bend, residuals(x.u, y)) / dot(bend, bend);
    Series straightened(y.size());
    for (std::size_t i = 0; i < y.size(); ++i)
        straightened[i] = y[i] - curvature * squares[i];

    Candidate fit = fit_linear(x, straightened);
    const double c2 = curvature / square(x.radius);
    fit.model = Model::quadratic;
    fit.coefficients[0] += c2 * square(x.centre);
    fit.coefficients[1] -= 2 * c2 * x.centre;
    fit.coefficients[2] = c2;
    return fit;
}

// A line through log y would weigh the small values most, so it only starts a search for the rate.
Candidate fit_exponential(const Scale &x, Values y) {
    const auto with_rate = [&](double rate) {
        Series shape = x.u;
        for (double &value : shape)
            value = std::exp(rate * value);
        const double height = dot(shape, y) / dot(shape, shape);
        double error = 0;
        for (std::size_t i = 0; i < y.size(); ++i)
            error += square(y[i] - height * shape[i]);
        return Candidate{Model::exponential,
                         {height * std::exp(-rate * x.centre / x.radius), rate / x.radius, 0},
                         error};
    };
    Series logs(y.begin(), y.end());
    for (double &value : logs)
        value = std::log(value);
    const double guess = fit_line(x.u, logs).slope;
    const double reach = std::abs(guess) + 3;
    const auto error_at = [&](double rate) { return with_rate(rate).error; };
    const auto [rate, error] =
        boost::math::tools::brent_find_minima(error_at, guess - reach, guess + reach, 26);
    return with_rate(error < error_at(guess) ? rate : guess);
}

// Whether `richer` explains enough more than `simpler` to be believed, and to matter. The test is
// exact for nested models; it charges the exponential one parameter for having been tried.
bool beats(const Candidate &richer, const Candidate &simpler, double count, double total) {
    constexpr double alpha = 0.01;
    constexpr double least_gain = 0.001;
    const double gain = simpler.error - richer.error;
    const double freedom = count - richer.parameters();
    const double noise = std::max(richer.error, rounding * total) / freedom;
    const bool exact = richer.error <= rounding * total && gain > 1e4 * rounding * total;
    return exact || (gain > least_gain * total && f_test_p(gain / noise, 1, freedom) < alpha);
}

// A model replaces a simpler one only by beating it.
std::size_t choose(const std::vector<Candidate> &simplest_first, double count, double total) {
    std::size_t best = 0;
    for (std::size_t i = 1; i < simplest_first.size(); ++i)
        if (beats(simplest_first[i], simplest_first[best], count, total))
            best = i;
    return best;
}

Fit judge(const Candidate &candidate, double count, double total) {
    const double explained = std::max(0.0, total - candidate.error);
    const double terms = candidate.parameters() - 1;
    const double freedom = count - candidate.parameters();
    Fit fit{candidate.model, candidate.coefficients, explained / total, 1};
    if (freedom > 0) {
        const double noise = std::max(candidate.error, rounding * total) / freedom;
        fit.p = f_test_p(explained / terms / noise, terms, freedom);
    }
    return fit;
}

std::size_t count_distinct(Values values) {
    Series sorted(values.begin(), values.end());
    std::sort(sorted.begin(), sorted.end());
    return std::size_t(std::unique(sorted.begin(), sorted.end()) - sorted.begin());
}

} // namespace

std::string_view name(Model model) {
    constexpr std::string_view names[] = {"linear", "quadratic", "exponential"};
    return names[std::size_t(model)];
}

double Fit::at(double x) const {
    const auto [c0, c1, c2] = coefficients;
    return model == Model::exponential ? c0 * std::exp(c1 * x) : c0 + (c1 + c2 * x) * x;
}

Trend fit_trend(Values x, Values y, double resolution) {
    Trend trend;
    if (y.empty())
        return trend;
    const auto [low, high] = std::minmax_element(y.begin(), y.end());
    trend.constant = *high - *low <= resolution * std::max(std::abs(*low), std::abs(*high));
    const std::size_t distinct = count_distinct(x);
    if (trend.constant || distinct < 2)
        return trend;

    const Scale scale(x);
    std::vector<Candidate> candidates{fit_linear(scale, y)};
    if (distinct >= 3 && *low > 0) {
        // Far from x = 0, the height there may not be representable.
        const Candidate exponential = fit_exponential(scale, y);
        if (std::isnormal(exponential.coefficients[0]) && std::isfinite(exponential.error))
            candidates.push_back(exponential);
    }
    if (distinct >= 4)
        candidates.push_back(fit_quadratic(scale, y));

    const auto count = double(y.size());
    const double centre = mean(y);
    double total = 0;
    for (const double value : y)
        total += square(value - centre);
    for (const Candidate &candidate : candidates)
        trend.fits.push_back(judge(candidate, count, total));
    trend.best = trend.fits[choose(candidates, count, total)];
    return trend;
}

} // namespace papifast::analysis
