#include "compare/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace papifast::compare {
namespace {

// Above this many runs, a mean is close enough to normal whatever the runs' distribution.
constexpr std::size_t largest_small_sample = 30;

Side describe(std::vector<double> values, double confidence) {
    std::sort(values.begin(), values.end());
    const analysis::Summary summary = analysis::summarise(values, confidence);
    const std::optional<double> shapiro_p = analysis::shapiro_wilk_p(values);
    return {std::move(values), summary, shapiro_p};
}

bool higher_is_better(const Comparison &comparison, const Criteria &criteria) {
    return criteria.higher_is_better && comparison.kind == Kind::number;
}

Comparison measure(Measurement measurement, const Criteria &criteria) {
    Comparison result;
    result.name = std::move(measurement.name);
    result.kind = measurement.kind;
    result.unit = std::move(measurement.unit);
    result.region = std::move(measurement.region);
    result.description = std::move(measurement.description);
    result.a = describe(std::move(measurement.a), criteria.confidence);
    result.b = describe(std::move(measurement.b), criteria.confidence);
    result.mann_whitney = analysis::mann_whitney_test(result.a.sorted, result.b.sorted);
    result.median.p = result.mann_whitney.p;
    result.welch = analysis::welch_test(result.a.summary, result.b.summary);
    if (result.welch)
        result.mean.p = result.welch->p;

    const bool inverted = higher_is_better(result, criteria);
    const Side &above = inverted ? result.b : result.a;
    const Side &below = inverted ? result.a : result.b;
    if (above.summary.median > 0 && below.summary.median > 0) {
        result.median.speedup = above.summary.median / below.summary.median;
        result.median.interval =
            analysis::median_ratio_interval(above.sorted, below.sorted, criteria.confidence);
    }
    if (above.summary.mean > 0 && below.summary.mean > 0) {
        result.mean.speedup = above.summary.mean / below.summary.mean;
        result.mean.interval =
            analysis::mean_ratio_interval(above.summary, below.summary, criteria.confidence);
    }
    return result;
}

void correct(std::span<Comparison> family, Estimate Comparison::*estimate) {
    std::vector<double> p_values(family.size());
    for (std::size_t i = 0; i < family.size(); ++i)
        p_values[i] = (family[i].*estimate).p.value_or(1);
    const std::vector<double> adjusted = analysis::holm_adjust(p_values);
    for (std::size_t i = 0; i < family.size(); ++i)
        if ((family[i].*estimate).p)
            (family[i].*estimate).adjusted_p = adjusted[i];
}

Verdict direction(const Comparison &comparison, bool b_is_lower, const Criteria &criteria) {
    if (comparison.kind == Kind::event)
        return b_is_lower ? Verdict::lower : Verdict::higher;
    return b_is_lower != higher_is_better(comparison, criteria) ? Verdict::faster : Verdict::slower;
}

Verdict judge_medians(const Comparison &comparison, const Criteria &criteria) {
    const analysis::Summary &a = comparison.a.summary;
    const analysis::Summary &b = comparison.b.summary;
    const bool ranks_lower = 2 * comparison.mann_whitney.u > double(a.count) * double(b.count);
    // Samples of different shapes can rank apart while their medians do not.
    const bool medians_agree = ranks_lower ? b.median < a.median : b.median > a.median;
    if (comparison.median.adjusted_p.value_or(1) > 1 - criteria.confidence || !medians_agree)
        return Verdict::no_difference;
    return direction(comparison, ranks_lower, criteria);
}

Verdict judge_means(const Comparison &comparison, const Criteria &criteria) {
    const double alpha = 1 - criteria.confidence;
    for (const Side *side : {&comparison.a, &comparison.b}) {
        if (side->summary.count < 3)
            return Verdict::too_few_runs;
        if (side->summary.count <= largest_small_sample && side->shapiro_p.value_or(1) < alpha)
            return Verdict::not_normal;
    }
    if (comparison.mean.adjusted_p.value_or(1) > alpha)
        return Verdict::no_difference;
    return direction(comparison, comparison.b.summary.mean < comparison.a.summary.mean, criteria);
}

void conclude(Comparison &comparison, std::size_t family_size, const Criteria &criteria) {
    const analysis::Summary &a = comparison.a.summary;
    const analysis::Summary &b = comparison.b.summary;
    const double strictest_alpha = (1 - criteria.confidence) / double(family_size);
    if (!analysis::can_reach_significance(a.count, b.count, strictest_alpha)) {
        comparison.runs_needed = analysis::fewest_runs(strictest_alpha);
        return;
    }
    comparison.median.verdict = judge_medians(comparison, criteria);
    comparison.mean.verdict = judge_means(comparison, criteria);
    if (comparison.median.verdict == Verdict::no_difference) {
        const std::optional<std::size_t> runs = analysis::runs_to_detect(a, b, strictest_alpha);
        if (runs > std::min(a.count, b.count))
            comparison.runs_needed = runs;
    }
    const double kept =
        comparison.median.speedup.value_or(0) * (1 + criteria.tolerance_percent / 100);
    comparison.regression = comparison.median.verdict == Verdict::slower && kept < 1;
}

// Events that differ come first, the whole program's before the regions', by size of change.
bool ranks_before(const Comparison &left, const Comparison &right) {
    const auto rank = [](const Comparison &one) {
        if (one.kind != Kind::event)
            return std::tuple(false, false, false, 0.0);
        return std::tuple(true, !one.differs(), !one.region.empty(),
                          -std::abs(std::log(one.change())));
    };
    return rank(left) < rank(right);
}

} // namespace

double Comparison::change() const {
    constexpr double least_count = 0.1;
    return std::max(b.summary.median, least_count) / std::max(a.summary.median, least_count);
}

bool Findings::regression() const {
    return std::any_of(comparisons.begin(), comparisons.end(),
                       [](const Comparison &comparison) { return comparison.regression; });
}

Findings judge(Experiment experiment, const Criteria &criteria) {
    Findings findings{std::move(experiment.label_a),
                      std::move(experiment.label_b),
                      std::move(experiment.program),
                      criteria,
                      {},
                      std::move(experiment.notes)};
    std::vector<Comparison> &all = findings.comparisons;
    for (Measurement &measurement : experiment.measurements)
        all.push_back(measure(std::move(measurement), criteria));
    // Regions are corrected for every comparison, and the whole program's quantities only for each
    // other: hundreds of regions must not hide that it has become slower.
    const std::span<Comparison> whole(
        all.begin(), std::stable_partition(all.begin(), all.end(), [](const Comparison &one) {
            return one.region.empty();
        }));
    for (const std::span<Comparison> family : {std::span(all), whole}) {
        correct(family, &Comparison::median);
        correct(family, &Comparison::mean);
    }
    for (Comparison &comparison : all)
        conclude(comparison, comparison.region.empty() ? whole.size() : all.size(), criteria);
    std::stable_sort(all.begin(), all.end(), ranks_before);
    return findings;
}

} // namespace papifast::compare
