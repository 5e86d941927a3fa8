// The choices that SciPy cannot check: of a model, of a phase, and of how to read a number.
#include "analysis/regression.hpp"
#include "compare/numbers.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

namespace {

using namespace papifast::analysis;
using namespace papifast::compare;
using namespace std::string_literals;
using Series = std::vector<double>;
using Curve = std::function<double(double)>;

constexpr int trials = 200;

Series counting(std::size_t count) {
    Series x(count);
    for (std::size_t i = 0; i < count; ++i)
        x[i] = double(i);
    return x;
}

class Seeded : public testing::Test {
protected:
    // `likeness` is the correlation between the noise of neighbours.
    Series noisy(const Series &x, const Curve &curve, double noise, double likeness = 0) {
        Series y = x;
        double error = normal_(random_);
        for (double &value : y) {
            error = likeness * error + std::sqrt(1 - likeness * likeness) * normal_(random_);
            value = curve(value) * std::exp(noise * error);
        }
        return y;
    }

private:
    std::mt19937_64 random_{7};
    std::normal_distribution<> normal_;
};

using Intervals = Seeded;
using Trends = Seeded;
using Phases = Seeded;

TEST_F(Intervals, CoverTheTrueRatios) {
    constexpr int draws = 1000;
    const auto covers = [](const std::optional<Interval> &interval) {
        return interval && interval->low <= 2 && 2 <= interval->high;
    };
    int medians = 0;
    int means = 0;
    for (int draw = 0; draw < draws; ++draw) {
        Series a = noisy(
            counting(31), [](double) { return 2; }, 0.4);
        Series b = noisy(
            counting(12), [](double) { return 1; }, 0.4);
        std::sort(a.begin(), a.end());
        std::sort(b.begin(), b.end());
        medians += covers(median_ratio_interval(a, b, 0.95));
        means += covers(mean_ratio_interval(summarise(a, 0.95), summarise(b, 0.95), 0.95));
    }
    EXPECT_NEAR(medians, 0.95 * draws, 0.025 * draws);
    EXPECT_NEAR(means, 0.95 * draws, 0.025 * draws);
}

TEST(Holm, StepsDownAndNeverFalls) {
    EXPECT_EQ(holm_adjust(Series{0.75, 0.0625, 0.078125, 0.625}), (Series{1, 0.25, 0.25, 1}));
}

TEST_F(Trends, ChooseTheModelThatMadeTheData) {
    const std::pair<Model, Curve> truths[] = {
        {Model::linear, [](double x) { return 100 + 20 * x; }},
        {Model::quadratic, [](double x) { return 10 + 3 * x * x; }},
        {Model::exponential, [](double x) { return 5 * std::exp(0.6 * x); }}};
    for (const auto &[model, curve] : truths)
        for (const double noise : {0.0, 0.01}) {
            int right = 0;
            for (int trial = 0; trial < trials; ++trial) {
                const Series x = counting(10);
                right += fit_trend(x, noisy(x, curve, noise)).best.value_or(Fit{}).model == model;
            }
            EXPECT_GE(right, trials * 95 / 100) << name(model) << " with noise " << noise;
        }
}

TEST_F(Trends, LeaveOutWhatIsConstantAndDoubtNoise) {
    const Series x = counting(12);
    EXPECT_TRUE(fit_trend(x, Series(12, 0)).constant);
    EXPECT_TRUE(fit_trend(x, noisy(
                                 x, [](double) { return 7; }, 0.001))
                    .constant);
    EXPECT_FALSE(fit_trend(Series(12, 3), x).best);
    int believed = 0;
    for (int trial = 0; trial < trials; ++trial)
        believed += fit_trend(x, noisy(
                                     x, [](double) { return 7; }, 0.1))
                        .best.value_or(Fit{})
                        .p < 0.05;
    EXPECT_LE(believed, trials / 10);
}

TEST_F(Trends, SurviveValuesFarFromZero) {
    const Series x{1e9, 1e9 + 1, 1e9 + 2, 1e9 + 3, 1e9 + 4};
    const Fit best = fit_trend(x, Series{1, 2, 5, 10, 17}).best.value_or(Fit{});
    EXPECT_EQ(best.model, Model::quadratic);
    EXPECT_NEAR(best.r_squared, 1, 1e-9);
    EXPECT_NEAR(best.coefficients[2], 1, 1e-9);
}

TEST_F(Phases, OnePhaseIsOne) {
    const std::pair<const char *, Curve> shapes[] = {
        {"flat", [](double) { return 100; }},
        {"idle", [](double) { return 0; }},
        {"growing", [](double t) { return 100 + t; }},
        {"a spike", [](double t) { return t == 5 ? 10 : 100; }},
        {"a slow first sample", [](double t) { return t == 0 ? 10 : 100; }},
        {"a small step", [](double t) { return t < 10 ? 100 : 101; }}};
    for (const auto &[shape, curve] : shapes)
        for (const std::size_t count : {8, 20, 60, 500})
            for (const auto &[noise, likeness] :
                 {std::pair{0.0, 0.0}, {0.02, 0}, {0.1, 0}, {0.1, 0.5}}) {
                int split = 0;
                for (int trial = 0; trial < 40; ++trial) {
                    const Series times = counting(count);
                    const Series series[] = {noisy(times, curve, noise, likeness)};
                    split += split_phases(times, series).has_value();
                }
                EXPECT_LE(split, noise > 0 ? 2 : 0)
                    << shape << ", " << count << " samples, noise " << noise << " " << likeness;
            }
}

TEST_F(Phases, FindTheEndOfTheWarmUp) {
    const std::pair<const char *, Curve> shapes[] = {
        {"a step up", [](double t) { return t < 12 ? 20 : 100; }},
        {"a step down", [](double t) { return t < 12 ? 300 : 100; }},
        {"a ramp", [](double t) { return 10 + 10 * std::min(t, 12.0); }},
        {"a step and a tear-down", [](double t) { return t < 12   ? 50
                                                         : t < 58 ? 100
                                                                  : 1; }}};
    for (const auto &[shape, curve] : shapes)
        for (const double noise : {0.0, 0.05}) {
            int right = 0;
            for (int trial = 0; trial < 40; ++trial) {
                const Series times = counting(60);
                const Series series[] = {noisy(
                                             times, [](double) { return 1e9; }, noise),
                                         noisy(times, curve, noise)};
                const PhaseSplit split = split_phases(times, series).value_or(PhaseSplit{});
                right += split.first_steady >= 10 && split.first_steady <= 14 &&
                         split.changed == std::vector{false, true};
            }
            EXPECT_GE(right, noise > 0 ? 36 : 40) << shape << ", noise " << noise;
        }
}

TEST_F(Phases, FindAClearStepInAShortRun) {
    const Series times = counting(12);
    int right = 0;
    for (int trial = 0; trial < trials; ++trial) {
        const Series series[] = {noisy(
            times, [](double t) { return t < 4 ? 20 : 100; }, 0.03)};
        right += split_phases(times, series).value_or(PhaseSplit{}).first_steady == 4;
    }
    EXPECT_GE(right, trials * 9 / 10);
}

TEST_F(Phases, ATearDownAloneIsNoPhase) {
    const Series times = counting(50);
    const Series series[] = {noisy(
        times, [](double t) { return t < 47 ? 100 : 5; }, 0.02)};
    EXPECT_FALSE(split_phases(times, series));
}

Series read(const std::string &text, DecimalMark mark = DecimalMark::detect) {
    return parse_numbers(text, "f", mark).values;
}

std::string refusal(const std::string &text) {
    try {
        read(text);
    } catch (const std::runtime_error &error) {
        return error.what();
    }
    return "accepted";
}

TEST(Numbers, GiveTheCleanFilesValues) {
    for (const std::string &text : {
             "1.5\n1234.25\n"s,
             "1.5\r\n1234.25"s,
             "1.5\r1234.25\r\x1a"s,
             "\ufeff1.5\n1234.25\n"s,
             "\xff\xfe"
             "1\0.\0"
             "5\0\r\0\n\0"
             "1\0"
             "2\0"
             "3\0"
             "4\0.\0"
             "2\0"
             "5\0"s,
             "Results, March 2026\n\nseconds\n-------\n  1.5 \n\n\t1234.25\n\n"s,
             "31 runs of app\n1.5\n1234.25\n"s,
             "2026-03-01\n1.5\n1234.25\n"s,
             "Dur\xe9"
             "e\n1.5\n1234.25\n"s,
             "time\n1.5\ntime\n1234.25\n"s,
             "# comment\n1.5 # warm\n+1234.25\n"s,
             "```\n\uff11.\uff15\n1234.25\n```\n"s,
             "\u200e1.5\u3000\n1234.25\u200b\n"s,
             "15e-1\n1.23425E+03\n"s,
             "0.15D+01\n1234.25\n"s,
             "1,5\n1234,25\n"s,
             "1,500E+00\n1,23425e3\n"s,
             "sep=;\nZeit;;\n1,5;;\n;;\n1.234,25;;\n"s,
             "\"1.5\",\n,\n\"1,234.25\",\n"s,
             "1,500\n1\u202f234,25\n"s,
             "1.5\n1'234.25\n"s,
             "1.5 s\n1234250ms\n"s,
             "1.5 \u00b5s\n1234250 ns\n"s,
             "1.5 h\n74055 min\n"s,
         })
        EXPECT_EQ(read(text), (Series{1.5, 1234.25})) << text;
    EXPECT_EQ(read("1.234\n\u22122.500\n.125\n"), (Series{1.234, -2.5, 0.125}));
    EXPECT_EQ(read("1,234\n0,987\n"), (Series{1.234, 0.987}));
    EXPECT_EQ(read("1,234\n1,234,567\n"), (Series{1234, 1234567}));
    EXPECT_EQ(read("1,234\n", DecimalMark::comma), Series{1.234});
    EXPECT_EQ(read("1,234\n2 345\n", DecimalMark::point), (Series{1234, 2345}));
}

TEST(Numbers, NameTheLineAndTheCause) {
    const std::pair<std::string, std::string> cases[] = {
        {"\n1,234\n2,345\n", "line 2: \"1,234\" is ambiguous"},
        {"1.5\n1,234\n", "line 2: \"1,234\" is ambiguous"},
        {"987,5\n1.234\n", "line 2: \"1.234\" is ambiguous"},
        {"987\n1.012\n", "line 2: \"1.012\" is ambiguous"},
        {"1.5\n2,5\n", "line 2: \"2,5\" has another decimal mark than line 1"},
        {"run,time\n1,25\n2,27\n", "line 2: \"1,25\" may be two columns"},
        {"1,2.5\n", "line 1: \"1,2.5\" has several columns"},
        {"1;2.5\n", "line 1: \"1;2.5\" has several columns"},
        {"1 234\n", "line 1: \"1 234\" may be one number or two"},
        {"1.2x\n1.3\n", "line 1: \"1.2x\" is not a number"},
        {"1.2M\n1.3M\n", "line 1: \"1.2M\" is not a number"},
        {"1\n2\ntotal 3\n", "line 3: \"total 3\" is not a number"},
        {"real 1.5\nreal 1.6\n", "line 1: \"real 1.5\" is not a number"},
        {"about 2.9\n3.1\n", "line 1: \"about 2.9\" may be a title or a run"},
        {"NaN\n1\n", "line 1: \"NaN\" is not a finite number"},
        {"1\n#N/A\n", "line 2: \"#N/A\" is not a finite number"},
        {"1\n1e999\n", "line 2: \"1e999\" is out of range"},
        {"1 ms\n2\n", "line 2: \"2\" and line 1 do not both have a unit"},
        {"1\n10\u00b2\n", "line 2: \"10\u00b2\" is not a number"},
        {"\xfe\xff\0\x31\0\n\xd8\x3d\xde\x00"s, "line 2: \"\U0001f600\" is not a number"},
        {"1\r\r\n\r\nx", "line 3: \"x\" is not a number"},
        {"time\n", "holds no numbers"},
        {"[\n1.5,\n2.5\n]\n",
         "this is JSON; extract the runs first, one number a line, as with: jq '.[]' f"},
        {"{\"results\": [{\"times\": [1.5]}]}", "this is JSON"},
        {"{\"t\": 1}\n{\"t\": 2}\n", "this is JSON"},
        {"\x1f\x8b\0\0"s, "neither a papifast log nor text"},
    };
    for (const auto &[text, message] : cases)
        EXPECT_EQ(refusal(text).substr(0, 3 + message.size()), "f: " + message);
}

Numbers column_of(std::string_view text) {
    return parse_numbers(text, "f", DecimalMark::detect, "time");
}

TEST(Numbers, ComeFromTheNamedColumn) {
    for (const char *text : {
             "run,time\n1,1.5\n2,1234.25\n",
             "The time of each run\n\nRun;Time (ms);note\n1;1,5\n2;1.234,25;cold\n",
             "name\ttime\tuser time\na b\t1.5\t7\n\t1234.25\t7\n",
             "\"command\",\"time\"\n\"app \"\"a,b\"\"\nc\",1.5\nd,\"1,234.25\"\n",
             "# size  time\n 10  1.5\n# again\n 20\t1234.25\n",
             "| run | time |\n|---|--:|\n| 1 | 1.5 |\n| 2 | 1234.25 |\n",
             "time,TIME\n1.5,7\ntime,TIME\n1234.25,7\n",
             "time (s)\n1.5\n1234.25\n",
         })
        EXPECT_EQ(column_of(text).values, (Series{1.5, 1234.25})) << text;
    EXPECT_EQ(column_of("run;time (ms)\n1;2\n").unit.name, "ms");
}

TEST(Numbers, RefuseAColumnThatDoesNotLineUp) {
    const std::pair<std::string, std::string> cases[] = {
        {"Runs\nrun,secs\n1,2\n",
         R"(no column is named "time"; give a name from its header, which)"},
        {"time,time\n1,2\n", "line 1: several columns are named"},
        {"run,time\n1,2,5\n", "line 2: has 3 cells, and the header on line 1 has 2"},
        {"run time size\n1 8\n", "line 2: has 2 cells"},
        {"run,time\n1,failed\n2,3\n", "line 2: \"failed\" is not a number"},
        {"run,time\n1,2\nTotal,2\n", "line 3: sums up other rows"},
        {"run,time\n1,2\n2,--\n", "line 3: \"--\" is not a number"},
        {"run,time\n\"1,2\n2,3\n", "line 2: a quotation mark is never closed"},
        {"{\"time\": [1, 2]}", "this is JSON"},
    };
    for (const auto &[text, message] : cases) {
        try {
            column_of(text);
            ADD_FAILURE() << text;
        } catch (const std::runtime_error &error) {
            EXPECT_EQ(std::string(error.what()).substr(0, 3 + message.size()), "f: " + message);
        }
    }
}

TEST(Numbers, ReportEmptyCells) {
    using Warnings = std::vector<std::string>;
    const auto warnings = [](std::string_view text) {
        return parse_numbers(text, "f", DecimalMark::detect).warnings;
    };
    for (const char *text : {"time\n1\n\n2\n", "time\n1\n;;\n2\n", "time\n1\n\"\"\n"})
        EXPECT_EQ(warnings(text), Warnings{"f: line 3: left out an empty cell"}) << text;
    EXPECT_EQ(warnings("Title\n\ntime\n1\n# cold\n2\n\n;;\n"), Warnings{});
    const Numbers numbers = column_of("run,time,size\n1,,8\n2,5,8\n3\n");
    EXPECT_EQ(numbers.values, Series{5});
    EXPECT_EQ(numbers.warnings, Warnings{"f: line 2: left out an empty cell, and 1 more"});
}

TEST(Numbers, StopAtTheLimit) {
    std::string text;
    for (std::size_t i = 0; i <= most_numbers; ++i)
        text += "1\n";
    EXPECT_NE(refusal(text).find("line 1000001: \"1\" is past the limit"), std::string::npos);
}

TEST(Numbers, AnyTextGivesFiniteValuesOrAMessage) {
    const std::string alphabet = "0011259..,,  \n\n\r;\"'_-+eEds#\xff\xfe";
    std::mt19937 random(7);
    for (int trial = 0; trial < 20000; ++trial) {
        std::string text(random() % 10, ' ');
        for (char &c : text)
            c = alphabet[random() % alphabet.size()];
        try {
            const bool named = trial % 2 != 0;
            const Numbers numbers = parse_numbers((named ? "s,e\n" : "") + text, "f",
                                                  DecimalMark(trial % 3), named ? "e" : "");
            for (const double value : numbers.values)
                ASSERT_TRUE(std::isfinite(value)) << text;
        } catch (const std::runtime_error &error) {
            ASSERT_TRUE(std::string_view(error.what()).starts_with("f: ")) << text;
        }
    }
}

} // namespace
