#include "client/groups/builtin.hpp"

#include <algorithm>
#include <utility>

#include "client/groups/group_file.hpp"
#include "client/groups/tokens.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "maps/groups/files.hpp"

namespace pmugate::groups {
namespace {

/// Finds the blocks of maps/groups for one CPU family: first in its own file, then in the files that are its base.
class BlockFinder {
public:
    explicit BlockFinder(const Family& family) {
        // A family with no file of its own still has what all of its vendor's CPUs count.
        const std::string_view vendor = family.vendor == Vendor::intel ? "intel"
                                        : family.vendor == Vendor::amd ? "amd"
                                                                       : "generic";
        add(group_text(family.name).empty() ? vendor : family.name);
    }

    const std::vector<std::string_view>& texts() const { return texts_; }

    std::optional<std::string_view> block(std::string_view name) const {
        // Searching from the bracket is fast, as few lines have one.
        const std::string heading = fmt::format("[{}]\n", name);
        for (auto text : texts_) {
            auto found = text.find(heading, 1);
            while (found != std::string_view::npos && text[found - 1] != '\n') found = text.find(heading, found + 1);
            if (found == std::string_view::npos) continue;
            text.remove_prefix(found + heading.size());
            return text.substr(0, text.find("\n["));
        }
        return std::nullopt;
    }

private:
    void add(std::string_view file) {
        const auto text = texts_.emplace_back(group_text(file));
        auto first_line = text.substr(0, text.find('\n'));
        if (next_word(first_line) != "base") return;
        while (!first_line.empty()) add(next_word(first_line));
    }

    std::vector<std::string_view> texts_;
};

/// Whether the node has HBM. A Xeon Max does even if its boxes cannot be reached; a total without them is far too low.
bool has_hbm(const Node& node) {
    for (std::size_t i = 0; i < node.units.size(); ++i)
        if (node.family->units[i].name == "hbm" && !node.units[i].boxes.empty()) return true;
    return node.brand.find("CPU Max") != std::string::npos;
}

/// Builds one group for a node, from its block and the blocks that it uses.
class GroupBuilder {
public:
    GroupBuilder(const Node& node, const ChannelChoice& channels, bool any_boxes)
        : node_(node), channels_(channels), any_boxes_(any_boxes), blocks_(*node.family) {}

    BuiltinGroup build(const std::string& name) && {
        const auto block = blocks_.block(name);
        if (!block) return {};
        read(*block, false);
        if (entries_.empty()) refuse("it has no suitable events", false);
        if (!result_.refusal.empty()) return std::move(result_);
        group_.name = name;
        group_.description += "\nKnown errors:\n" + errors_;
        encode();
        for (const auto& [quantity, formula] : definitions_)
            if (auto text = expanded(formula))
                quantities_[quantity] = std::move(*text);
            else
                why_lacking_.emplace(quantity, cause_);
        std::map<std::string, std::string> titles_by_cause;
        for (const auto& [title, formula, aggregation] : metrics_) {
            if (auto text = expanded(formula)) {
                group_.metrics.push_back({title, Formula(std::move(*text), group_.columns, node_), aggregation});
            } else if (name == "SUMMARY") {
                std::string& titles = titles_by_cause[cause_];
                titles.append(titles.empty() ? "" : ", ").append(title);
            }
        }
        for (const auto& [cause, titles] : titles_by_cause)
            group_.omissions.push_back(fmt::format("SUMMARY leaves out {}: {}", titles, cause));
        for (const Alias& alias : aliases_) alias.apply(group_.metrics);
        result_.group = std::move(group_);
        result_.quantities = std::move(quantities_);
        return std::move(result_);
    }

private:
    struct Entry {
        EventLine line;
        std::string_view quantity;
        bool optional;
        bool doubled = false, counted = false;
    };

    struct MetricLine {
        std::string title, formula;
        Aggregation aggregation = Aggregation::recomputed;
    };

    void read(std::string_view block, bool optional) {
        for (auto line : split(block, '\n')) {
            ++line_number_;
            const auto verb = next_word(line);
            if (!verb.empty() && !verb.starts_with('#')) follow(verb, line, optional);
        }
    }

    void follow(std::string_view verb, std::string_view rest, bool optional) {
        const auto equals = std::min(rest.find(" = "), rest.size());
        const auto left = rest.substr(0, equals);
        const auto right = rest.substr(std::min(equals + 3, rest.size()));
        if (verb == "count") {
            const auto counter = next_word(rest), event = next_word(rest);
            entries_.push_back({{line_number_, std::string(counter), std::string(event)}, rest, optional});
        } else if (verb == "use" || verb == "try") {
            const auto block = blocks_.block(rest);
            if (block) read(*block, optional || verb == "try");
            if (!block && verb == "use") refuse("it has no suitable events", optional);
        } else if (verb == "with-hbm") {
            const auto with_hbm = next_word(rest);
            follow("use", has_hbm(node_) ? with_hbm : rest, optional);
        } else if (verb == "channels") {
            add_channels(rest, optional);
        } else if (verb == "none") {
            refuse(rest, optional);
            why_undefined_ = rest;
        } else if (verb == "without-smt") {
            result_.needs_no_smt = true;
            if (std::cmp_less(node_.count(&Cpu::core), node_.cpus.size())) refuse(rest, optional);
        } else if (verb == "yields") {
            result_.yields |= !optional;
        } else if (verb == "alias") {
            aliases_.emplace_back(rest);
        } else if (verb == "let") {
            definitions_.emplace_back(left, right);
        } else if (verb == "show" || verb == "mean") {
            metrics_.push_back(
                {std::string(left), std::string(right), verb == "mean" ? Aggregation::mean : Aggregation::recomputed});
        } else if (verb == "traffic") {
            metrics_.push_back({fmt::format("{} bandwidth [MBytes/s]", left), fmt::format("1e-6*{}/time", right)});
            metrics_.push_back({fmt::format("{} data volume [GBytes]", left), fmt::format("1e-9*{}", right)});
        } else if (verb == "summary") {
            group_.summary += (group_.summary.empty() ? "" : " ") + std::string(rest);
        } else if (verb == ">") {
            group_.description.append(rest).append("\n");
        } else if (verb == "error" || verb == "+") {
            errors_.append(verb == "+" ? "  " : "- ").append(rest).append("\n");
        } else {
            throw Error(EINVAL, "a built-in group has a line that starts with '{}'", verb);
        }
    }

    void refuse(std::string_view reason, bool optional) {
        if (!optional && result_.refusal.empty()) result_.refusal = reason;
    }

    void add_channels(std::string_view quantity, bool optional) {
        for (std::size_t n = 0; n < channels_.size(); ++n)
            entries_.push_back({{++line_number_, fmt::format("{}{}", channel_counter, n),
                                 fmt::format("{}{}", channel_event, channels_[n].number)},
                                quantity,
                                optional,
                                channels_[n].doubled});
        group_.channels = Group::Channels::assumed;
    }

    void encode() {
        std::vector<EventLine> lines;
        for (const auto& entry : entries_) lines.push_back(entry.line);
        lines = for_each_box(lines, node_);
        auto columns = encode_lines(lines, node_);
        // If no event can be counted, the optional ones stay too, so that their columns can give the reason.
        const bool any_usable = std::ranges::any_of(columns, &std::string::empty, &events::Column::problem);
        std::vector<std::string_view> incomplete;
        for (std::size_t i = 0; i < columns.size(); ++i) {
            Entry& entry = *std::ranges::find(entries_, lines[i].number, [](const Entry& e) { return e.line.number; });
            if (any_usable && entry.optional && !columns[i].problem.empty()) {
                incomplete.push_back(entry.quantity);
                why_lacking_.emplace(entry.quantity, columns[i].problem);
                result_.omissions.push_back(std::move(columns[i].problem));
                continue;
            }
            group_.columns.push_back(std::move(columns[i]));
            const bool first_box = !std::exchange(entry.counted, true);
            if (first_box) result_.lines.push_back(entry.line);
            if (any_boxes_ && !first_box) continue;
            auto& sum = quantities_[entry.quantity];
            sum.append(sum.empty() ? "" : "+").append(entry.doubled ? "2*" : "");
            sum.append(any_boxes_ ? entry.line.counter : lines[i].counter);
        }
        for (const auto quantity : incomplete) quantities_.erase(quantity);
    }

    /// Replaces a formula's quantities by counter names. Returns nothing if one of them is not counted here, and
    /// then `cause_` says why.
    std::optional<std::string> expanded(std::string_view formula) {
        std::string text;
        for (Token token = next_token(formula); token.kind != Token::Kind::end; token = next_token(formula)) {
            if (token.kind != Token::Kind::name || token.text == "time" || token.text == "inverseClock" ||
                formula.starts_with('(')) {
                text += token.text;
                continue;
            }
            const auto found = quantities_.find(token.text);
            if (found == quantities_.end()) {
                cause_ = why_lacking_.contains(token.text) ? why_lacking_[token.text] : why_undefined_;
                return std::nullopt;
            }
            const bool compound = found->second.find_first_of("+-*/") != std::string::npos;
            text.append(compound ? "(" : "").append(found->second).append(compound ? ")" : "");
        }
        return text;
    }

    const Node& node_;
    ChannelChoice channels_;
    bool any_boxes_;
    BlockFinder blocks_;
    BuiltinGroup result_;
    Group group_;
    std::size_t line_number_ = 0;  ///< counts the lines of all blocks
    std::string errors_, cause_;
    std::map<std::string_view, std::string> why_lacking_;                          ///< by quantity
    std::string why_undefined_ = "this release knows no such events of this CPU";  ///< for any other quantity
    std::vector<Entry> entries_;
    std::vector<Alias> aliases_;
    std::vector<std::pair<std::string_view, std::string_view>> definitions_;
    std::vector<MetricLine> metrics_;
    std::map<std::string_view, std::string> quantities_;
};

}  // namespace

std::vector<std::string> builtin_group_names(const Family& family) {
    std::vector<std::string> names;
    const BlockFinder blocks(family);
    for (const auto text : blocks.texts())
        for (const auto line : split(text, '\n'))
            if (line.starts_with('[') && upper(line) == line) names.emplace_back(line.substr(1, line.size() - 2));
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
}

BuiltinGroup builtin_group(const std::string& name, const Node& node, const ChannelChoice& channels) {
    return GroupBuilder(node, channels, false).build(name);
}

BuiltinGroup builtin_group_for_any_boxes(const std::string& name, const Node& node) {
    return GroupBuilder(node, one_of_each_pair, true).build(name);
}

void refuse_group(const std::string& name, const BuiltinGroup& builtin, const Node& node) {
    throw Error(EINVAL, "{} cannot measure the group {}: {}; 'pmugate groups' lists what it can", node.family->title,
                name, builtin.refusal);
}

}  // namespace pmugate::groups
