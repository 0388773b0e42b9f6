// Users' text, made safe for each format. Bytes that are not UTF-8 appear as \xNN in all of them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pmugate::inline client_base {

/// For one line of a terminal or a log: control characters and those that reorder text are spelled out, as \n or \x1b.
std::string printable(std::string_view text);
/// The terminal columns that printable text takes.
std::size_t display_width(std::string_view text);

/// A JSON string, with its quotes. It is safe inside an HTML script element too.
std::string json_string(std::string_view text);
/// A CSV field: quoted if need be, and after an apostrophe where a spreadsheet would run it as a formula.
std::string csv_field(std::string_view text);
/// For the content of an XML or HTML element.
std::string markup_text(std::string_view text);
/// A tag's value in InfluxDB line protocol.
std::string influx_tag(std::string_view text);

/// The shortest text that reads back as `value`, with no exponent on a count; `absent` if it is not finite.
void append_number(std::string& out, double value, std::string_view absent);

/// At most the first `size` bytes of UTF-8 text, in whole characters.
inline std::string_view excerpt(std::string_view text, std::size_t size) {
    while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
    return text.substr(0, size);
}

}  // namespace pmugate::inline client_base
