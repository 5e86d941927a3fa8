#include "render/svg.hpp"

#include "render/format.hpp"
#include "render/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace papifast {
namespace {

constexpr double top_margin = 10;
constexpr double right_margin = 24;
constexpr double bottom_margin = 26;
constexpr double least_left_margin = 56;
constexpr double glyph_width = 6.8;
constexpr int series_colours = 8;
constexpr double most_steps = 6;

// The least of 1, 2 and 5 times a power of ten that is not below `value`.
double round_up(double value) {
    const double decade = std::pow(10, std::floor(std::log10(value)));
    for (const double multiple : {1, 2, 5})
        if (multiple * decade >= value * (1 - 1e-9))
            return multiple * decade;
    return 10 * decade;
}

double round_down(double value) {
    return 1 / round_up(1 / value);
}

// Far enough from both ends of a double's range that rounding it to a tick stays finite.
double drawable(double value) {
    return std::isnan(value) || std::abs(value) < 1e-100 ? 0 : std::clamp(value, -1e100, 1e100);
}

} // namespace

Axis Axis::linear(double low, double high, const Format &format) {
    low = drawable(low);
    high = std::max(low, drawable(high));
    if (high - low <= std::abs(high) * 1e-9) {
        const double room = high == 0 ? 1 : std::abs(high) / 10;
        low -= high == 0 ? 0 : room;
        high += room;
    }
    const double step = round_up((high - low) / most_steps);
    const double first = std::floor(low / step);
    const int steps = static_cast<int>(std::ceil(high / step) - first);
    Axis axis;
    axis.low_ = first * step;
    axis.high_ = (first + steps) * step;
    for (int i = 0; i <= steps; ++i)
        axis.ticks_.push_back({(first + i) * step, format((first + i) * step)});
    return axis;
}

Axis Axis::logarithmic(double low, double high, const Format &format) {
    low = std::isnan(low) ? 1 : std::clamp(low, 1e-30, 1e30);
    high = std::clamp(drawable(high), low * 1.01, 1e31);
    Axis axis;
    axis.logarithmic_ = true;
    axis.low_ = round_down(low);
    axis.high_ = round_up(high);
    const double decades = std::log10(axis.high_ / axis.low_);
    const int stride = static_cast<int>(std::ceil(decades / 8));
    const int first = static_cast<int>(std::floor(std::log10(axis.low_)));
    for (int power = first; power <= first + decades + 1; power += stride)
        for (const double multiple : {1, 2, 5}) {
            const double value = multiple * std::pow(10, power);
            const bool inside = value > axis.low_ * 0.999 && value < axis.high_ * 1.001;
            if (inside && (multiple == 1 || decades < 2.5))
                axis.ticks_.push_back({value, format(value)});
        }
    return axis;
}

Axis Axis::elapsed(double nanoseconds) {
    Axis axis;
    axis.high_ = std::max(drawable(nanoseconds), 10.0);
    const double unit = axis.high_ >= 4 * 3600e9 ? 3600e9 : (axis.high_ >= 240e9 ? 60e9 : 1);
    const double step = round_up(axis.high_ / unit / 8) * unit;
    for (int i = 0; i * step <= axis.high_; ++i)
        axis.ticks_.push_back({i * step, i == 0 ? "0" : format_duration(i * step)});
    return axis;
}

Axis Axis::categories(const std::vector<std::string> &names) {
    Axis axis;
    axis.has_grid_ = false;
    axis.low_ = -0.5;
    axis.high_ = std::max(1.0, static_cast<double>(names.size())) - 0.5;
    for (const std::string &name : names)
        axis.ticks_.push_back({static_cast<double>(axis.ticks_.size()), name});
    return axis;
}

Axis Axis::reversed() const {
    Axis axis = *this;
    std::swap(axis.low_, axis.high_);
    return axis;
}

double Axis::fraction(double value) const {
    const double part = logarithmic_ ? std::log(value / low_) / std::log(high_ / low_)
                                     : (value - low_) / (high_ - low_);
    return std::isnan(part) ? 0 : std::clamp(part, 0.0, 1.0);
}

std::string series_class(int series) {
    return series < 0 ? "neutral" : fmt::format("s{}", series % series_colours);
}

Chart::Chart(Axis x, Axis y, int width, int height)
    : x_(std::move(x)), y_(std::move(y)), width_(width), height_(height),
      left_margin_(least_left_margin) {
    for (const Axis::Tick &tick : y_.ticks()) {
        const double room = static_cast<double>(display_width(tick.label)) * glyph_width + 12;
        left_margin_ = std::max(left_margin_, std::min(room, width * 0.4));
    }
}

Point Chart::to_pixels(Point point) const {
    const double bottom = height_ - bottom_margin;
    return {left_margin_ + x_.fraction(point.x) * (width_ - left_margin_ - right_margin),
            bottom - y_.fraction(point.y) * (bottom - top_margin)};
}

std::string Chart::pixel_list(const std::vector<Point> &points) const {
    std::string list;
    for (const Point &point : points) {
        const Point pixel = to_pixels(point);
        list += fmt::format("{:.1f},{:.1f} ", pixel.x, pixel.y);
    }
    return fmt::format(R"(points="{}")", list);
}

void Chart::add(std::string_view element, std::string_view attributes, const Mark &mark) {
    marks_ += fmt::format(R"(<{} class="{}{}" {})", element, series_class(mark.series),
                          mark.faint ? " faint" : "", attributes);
    if (mark.tip.empty())
        marks_ += "/>\n";
    else
        marks_ += fmt::format("><title>{}</title></{}>\n", escape_html(mark.tip), element);
}

void Chart::rectangle(Point corner, Point opposite, const Mark &mark) {
    const Point a = to_pixels(corner);
    const Point b = to_pixels(opposite);
    const double width = std::max(1.0, std::abs(a.x - b.x));
    const double height = std::max(1.5, std::abs(a.y - b.y));
    add("rect",
        fmt::format(R"(x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}")", std::min(a.x, b.x),
                    std::max(a.y, b.y) - height, width, height),
        mark);
}

void Chart::line(const std::vector<Point> &points, const Mark &mark) {
    add("polyline", pixel_list(points), mark);
}

void Chart::polygon(const std::vector<Point> &points, const Mark &mark) {
    add("polygon", pixel_list(points), mark);
}

void Chart::dot(Point centre, const Mark &mark) {
    const Point pixel = to_pixels(centre);
    add("circle", fmt::format(R"(cx="{:.1f}" cy="{:.1f}" r="3")", pixel.x, pixel.y), mark);
}

void Chart::label(Point at, std::string_view text) {
    const Point pixel = to_pixels(at);
    const double room = static_cast<double>(display_width(text)) * glyph_width + 5;
    const bool fits = pixel.x + room < width_;
    marks_ += fmt::format(R"(<text class="label" x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)",
                          pixel.x + (fits ? 5 : -5), pixel.y + 12, fits ? "start" : "end",
                          escape_html(text));
}

std::string Chart::svg(std::string_view description) const {
    const Point origin = to_pixels({x_.low(), y_.low()});
    const Point corner = to_pixels({x_.high(), y_.high()});
    std::string grid;
    std::string labels;
    for (const Axis::Tick &tick : x_.ticks()) {
        const double x = to_pixels({tick.value, y_.low()}).x;
        if (x_.has_grid())
            grid += fmt::format("M{:.1f} {:.1f}V{:.1f}", x, origin.y, corner.y);
        labels += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="middle">{}</text>)", x,
                              origin.y + 18, escape_html(tick.label));
    }
    for (const Axis::Tick &tick : y_.ticks()) {
        const double y = to_pixels({x_.low(), tick.value}).y;
        if (y_.has_grid())
            grid += fmt::format("M{:.1f} {:.1f}H{:.1f}", origin.x, y, corner.x);
        labels += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="end">{}</text>)",
                              origin.x - 8, y + 4, escape_html(tick.label));
    }
    return fmt::format(R"(<svg viewBox="0 0 {0} {1}" style="min-width:{2}px")"
                       R"( role="img" aria-label="{3}"><path class="grid" d="{4}"/>)"
                       R"(<path class="axis" d="M{5:.1f} {6:.1f}H{7:.1f}"/>{8}{9}</svg>)",
                       width_, height_, width_ * 2 / 3, escape_html(description), grid, origin.x,
                       origin.y, corner.x, labels, marks_);
}

} // namespace papifast
