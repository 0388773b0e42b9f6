// Colours are attributes, which any viewer understands. The page's style sheet overrides them by class.
#include "client/formats/roofline_svg.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "client/base/escape.hpp"
#include "client/formats/label_placer.hpp"
#include "client/formats/labels.hpp"
#include "client/formats/roof_tables.hpp"

namespace pmugate::formats {
namespace {

using results::Precision;
using results::Roofline;
using Origin = Roofline::Limit::Origin;

constexpr double dot_radius = 5, line_height = 14, letter_width = 6.4;
constexpr std::size_t long_label_length = 28, short_label_length = 16, most_labels = 60;
constexpr std::string_view faint = "#626c7e", ink = "#1b2230", accent = "#1f6fd0";

double text_width(std::string_view text) { return letter_width * static_cast<double>(display_width(text)); }

/// Maps values to pixels on a logarithmic scale.
struct LogAxis {
    double low, high;  ///< exponents of ten
    double from, to;

    LogAxis(const std::vector<double>& values, double first_pixel, double last_pixel)
        : low(std::log10(std::ranges::min(values)) - 0.4),
          high(std::log10(std::ranges::max(values)) + 0.4),
          from(first_pixel),
          to(last_pixel) {
        const double lacking = std::max(0.0, 2 - (high - low));
        low -= lacking / 2;
        high += lacking / 2;
    }
    double operator()(double value) const { return std::lerp(from, to, (std::log10(value) - low) / (high - low)); }
    double least() const { return std::pow(10, low); }
    double most() const { return std::pow(10, high); }

    /// Returns powers of ten that are at least `gap` pixels apart.
    std::vector<double> ticks(double gap) const {
        const int step = static_cast<int>(std::ceil((high - low) * gap / std::abs(to - from)));
        std::vector<double> values;
        for (int exponent = static_cast<int>(std::ceil(low)); exponent <= high; exponent += step) {
            values.push_back(std::pow(10, exponent));
        }
        return values;
    }
};

/// A flat or a sloping line of the plot.
struct RoofLine {
    std::string name;
    double rate;  ///< FLOP/s, or bytes/s
    Origin origin = Origin::measured;
    bool binds = false;  ///< it limits the points; the other lines are there to compare with

    std::string label(std::string_view unit) const {
        const char* remark = origin == Origin::given ? ", given" : origin == Origin::measured ? "" : ", best region";
        return fmt::format("{} {}{}{}", name, results::readable(rate / 1e9), unit, remark);
    }
};

/// The roofs of one run, as lines. Those that limit the points come first, and the others from the highest down.
struct RoofLines {
    std::vector<RoofLine> flat, sloping;

    RoofLines() = default;
    explicit RoofLines(const Roofline& roofline) {
        std::vector<Precision> used;
        for (const Precision precision : {Precision::sp, Precision::dp}) {
            if (std::ranges::count(roofline.points, precision, &Roofline::Point::precision) == 0) continue;
            const auto [rate, origin] = roofline.flop_limit(precision);
            if (!flat.empty() && origin == Origin::given)
                flat.back().name = "DP and SP";
            else
                flat.push_back({name_of(precision), rate, origin, true});
            used.push_back(precision);
        }
        for (std::size_t width = results::width_names.size(); width-- > 0;) {
            const double rate = roofline.roofs[flop_roof(used.back(), width)];
            // Skips a line close to the one above it: on some CPUs the widest vectors are no faster than the next.
            if (rate == 0 || rate > 0.8 * flat.back().rate) continue;
            flat.push_back({(used.size() > 1 ? "DP " : "") + std::string(results::width_names[width]), rate});
        }
        sloping.push_back({"Memory", roofline.memory.rate, roofline.memory.origin, true});
        for (std::size_t level = 0; results::level_roof(level) != results::Roof::memory; ++level) {
            const double rate = roofline.roofs[results::level_roof(level)];
            if (rate > 0) sloping.push_back({std::string(results::level_names[level]), rate});
        }
    }

    double top() const { return std::ranges::max(flat, {}, &RoofLine::rate).rate; }
    double steepest() const { return std::ranges::max(sloping, {}, &RoofLine::rate).rate; }

private:
    static std::string name_of(Precision precision) {
        return std::string(results::precision_names[static_cast<std::size_t>(precision)]);
    }
};

/// Returns the binding lines of the baseline if it ran under other roofs, and else none.
RoofLines lines_of_baseline(const Roofline& roofline, const Roofline& baseline) {
    const auto stands_out = [&](const Roofline::Point& point) {
        const double own = baseline.roof_over(point), other = roofline.roof_over(point);
        return point.flops > other * (1 + 1e-9) ||
               (baseline.share(point) > 0 && std::abs(std::log(own / other)) > 0.05);
    };
    if (std::ranges::none_of(baseline.points, stands_out)) return {};
    RoofLines lines(baseline);
    for (auto* kind : {&lines.flat, &lines.sloping}) {
        std::erase_if(*kind, [&](const RoofLine& line) { return !line.binds; });
        for (RoofLine& line : *kind) line = {"Baseline " + line.name, line.rate, line.origin};
    }
    return lines;
}

class Drawing {
public:
    Drawing(const LogAxis& x, const LogAxis& y) : x_(x), y_(y), placer_({x.from + 2, y.to, x.to, y.from - 2}) {}

    std::string take() { return std::move(out_); }

    void add_text(Pixel at, std::string_view text, std::string_view attributes = "") {
        out_ += fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", at.x, at.y, attributes, markup_text(text));
    }

    void add_axes() {
        constexpr std::string_view rule = "class='rule' stroke='#e2e5eb'", middle = "text-anchor='middle'";
        for (const double tick : x_.ticks(50)) {
            add_line({x_(tick), y_.from}, {x_(tick), y_.to}, rule);
            add_text({x_(tick), y_.from + 15}, fmt::format("{:g}", tick), middle);
        }
        for (const double tick : y_.ticks(24)) {
            add_line({x_.from, y_(tick)}, {x_.to, y_(tick)}, rule);
            add_text({x_.from - 5, y_(tick) + 4}, fmt::format("{:g}", tick / 1e9), "text-anchor='end'");
        }
        add_line({x_.from, y_.from}, {x_.to, y_.from}, rule);
        add_line({x_.from, y_.from}, {x_.from, y_.to}, rule);
        add_text({(x_.from + x_.to) / 2, y_.from + 32}, "Operational intensity [FLOP/byte]", middle);
        add_text({-(y_.from + y_.to) / 2, 11}, "GFLOP/s", "text-anchor='middle' transform='rotate(-90)'");
    }

    /// Adds the roofs. Call `reserve_dots` first, so that the roofs' labels avoid the dots.
    void add_roofs(const RoofLines& lines) {
        std::vector<std::pair<Pixel, Pixel>> binding;
        const auto add = [&](const RoofLine& line, Pixel from, Pixel to) {
            const bool known = line.origin == Origin::measured || line.origin == Origin::given;
            const std::string style =
                line.binds ? fmt::format("class='roof' stroke='{}' stroke-width='2'", faint) : minor_roof();
            add_line(from, to, style + (known ? "" : " stroke-dasharray='5 4'"));
            if (line.binds) binding.emplace_back(from, to);
        };
        for (const RoofLine& line : lines.sloping) {
            const double foot = std::max(x_.least(), y_.least() / line.rate);
            const Pixel from = pixel(foot, foot * line.rate), to = pixel(lines.top() / line.rate, lines.top());
            add(line, from, to);
            add_roof_label(line.label(" GB/s"), from, to);
        }
        for (const RoofLine& line : lines.flat) {
            const Pixel start = pixel(line.rate / lines.steepest(), line.rate), end = pixel(x_.most(), line.rate);
            const Pixel corner = line.binds ? pixel(line.rate / lines.sloping.front().rate, line.rate) : start;
            if (corner.x > start.x) add_line(start, corner, minor_roof());
            add(line, corner, end);
            // No region lies to the left of the memory's roof, so the lesser lines have their labels there.
            if (line.binds) add_roof_label(line.label(" GFLOP/s"), end, start);
            if (!line.binds) add_roof_label(line.label(""), start, end);
        }
        for (const auto& [from, to] : binding) placer_.reserve(from, to);
    }

    void reserve_dots(const Roofline& roofline) {
        for (const Roofline::Point& point : roofline.points)
            placer_.reserve(PixelBox::around(pixel(point), dot_radius + 1));
    }

    void add_baseline(const Roofline& baseline, const Roofline& roofline) {
        for (const Roofline::Point& point : baseline.points) {
            const auto now = std::ranges::find(roofline.points, point.region, &Roofline::Point::region);
            if (now != roofline.points.end()) {
                add_line(pixel(point), pixel(*now), fmt::format("class='change' stroke='{}'", accent));
            }
            add_dot(point, "Baseline: ", fmt::format("class='baseline' fill='#fff' stroke='{}'", accent));
        }
    }

    /// Adds the points with their labels. A label that finds no room is hidden, and the page shows it on demand.
    void add_points(const Roofline& roofline) {
        std::vector<std::string> names;
        for (const Roofline::Point& point : roofline.points) names.push_back(region_name(point.region));
        const std::vector<std::string> labels = distinct_labels(names, long_label_length);
        const std::vector<std::string> short_labels = distinct_labels(names, short_label_length);
        for (std::size_t at = 0; at < labels.size(); ++at) {
            const Roofline::Point& point = roofline.points[at];
            const double share = roofline.share(point);
            std::string label = labels[at] + (std::isnan(share) ? "" : fmt::format(" {:.1f}%", 100 * share));
            const Pixel dot = pixel(point);
            out_ += fmt::format("<g data-point='{}'>\n", at);
            const std::string style = fmt::format("class='name' fill='{}'", ink);
            const auto place = [&] {
                return at < most_labels ? placer_.place(dot, text_width(label), line_height) : std::nullopt;
            };
            auto box = place();
            if (!box) {
                label = short_labels[at];
                box = place();
            }
            if (box) {
                add_line(dot, box->nearest(dot), fmt::format("class='leader' stroke='{}'", faint));
                // The width is a guess, so the text starts at the side that faces the dot.
                const bool on_left = box->left < dot.x;
                add_text({on_left ? box->right - 1 : box->left + 1, box->bottom - 3}, label,
                         style + (on_left ? " text-anchor='end'" : ""));
            } else {
                const double half = text_width(label) / 2;
                add_text({std::max(half, std::min(dot.x, x_.to - half)), dot.y + 20}, label,
                         style + " text-anchor='middle' display='none'");
            }
            add_dot(point, "", fmt::format("class='point' fill='{}' stroke='#fff'", accent));
            out_ += "</g>\n";
        }
    }

private:
    static std::string minor_roof() { return fmt::format("class='roof minor' stroke='{}' opacity='.4'", faint); }

    Pixel pixel(double intensity, double flops) const { return {x_(intensity), y_(flops)}; }
    Pixel pixel(const Roofline::Point& point) const { return pixel(point.intensity(), point.flops); }

    void add_line(Pixel from, Pixel to, std::string_view attributes) {
        out_ += fmt::format("<line x1='{:.2f}' y1='{:.2f}' x2='{:.2f}' y2='{:.2f}' {}/>\n", from.x, from.y, to.x, to.y,
                            attributes);
    }

    /// Writes a label above a roof, at the first free place on the way from one of its ends to the other.
    void add_roof_label(const std::string& label, Pixel from, Pixel to) {
        const double span = std::hypot(to.x - from.x, to.y - from.y);
        const Pixel direction{(to.x - from.x) / span, (to.y - from.y) / span};
        const double side = direction.x < 0 ? -1 : 1, length = text_width(label);
        const auto along = [&](double distance, double height) {
            return Pixel{from.x + distance * direction.x + side * height * direction.y,
                         from.y + distance * direction.y - side * height * direction.x};
        };
        const auto boxes_from = [&](double start) {
            std::vector<PixelBox> boxes;
            for (int step = 0; 6 * step < length; ++step)
                boxes.push_back(PixelBox::around(along(start + 6 * step, 8), 4.5));
            return boxes;
        };
        const auto is_free = [&](const PixelBox& box) { return placer_.is_free(box); };
        constexpr double first = 10;
        double start = first;
        while (start + length < span && !std::ranges::all_of(boxes_from(start), is_free)) start += 6;
        if (start + length >= span) start = first;
        for (const PixelBox& box : boxes_from(start)) placer_.reserve_text(box);
        const Pixel at = along(start, 4);
        const double degrees = std::atan(direction.y / direction.x) * 180 / std::numbers::pi;
        add_text(at, label,
                 side < 0 ? "text-anchor='end'"
                          : fmt::format("transform='rotate({:.1f} {:.1f} {:.1f})'", degrees, at.x, at.y));
    }

    void add_dot(const Roofline::Point& point, std::string_view prefix, std::string_view attributes) {
        const Pixel at = pixel(point);
        out_ += fmt::format(
            "<circle cx='{:.2f}' cy='{:.2f}' r='{}' {}><title>{}{}\n{} GFLOP/s ({})\n{} GB/s\n{} "
            "FLOP/byte</title></circle>\n",
            at.x, at.y, dot_radius, attributes, prefix, markup_text(region_name(point.region)),
            results::readable(point.flops / 1e9), results::precision_names[static_cast<std::size_t>(point.precision)],
            results::readable(point.bandwidth / 1e9), results::readable(point.intensity()));
    }

    LogAxis x_, y_;
    LabelPlacer placer_;
    std::string out_;
};

/// The values that the axes must reach.
struct Extent {
    std::vector<double> intensities, flops;

    void add(const Roofline& roofline, const RoofLines& lines) {
        for (const Roofline::Point& point : roofline.points) {
            intensities.push_back(point.intensity());
            flops.push_back(point.flops);
        }
        for (const RoofLine& line : lines.flat) {
            flops.push_back(line.rate);
            intensities.push_back(line.rate / lines.steepest());
        }
        // Leaves room for the roofs' labels on both sides of the corner where a sloping roof meets the top one.
        for (const RoofLine& line : lines.sloping) {
            intensities.insert(intensities.end(), {lines.top() / line.rate / 12, lines.top() / line.rate * 12});
            flops.push_back(lines.top() / 12);
        }
    }
};

}  // namespace

std::string roofline_svg(const Roofline& roofline, const RooflinePlot& plot) {
    // Draws no roofs for a single point if none are known, since they would only repeat that point's own rates.
    const bool roofed = roofline.points.size() > 1 || std::ranges::max(roofline.roofs.rates) > 0;
    const RoofLines lines = roofed ? RoofLines(roofline) : RoofLines();
    const auto earlier = plot.baseline ? std::optional(lines_of_baseline(roofline, *plot.baseline)) : std::nullopt;
    Extent extent;
    extent.add(roofline, lines);
    if (earlier) extent.add(*plot.baseline, *earlier);

    Drawing drawing(LogAxis(extent.intensities, 58, plot.width - 12), LogAxis(extent.flops, plot.height - 40, 8));
    drawing.add_axes();
    drawing.reserve_dots(roofline);
    if (earlier) drawing.reserve_dots(*plot.baseline);
    drawing.add_roofs(lines);
    if (earlier) {
        drawing.add_roofs(*earlier);
        drawing.add_baseline(*plot.baseline, roofline);
    }
    drawing.add_points(roofline);
    double height = plot.height;
    for (const std::string& line : plot.caption) drawing.add_text({8, (height += line_height + 2) - 6}, line);
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' role='img' "
        "aria-label='Roofline' font-family='sans-serif' font-size='11' fill='{2}'>\n"
        "<rect class='paper' width='{0}' height='{1}' fill='#fff'/>\n{3}</svg>\n",
        plot.width, height, faint, drawing.take());
}

}  // namespace pmugate::formats
