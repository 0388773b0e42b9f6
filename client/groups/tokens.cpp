#include "client/groups/tokens.hpp"

#include <algorithm>
#include <charconv>

namespace pmugate::groups {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
char lowered(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter; }
bool starts_name(char letter) { return letter == '_' || (lowered(letter) >= 'a' && lowered(letter) <= 'z'); }
bool continues_name(char letter) {
    return starts_name(letter) || is_digit(letter) || letter == ':' || letter == '=' || letter == '#' || letter == '.';
}

}  // namespace

Token next_token(std::string_view& rest) {
    while (!rest.empty() && is_blank(rest[0])) rest.remove_prefix(1);
    if (rest.empty()) return {};
    Token::Kind kind = Token::Kind::symbol;
    std::size_t size = 1;
    if (starts_name(rest[0])) {
        kind = Token::Kind::name;
        while (size < rest.size() && continues_name(rest[size])) ++size;
    } else if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
        kind = Token::Kind::number;
        double value = 0;
        size =
            static_cast<std::size_t>(std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr - rest.data());
    }
    const Token token{kind, rest.substr(0, size)};
    rest.remove_prefix(size);
    return token;
}

bool same_ignoring_case(std::string_view a, std::string_view b) {
    // Compares from the end, because that is where the names of counters differ.
    const auto same_letter = [](char x, char y) { return x == y || lowered(x) == lowered(y); };
    return a.size() == b.size() && std::equal(a.rbegin(), a.rend(), b.rbegin(), same_letter);
}

BoxedName split_at_box(std::string_view counter) {
    // The box is the last number that letters follow, as in M2M1C0 and MBOX1FIX.
    const auto last_letter = std::find_if_not(counter.rbegin(), counter.rend(), is_digit);
    const auto end = std::find_if(last_letter, counter.rend(), is_digit);
    const auto begin = std::find_if_not(end, counter.rend(), is_digit);
    return {{counter.begin(), begin.base()}, {begin.base(), end.base()}, {end.base(), counter.end()}};
}

std::string_view next_word(std::string_view& rest) {
    const std::string_view word(rest.begin(), std::ranges::find_if(rest, is_blank));
    rest = {std::find_if_not(word.end(), rest.end(), is_blank), rest.end()};
    return word;
}

}  // namespace pmugate::groups
