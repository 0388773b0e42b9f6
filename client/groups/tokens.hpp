// Splits a formula into tokens.
#pragma once

#include <string_view>

namespace pmugate::groups {

struct Token {
    enum class Kind { end, number, name, symbol };

    Kind kind = Kind::end;
    std::string_view text;  ///< a counter's name includes its options: "PMC0:THRESHOLD=0x2"
};

/// Takes the first token, and the blanks before it, off `rest`. Any unexpected byte is a symbol.
Token next_token(std::string_view& rest);

bool same_ignoring_case(std::string_view a, std::string_view b);

/// The parts of a counter's name: MBOX, 3 and C0. Only `counter` is set if the name has no box.
struct BoxedName {
    std::string_view unit, box, counter;
};
BoxedName split_at_box(std::string_view counter);

/// Takes the first word, and the blanks after it, off `rest`.
std::string_view next_word(std::string_view& rest);

}  // namespace pmugate::groups
