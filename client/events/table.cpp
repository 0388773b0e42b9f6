#include "client/events/table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <utility>

#include "client/base/environment.hpp"
#include "client/base/escape.hpp"
#include "client/base/write_file.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "config.hpp"

namespace pmugate::events {

std::string_view embedded_events(std::string_view stem);

namespace {

constexpr std::string_view rule_key = "?";

/// Removes the text up to and including `separator`, and returns what stood before it.
std::string_view take(std::string_view& text, char separator) {
    const std::string_view taken = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
}

/// Calls `visit` with each kind of core for which a line's list of families names `family`.
template <typename Visit>
void for_each_listed_kind(std::string_view list, std::string_view family, Visit visit) {
    if (list == "*") return visit(CoreKind::any);
    for (auto at = list.find(family); at != std::string_view::npos; at = list.find(family, at + 1)) {
        if (at != 0 && list[at - 1] != ',') continue;
        std::string_view rest = list.substr(at + family.size());
        const std::string_view suffix = take(rest, ',');
        for (const CoreKindNames& each : core_kinds)
            if (suffix == each.suffix) visit(each.kind);
    }
}

char key_letter(char letter) {
    if (letter >= 'a' && letter <= 'z') return static_cast<char>(letter - 'a' + 'A');
    return letter == '.' || letter == '-' ? '_' : letter;
}

bool has_key(std::string_view name, std::string_view key) { return std::ranges::equal(name, key, {}, key_letter); }

/// Finds the adjacent lines of a sorted text that have `key`.
std::string_view lines_with(std::string_view text, std::string_view key) {
    const auto word_at = [&](std::size_t start) { return text.substr(start, text.find(' ', start) - start); };
    const auto next_line = [&](std::size_t at) { return std::min(text.find('\n', at), text.size() - 1) + 1; };
    std::size_t first = 0;
    for (std::size_t end = text.size(); first < end;) {
        const std::size_t middle = first + (end - first) / 2;
        // Prefers the line after the middle, because searching forwards is much the faster.
        const std::size_t after = next_line(middle), start = after < end ? after : first;
        if (std::ranges::lexicographical_compare(word_at(start), key, {}, key_letter))
            first = next_line(start);
        else
            end = start;
    }
    std::size_t end = first;
    while (end < text.size() && has_key(word_at(end), key)) end = next_line(end);
    return text.substr(first, end - first);
}

/// Returns CAS_COUNT_RD for UNC_M_CAS_COUNT_RD, and nothing for a key without such a prefix.
std::string_view without_prefix(std::string_view key) {
    if (take(key, '_') != "UNC") return {};
    take(key, '_');
    return key;
}

template <typename Number>
Number table_number(std::string_view text) {
    if (const auto value = parse_number<Number>(text, 16)) return *value;
    throw Error(EBADMSG, "an event table is damaged: '{}' is no number", excerpt(text, 32));
}

void read_attribute_word(std::string_view word, Event& event) {
    std::string_view value = word;
    const std::string_view name = take(value, '=');
    if (name == "at")
        event.counter = value;
    else if (name == "box")
        event.box = table_number<std::uint16_t>(value);
    else if (name == "on")
        event.counters = table_number<std::uint32_t>(value);
    else if (name == "general")
        event.general = table_number<Event::Selector>(value);
    else if (name == "second")
        event.second = table_number<Event::Selector>(value);
    else if (name == "filter0" || name == "filter1" || name == "filter2")
        event.filters.at(static_cast<std::size_t>(name.back() - '0')) = table_number<std::uint64_t>(value);
    else if (name == "bits")
        event.bits = table_number<std::uint64_t>(value);
    else if (name == "last")
        event.last = table_number<std::uint64_t>(value);
    else if (name == "needs")
        event.needs = value;
    else if (name == "placeholder")
        event.placeholder = true;
    else
        event.settings.push_back(parse_setting(word));
}

std::string record_of(const Event& event, std::string_view family) {
    std::string text =
        fmt::format("{}{} {} {} {} {:x} {:x}", family, names_of(event.core_kind).suffix, event.name,
                    event.vendor_name.empty() ? "-" : event.vendor_name, event.unit, event.code, event.umask);
    const auto add = [&](std::string_view name, std::optional<std::uint64_t> value) {
        if (value) text += fmt::format(" {}={:x}", name, *value);
    };
    if (!event.counter.empty()) text += " at=" + event.counter;
    if (event.bits != 0) add("bits", event.bits);
    add("on", event.counters);
    add("general", event.general);
    add("second", event.second);
    add("filter0", event.filters[0]);
    add("filter1", event.filters[1]);
    add("filter2", event.filters[2]);
    for (const Setting& setting : event.settings) add(name_of(setting.option).name, setting.value);
    return text + ";" + event.summary + "\n";
}

constexpr std::string_view table_header = "pmugate events 1\n";

}  // namespace

std::string event_key(std::string_view name) {
    std::string key(name);
    std::ranges::transform(key, key.begin(), key_letter);
    return key;
}

void EventTable::read(std::string_view lines, bool aliases, std::vector<Event>& found) const {
    while (!lines.empty()) {
        std::string_view line = take(lines, '\n');
        const std::string_view key = take(line, ' '), families = take(line, ' ');
        for_each_listed_kind(families, family_, [&](CoreKind kind) {
            std::string_view summary = line, words = take(summary, ';');
            const std::string_view name = take(words, ' '), vendor_name = take(words, ' ');
            if (!aliases && (key == rule_key || (name != "=" && name != "+" && event_key(key) != event_key(name))))
                return;
            Event& event = found.emplace_back();
            if (vendor_name != "-") event.vendor_name = vendor_name;
            if (vendor_name.ends_with('+')) event.vendor_name.replace(vendor_name.size() - 1, 1, key);
            event.name = name == "=" ? event_key(key) : name == "+" ? event_key(event.vendor_name) : std::string(name);
            event.summary = summary;
            event.source = source_;
            event.unit = take(words, ' ');
            event.core_kind = kind;
            event.code = table_number<std::uint64_t>(take(words, ' '));
            event.umask = table_number<std::uint64_t>(take(words, ' '));
            while (!words.empty()) read_attribute_word(take(words, ' '), event);
        });
    }
}

std::vector<Event> EventTable::with_key(std::string_view key) const {
    const std::string_view lines = lines_with(text_, key);
    std::vector<Event> found;
    read(lines.empty() ? lines_with(rare_text_, key) : lines, true, found);
    return found;
}

std::vector<Event> EventTable::find(std::string_view name, std::string_view unit) const {
    const std::string key = event_key(name);
    std::vector<Event> candidates = with_key(key);
    if (const std::string_view shortened = without_prefix(key); candidates.empty() && !shortened.empty())
        candidates = with_key(shortened);
    std::erase_if(candidates, [&](const Event& event) {
        return !has_key(event.name, key) && !has_key(event.vendor_name, key) &&
               (event.unit != unit || without_prefix(event_key(event.vendor_name)) != key);
    });
    if (candidates.size() <= 1) return candidates;

    const auto rank = [&, written = upper(name)](const Event& event) {
        const bool of_unit = event.unit == unit || (event.general && unit == core_unit);
        return std::array{of_unit, upper(event.vendor_name) == written, !event.summary.empty(), event.unit == core_unit,
                          has_key(event.name, key)};
    };
    std::vector<Event> found;
    while (!candidates.empty()) {
        const auto best = std::ranges::max_element(candidates, {}, rank);
        const auto taken = rank(*best);
        const Event& event = found.emplace_back(std::move(*best));
        candidates.erase(best);
        std::erase_if(candidates, [&](const Event& other) {
            if (event.core_kind != CoreKind::any)
                return other.core_kind == event.core_kind || other.core_kind == CoreKind::any;
            return other.unit == event.unit || !event.summary.empty() || rank(other) != taken;
        });
    }
    return found;
}

std::vector<Event> EventTable::all() const {
    std::vector<Event> events;
    for (const std::string_view text : {text_, rare_text_}) read(text, false, events);
    return events;
}

std::vector<Event> EventTable::rules() const { return with_key(rule_key); }

std::vector<Event> libpfm_units(const Family& family) {
    std::vector<Event> units;
    for (std::string_view row : lines(embedded_events("libpfm"))) {
        const std::string_view families = take(row, ' '), unit = take(row, ' ');
        for_each_listed_kind(families, family.name, [&](CoreKind kind) {
            units.push_back({.summary = std::string(row), .unit = std::string(unit), .core_kind = kind});
        });
    }
    return units;
}

EventTable built_in_events(const Family& family) {
    return {embedded_events("common"), family.name, Event::Source::built_in, embedded_events("others")};
}

std::string imported_path(const Node& node, Audience audience) {
    const std::string folder = audience == Audience::system ? PMUGATE_SYSCONFDIR : user_data_folder();
    if (folder.empty()) return {};
    const std::string model =
        node.family->models.empty() ? fmt::format("-{:x}-{:x}", node.identity.family, node.identity.model) : "";
    return fmt::format("{}/pmugate/events/{}{}.table", folder, node.family->name, model);
}

TableFile::TableFile(const std::string& path, const Family& family) : table_({}, family.name, Event::Source::imported) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    // A service may run with a HOME that it cannot enter.
    if (!file && ::access(path.c_str(), F_OK) != 0) return;
    struct stat status {};
    if (!file || ::fstat(file.get(), &status) != 0) throw_errno("cannot read " + path);
    const auto size = static_cast<std::size_t>(status.st_size);
    std::string_view text;
    if (S_ISREG(status.st_mode) && size > 0) {
        void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
        if (start == MAP_FAILED) throw_errno("cannot map " + path);
        mapping_.reset(start, [size](void* mapped) { ::munmap(mapped, size); });
        text = {static_cast<const char*>(start), size};
    }
    if (!text.starts_with(table_header) || !text.ends_with('\n'))
        throw Error(EBADMSG, "{} is damaged or from another version; delete it and run `pmugate events import` again",
                    path);
    table_ = {text.substr(table_header.size()), family.name, Event::Source::imported};
}

std::string table_text(std::span<const Event> events, std::string_view family) {
    std::vector<std::string> records;
    for (const Event& event : events) {
        const std::string key = event_key(event.name), vendor_key = event_key(event.vendor_name);
        records.push_back(key + " " + record_of(event, family));
        if (!vendor_key.empty() && vendor_key != key) records.push_back(vendor_key + " " + record_of(event, family));
    }
    std::ranges::sort(records);
    std::string text;
    for (const std::string& record : records) text += record;
    return text;
}

void write_table_file(const std::string& path, std::span<const Event> events, const Family& family) {
    replace_file(path, std::string(table_header) + table_text(events, family.name));
}

}  // namespace pmugate::events
