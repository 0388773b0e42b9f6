#include "client/base/suggestion.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/base/text.hpp"

namespace pmugate::inline client_base {
namespace {

/// Returns the edit distance, or some number above `limit` as soon as it is sure to be above that.
std::size_t edit_distance(std::string_view a, std::string_view b, std::size_t limit) {
    if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > limit) return limit + 1;
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
        }
        if (std::ranges::min(row) > limit) return limit + 1;
    }
    return row.back();
}

}  // namespace

std::string suggestion(std::string_view typo, const std::vector<std::string>& names) {
    constexpr std::size_t longest_typo = 128;
    constexpr std::size_t most = 3;
    const std::string wanted = upper(typo.substr(0, longest_typo));
    const std::size_t limit = std::max<std::size_t>(2, wanted.size() / 3);
    std::vector<std::pair<std::size_t, std::string_view>> near;
    for (const auto& name : names) {
        const std::string candidate = upper(name);
        const bool part = wanted.size() >= 3 && candidate.find(wanted) != std::string::npos;
        const std::size_t distance = part ? candidate.size() - wanted.size() : edit_distance(wanted, candidate, limit);
        if (part || distance <= limit) near.emplace_back(distance, name);
    }
    std::ranges::sort(near);
    near.erase(std::unique(near.begin(), near.end()), near.end());
    near.resize(std::min(near.size(), most));
    std::string text;
    for (std::size_t i = 0; i < near.size(); ++i)
        text.append(i == 0 ? "; did you mean " : i + 1 == near.size() ? " or " : ", ").append(near[i].second);
    return text.empty() ? text : text + "?";
}

}  // namespace pmugate::inline client_base
