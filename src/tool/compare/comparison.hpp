// From two sides' runs to verdicts, after Touati's Speedup-Test. A is the baseline.
#pragma once

#include "analysis/inference.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace papifast::compare {

enum class Kind { number, run_time, call, event };

// One quantity, with one value for each run of each side; neither side is empty.
struct Measurement {
    std::string name;
    Kind kind = Kind::number;
    std::string unit;
    std::vector<double> a;
    std::vector<double> b;
    std::string region = {}; // For an event's total in one region, and not in all.
    std::string description = {};
};

struct Experiment {
    std::string label_a;
    std::string label_b;
    std::vector<Measurement> measurements = {};
    std::vector<std::string> notes = {};
    std::string program = {}; // What both sides ran, if that is known and the same.
};

struct Criteria {
    double confidence = 0.95;
    double tolerance_percent = 0; // A significant slowdown up to this is no regression.
    bool higher_is_better = false;
};

// Of B against A. An event's total is lower or higher: which is better is not ours to say.
enum class Verdict { faster, slower, lower, higher, no_difference, too_few_runs, not_normal };

struct Side {
    std::vector<double> sorted;
    analysis::Summary summary;
    std::optional<double> shapiro_p;
};

// What is known of the medians, or of the means.
struct Estimate {
    std::optional<double> speedup; // None unless both centres are positive.
    std::optional<analysis::Interval> interval;
    std::optional<double> p;
    std::optional<double> adjusted_p;
    Verdict verdict = Verdict::too_few_runs;
};

struct Comparison {
    std::string name;
    Kind kind = Kind::number;
    std::string unit;
    std::string region;
    std::string description;
    Side a;
    Side b;
    std::optional<analysis::Welch> welch;
    analysis::MannWhitney mann_whitney;
    Estimate median; // Its verdict is the comparison's.
    Estimate mean;
    std::optional<std::size_t> runs_needed;
    bool regression = false;

    [[nodiscard]] bool differs() const { return median.verdict < Verdict::no_difference; }
    // B's median over A's, made finite where one is zero.
    [[nodiscard]] double change() const;
};

struct Findings {
    std::string label_a;
    std::string label_b;
    std::string program;
    Criteria criteria;
    std::vector<Comparison> comparisons; // Events come last, ranked.
    std::vector<std::string> notes;

    [[nodiscard]] bool regression() const;
};

Findings judge(Experiment experiment, const Criteria &criteria);

} // namespace papifast::compare
