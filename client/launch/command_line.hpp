// A command's flags, declared once for parsing, --help and shell completion.
//
//     bool json = false;
//     std::string file;
//     CommandLine line("pmugate report", "Print a result file again.");
//     line.flag("--json", json, "Print JSON");
//     line.positional("FILE", file, "A result file");
//     line.example("pmugate report run.json", "Show the tables of an earlier run");
//     line.parse(arguments);
#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::launch {

/// The arguments that follow the command's name.
using Arguments = std::span<const std::string>;

/// A first argument that asks for shell completions of the last one.
inline constexpr std::string_view completion_request = "--complete-words";

/// Parses a duration such as "2s", "1.5ms" or "300us". Throws on anything else.
std::chrono::nanoseconds parse_duration(std::string_view text);

class CommandLine {
public:
    /// Thrown by `parse` once it has printed help or completions.
    struct Answered {};

    struct Parameter {
        std::string names;       ///< "-g,--group", or "FILE" for a positional
        std::string value_name;  ///< empty for a flag
        std::string help;        ///< empty hides it
        std::function<void(const std::string&)> take;
        /// What the shell offers as values. Without it, FILE, DIR and PATH complete to file names.
        std::function<std::vector<std::string>()> candidates;
        bool required = false, repeatable = false;
    };

    CommandLine(std::string name, std::string summary) : name_(std::move(name)), summary_(std::move(summary)) {}

    // A target keeps its value unless the parameter is given. It can be a string, a number, a duration, an optional
    // of these, or a vector of strings. A returned reference lasts until the next declaration.

    Parameter& flag(std::string names, bool& target, std::string help);
    template <typename Target>
    Parameter& option(const std::string& names, const std::string& value_name, Target& target,
                      const std::string& help) {
        return options_.emplace_back(bound(names, value_name, target, help));
    }
    /// Declares an option whose value `take` parses itself.
    Parameter& parsed_option(const std::string& names, const std::string& value_name,
                             std::function<void(const std::string&)> take, const std::string& help) {
        return options_.emplace_back(Parameter{names, value_name, help, std::move(take)});
    }
    /// Takes one of `choices`, in any case.
    Parameter& choice(const std::string& names, const std::string& value_name, std::string& target,
                      std::vector<std::string> choices, const std::string& help);
    /// Declares a positional argument. It is required, unless `target` is an optional or a vector.
    template <typename Target>
    Parameter& positional(const std::string& name, Target& target, const std::string& help) {
        Parameter& added = positionals_.emplace_back(bound(name, name, target, help));
        added.required = !added.repeatable && !requires { target.has_value(); };
        return added;
    }
    /// Declares a program and its arguments, which are taken untouched. Options end at its first word.
    void program(std::vector<std::string>& target, const std::string& help);
    void example(std::string_view command, std::string_view purpose);

    /// Throws `Error` for a usage mistake.
    void parse(Arguments arguments) const;

private:
    static void assign(std::string& target, const std::string& text) { target = text; }
    static void assign(std::chrono::nanoseconds& target, const std::string& text) { target = parse_duration(text); }
    template <typename Number>
    requires std::integral<Number> || std::floating_point<Number>
    static void assign(Number& target, const std::string& text) {
        const auto number = parse_number<Number>(text);
        if (!number) throw Error(EINVAL, "'{}' is not a number that fits here", text);
        target = *number;
    }
    template <typename Value>
    static void assign(std::optional<Value>& target, const std::string& text) {
        assign(target.emplace(), text);
    }
    static void assign(std::vector<std::string>& target, const std::string& text) { target.push_back(text); }

    template <typename Target>
    static Parameter bound(const std::string& names, const std::string& value_name, Target& target,
                           const std::string& help) {
        return {.names = names,
                .value_name = value_name,
                .help = help,
                .take = [&target](const std::string& text) { assign(target, text); },
                .repeatable = std::same_as<Target, std::vector<std::string>>};
    }

    /// The arguments, sorted by what they are.
    struct Scan {
        std::multimap<const Parameter*, std::string> values;  ///< in the order in which the options were declared
        std::vector<std::string> words, unknown;
        bool wants_help = false;
    };

    Scan scan(Arguments arguments) const;
    void print_help() const;
    const Parameter* find_option(std::string_view name) const;
    std::string with_usual_dashes(const std::string& word) const;
    std::vector<std::string> option_names() const;
    void take_words(Arguments words) const;
    void complete(Arguments words) const;

    std::string name_, summary_, examples_;
    std::vector<Parameter> options_, positionals_;
    bool takes_program_ = false;
};

/// Runs `command` as a program's `main`. It prints any `Error`, and returns 1 for that or for lost output.
int run_command(int argc, char** argv, int (*command)(Arguments));

}  // namespace pmugate::launch
