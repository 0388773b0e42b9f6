// Draws a roofline as SVG. The same drawing is a file of its own and a part of the page.
#pragma once

#include <string>
#include <vector>

#include "client/results/roofline.hpp"

namespace pmugate::formats {

struct RooflinePlot {
    int width = 760, height = 480;  ///< in pixels, without the caption
    /// Another run, whose points are drawn hollow and joined to those of the same regions.
    const results::Roofline* baseline = nullptr;
    std::vector<std::string> caption;  ///< printable lines below the plot
};

/// Draws a roofline, which must have a point. Each point is an SVG `<g>` with its index in `data-point`.
std::string roofline_svg(const results::Roofline& roofline, const RooflinePlot& plot);

}  // namespace pmugate::formats
