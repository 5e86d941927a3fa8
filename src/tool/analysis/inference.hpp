// What two samples of runs say about each other. Every value must be finite.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace papifast::analysis {

using Values = std::span<const double>;

struct Interval {
    double low = 0;
    double high = 0;
};

struct Summary {
    std::size_t count = 0;
    double min = 0;
    double q1 = 0;
    double median = 0;
    double q3 = 0;
    double max = 0;
    double mean = 0;
    double stddev = 0;                       // With n - 1; zero for one value.
    std::optional<Interval> median_interval; // From order statistics: six values or more at 95%.
    std::optional<Interval> mean_interval;   // Student's: two values or more.
};

// Interpolates linearly between the order statistics of a sorted, non-empty sample.
double quantile(Values sorted, double fraction);
Summary summarise(Values sorted, double confidence);

struct Welch {
    double t = 0; // Positive when a's mean is the greater; infinite when neither sample varies.
    double degrees_of_freedom = 0;
    double p = 1; // Two-sided.
};

// Needs two values on each side.
std::optional<Welch> welch_test(const Summary &a, const Summary &b);

struct MannWhitney {
    double u = 0; // Pairs in which a's value is the greater; a tie counts half.
    double p = 1; // Two-sided; normal approximation, with tie and continuity corrections.
};

MannWhitney mann_whitney_test(Values sorted_a, Values sorted_b);

// The p-value of Shapiro and Wilk's normality test, for 3 to 5000 values that are not all equal.
std::optional<double> shapiro_wilk_p(Values sorted);

// Fieller's interval for mean(a) / mean(b); none when b's mean may be zero.
std::optional<Interval> mean_ratio_interval(const Summary &a, const Summary &b, double confidence);

// Price and Bonett's distribution-free interval for median(a) / median(b); none unless the values
// around both medians are positive and each side has three values.
std::optional<Interval> median_ratio_interval(Values sorted_a, Values sorted_b, double confidence);

// Holm's step-down correction of a family of p-values, in the order given.
std::vector<double> holm_adjust(Values p_values);

// Whether any outcome at all of samples of these sizes would give a Mann-Whitney p within alpha.
bool can_reach_significance(std::size_t count_a, std::size_t count_b, double alpha);

// The fewest runs a side for which that is so.
std::size_t fewest_runs(double alpha);

// Runs a side that would show the observed difference of the means four times in five; none when
// there is no difference to speak of.
std::optional<std::size_t> runs_to_detect(const Summary &a, const Summary &b, double alpha);

// P(F > statistic) in Fisher's distribution.
double f_test_p(double statistic, double numerator_freedom, double denominator_freedom);

} // namespace papifast::analysis
