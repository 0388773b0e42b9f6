#include "client/groups/group_file.hpp"

#include <algorithm>
#include <utility>

#include "client/base/escape.hpp"
#include "client/base/log.hpp"
#include "client/groups/tokens.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::groups {
namespace {

enum class Section { head, events, metrics, description };

/// Turns no-break spaces, as in text copied from a web page, into spaces, and lone carriage returns into newlines.
std::string with_plain_blanks(std::string_view text) {
    std::string plain;
    for (; !text.empty(); text.remove_prefix(1)) {
        const bool no_break = text.starts_with("\xC2\xA0");
        if (no_break) text.remove_prefix(1);
        plain += no_break ? ' ' : text[0] == '\r' && !text.starts_with("\r\n") ? '\n' : text[0];
    }
    return plain;
}

/// Whether two words that blanks separate are parts of one formula. A lone % is more likely the metric's unit, and a
/// minus that touches its operand a sign.
bool continues_formula(std::string_view left, std::string_view right) {
    constexpr std::string_view wants_right = "+-*/^(,";
    constexpr std::string_view wants_left = "+*/^),";
    return wants_right.find(left.back()) != std::string_view::npos ||
           wants_left.find(right.front()) != std::string_view::npos || right == "-";
}

/// Returns a counter's name without its options and numbers, so that MBOX#C0 and MBOX2C1 both become MBOXC.
std::string unnumbered(std::string_view counter) {
    std::string name = upper(counter.substr(0, counter.find(':')));
    std::erase_if(name, [](char letter) { return letter == '#' || (letter >= '0' && letter <= '9'); });
    return name;
}

/// Whether a word names a count: a core or energy counter, a counter of a unit that the event lines use, or one of
/// their events.
bool names_a_count(std::string_view word, std::span<const EventLine> events) {
    for (Token token = next_token(word); token.kind != Token::Kind::end; token = next_token(word)) {
        if (token.kind != Token::Kind::name) continue;
        const std::string unit = unnumbered(token.text);
        const bool numbered = unit.size() < token.text.size();
        const auto is_named = [&](const EventLine& line) {
            const bool is_counter = numbered || same_ignoring_case(token.text, line.counter);
            return (is_counter && unit == unnumbered(line.counter)) || same_ignoring_case(token.text, line.event);
        };
        if (numbered && (unit == "FIXC" || unit == "PMC" || unit == "PWR")) return true;
        if (std::ranges::any_of(events, is_named)) return true;
    }
    return false;
}

/// Splits a line into a metric's name and formula. The formula is the last word, as in LIKWID, with any words before it
/// that operators join to it. A # begins a comment only after a formula with a count, as a name may have one too.
GroupFile::Formula parse_metric(std::string_view line, std::size_t number, std::span<const EventLine> events) {
    std::vector<std::string_view> words;
    std::size_t first = 0;  // of the formula
    const auto formula = [&] { return std::string(words[first].data(), words.back().data() + words.back().size()); };
    while (!line.empty() && !(line.starts_with('#') && first != 0 && names_a_count(formula(), events))) {
        words.push_back(next_word(line));
        if (words.size() > 1 && !continues_formula(words.end()[-2], words.back())) first = words.size() - 1;
    }
    if (first == 0) throw Error(EINVAL, "a metric needs a name and then a formula, as in 'CPI FIXC1/FIXC0'");
    std::string name(words[0]);
    for (std::size_t i = 1; i < first; ++i) name.append(" ").append(words[i]);
    return {number, std::move(name), formula()};
}

EventLine parse_event(std::string_view line, std::size_t number) {
    const auto counter = next_word(line);
    const auto event = next_word(line);
    const bool listed = counter.find(',') != std::string_view::npos || event.find(',') != std::string_view::npos;
    if (event.empty() || listed || counter.starts_with(':') || !(line.empty() || line.starts_with('#')))
        throw Error(EINVAL, "expected one counter and one event, as in 'PMC0 L1D_REPLACEMENT'");
    const std::size_t options = std::min(event.find(':'), event.size());
    return {number, std::string(counter).append(event.substr(options)), std::string(event.substr(0, options))};
}

/// Parses one line, and returns the section that the next is in. A keyword in lower case must stand alone, as a
/// metric's name may start with one.
Section parse_line(std::string_view line, std::size_t number, Section section, GroupFile& file) {
    auto rest = line;
    auto word = next_word(rest);
    if (word.ends_with(':')) word.remove_suffix(1);
    const bool alone = rest.empty() || rest.starts_with('#');
    const auto is = [&](std::string_view keyword) {
        return word == keyword || ((alone || section == Section::head) && same_ignoring_case(word, keyword));
    };
    if (is("SHORT") && (section != Section::metrics || file.summary.empty())) {
        file.summary = rest;
    } else if (is("REQUIRE_NOHT")) {
        file.needs_no_smt = true;
    } else if (section == Section::head && is("ALIAS")) {
        file.aliases.emplace_back(number, rest);
    } else if (is("LONG")) {
        if (!rest.empty()) file.description.append(rest).append("\n");
        return Section::description;
    } else if (alone && is("EVENTSET")) {
        return Section::events;
    } else if (alone && is("METRICS")) {
        return Section::metrics;
    } else if (section == Section::events) {
        file.events.push_back(parse_event(line, number));
    } else if (section == Section::metrics) {
        file.metrics.push_back(parse_metric(line, number, file.events));
    } else {
        throw Error(EINVAL, "expected SHORT, EVENTSET, METRICS, LONG or a comment that starts with #");
    }
    if (std::max(file.events.size(), file.metrics.size()) > max_group_entries)
        throw Error(E2BIG, "a group is limited to {0} events and {0} metrics", max_group_entries);
    return section;
}

/// Adds a line for each fixed counter that a formula names and the file does not. Such a counter has only one event.
void add_fixed_counters(std::vector<EventLine>& lines, const GroupFile& file, const Node& node) {
    constexpr std::string_view intel[] = {"INSTR_RETIRED_ANY", "CPU_CLK_UNHALTED_CORE", "CPU_CLK_UNHALTED_REF"};
    constexpr std::string_view amd[] = {"INST_RETIRED_ANY", "ACTUAL_CPU_CLOCK", "MAX_CPU_CLOCK"};
    for (std::size_t n = 0; n < std::size(intel); ++n) {
        const std::string counter = fmt::format("FIXC{}", n);
        const auto has_it = [&](const EventLine& line) { return upper(line.counter).starts_with(counter); };
        if (std::ranges::any_of(lines, has_it)) continue;
        const auto user = std::ranges::find_if(file.metrics, [&](const GroupFile::Formula& metric) {
            return upper(metric.text).find(counter) != std::string::npos;
        });
        if (user != file.metrics.end())
            lines.push_back({user->line, counter, std::string((node.family->vendor == Vendor::amd ? amd : intel)[n])});
    }
}

std::vector<events::Column> encode_file_events(std::span<const EventLine> lines, const GroupFile& file,
                                               const Node& node) {
    try {
        return encode_lines(lines, node);
    } catch (const Error& error) {
        for (const auto& line : lines)
            in_context([&] { return encode_lines({&line, 1}, node); }, "{}:{}", file.path, line.number);
        throw Error(error.code(), "{}: {}", file.path, error.what());
    }
}

}  // namespace

GroupFile parse_group_file(std::string_view text, std::string path) {
    GroupFile file{.path = std::move(path)};
    if (text.find('\0') != std::string_view::npos)
        throw Error(EILSEQ, "{} is not UTF-8 text; if it is UTF-16, save it again as UTF-8", file.path);
    Section section = Section::head;
    std::size_t number = 0;
    const std::string plain = with_plain_blanks(text);
    for (const auto raw : lines(plain)) {
        ++number;
        const auto line = trim(raw);
        if (section == Section::description)
            file.description.append(line.empty() ? line : std::string_view(raw.begin(), line.end())).append("\n");
        else if (!line.empty() && !line.starts_with('#'))
            section = in_context([&] { return parse_line(line, number, section, file); }, "{}:{}", file.path, number);
    }
    if (file.events.empty()) throw Error(EINVAL, "{} has no events; list them under a line 'EVENTSET'", file.path);
    file.description = std::string(trim(file.description));
    if (!file.description.empty()) file.description += '\n';
    return file;
}

Group resolve_group_file(const GroupFile& file, const Node& node) {
    if (file.needs_no_smt && std::cmp_less(node.count(&Cpu::core), node.cpus.size()))
        throw Error(ENOTSUP, "{} needs SMT to be off (REQUIRE_NOHT), and this node has it on", file.path);
    auto lines = for_each_box(file.events, node);
    if (lines.size() > max_group_entries)
        throw Error(E2BIG, "{} has {} events with this node's boxes, and a group is limited to {}", file.path,
                    lines.size(), max_group_entries);
    add_fixed_counters(lines, file, node);
    Group group{.summary = file.summary,
                .description = file.description,
                .path = file.path,
                .columns = encode_file_events(lines, file, node)};
    for (std::size_t i = 0; i < group.columns.size(); ++i)
        if (auto& problem = group.columns[i].problem; !problem.empty())
            problem += fmt::format(" ({}:{})", file.path, lines[i].number);
    for (const auto& metric : file.metrics) {
        auto formula =
            in_context([&] { return Formula(metric.text, group.columns, node); }, "{}:{}", file.path, metric.line);
        if (!formula.uncounted().empty())
            warn_once(fmt::format("{}:{}: '{}' is unavailable, as it needs {}, which is not in the EVENTSET", file.path,
                                  metric.line, metric.name, formula.uncounted().front()));
        if (const std::string last = metric.name.substr(metric.name.rfind(' ') + 1); could_call(last, metric.text))
            warn_once(
                fmt::format("{}:{}: '{}' is taken for the end of the metric's name; to call that function, put no "
                            "blank before its parenthesis",
                            file.path, metric.line, last));
        group.metrics.push_back({metric.name, std::move(formula)});
    }
    for (const auto& [line, alias] : file.aliases)
        if (!alias.apply(group.metrics))
            throw Error(EINVAL, "{}:{}: the file has no metric '{}'", file.path, line, alias.metric);
    return group;
}

std::string format_group_file(const Group& group, std::span<const EventLine> lines, std::string_view head) {
    std::string text = fmt::format("# {}\nSHORT {}\n{}\nEVENTSET\n", printable(group.name), group.summary, head);
    if (group.channels == Group::Channels::assumed)
        text += "# These channels suit a full board. Unlike the built-in group, a file is not fitted to the node's.\n";
    if (group.channels == Group::Channels::found)
        text += "# These channels suit a board with memory as on this node.\n";
    std::size_t width = 0;
    for (const auto& line : lines) width = std::max(width, line.counter.size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
        const auto has_boxes = [&](std::size_t at) { return lines[at].counter.find('#') != std::string::npos; };
        if (i > 0 && has_boxes(i) && has_boxes(i - 1) && lines[i].number != lines[i - 1].number + 1) text += '\n';
        text += fmt::format("{:{}}  {}\n", lines[i].counter, width, lines[i].event);
    }

    for (const auto& metric : group.metrics) width = std::max(width, metric.name.size());
    if (!group.metrics.empty()) text += "\nMETRICS\n";
    for (const auto& metric : group.metrics)
        text += fmt::format("{:{}}  {}\n", metric.name, width, metric.formula.text());
    if (!group.description.empty() && group.description != group.summary) text += "\nLONG\n" + group.description;
    return text;
}

Alias::Alias(std::string_view line) {
    constexpr std::string_view hundredth = "/ 100";
    std::string words;
    while (!line.empty()) words.append(next_word(line)).append(" ");
    line = words;
    const std::size_t equals = line.find('=');
    metric = trim(line.substr(0, equals));
    if (equals != std::string_view::npos) name = trim(line.substr(equals + 1));
    if (metric.ends_with(hundredth)) {
        metric = std::string(trim(std::string_view(metric).substr(0, metric.size() - hundredth.size())));
        scale = 0.01;
    }
    if (metric.empty() || name.empty()) throw Error(EINVAL, "expected 'ALIAS METRIC = OTHER NAME'");
}

bool Alias::apply(std::vector<Metric>& metrics) const {
    const auto found = std::ranges::find(metrics, metric, &Metric::name);
    if (found == metrics.end()) return false;
    found->alias = name;
    found->alias_scale = scale;
    return true;
}

}  // namespace pmugate::groups
