// The rules of maps/analysis for one CPU family, parsed. The README there explains their form.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "client/groups/group.hpp"

namespace pmugate::analysis {

/// A region's quantities, by their numbers in `Rules`. NaN where one is not known.
using Values = std::vector<double>;

/// A formula over quantities.
struct Expression {
    groups::Formula formula;
    std::vector<std::size_t> inputs;  ///< the quantity for each of the formula's columns

    double evaluate(const Values& values) const;
};

struct Quantity {
    /// Where the value comes from. An `input` is supplied by the analysis, or not defined for this family.
    enum class Origin : std::uint8_t { input, event, metric, amount, formula };

    std::string name;
    Origin origin = Origin::input;
    std::string title;                     ///< of a metric or an amount
    std::vector<Expression> alternatives;  ///< the first with a known value holds
    bool only_with_smt = false;            ///< an event that only `smt` lines name
};

struct NodeRule {
    std::size_t quantity = 0, depth = 0;
    std::string unit;
    double limit = 0;
};

struct VerdictRule {
    struct Condition {
        Expression larger, smaller;
        bool or_equal = false;
    };

    std::string id, area, text, advice, source;
    std::vector<Condition> conditions;
    std::vector<Expression> cost;    ///< the `cost` line's formula; none in the areas `first` and `last`
    std::vector<std::size_t> marks;  ///< the quantities of the top-down nodes in its `mark` line
    std::vector<std::string> figures;
    bool unsure = false, hides_tree = false;

    bool holds(const Values& values) const;
};

class Rules {
public:
    /// A family that this build does not know gets the rules for every CPU.
    /// `kind` is that of all measured CPUs, or `any`.
    Rules(std::string_view family, CoreKind kind);

    /// Returns the number of a quantity, or of an event with its options; `quantities.size()` if there is none.
    std::size_t find(std::string_view name) const;
    /// Computes the quantities that have formulas from the others.
    void derive(Values& values) const;

    std::vector<Quantity> quantities;  ///< in the order of their first use
    std::vector<NodeRule> nodes;       ///< each before its children
    std::vector<VerdictRule> verdicts;
    std::vector<std::string> groups, constant_events;

private:
    class Parser;

    std::map<std::string, std::size_t, std::less<>> numbers_;
    std::vector<std::size_t> order_;  ///< the quantities with formulas, each after those that it needs
};

}  // namespace pmugate::analysis
