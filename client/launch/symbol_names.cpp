// Turns symbols into names as the source has them. It needs no libdw.
#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "client/launch/debug_info.hpp"

namespace pmugate::launch {
namespace {

bool is_of_identifier(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

bool ends_in_keyword(std::string_view name, std::string_view keyword) {
    return name == keyword || (name.ends_with(keyword) && !is_of_identifier(name[name.size() - keyword.size() - 1]));
}

/// Leaves out a demangled function's parameters and return type. Its template arguments may become "<...>".
std::string without_signature(std::string_view whole, bool keeps_arguments) {
    std::size_t end = whole.rfind(')');
    for (int depth = 1; end != whole.npos && end > 0 && depth > 0;)
        depth += whole[--end] == ')' ? 1 : whole[end] == '(' ? -1 : 0;
    whole = whole.substr(0, end);

    std::string name;
    int angles = 0, brackets = 0;
    bool is_operator = false;
    for (std::size_t at = 0; at < whole.size(); ++at) {
        const char letter = whole[at];
        if (angles == 0 && ends_in_keyword(name, "operator") && !is_of_identifier(letter)) {
            // Copies an operator's symbol as it is. It may look like brackets, or be the space in "operator int".
            const std::size_t size = std::min(whole.find_first_not_of("<>=-*", at), whole.size()) - at;
            name += whole.substr(at, std::max<std::size_t>(size, 1));
            at += std::max<std::size_t>(size, 1) - 1;
            brackets += letter == '(' ? 1 : 0;
            is_operator = true;
            continue;
        }
        brackets += letter == '(' || letter == '{' ? 1 : letter == ')' || letter == '}' ? -1 : 0;
        angles -= letter == '>' && angles > 0 ? 1 : 0;
        if (angles == 0 || keeps_arguments) name += letter;
        if (letter == '<' && angles++ == 0 && !keeps_arguments) name += "...";
        // A space before "const::" belongs to the name of the function around a lambda.
        if (letter == ' ' && angles == 0 && brackets == 0 && !is_operator && !whole.substr(at).starts_with(" const::"))
            name.clear();
    }
    return name;
}

}  // namespace

std::string demangled(const std::string& text) {
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), &std::free);
    return plain ? plain.get() : text;
}

std::string function_name(const std::string& symbol) {
    std::string name = symbol.substr(0, symbol.find_first_of(".@", 1));
    // gfortran writes a module's procedure as __module_MOD_procedure.
    if (const std::size_t split = name.find("_MOD_"); name.starts_with("__") && split != std::string::npos && split > 2)
        return name.replace(split, 5, "::").substr(2);
    if (!name.starts_with("_Z")) return name;
    const std::string whole = demangled(name);
    if (whole == name) return name;
    constexpr std::size_t longest_with_arguments = 64;
    name = without_signature(whole, true);
    return name.size() <= longest_with_arguments ? name : without_signature(whole, false);
}

}  // namespace pmugate::launch
