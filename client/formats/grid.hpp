// Aligned text for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/formats/output.hpp"
#include "client/results/aggregate.hpp"

namespace pmugate::formats {

enum class Ink : std::uint8_t { plain, strong, faint, heading, warning };

/// Wraps `text` in the terminal's codes for `ink`, if the style has colour. `text` must hold no control character.
std::string inked(std::string_view text, Ink ink, const Style& style);
/// Breaks printable text into lines. The first line begins with `first`, and the others are indented as far.
std::string wrapped(std::string_view first, std::string_view text, const Style& style, Ink ink = Ink::plain);

/// A table of text. Columns that do not fit the terminal continue in another block, which repeats the labels.
class Grid {
public:
    struct Cell {
        std::string text;  ///< printable
        Ink ink = Ink::plain;
    };
    struct Row {
        std::vector<Cell> cells;
        std::string remark;  ///< printable; follows the first block
    };

    /// The first `labels` columns are aligned left, the others right.
    explicit Grid(std::size_t labels) : labels_(labels) {}

    /// An empty row is a blank line.
    void add(Row row) { rows_.push_back(std::move(row)); }
    void add_heading(const std::vector<std::string>& titles);
    std::string format(const Style& style) const;

private:
    std::size_t labels_;
    std::vector<Row> rows_;
};

/// Makes a cell with a number in readable form, highlighted if the number is unavailable.
Grid::Cell number_cell(double value, Ink ink = Ink::plain);

}  // namespace pmugate::formats
