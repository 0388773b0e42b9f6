#include "client/analysis/rules.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "client/groups/tokens.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "maps/analysis/files.hpp"

namespace pmugate::analysis {

using groups::next_word;

double Expression::evaluate(const Values& values) const {
    std::vector<double> arguments(inputs.size());
    std::ranges::transform(inputs, arguments.begin(), [&](std::size_t input) { return values[input]; });
    const double value = formula.evaluate(arguments, 0);
    return std::isfinite(value) ? value : NAN;
}

bool VerdictRule::holds(const Values& values) const {
    return std::ranges::all_of(conditions, [&](const Condition& condition) {
        const double larger = condition.larger.evaluate(values), smaller = condition.smaller.evaluate(values);
        return condition.or_equal ? larger >= smaller : larger > smaller;
    });
}

class Rules::Parser {
public:
    Parser(Rules& rules, std::string_view family, CoreKind kind) : rules_(rules), names_{"*", std::string(family)} {
        const Family* known = find_family(family);
        if (known == nullptr || known->vendor == Vendor::other) return;
        names_.emplace_back(known->vendor == Vendor::intel ? "intel" : "amd");
        if (has_kind(*known, CoreKind::performance))
            names_.push_back(kind == CoreKind::any ? "mixed" : std::string(family).append(names_of(kind).suffix));
    }

    void read(std::string_view text) {
        bool applies = false;
        std::string pending;
        for (std::string_view line : split(text, '\n')) {
            if (line.starts_with("+ ")) {
                if (applies) pending += line.substr(1);
                continue;
            }
            if (!pending.empty()) follow(std::exchange(pending, {}));
            if (line.starts_with('[')) {
                applies = selects(line.substr(1, line.size() - 2));
            } else if (line.starts_with('@')) {
                if (const auto name = next_word(line); selects(line)) names_.emplace_back(name);
            } else if (applies && !line.starts_with('#')) {
                pending = line;
            }
        }
    }

    void finish() {
        for (Quantity& quantity : rules_.quantities) {
            const std::string name = quantity.name.substr(0, quantity.name.find(':'));
            if (quantity.origin == Quantity::Origin::input && upper(name) == name)
                quantity.origin = Quantity::Origin::event;
        }
        std::vector<bool> ordered(rules_.quantities.size());
        for (std::size_t quantity = 0; quantity < ordered.size(); ++quantity) add_to_order(quantity, ordered);
        add_children("-", 0);
    }

private:
    bool selects(std::string_view list) const {
        const auto listed = split(list, ' ');
        return std::ranges::find_first_of(listed, names_) != listed.end();
    }

    void follow(std::string_view line) {
        const auto verb = next_word(line);
        const std::size_t equals = std::min(line.find(" = "), line.size());
        std::string_view left = line.substr(0, equals);
        const auto right = line.substr(std::min(equals + 3, line.size()));
        if (verb == "group" || verb == "always") {
            (verb == "group" ? rules_.groups : rules_.constant_events).emplace_back(line);
        } else if (verb == "let" || verb == "smt") {
            define(left, compile(right, verb == "smt"));
        } else if (verb == "metric" || verb == "amount") {
            Quantity& quantity = rules_.quantities[number(left)];
            quantity.origin = verb == "metric" ? Quantity::Origin::metric : Quantity::Origin::amount;
            quantity.title = right;
        } else if (verb == "node") {
            const auto name = next_word(left), parent = next_word(left), unit = next_word(left);
            define(name, compile(fmt::format("100*({})", right)));
            nodes_.emplace_back(parent, NodeRule{number(name), 0, std::string(unit), std::stod(std::string(left))});
        } else if (verb == "figure") {
            figures_.emplace(left, right);
            const auto pieces = split(right, '{');
            for (std::size_t at = 1; at < pieces.size(); ++at) number(pieces[at].substr(0, pieces[at].find('}')));
        } else if (verb == "verdict") {
            const auto id = next_word(left);
            const bool repeats = !rules_.verdicts.empty() && rules_.verdicts.back().id == id;
            VerdictRule rule = repeats ? rules_.verdicts.back() : VerdictRule{std::string(id), std::string(left)};
            rule.text = right;
            rule.conditions.clear();
            rules_.verdicts.push_back(std::move(rule));
        } else {
            extend(rules_.verdicts.at(rules_.verdicts.size() - 1), verb, line);
        }
    }

    void extend(VerdictRule& rule, std::string_view verb, std::string_view rest) {
        if (verb == "when") {
            const auto words = split(rest, ' ');
            const bool less = words.at(1) == "<";
            rule.conditions.push_back(
                {compile(words.at(less ? 2 : 0)), compile(words.at(less ? 0 : 2)), words[1] == ">="});
        } else if (verb == "cost") {
            rule.cost = {compile(rest)};
        } else if (verb == "mark") {
            for (const auto name : split(rest, ' ')) rule.marks.push_back(number(name));
        } else if (verb == "show") {
            for (const auto name : split(rest, ' ')) rule.figures.push_back(figures_.at(std::string(name)));
        } else if (verb == "try" || verb == "source") {
            (verb == "try" ? rule.advice : rule.source) = rest;
        } else if (verb == "unsure" || verb == "no-tree") {
            (verb == "unsure" ? rule.unsure : rule.hides_tree) = true;
        } else {
            throw Error(EINVAL, "a rule of the analysis has a line that starts with '{}'", verb);
        }
    }

    std::size_t number(std::string_view name, bool only_with_smt = false) {
        const auto [entry, added] = rules_.numbers_.emplace(name, rules_.quantities.size());
        if (added) rules_.quantities.push_back({.name = std::string(name), .only_with_smt = only_with_smt});
        rules_.quantities[entry->second].only_with_smt &= only_with_smt;
        return entry->second;
    }

    void define(std::string_view name, Expression expression) {
        Quantity& quantity = rules_.quantities[number(name)];
        quantity.origin = Quantity::Origin::formula;
        quantity.alternatives.push_back(std::move(expression));
    }

    /// Compiles a formula with each quantity as a column of a neutral name, since a group's formulas ignore case.
    Expression compile(std::string_view rest, bool only_with_smt = false) {
        std::string text;
        std::vector<events::Column> columns;
        std::vector<std::size_t> inputs;
        for (auto token = groups::next_token(rest); token.kind != groups::Token::Kind::end;
             token = groups::next_token(rest)) {
            if (token.kind != groups::Token::Kind::name || rest.starts_with('(')) {
                text += token.text;
                continue;
            }
            std::string name(token.text);
            while (rest.starts_with('.')) {
                rest.remove_prefix(1);
                name.append(".").append(groups::next_token(rest).text);
            }
            inputs.push_back(number(name, only_with_smt));
            columns.push_back({.counter = fmt::format("q{}", columns.size())});
            text += columns.back().counter;
        }
        return {groups::Formula(std::move(text), columns, Node{}), std::move(inputs)};
    }

    void add_to_order(std::size_t quantity, std::vector<bool>& ordered) {
        if (ordered[quantity] || rules_.quantities[quantity].alternatives.empty()) return;
        ordered[quantity] = true;
        for (const Expression& expression : rules_.quantities[quantity].alternatives)
            for (const std::size_t input : expression.inputs) add_to_order(input, ordered);
        rules_.order_.push_back(quantity);
    }

    void add_children(std::string_view name, std::size_t depth) {
        for (auto& [parent, node] : nodes_) {
            if (parent != name) continue;
            node.depth = depth;
            rules_.nodes.push_back(node);
            add_children(rules_.quantities[node.quantity].name, depth + 1);
        }
    }

    Rules& rules_;
    std::vector<std::string> names_;                       ///< the headings that apply to this CPU
    std::vector<std::pair<std::string, NodeRule>> nodes_;  ///< with their parents' names
    std::map<std::string, std::string> figures_;
};

Rules::Rules(std::string_view family, CoreKind kind) {
    Parser parser(*this, family, kind);
    for (const std::string_view file : {"topdown", "quantities", "verdicts"}) parser.read(analysis_text(file));
    parser.finish();
}

std::size_t Rules::find(std::string_view name) const {
    const auto found = numbers_.find(name);
    return found == numbers_.end() ? quantities.size() : found->second;
}

void Rules::derive(Values& values) const {
    for (const std::size_t quantity : order_) {
        for (const Expression& expression : quantities[quantity].alternatives) {
            values[quantity] = expression.evaluate(values);
            if (!std::isnan(values[quantity])) break;
        }
    }
}

}  // namespace pmugate::analysis
