#include "client/launch/command_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "client/base/log.hpp"
#include "client/base/suggestion.hpp"

namespace pmugate::launch {
namespace {

/// One entry of the help: a term, and its explanation in a second column.
std::string help_entry(const std::string& term, std::string_view help) {
    constexpr std::size_t width = 26;
    if (term.size() >= width) return fmt::format("  {}\n  {:{}}{}\n", term, "", width, help);
    return fmt::format("  {:{}}{}\n", term, width, help);
}

bool looks_like_option(std::string_view word) { return word.size() > 1 && word.front() == '-'; }

void give(const CommandLine::Parameter& parameter, const std::string& text) {
    in_context([&] { parameter.take(text); }, "{}", split(parameter.names, ',').front());
}

void offer(const std::vector<std::string>& candidates, std::string_view typed) {
    for (const auto& candidate : candidates)
        if (candidate.starts_with(typed)) fmt::print("{}\n", candidate);
}

/// Prints the completions of a parameter's value. If the answer is a lone ":files" or ":program N", the scripts in
/// client/tools/pmugate/completion/ leave the completion to the shell.
void offer_values(const CommandLine::Parameter& parameter, std::string_view typed) {
    if (parameter.candidates) return offer(parameter.candidates(), typed);
    for (const char* kind : {"FILE", "DIR", "PATH"})
        if (parameter.value_name.find(kind) != std::string::npos) return fmt::print(":files\n");
}

}  // namespace

std::chrono::nanoseconds parse_duration(std::string_view text) {
    constexpr double longest_seconds = 1e9;
    for (const auto& [unit, seconds] : {std::pair<std::string_view, double>{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}}) {
        if (!text.ends_with(unit)) continue;
        const double value = parse_number<double>(text.substr(0, text.size() - unit.size())).value_or(0) * seconds;
        if (value >= 1e-6 && value <= longest_seconds)
            return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(value));
    }
    throw Error(EINVAL, "'{}' is not a time; give a positive number with s, ms or us, such as 500ms", text);
}

CommandLine::Parameter& CommandLine::flag(std::string names, bool& target, std::string help) {
    return options_.emplace_back(Parameter{
        .names = std::move(names), .help = std::move(help), .take = [&target](const std::string&) { target = true; }});
}

CommandLine::Parameter& CommandLine::choice(const std::string& names, const std::string& value_name,
                                            std::string& target, std::vector<std::string> choices,
                                            const std::string& help) {
    const std::string listed = fmt::to_string(fmt::join(choices, ", "));
    const auto take = [&target, choices, listed](const std::string& text) {
        const auto found = std::ranges::find(choices, upper(text), upper);
        if (found == choices.end()) throw Error(EINVAL, "'{}' is not one of {}", text, listed);
        target = *found;
    };
    Parameter& added = parsed_option(names, value_name, take, help + ": " + listed);
    added.candidates = [choices = std::move(choices)] { return choices; };
    return added;
}

void CommandLine::program(std::vector<std::string>& target, const std::string& help) {
    positional("PROGRAM", target, help);
    takes_program_ = true;
}

void CommandLine::example(std::string_view command, std::string_view purpose) {
    examples_ += fmt::format("{}\n  # {}\n  {}", examples_.empty() ? "Examples:" : "\n", purpose, command);
}

void CommandLine::print_help() const {
    std::string usage, listed;
    for (const Parameter& each : positionals_) {
        const std::string word = each.names + (takes_program_ ? " [ARGUMENT...]" : each.repeatable ? "..." : "");
        usage += each.required ? " " + word : " [" + word + "]";
        listed += (listed.empty() ? "\nArguments:\n" : "") + help_entry(each.names, each.help);
    }
    listed += "\nOptions:\n" + help_entry("-h,--help", "Show this help");
    for (const Parameter& each : options_)
        if (!each.help.empty()) listed += help_entry(each.names + " " + each.value_name, each.help);
    fmt::print("{}\n\nUsage: {} [OPTIONS]{}\n{}\n{}\n", summary_, name_, usage, listed, examples_);
}

const CommandLine::Parameter* CommandLine::find_option(std::string_view name) const {
    for (const Parameter& each : options_)
        if (std::ranges::count(split(each.names, ','), name) != 0) return &each;
    return nullptr;
}

/// Turns -group into --group, and --g into -g. LIKWID's tools take either number of dashes.
std::string CommandLine::with_usual_dashes(const std::string& word) const {
    if (word.starts_with("--")) return word.size() == 3 && find_option(word.substr(1)) ? word.substr(1) : word;
    const std::string as_long = "-" + word.substr(0, word.find('='));
    return as_long == "--help" || find_option(as_long) != nullptr ? "-" + word : word;
}

std::vector<std::string> CommandLine::option_names() const {
    std::vector<std::string> names{"--help"};
    for (const Parameter& each : options_)
        if (!each.help.empty())
            for (const auto name : split(each.names, ',')) names.emplace_back(name);
    return names;
}

void CommandLine::parse(Arguments arguments) const {
    if (arguments.size() > 1 && arguments.front() == completion_request) {
        complete(arguments.subspan(1));
        throw Answered{};
    }
    const Scan found = scan(arguments);
    for (const auto& [option, value] : found.values) give(*option, value);
    if (found.wants_help) {
        print_help();
        throw Answered{};
    }
    if (!found.unknown.empty()) {
        const auto name = split(found.unknown.front(), '=').front();
        const std::string hint = name.size() > 2 ? suggestion(name, option_names()) : "";
        throw Error(EINVAL, "unknown option {}{}", name, hint.empty() ? "; see '" + name_ + " --help'" : hint);
    }
    take_words(found.words);
}

CommandLine::Scan CommandLine::scan(Arguments arguments) const {
    Scan found;
    auto next = arguments.begin();
    while (next != arguments.end() && (!takes_program_ || looks_like_option(*next))) {
        std::string word = *next++;
        if (word == "--") break;
        if (looks_like_option(word))
            word = with_usual_dashes(word);
        else
            found.words.push_back(word);
        // Each round takes one option off the word, as short ones can be joined: -mC0 is -m -C 0.
        while (looks_like_option(word)) {
            const bool is_long = word.starts_with("--");
            const std::string name = word.substr(0, is_long ? word.find('=') : 2), rest = word.substr(name.size());
            const Parameter* option = find_option(name);
            if (option == nullptr && name != "-h" && name != "--help") {
                found.unknown.push_back(word);
            } else if (option == nullptr || option->value_name.empty()) {
                if (is_long && !rest.empty()) throw Error(EINVAL, "{} takes no value; see '{} --help'", name, name_);
                if (option != nullptr) found.values.emplace(option, "");
                found.wants_help |= option == nullptr;
                word = "-" + rest;
                continue;
            } else if (rest.empty() && next == arguments.end()) {
                throw Error(EINVAL, "{}: 1 required {} missing; see '{} --help'", split(option->names, ',').back(),
                            option->value_name, name_);
            } else {
                found.values.emplace(option, rest.empty() ? *next++ : rest.substr(is_long ? 1 : 0));
            }
            break;
        }
    }
    found.words.insert(found.words.end(), next, arguments.end());
    return found;
}

void CommandLine::take_words(Arguments words) const {
    auto next = positionals_.begin();
    for (const std::string& word : words) {
        if (next == positionals_.end()) throw Error(EINVAL, "unexpected argument '{}'; see '{} --help'", word, name_);
        give(*next, word);
        if (!next->repeatable) ++next;
    }
    if (words.size() < positionals_.size() && next->required)
        throw Error(EINVAL, "{} is missing; see '{} --help'", next->names, name_);
}

void CommandLine::complete(Arguments words) const {
    const Parameter* awaited = nullptr;
    std::size_t position = 0;
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
        if (std::exchange(awaited, nullptr) != nullptr) continue;
        if (takes_program_ && (words[i] == "--" || !looks_like_option(words[i])))
            return fmt::print(":program {}\n", words.size() - i - (words[i] == "--" ? 1 : 0));
        if (!looks_like_option(words[i])) ++position;
        if (const Parameter* option = find_option(words[i]); option && !option->value_name.empty()) awaited = option;
    }
    if (awaited != nullptr) return offer_values(*awaited, words.back());
    if (words.back().starts_with('-') || positionals_.empty()) return offer(option_names(), words.back());
    if (takes_program_) return fmt::print(":program 1\n");
    offer_values(positionals_[std::min(position, positionals_.size() - 1)], words.back());
}

int run_command(int argc, char** argv, int (*command)(Arguments)) {
    int status = 0;
    try {
        status = command(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    } catch (const CommandLine::Answered&) {
    } catch (const std::exception& error) {
        std::fflush(stdout);
        warn(error.what());
        return 1;
    }
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    warn("cannot write to standard output: " + errno_text(errno));
    return status == 0 ? 1 : status;
}

}  // namespace pmugate::launch
