#include "analysis/inference.hpp"

#include <boost/math/distributions/fisher_f.hpp>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/tools/rational.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

namespace papifast::analysis {
namespace {

namespace math = boost::math;

double square(double value) {
    return value * value;
}

double normal_tail(double z) {
    return math::cdf(math::complement(math::normal(), z));
}

// The z that leaves `tail` above it.
double normal_critical(double tail) {
    return math::quantile(math::complement(math::normal(), tail));
}

double student_critical(double freedom, double tail) {
    return math::quantile(math::complement(math::students_t(freedom), tail));
}

// P(the rank-th smallest of `count` values lies above the true median): a binomial tail.
double median_miss(std::size_t rank, std::size_t count) {
    return math::ibetac(double(rank), double(count - rank + 1), 0.5);
}

std::optional<Interval> median_interval(Values sorted, double confidence) {
    const std::size_t count = sorted.size();
    std::size_t rank = (count + 1) / 2;
    while (rank > 0 && 2 * median_miss(rank, count) > 1 - confidence)
        --rank;
    if (rank == 0)
        return std::nullopt;
    return Interval{sorted[rank - 1], sorted[count - rank]};
}

double variance_of_mean(const Summary &sample) {
    return square(sample.stddev) / double(sample.count);
}

// Welch and Satterthwaite's degrees of freedom for a sum of two variances, not both zero.
double pooled_freedom(const Summary &a, const Summary &b) {
    const double share = variance_of_mean(a) / (variance_of_mean(a) + variance_of_mean(b));
    return 1 / (square(share) / double(a.count - 1) + square(1 - share) / double(b.count - 1));
}

// `ties` is the sum of t^3 - t over the groups of t equal values.
double rank_sum_p(double u, double count_a, double count_b, double ties) {
    const double total = count_a + count_b;
    const double variance = count_a * count_b / 12 * (total + 1 - ties / (total * (total - 1)));
    const double distance = std::abs(u - count_a * count_b / 2) - 0.5;
    if (distance <= 0 || variance <= 0)
        return 1;
    return 2 * normal_tail(distance / std::sqrt(variance));
}

template <std::size_t size> double polynomial(const double (&coefficients)[size], double x) {
    return math::tools::evaluate_polynomial(coefficients, x, size);
}

// The weights of the largest, second largest... value, by Royston's approximation (Applied
// Statistics algorithm R94), whose constants these and those of shapiro_wilk_tail are.
std::vector<double> shapiro_wilk_weights(std::size_t count) {
    if (count == 3)
        return {std::sqrt(0.5)};
    std::vector<double> weights(count / 2);
    double squares = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
        weights[i] = normal_critical((double(i) + 0.625) / (double(count) + 0.25));
        squares += 2 * square(weights[i]);
    }
    const double u = 1 / std::sqrt(double(count));
    const double corrections[] = {
        polynomial({0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056}, u),
        polynomial({0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633}, u)};
    const std::size_t corrected = count > 5 ? 2 : 1;
    double inner_squares = squares;
    double inner_share = 1;
    for (std::size_t i = 0; i < corrected; ++i) {
        inner_squares -= 2 * square(weights[i]);
        weights[i] = weights[i] / std::sqrt(squares) + corrections[i];
        inner_share -= 2 * square(weights[i]);
    }
    for (std::size_t i = corrected; i < weights.size(); ++i)
        weights[i] *= std::sqrt(inner_share / inner_squares);
    return weights;
}

double shapiro_wilk_tail(double w, double count) {
    if (w >= 1)
        return 1;
    if (count == 3)
        return std::max(0.0, 6 / std::numbers::pi * std::asin(std::sqrt(w)) - 2);
    const double distance = std::log1p(-w);
    if (count > 11) {
        const double size = std::log(count);
        const double mean = polynomial({-1.5861, -0.31082, -0.083751, 0.0038915}, size);
        const double spread = std::exp(polynomial({-0.4803, -0.082676, 0.0030302}, size));
        return normal_tail((distance - mean) / spread);
    }
    const double bound = -2.273 + 0.459 * count;
    if (distance >= bound)
        return 0;
    const double mean = polynomial({0.5440, -0.39978, 0.025054, -0.0006714}, count);
    const double spread = std::exp(polynomial({1.3822, -0.77857, 0.062767, -0.0020322}, count));
    return normal_tail((-std::log(bound - distance) - mean) / spread);
}

// Welford's update, which leaves a constant sample with exactly its value and no spread.
std::pair<double, double> mean_and_squared_deviations(Values values) {
    long double mean = 0;
    long double squares = 0;
    long double seen = 0;
    for (const double value : values) {
        const long double step = value - mean;
        mean += step / ++seen;
        squares += step * (value - mean);
    }
    return {double(mean), double(squares)};
}

std::optional<double> variance_of_log_median(Values sorted) {
    const std::size_t count = sorted.size();
    if (count < 3)
        return std::nullopt;
    const auto rank =
        std::size_t(std::max(1.0, std::round(double(count + 1) / 2 - std::sqrt(double(count)))));
    if (sorted[rank - 1] <= 0)
        return std::nullopt;
    const double width = std::log(sorted[count - rank] / sorted[rank - 1]);
    return square(width / (2 * normal_critical(median_miss(rank, count))));
}

} // namespace

double quantile(Values sorted, double fraction) {
    const double position = fraction * double(sorted.size() - 1);
    const auto below = std::size_t(position);
    const std::size_t above = std::min(below + 1, sorted.size() - 1);
    return std::lerp(sorted[below], sorted[above], position - double(below));
}

Summary summarise(Values sorted, double confidence) {
    const auto [mean, squares] = mean_and_squared_deviations(sorted);
    Summary summary;
    summary.count = sorted.size();
    summary.min = sorted.front();
    summary.q1 = quantile(sorted, 0.25);
    summary.median = quantile(sorted, 0.5);
    summary.q3 = quantile(sorted, 0.75);
    summary.max = sorted.back();
    summary.mean = mean;
    summary.median_interval = median_interval(sorted, confidence);
    if (summary.count > 1) {
        const auto freedom = double(summary.count - 1);
        summary.stddev = std::sqrt(squares / freedom);
        const double margin =
            student_critical(freedom, (1 - confidence) / 2) * std::sqrt(variance_of_mean(summary));
        summary.mean_interval = Interval{mean - margin, mean + margin};
    }
    return summary;
}

std::optional<Welch> welch_test(const Summary &a, const Summary &b) {
    if (a.count < 2 || b.count < 2)
        return std::nullopt;
    const double difference = a.mean - b.mean;
    const double variance = variance_of_mean(a) + variance_of_mean(b);
    if (variance == 0) {
        const auto freedom = double(a.count + b.count - 2);
        if (difference == 0)
            return Welch{0, freedom, 1};
        return Welch{difference * std::numeric_limits<double>::infinity(), freedom, 0};
    }
    const double t = difference / std::sqrt(variance);
    const double freedom = pooled_freedom(a, b);
    return Welch{t, freedom, f_test_p(square(t), 1, freedom)};
}

MannWhitney mann_whitney_test(Values sorted_a, Values sorted_b) {
    double u = 0;
    double ties = 0;
    auto a = sorted_a.begin();
    auto b = sorted_b.begin();
    while (a != sorted_a.end() || b != sorted_b.end()) {
        const bool from_a = b == sorted_b.end() || (a != sorted_a.end() && *a < *b);
        const double value = from_a ? *a : *b;
        const auto after_a = std::upper_bound(a, sorted_a.end(), value);
        const auto after_b = std::upper_bound(b, sorted_b.end(), value);
        const auto equal_a = double(after_a - a);
        const auto equal_b = double(after_b - b);
        u += equal_a * (double(b - sorted_b.begin()) + equal_b / 2);
        ties += (square(equal_a + equal_b) - 1) * (equal_a + equal_b);
        a = after_a;
        b = after_b;
    }
    return {u, rank_sum_p(u, double(sorted_a.size()), double(sorted_b.size()), ties)};
}

std::optional<double> shapiro_wilk_p(Values sorted) {
    const std::size_t count = sorted.size();
    const double squares = mean_and_squared_deviations(sorted).second;
    if (count < 3 || count > 5000 || squares == 0)
        return std::nullopt;
    const std::vector<double> weights = shapiro_wilk_weights(count);
    double slope = 0;
    for (std::size_t i = 0; i < weights.size(); ++i)
        slope += weights[i] * (sorted[count - 1 - i] - sorted[i]);
    return shapiro_wilk_tail(square(slope) / squares, double(count));
}

std::optional<Interval> mean_ratio_interval(const Summary &a, const Summary &b, double confidence) {
    const std::optional<Welch> welch = welch_test(a, b);
    if (!welch || b.mean == 0)
        return std::nullopt;
    // With Welch's degrees of freedom, the interval leaves out 1 exactly when his test rejects.
    const double t = student_critical(welch->degrees_of_freedom, (1 - confidence) / 2);
    const double ratio = a.mean / b.mean;
    const double error_a = square(t / b.mean) * variance_of_mean(a);
    const double error_b = square(t / b.mean) * variance_of_mean(b);
    if (!(error_b < 1))
        return std::nullopt;
    const double margin = std::sqrt(error_a * (1 - error_b) + square(ratio) * error_b);
    return Interval{(ratio - margin) / (1 - error_b), (ratio + margin) / (1 - error_b)};
}

std::optional<Interval> median_ratio_interval(Values sorted_a, Values sorted_b, double confidence) {
    const std::optional<double> variance_a = variance_of_log_median(sorted_a);
    const std::optional<double> variance_b = variance_of_log_median(sorted_b);
    if (!variance_a || !variance_b)
        return std::nullopt;
    const double ratio = quantile(sorted_a, 0.5) / quantile(sorted_b, 0.5);
    const double factor =
        std::exp(normal_critical((1 - confidence) / 2) * std::sqrt(*variance_a + *variance_b));
    return Interval{ratio / factor, ratio * factor};
}

std::vector<double> holm_adjust(Values p_values) {
    std::vector<std::size_t> order(p_values.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
        return p_values[left] < p_values[right];
    });
    std::vector<double> adjusted(p_values.size());
    auto remaining = double(p_values.size());
    double highest = 0;
    for (const std::size_t index : order) {
        highest = std::max(highest, std::min(1.0, p_values[index] * remaining--));
        adjusted[index] = highest;
    }
    return adjusted;
}

bool can_reach_significance(std::size_t count_a, std::size_t count_b, double alpha) {
    // Without ties: their correction would flatter a handful of equal values.
    return rank_sum_p(0, double(count_a), double(count_b), 0) <= alpha;
}

std::size_t fewest_runs(double alpha) {
    std::size_t runs = 2;
    while (!can_reach_significance(runs, runs, alpha))
        ++runs;
    return runs;
}

std::optional<std::size_t> runs_to_detect(const Summary &a, const Summary &b, double alpha) {
    constexpr double miss_rate = 0.2;
    constexpr double most_runs = 1e6;
    if (a.count < 2 || b.count < 2 || a.mean == b.mean)
        return std::nullopt;
    const double z = normal_critical(alpha / 2);
    const double noise = (square(a.stddev) + square(b.stddev)) / square(a.mean - b.mean);
    // The last term is Guenther's allowance for estimating the variance.
    const double runs = square(z + normal_critical(miss_rate)) * noise + square(z) / 4;
    if (!(runs <= most_runs))
        return std::nullopt;
    return std::max(fewest_runs(alpha), std::size_t(std::ceil(runs)));
}

double f_test_p(double statistic, double numerator_freedom, double denominator_freedom) {
    if (!(statistic > 0))
        return 1;
    if (std::isinf(statistic * numerator_freedom))
        return 0;
    const math::fisher_f distribution(numerator_freedom, denominator_freedom);
    return math::cdf(math::complement(distribution, statistic));
}

} // namespace papifast::analysis
