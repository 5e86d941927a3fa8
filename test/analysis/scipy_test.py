"""Checks every statistic against SciPy, on skewed, tied, tiny and unequal samples."""

import itertools
import sys
import unittest
import warnings

from harness import BUILD, SKIPPED, ToolCase

try:
    import numpy as np
    from scipy import optimize, stats
except ImportError:
    print("SciPy is missing: install python3-scipy")
    sys.exit(SKIPPED)

SIZES = [(2, 2), (3, 3), (4, 5), (6, 11), (12, 7), (31, 31), (3, 200), (1000, 40)]


def samples():
    random = np.random.default_rng(7)
    shapes = {
        "normal": lambda n: random.normal(100, 5, n),
        "skewed": lambda n: random.lognormal(0, 1, n),
        "tied": lambda n: np.r_[10.0, 11.0, random.integers(10, 14, n - 2)],
        "outliers": lambda n: 50 + np.abs(random.standard_cauchy(n)),
        "nanoseconds": lambda n: random.normal(1e-9, 1e-11, n),
        "narrow": lambda n: 1e12 + random.normal(0, 1e5, n),
    }
    for (shape, draw), (n, m) in itertools.product(shapes.items(), SIZES):
        shift = 1 if shape in ("tied", "narrow") else random.choice([1, 1.02, 1.5])
        yield f"{shape} {n} and {m}", draw(n), draw(m) * shift


def welch_freedom(a, b):
    errors = [stats.sem(a) ** 2, stats.sem(b) ** 2]
    return sum(errors) ** 2 / (errors[0] ** 2 / (len(a) - 1) + errors[1] ** 2 / (len(b) - 1))


def log_median_variance(values):
    ordered = np.sort(values)
    rank = max(1, round((len(values) + 1) / 2 - len(values) ** 0.5))
    z = stats.norm.isf(stats.binom.cdf(rank - 1, len(values), 0.5))
    return (np.log(ordered[-rank] / ordered[rank - 1]) / (2 * z)) ** 2


def close(actual, expected, rtol=1e-6, atol=0.0):
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)


class TwoSamples(ToolCase):
    def check_side(self, side, values, confidence):
        self.assertEqual(side["runs"], len(values))
        close(
            [side[key] for key in ("min", "q1", "median", "q3", "max")],
            np.percentile(values, [0, 25, 50, 75, 100]),
            1e-12,
        )
        close([side["mean"], side["stddev"]], [np.mean(values), stats.tstd(values)])
        interval = stats.t.interval(confidence, len(values) - 1, np.mean(values), stats.sem(values))
        close(side["mean_ci"], interval)
        rank = int(stats.binom.ppf((1 - confidence) / 2, len(values), 0.5))
        ordered = np.sort(values)
        self.assertEqual(side["median_ci"], [ordered[rank - 1], ordered[-rank]] if rank else None)
        if len(values) >= 3:
            # SciPy computes this one in single precision.
            expected = stats.shapiro(stats.zscore(values)).pvalue
            close(side["shapiro_p"], expected, 5e-3, 1e-5)

    def check_tests(self, found, a, b):
        welch = stats.ttest_ind(a, b, equal_var=False)
        close([found["welch_t"], found["welch_p"]], [welch.statistic, welch.pvalue], atol=1e-12)
        close(found["welch_df"], welch_freedom(a, b))
        ranks = stats.mannwhitneyu(a, b, method="asymptotic", use_continuity=True)
        close([found["mann_whitney_u"], found["mann_whitney_p"]], [ranks.statistic, ranks.pvalue])

    def check_ratios(self, found, a, b, confidence):
        close(found["mean_speedup"], np.mean(a) / np.mean(b))
        critical = stats.t.isf((1 - confidence) / 2, welch_freedom(a, b))
        if found["mean_speedup_ci"] is None:
            self.assertLess(np.mean(b) / stats.sem(b), critical)
        else:
            # Fieller's limits are the ratios r at which a test of a against r b just rejects.
            ts = [
                stats.ttest_ind(a, limit * b, equal_var=False).statistic
                for limit in found["mean_speedup_ci"]
            ]
            close(ts, [critical, -critical], 1e-5)
        ratio = np.median(a) / np.median(b)
        close(found["median_speedup"], ratio)
        if min(len(a), len(b)) >= 3:
            error = np.sqrt(log_median_variance(a) + log_median_variance(b))
            limits = ratio * np.exp(error * np.array(stats.norm.interval(confidence)))
            close(found["median_speedup_ci"], limits)

    def test_every_statistic(self):
        for (name, a, b), confidence in zip(samples(), itertools.cycle([0.95, 0.99, 0.9])):
            with self.subTest(name):
                found = self.compare_numbers(a, b, "--confidence", confidence)
                self.check_side(found["a"], a, confidence)
                self.check_side(found["b"], b, confidence)
                self.check_tests(found, a, b)
                self.check_ratios(found, a, b, confidence)

    def test_median_interval_is_near_the_bootstrap(self):
        random = np.random.default_rng(1)
        a, b = random.lognormal(1, 0.5, 400), random.lognormal(0.7, 0.3, 300)
        low, high = stats.bootstrap(
            (a, b),
            lambda a, b, axis: np.median(a, axis) / np.median(b, axis),
            n_resamples=2000,
            method="percentile",
            random_state=random,
        ).confidence_interval
        close(self.compare_numbers(a, b)["median_speedup_ci"], [low, high], 0.03)

    def test_runs_needed_give_the_promised_power(self):
        random = np.random.default_rng(2)
        a, b = (mean + stats.zscore(random.normal(size=8), ddof=1) for mean in (10, 10.4))
        runs = self.compare_numbers(a, b)["runs_needed"]
        freedom = 2 * runs - 2
        power = stats.nct.sf(stats.t.isf(0.025, freedom), freedom, 0.4 * np.sqrt(runs / 2))
        close(power, 0.8, 0.01)

    def test_fewest_runs_are_the_first_that_can_be_significant(self):
        for confidence in (0.9, 0.95, 0.99, 0.999):
            runs = self.compare_numbers([1], [2], "--confidence", confidence)["runs_needed"]
            best = [
                stats.mannwhitneyu(range(n), range(n, 2 * n), method="asymptotic").pvalue
                for n in (runs - 1, runs)
            ]
            self.assertTrue(best[0] > 1 - confidence >= best[1], (confidence, runs, best))

    def test_one_constant_side(self):
        a, b = [5.0] * 6, [4.0, 5.0, 7.0, 8.0]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.check_tests(self.compare_numbers(a, b), a, b)


class Fits(ToolCase):
    def fits(self, x, y):
        points = "".join(f"{float(a)!r} {float(b)!r}\n" for a, b in zip(x, y, strict=False))
        lines = self.run_here(BUILD / "test/analysis/fit", stdin=points).stdout.splitlines()
        return {line.split()[0]: [float(word) for word in line.split()[1:]] for line in lines}

    def check(self, fit, coefficients, predicted, y, rtol):
        r_squared = 1 - np.sum((y - predicted) ** 2) / np.sum((y - np.mean(y)) ** 2)
        terms, freedom = len(coefficients) - 1, len(y) - len(coefficients)
        p = stats.f.sf(r_squared / terms / ((1 - r_squared) / freedom), terms, freedom)
        close(fit[:2], [r_squared, p], 1e-5)
        close(fit[2 : 2 + len(coefficients)], coefficients, rtol)

    def test_every_model(self):
        random = np.random.default_rng(3)
        designs = [
            np.arange(1.0, 5),
            np.repeat([1.0, 2, 4, 8, 16], 3),
            random.lognormal(1, 0.6, 60),
        ]
        curves = [lambda x: 5 + 2 * x, lambda x: 3 + x * x, lambda x: 40 * np.exp(-0.2 * x)]
        for x, curve in itertools.product(designs, curves):
            y = curve(x) * random.lognormal(0, 0.1, len(x))
            fits = self.fits(x, y)
            line = stats.linregress(x, y)
            self.check(
                fits["linear"],
                [line.intercept, line.slope],
                line.intercept + line.slope * x,
                y,
                1e-8,
            )
            parabola = np.polyfit(x, y, 2)
            self.check(fits["quadratic"], parabola[::-1], np.polyval(parabola, x), y, 1e-7)
            rate, height = np.polyfit(x, np.log(y), 1)
            (height, rate), _ = optimize.curve_fit(
                lambda x, a, b: a * np.exp(b * x), x, y, [np.exp(height), rate], ftol=1e-14
            )
            self.check(fits["exponential"], [height, rate], height * np.exp(rate * x), y, 1e-4)


if __name__ == "__main__":
    unittest.main(verbosity=2)
