#include "client/base/escape.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>

namespace pmugate::inline client_base {
namespace {

struct Character {
    char32_t code;
    std::size_t size;  ///< 0 if the text does not start with UTF-8
};

Character first_character(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    const auto size = static_cast<std::size_t>(std::countl_one(lead));
    if (size == 0) return {lead, 1};
    if (size == 1 || size > 4 || size > text.size()) return {};
    char32_t code = lead & (0x7FU >> size);
    for (const char byte : text.substr(1, size - 1)) {
        if ((byte & 0xC0) != 0x80) return {};
        code = code << 6 | (byte & 0x3F);
    }
    constexpr std::array<char32_t, 5> least = {0, 0, 0x80, 0x800, 0x10000};
    const bool valid = code >= least[size] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
    return {code, valid ? size : 0};
}

/// Whether a character is a control, a line separator, a direction override, or one of the two codes that XML forbids.
bool is_disruptive(char32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xFFFE || code == 0xFFFF;
}

std::string spelled_out(char32_t code) {
    if (code == '\n') return "\\n";
    if (code == '\t') return "\\t";
    if (code == '\r') return "\\r";
    return code < 0x80 ? fmt::format("\\x{:02x}", std::uint32_t{code}) : fmt::format("\\u{:04x}", std::uint32_t{code});
}

/// Copies text, with each character changed to what `replacement` returns for it; "" keeps the character.
template <typename Replacement>
std::string rewritten(std::string_view text, Replacement replacement) {
    std::string out;
    while (!text.empty()) {
        const auto [code, size] = first_character(text);
        if (size == 0) {
            out += rewritten(fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front())), replacement);
        } else {
            const std::string other = replacement(code);
            out += other.empty() ? text.substr(0, size) : other;
        }
        text.remove_prefix(std::max<std::size_t>(size, 1));
    }
    return out;
}

}  // namespace

std::string printable(std::string_view text) {
    return rewritten(text, [](char32_t code) { return is_disruptive(code) ? spelled_out(code) : ""; });
}

std::size_t display_width(std::string_view text) {
    if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; })) return text.size();
    // fmt knows the wide characters, and shows it in how much it pads.
    return 2 * text.size() - fmt::format("{:{}}", text, text.size()).size();
}

std::string json_string(std::string_view text) {
    const auto replacement = [](char32_t code) -> std::string {
        if (code == '"' || code == '\\') return {'\\', static_cast<char>(code)};
        return is_disruptive(code) || code == '<' ? fmt::format("\\u{:04x}", std::uint32_t{code}) : "";
    };
    return '"' + rewritten(text, replacement) + '"';
}

std::string csv_field(std::string_view text) {
    std::string field = rewritten(text, [](char32_t code) -> std::string {
        if (code == '"') return "\"\"";
        return is_disruptive(code) && code != '\n' ? spelled_out(code) : "";
    });
    const std::size_t first = field.find_first_not_of(" \n");
    if (first != std::string::npos && field.find_first_of("=+-@") == first) field.insert(0, "'");
    return field.find_first_of(",;\"\n") == std::string::npos ? field : '"' + field + '"';
}

std::string markup_text(std::string_view text) {
    return rewritten(text, [](char32_t code) -> std::string {
        if (code == '&') return "&amp;";
        if (code == '<') return "&lt;";
        if (code == '>') return "&gt;";
        if (code == '\n' || code == '\t' || code == '\r') return fmt::format("&#{};", std::uint32_t{code});
        return is_disruptive(code) ? spelled_out(code) : "";
    });
}

std::string influx_tag(std::string_view text) {
    if (text.empty()) return "\"\"";
    return rewritten(text, [](char32_t code) -> std::string {
        if (code == ',' || code == '=' || code == ' ') return {'\\', static_cast<char>(code)};
        // Parsers disagree about a backslash before a separator, so none may end up there.
        return is_disruptive(code) || code == '\\' ? spelled_out(code) : "";
    });
}

void append_number(std::string& out, double value, std::string_view absent) {
    if (!std::isfinite(value)) {
        out += absent;
        return;
    }
    std::array<char, 32> digits;
    // A larger number gets an exponent, as JSON readers such as simdjson refuse an integer that 64 bits cannot hold.
    const bool large = std::abs(value) >= 0x1p63;
    char *first = digits.begin(), *last = digits.end();
    const auto written = large                        ? std::to_chars(first, last, value, std::chars_format::scientific)
                         : std::trunc(value) == value ? std::to_chars(first, last, static_cast<std::int64_t>(value))
                                                      : std::to_chars(first, last, value);
    out.append(digits.data(), written.ptr);
}

}  // namespace pmugate::inline client_base
