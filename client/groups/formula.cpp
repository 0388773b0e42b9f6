// Parses a metric's formula into a program for a stack machine, and runs it. Parsing happens when its group is loaded,
// so that a mistake shows before anything is measured.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "client/base/escape.hpp"
#include "client/base/suggestion.hpp"
#include "client/events/counters.hpp"
#include "client/groups/group.hpp"
#include "client/groups/tokens.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::groups {
namespace {

/// A function or an operator. Exactly one of the two pointers is set.
struct Operation {
    std::string_view name;
    double (*of_one)(double) = nullptr;
    double (*of_list)(std::span<double>) = nullptr;  ///< may reorder the values
};

/// One step of a formula in postfix order. It pushes a value, or replaces the topmost values with their result.
struct Instruction {
    enum class Kind : std::uint8_t { constant, count, time, negate, call };

    Kind kind;
    double constant = 0;
    std::size_t column = 0;
    const Operation* operation = nullptr;
    std::size_t arguments = 0;
};

using Values = std::span<double>;

double sum_of(Values values) { return std::accumulate(values.begin(), values.end(), 0.0); }
double mean_of(Values values) { return sum_of(values) / static_cast<double>(values.size()); }

/// Returns the value at `rank` in ascending order, or NaN if any value is NaN, which sorting alone would hide.
double ranked(Values values, std::size_t rank) {
    if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return NAN;
    std::nth_element(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(rank), values.end());
    return values[rank];
}

double median_of(Values values) {
    return (ranked(values, (values.size() - 1) / 2) + ranked(values, values.size() / 2)) / 2;
}

double variance_of(Values values) {
    const double mean = mean_of(values);
    for (double& value : values) value = (value - mean) * (value - mean);
    return mean_of(values);
}

constexpr Operation operations[] = {
    {"+", nullptr, [](Values pair) { return pair[0] + pair[1]; }},
    {"-", nullptr, [](Values pair) { return pair[0] - pair[1]; }},
    {"*", nullptr, [](Values pair) { return pair[0] * pair[1]; }},
    {"/", nullptr, [](Values pair) { return pair[0] / pair[1]; }},
    {"%", nullptr, [](Values pair) { return std::fmod(pair[0], pair[1]); }},
    {"^", nullptr, [](Values pair) { return std::pow(pair[0], pair[1]); }},
    {"abs", ::fabs},
    {"floor", ::floor},
    {"ceil", ::ceil},
    {"sqrt", ::sqrt},
    {"cbrt", ::cbrt},
    {"exp", ::exp},
    {"log", ::log},
    {"sin", ::sin},
    {"cos", ::cos},
    {"tan", ::tan},
    {"asin", ::asin},
    {"acos", ::acos},
    {"atan", ::atan},
    {"arcsin", ::asin},
    {"arccos", ::acos},
    {"arctan", ::atan},
    {"min", nullptr, [](Values values) { return ranked(values, 0); }},
    {"max", nullptr, [](Values values) { return ranked(values, values.size() - 1); }},
    {"sum", nullptr, sum_of},
    {"avg", nullptr, mean_of},
    {"mean", nullptr, mean_of},
    {"median", nullptr, median_of},
    {"var", nullptr, variance_of},
};

/// Finds a function by its name in any case, or a binary operator by its symbol. Null if there is none.
const Operation* find_operation(std::string_view name) {
    for (const Operation& operation : operations)
        if (same_ignoring_case(name, operation.name)) return &operation;
    return nullptr;
}

/// Runs a well-formed program. The result is NaN if a count or a constant is, even where arithmetic would hide it.
double run_program(std::span<const Instruction> program, std::span<const double> counts, double seconds) {
    // An instruction pushes at most one value. Only a very long formula needs the heap for its stack.
    std::array<double, 256> local;  // NOLINT(*-member-init): each value is written before it is read
    std::vector<double> heap(program.size() > local.size() ? program.size() : 0);
    const Values stack = heap.empty() ? Values(local) : Values(heap);
    std::size_t size = 0;
    for (const Instruction& step : program) {
        using enum Instruction::Kind;
        if (step.kind == call) {
            size -= step.arguments - 1;
            const Values arguments = stack.subspan(size - 1, step.arguments);
            const Operation& operation = *step.operation;
            arguments[0] = operation.of_one != nullptr ? operation.of_one(arguments[0]) : operation.of_list(arguments);
        } else if (step.kind == negate) {
            stack[size - 1] = -stack[size - 1];
        } else {
            const double value = step.kind == time ? seconds : step.kind == count ? counts[step.column] : step.constant;
            if (std::isnan(value)) return NAN;
            stack[size++] = value;
        }
    }
    return size == 1 ? stack[0] : NAN;
}

struct Variable {
    std::string_view name;
    double (*value)(const Node&);
};

constexpr Variable node_variables[] = {
    {"inverseClock", [](const Node& node) -> double { return node.nominal_hz > 0 ? 1 / node.nominal_hz : NAN; }},
    {"num_sockets", [](const Node& node) -> double { return node.count(&Cpu::socket); }},
    {"num_numadomains", [](const Node& node) -> double { return node.count(&Cpu::numa); }},
    {"true", [](const Node&) { return 1.0; }},
    {"false", [](const Node&) { return 0.0; }},
};

/// Finds the column of a counter name, whose options may be left out. Of two on one counter, only the first is counted.
std::optional<std::size_t> find_column(std::string_view name, std::span<const events::Column> columns) {
    const auto counter = name.substr(0, name.find(':'));
    const auto options = name.substr(counter.size());
    for (std::size_t i = 0; i < columns.size(); ++i)
        if (same_ignoring_case(columns[i].counter, counter) &&
            (options.empty() || same_ignoring_case(columns[i].options, options)))
            return i;
    return std::nullopt;
}

/// Finds the columns of a name such as MBOX#C0, whose options may be left out. Throws if they count different events.
std::vector<std::size_t> find_boxes(std::string_view name, std::span<const events::Column> columns) {
    std::vector<std::size_t> found;
    const auto pattern = name.substr(0, name.find(':'));
    const auto options = name.substr(pattern.size());
    const std::size_t mark = pattern.find('#');
    for (std::size_t i = 0; mark != std::string_view::npos && i < columns.size(); ++i) {
        const auto [unit, box, counter] = split_at_box(columns[i].counter);
        if (same_ignoring_case(unit, pattern.substr(0, mark)) &&
            same_ignoring_case(counter, pattern.substr(mark + 1)) &&
            (options.empty() || same_ignoring_case(columns[i].options, options)))
            found.push_back(i);
    }
    for (const std::size_t i : found)
        if (const events::Column& first = columns[found.front()]; !same_ignoring_case(columns[i].event, first.event))
            throw Error(EINVAL, "'{}' would add different events, those of {} and {}; name the counters", name,
                        first.counter, columns[i].counter);
    return found;
}

/// Finds the columns of an event, with or without its options. Throws unless they are boxes of one unit that count
/// alike.
std::vector<std::size_t> find_event(std::string_view name, std::span<const events::Column> columns) {
    std::vector<std::size_t> found;
    const auto event = name.substr(0, name.find(':'));
    const auto options = name.substr(event.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
        if (!same_ignoring_case(columns[i].event, event) ||
            (!options.empty() && !same_ignoring_case(columns[i].options, options)))
            continue;
        const BoxedName own = split_at_box(columns[i].counter);
        for (const std::size_t earlier : found) {
            const BoxedName other = split_at_box(columns[earlier].counter);
            if (other.unit != own.unit || other.box == own.box || columns[earlier].options != columns[i].options)
                throw Error(EINVAL, "'{}' is ambiguous, as {} and {} count it; name a counter", name,
                            columns[earlier].counter, columns[i].counter);
        }
        found.push_back(i);
    }
    return found;
}

struct ParsedFormula {
    std::vector<Instruction> program;
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> levels;  ///< the inputs that do not add up, such as temperatures
    std::vector<std::string> uncounted;
    std::string text;
};

/// Parses by recursive descent. Only parentheses recurse, so their limit also bounds the use of the call stack.
class FormulaParser {
public:
    FormulaParser(std::string_view text, std::span<const events::Column> columns, const Node& node)
        : rest_(text), columns_(columns), node_(node) {}

    ParsedFormula run() && {
        advance();
        sum(0);
        if (token_.kind != Token::Kind::end) fail("an operator");
        auto& inputs = result_.inputs;
        std::ranges::sort(inputs);
        inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
        return std::move(result_);
    }

private:
    using Kind = Instruction::Kind;

    void advance() { token_ = next_token(rest_); }

    [[noreturn]] void fail(std::string_view expected) const {
        if (token_.kind == Token::Kind::end) throw Error(EINVAL, "the formula ends where {} should follow", expected);
        throw Error(EINVAL, "the formula needs {} before '{}{}'", expected, token_.text, excerpt(rest_, 20));
    }

    bool at(std::string_view symbols) const {
        return token_.kind == Token::Kind::symbol && symbols.find(token_.text) != std::string_view::npos;
    }

    /// Takes the next token if it is one of the symbols, and returns it.
    std::optional<std::string_view> take(std::string_view symbols) {
        if (!at(symbols)) return std::nullopt;
        return std::exchange(token_, next_token(rest_)).text;
    }

    void emit(const Instruction& instruction) { result_.program.push_back(instruction); }
    void emit_constant(double value) { emit({.kind = Kind::constant, .constant = value}); }
    void emit_call(std::string_view name, std::size_t arguments) {
        emit({.kind = Kind::call, .operation = find_operation(name), .arguments = arguments});
    }

    void sum(int depth) {
        if (depth > max_formula_depth)
            throw Error(E2BIG, "the formula nests deeper than the limit of {} parentheses", max_formula_depth);
        product(depth);
        while (const auto symbol = take("+-")) {
            product(depth);
            emit_call(*symbol, 2);
        }
    }

    void product(int depth) {
        power(depth);
        while (const auto symbol = take("*/%")) {
            power(depth);
            emit_call(*symbol, 2);
        }
    }

    /// Parses signed operands that are joined by "^". They group from the right: -a^-b^c is -(a^(-(b^c))).
    void power(int depth) {
        std::vector<bool> negated;
        do {
            bool negative = false;
            while (const auto sign = take("+-")) negative ^= *sign == "-";
            negated.push_back(negative);
            operand(depth);
        } while (take("^"));
        for (; !negated.empty(); negated.pop_back()) {
            if (negated.back()) emit({.kind = Kind::negate});
            if (negated.size() > 1) emit_call("^", 2);
        }
    }

    void operand(int depth) {
        const Token first = token_;
        if (first.kind == Token::Kind::number) {
            const auto value = parse_number<double>(first.text);
            if (!value) throw Error(ERANGE, "the number {} is out of range", first.text);
            advance();
            return emit_constant(*value);
        }
        const Operation* function = nullptr;
        if (first.kind == Token::Kind::name) {
            advance();
            if (!at("(")) return variable(first.text);
            function = find_operation(first.text);
            if (function == nullptr) throw Error(EINVAL, "unknown function '{}'", first.text);
        }
        if (!take("(")) fail("a number or a name");
        std::size_t arguments = function != nullptr && function->of_list != nullptr ? list_of_boxes() : 0;
        if (arguments == 0) sum(depth + 1);
        arguments = std::max<std::size_t>(arguments, 1);
        for (; function != nullptr && function->of_list != nullptr && take(","); ++arguments) sum(depth + 1);
        if (!take(")")) fail("')'");
        if (function != nullptr) emit_call(function->name, arguments);
    }

    void emit_count(std::size_t column) {
        result_.inputs.push_back(column);
        emit({.kind = Kind::count, .column = column});
    }

    /// Emits the sum of some columns. Returns false if there are none.
    bool emit_sum(const std::vector<std::size_t>& columns) {
        for (const std::size_t column : columns) {
            emit_count(column);
            if (column != columns.front()) emit_call("+", 2);
        }
        return !columns.empty();
    }

    /// If a name such as MBOX#C0 is a function's only argument, emits one value for each box. Returns their number.
    std::size_t list_of_boxes() {
        std::string_view after = rest_;
        if (token_.kind != Token::Kind::name || next_token(after).text != ")") return 0;
        auto boxes = find_boxes(token_.text, columns_);
        // A box that the node lacks would be the minimum, and lower the mean.
        std::erase_if(boxes, [&](std::size_t at) { return columns_[at].kind == events::Column::Kind::placeholder; });
        for (const std::size_t column : boxes) emit_count(column);
        if (!boxes.empty()) advance();
        return boxes.size();
    }

    void variable(std::string_view name) {
        if (same_ignoring_case(name, "time")) return emit({.kind = Kind::time});
        if (const auto column = find_column(name, columns_)) return emit_count(*column);
        for (const auto& known : node_variables)
            if (same_ignoring_case(name, known.name)) return emit_constant(known.value(node_));
        if (node_.family != nullptr && events::find_counter(name, node_)) {
            result_.uncounted.emplace_back(name);
            return emit_constant(NAN);
        }
        if (emit_sum(find_boxes(name, columns_)) || emit_sum(find_event(name, columns_))) return;
        std::vector<std::string> names{"time"};
        for (const auto& known : node_variables) names.emplace_back(known.name);
        for (const auto& column : columns_) names.push_back(column.counter + column.options);
        throw Error(EINVAL, "unknown name '{}' in the formula{}", name, suggestion(name, names));
    }

    std::string_view rest_;
    Token token_;
    std::span<const events::Column> columns_;
    const Node& node_;
    ParsedFormula result_;
};

}  // namespace

struct Formula::Compiled : ParsedFormula {};

Formula::Formula(std::string text, std::span<const events::Column> columns, const Node& node) {
    if (text.size() > max_formula_size)
        throw Error(E2BIG, "the formula is longer than the limit of {} characters", max_formula_size);
    Compiled self{FormulaParser(text, columns, node).run()};
    self.text = std::move(text);
    for (const std::size_t input : self.inputs)
        if (columns[input].kind == events::Column::Kind::ratio || columns[input].kind == events::Column::Kind::gauge)
            self.levels.push_back(input);
    compiled_ = std::make_shared<const Compiled>(std::move(self));
}

const std::string& Formula::text() const { return compiled_->text; }
std::span<const std::size_t> Formula::inputs() const { return compiled_->inputs; }
std::span<const std::string> Formula::uncounted() const { return compiled_->uncounted; }

double Formula::evaluate(std::span<const double> values, double seconds) const {
    return run_program(compiled_->program, values, seconds);
}

Aggregation Formula::infer_aggregation(std::string_view metric_name) const {
    for (const std::string_view unit : {"[Hz]", "[MHz]", "[GHz]", "[%]", "[C]", "[V]"})
        if (metric_name.ends_with(unit) && metric_name != unit) return Aggregation::mean;
    if (inputs().empty()) return Aggregation::recomputed;
    // The trial counts are chosen so that none cancels another. Doubling them is exact, so a ratio keeps every bit.
    std::vector<double> values(inputs().back() + 1);
    const auto at = [&](double scale) {
        for (const std::size_t input : inputs())
            values[input] = scale * std::sqrt(std::numbers::pi + static_cast<double>(input));
        for (const std::size_t input : compiled_->levels) values[input] = 1 / static_cast<double>(input + 3);
        return evaluate(values, 1);
    };
    const double none = at(0), once = at(1e6), twice = at(2e6);
    if (!std::islessgreater(once, twice)) return Aggregation::recomputed;
    if (std::abs(twice - 2 * once + none) < 1e-6 * std::abs(none)) return Aggregation::offset;
    return std::abs(at(2e30)) < 1.1 * std::abs(at(1e30)) ? Aggregation::mean : Aggregation::recomputed;
}

bool could_call(std::string_view word, std::string_view formula) {
    const Operation* function = formula.starts_with('(') && word.size() > 1 ? find_operation(word) : nullptr;
    return function != nullptr && (function->of_one != nullptr || formula.find('#') != std::string_view::npos);
}

}  // namespace pmugate::groups
