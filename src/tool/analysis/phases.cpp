#include "analysis/least_squares.hpp"
#include "analysis/regression.hpp"

#include <algorithm>
#include <cmath>

namespace papifast::analysis {
namespace {

using namespace least_squares;

// errors[k] is the squared error of the best line through the first k points.
Series prefix_errors(Values x, Values y) {
    Series errors(x.size() + 1);
    double mean_x = 0;
    double mean_y = 0;
    double xx = 0;
    double xy = 0;
    double yy = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
        const double dx = x[i] - mean_x;
        const double dy = y[i] - mean_y;
        mean_x += dx / double(i + 1);
        mean_y += dy / double(i + 1);
        xx += dx * (x[i] - mean_x);
        xy += dx * (y[i] - mean_y);
        yy += dy * (y[i] - mean_y);
        errors[i + 1] = std::max(0.0, xx > 0 ? yy - square(xy) / xx : yy);
    }
    return errors;
}

double median_of_three(double a, double b, double c) {
    return std::clamp(a, std::min(b, c), std::max(b, c));
}

// One late or preempted sample is not a phase. The others keep their noise, which the test needs.
Series without_spikes(Values y) {
    const std::size_t last = y.size() - 1;
    Series steps(last);
    for (std::size_t i = 0; i < last; ++i)
        steps[i] = std::abs(y[i + 1] - y[i]);
    std::sort(steps.begin(), steps.end());
    const double limit = 3 * quantile(steps, 0.5);

    Series kept(y.begin(), y.end());
    const auto mend = [&](std::size_t i, double before, double after) {
        const double usual = median_of_three(y[i], before, after);
        kept[i] = std::abs(y[i] - usual) > limit ? usual : y[i];
    };
    for (std::size_t i = 1; i < last; ++i)
        mend(i, y[i - 1], y[i + 1]);
    // An end has one neighbour; the other is made up so that a ramp stays a ramp.
    mend(0, kept[1], 2 * kept[1] - kept[2]);
    mend(last, kept[last - 1], 2 * kept[last - 1] - kept[last - 2]);
    return kept;
}

Values shorter_part(Values values, std::size_t split) {
    return 2 * split < values.size() ? values.first(split) : values.subspan(split);
}

// One series, with the error of two lines for every place where they could meet.
class Segments {
public:
    Segments(Values times, Values raw) : times_(times), y_(without_spikes(raw)) {
        const Series before = prefix_errors(times, y_);
        const Series after =
            prefix_errors(Series(times.rbegin(), times.rend()), Series(y_.rbegin(), y_.rend()));
        for (std::size_t split = 0; split <= y_.size(); ++split)
            errors_.push_back(before[split] + after[y_.size() - split]);
    }

    // The log-likelihood, up to a constant factor, that the split gains over one line.
    [[nodiscard]] double gain(std::size_t split) const {
        const double floor = rounding * energy_;
        return floor > 0 ? std::log((errors_[0] + floor) / (errors_[split] + floor)) : 0;
    }

    [[nodiscard]] bool changes_at(std::size_t split) const {
        return is_large(split) && is_significant(split);
    }

private:
    [[nodiscard]] Series two_line_residuals(std::size_t split) const {
        const Values y = y_;
        Series left = residuals(times_.first(split), y.first(split));
        const Series right = residuals(times_.subspan(split), y.subspan(split));
        left.insert(left.end(), right.begin(), right.end());
        return left;
    }

    // Whether the shorter part strays from the longer one's line by a tenth of the level.
    [[nodiscard]] bool is_large(std::size_t split) const {
        const Values y = y_;
        const Line warm_up = fit_line(times_.first(split), y.first(split));
        const Line steady = fit_line(times_.subspan(split), y.subspan(split));
        const auto gap = [&](double time) { return std::abs(warm_up.at(time) - steady.at(time)); };
        const double level =
            std::max(std::abs(mean(y.first(split))), std::abs(mean(y.subspan(split))));
        const Values shorter = shorter_part(times_, split);
        return std::midpoint(gap(shorter.front()), gap(shorter.back())) > 0.1 * level;
    }

    // Chow's test, made strict because the break was searched for, and with the sample shrunk
    // because neighbouring intervals resemble each other.
    [[nodiscard]] bool is_significant(std::size_t split) const {
        constexpr double alpha = 2e-5;
        const Series left = two_line_residuals(split);
        const double error = dot(left, left);
        if (error <= rounding * energy_)
            return true;
        // Fitting the lines hides part of the resemblance, and more so in a short series.
        const double hidden = 5 / double(y_.size());
        const double likeness =
            std::clamp(dot(Values(left).subspan(1), left) / error + hidden, 0.0, 0.95);
        const auto freedom = double(y_.size() - 4);
        // Noise often grows with the level, so the shorter part may have more than its share.
        const Values shorter = shorter_part(left, split);
        const double noise =
            std::max(error / freedom, dot(shorter, shorter) / double(shorter.size()));
        const double statistic = (errors_[0] - error) / 2 / noise;
        return f_test_p(statistic * (1 - likeness) / (1 + likeness), 2, freedom) < alpha;
    }

    Values times_;
    Series y_;
    double energy_ = dot(y_, y_);
    Series errors_;
};

// Where the series together gain most from a break; of equally good places, the first.
std::size_t best_split(std::span<const Segments> series, std::size_t count) {
    constexpr std::size_t shortest = 2;
    constexpr double tie = 1e-3;
    std::size_t best = shortest;
    double best_gain = -1;
    for (std::size_t split = shortest; split + shortest <= count; ++split) {
        double gain = 0;
        for (const Segments &one : series)
            gain += one.gain(split);
        if (gain > best_gain + tie) {
            best = split;
            best_gain = gain;
        }
    }
    return best;
}

// How many samples come before a tear-down: a change too near the end to begin a steady state.
std::size_t before_tear_down(Values times, Values y) {
    // A warm-up in the first half would hide it.
    const std::size_t count = std::max(fewest_phase_samples, y.size() / 2);
    const Segments end(times.last(count), y.last(count));
    const std::size_t split = best_split({&end, 1}, count);
    const bool brief = count - split < std::max<std::size_t>(3, y.size() / 8);
    return brief && end.changes_at(split) ? y.size() - (count - split) : y.size();
}

} // namespace

std::optional<PhaseSplit> split_phases(Values times, std::span<const std::vector<double>> series) {
    if (times.size() < fewest_phase_samples)
        return std::nullopt;
    std::size_t count = times.size();
    for (const Values y : series)
        count = std::min(count, before_tear_down(times, y));
    if (count < fewest_phase_samples)
        return std::nullopt;

    PhaseSplit result;
    std::vector<Segments> changing;
    for (const Values y : series) {
        const Segments one(times.first(count), y.first(count));
        const std::size_t split = best_split({&one, 1}, count);
        result.changed.push_back(count - split >= 3 && one.changes_at(split));
        if (result.changed.back())
            changing.push_back(one);
    }
    if (changing.empty())
        return std::nullopt;
    result.first_steady = best_split(changing, count);
    return result;
}

} // namespace papifast::analysis
