// Lets scipy_test.py see the fits: reads "x y" lines, and prints a line for each model.
#include "analysis/regression.hpp"

#include <cstdio>
#include <iostream>

int main() {
    using namespace papifast::analysis;
    std::vector<double> xs;
    std::vector<double> ys;
    for (double x = 0, y = 0; std::cin >> x >> y;) {
        xs.push_back(x);
        ys.push_back(y);
    }
    for (const Fit &fit : fit_trend(xs, ys).fits)
        std::printf("%s %.17g %.17g %.17g %.17g %.17g\n", name(fit.model).data(), fit.r_squared,
                    fit.p, fit.coefficients[0], fit.coefficients[1], fit.coefficients[2]);
}
