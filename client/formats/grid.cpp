#include "client/formats/grid.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "client/base/environment.hpp"
#include "client/base/escape.hpp"
#include "common/base/text.hpp"

namespace pmugate::formats {
namespace {

constexpr std::size_t column_gap = 2;
/// The widest that a column of labels gets. A longer name overhangs it, and does not push every number off the screen.
constexpr std::size_t widest_label = 56;

}  // namespace

Style style_for(int fd) {
    Style style;
    if (::isatty(fd) == 0) return style;
    style.colour = terminal_takes_colour();
    if (winsize size{}; ::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) style.width = size.ws_col;
    return style;
}

std::string inked(std::string_view text, Ink ink, const Style& style) {
    constexpr std::array<std::string_view, 5> codes = {"", "1", "2", "1;36", "33"};
    if (!style.colour || ink == Ink::plain || text.empty()) return std::string(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<std::size_t>(ink)], text);
}

std::string wrapped(std::string_view first, std::string_view text, const Style& style, Ink ink) {
    constexpr std::size_t widest_text = 100;
    const std::size_t width = std::min(style.width, widest_text);
    std::string out, line(first);
    bool is_empty = true;
    for (const std::string_view word : split(text, ' ')) {
        if (!is_empty && display_width(line) + 1 + display_width(word) > width) {
            out += inked(std::exchange(line, std::string(first.size(), ' ')), ink, style) + '\n';
            is_empty = true;
        }
        line.append(std::exchange(is_empty, false) ? "" : " ").append(word);
    }
    return out + inked(line, ink, style) + '\n';
}

Grid::Cell number_cell(double value, Ink ink) {
    return {results::readable(value), std::isnan(value) ? Ink::warning : ink};
}

void Grid::add_heading(const std::vector<std::string>& titles) {
    Row row;
    for (const std::string& title : titles) row.cells.push_back({printable(title), Ink::faint});
    add(std::move(row));
}

std::string Grid::format(const Style& style) const {
    std::vector<std::size_t> widths(labels_);
    for (const Row& row : rows_) {
        widths.resize(std::max(widths.size(), row.cells.size()));
        for (std::size_t at = 0; at < row.cells.size(); ++at) {
            const std::size_t width = display_width(row.cells[at].text);
            if (at >= labels_ || width <= widest_label) widths[at] = std::max(widths[at], width);
        }
    }
    std::size_t labels_width = 0;
    for (std::size_t at = 0; at < labels_; ++at) labels_width += column_gap + widths[at];

    std::string out;
    const auto append = [&](const Row& row, std::size_t at) {
        if (at >= row.cells.size()) return;
        const Cell& cell = row.cells[at];
        const std::size_t padding = widths[at] - std::min(widths[at], display_width(cell.text));
        out.append(column_gap + (at < labels_ ? 0 : padding), ' ');
        out += inked(cell.text, cell.ink, style);
        if (at < labels_) out.append(padding, ' ');
    };
    for (std::size_t first = labels_, end = first; first < widths.size(); first = end) {
        std::size_t used = labels_width + column_gap + widths[end++];
        while (end < widths.size() && (used += column_gap + widths[end]) <= style.width) ++end;
        if (first != labels_) out += '\n';
        for (const Row& row : rows_) {
            for (std::size_t at = 0; at < labels_; ++at) append(row, at);
            for (std::size_t at = first; at < end; ++at) append(row, at);
            if (first == labels_ && !row.remark.empty()) out += "  " + inked(row.remark, Ink::faint, style);
            while (out.ends_with(' ')) out.pop_back();
            out += '\n';
        }
    }
    return out;
}

}  // namespace pmugate::formats
