// Charts for the HTML page, drawn in data coordinates. Colours come from the page's style sheet.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace papifast {

class Axis {
public:
    using Format = std::function<std::string(double)>;
    struct Tick {
        double value;
        std::string label;
    };

    // Both widen the range to round values. `low` must be positive on a logarithmic axis.
    static Axis linear(double low, double high, const Format &format);
    static Axis logarithmic(double low, double high, const Format &format);
    // From zero to exactly `nanoseconds`, with ticks that suit a clock.
    static Axis elapsed(double nanoseconds);
    // Name i is centred on the value i, and has the room from i - 0.5 to i + 0.5.
    static Axis categories(const std::vector<std::string> &names);

    // The same, running the other way: for categories listed from the top.
    Axis reversed() const;

    // Where a value lies, from 0 to 1; values beyond the ends are drawn at the ends.
    double fraction(double value) const;
    double low() const { return low_; }
    double high() const { return high_; }
    const std::vector<Tick> &ticks() const { return ticks_; }
    bool has_grid() const { return has_grid_; }

private:
    double low_ = 0;
    double high_ = 1;
    bool logarithmic_ = false;
    bool has_grid_ = true;
    std::vector<Tick> ticks_;
};

struct Point {
    double x;
    double y;
};

// How a mark looks. The tip is raw text, shown when the pointer rests on the mark.
struct Mark {
    static constexpr int neutral = -1;

    int series = 0;
    std::string tip = {};
    bool faint = false; // Translucent if filled, dashed if a line.
};

class Chart {
public:
    // Widths at which the text has its natural size, across the page and in half of it.
    static constexpr int full_width = 1040;
    static constexpr int half_width = 500;

    Chart(Axis x, Axis y, int width = half_width, int height = 220);

    void rectangle(Point corner, Point opposite, const Mark &mark);
    void line(const std::vector<Point> &points, const Mark &mark);
    void polygon(const std::vector<Point> &points, const Mark &mark);
    void dot(Point centre, const Mark &mark);
    // Raw text, just beside and below a point.
    void label(Point at, std::string_view text);

    int width() const { return width_; }
    const Axis &x() const { return x_; }
    const Axis &y() const { return y_; }
    // `description` is raw text for screen readers.
    std::string svg(std::string_view description) const;

private:
    Point to_pixels(Point point) const;
    std::string pixel_list(const std::vector<Point> &points) const;
    void add(std::string_view element, std::string_view attributes, const Mark &mark);

    Axis x_;
    Axis y_;
    int width_;
    int height_;
    double left_margin_;
    std::string marks_;
};

// The style class that gives a series its colour.
std::string series_class(int series);

} // namespace papifast
