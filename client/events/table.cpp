#include "client/events/table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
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

/// Returns the kind of core for which a line's list of families names `family`, or nothing if it does not.
std::optional<CoreKind> listed_kind(std::string_view list, std::string_view family) {
    std::optional<CoreKind> found;
    while (!list.empty()) {
        const std::string_view entry = take(list, ',');
        if (entry == "*") return CoreKind::any;
        if (!entry.starts_with(family)) continue;
        for (const CoreKindNames& each : core_kinds)
            if (entry.substr(family.size()) == each.suffix) found = found ? CoreKind::any : each.kind;
    }
    return found;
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
    else if (name == "on")
        event.counters = table_number<std::uint32_t>(value);
    else if (name == "general")
        event.general = table_number<Event::Selector>(value);
    else if (name == "second")
        event.second = table_number<Event::Selector>(value);
    else if (name == "filter0" || name == "filter1")
        event.filters.at(name == "filter0" ? 0 : 1) = table_number<std::uint64_t>(value);
    else if (name == "bits")
        event.bits = table_number<std::uint64_t>(value);
    else if (name == "last")
        event.last = table_number<std::uint64_t>(value);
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
    for (const Setting& setting : event.settings) add(name_of(setting.option).name, setting.value);
    return text + ";" + event.summary + "\n";
}

constexpr std::string_view table_header = "pmugate events 1\n";

}  // namespace

std::string event_key(std::string_view name) {
    std::string key = upper(name);
    std::ranges::replace_if(
        key, [](char letter) { return letter == '.' || letter == '-'; }, '_');
    return key;
}

std::string_view EventTable::lines_with(std::string_view key) const {
    const auto key_at = [&](std::size_t start) { return text_.substr(start, text_.find(' ', start) - start); };
    const auto next_line = [&](std::size_t at) { return std::min(text_.find('\n', at), text_.size() - 1) + 1; };
    std::size_t first = 0;
    for (std::size_t end = text_.size(); first < end;) {
        const std::size_t middle = first + (end - first) / 2;
        const std::size_t start = text_.substr(0, middle).rfind('\n') + 1;
        if (key_at(start) < key)
            first = next_line(middle);
        else
            end = start;
    }
    std::size_t end = first;
    while (end < text_.size() && key_at(end) == key) end = next_line(end);
    return text_.substr(first, end - first);
}

std::vector<Event> EventTable::read(std::string_view lines, bool aliases) const {
    std::vector<Event> found;
    while (!lines.empty()) {
        std::string_view summary = take(lines, '\n');
        std::string_view words = take(summary, ';');
        const std::string_view key = take(words, ' ');
        const auto kind = listed_kind(take(words, ' '), family_);
        const std::string_view name = take(words, ' ');
        if (!kind || (!aliases && key != event_key(name))) continue;
        Event& event = found.emplace_back();
        event.name = name;
        if (const std::string_view vendor_name = take(words, ' '); vendor_name != "-") event.vendor_name = vendor_name;
        event.summary = summary;
        event.source = source_;
        event.unit = take(words, ' ');
        event.core_kind = *kind;
        event.code = table_number<std::uint64_t>(take(words, ' '));
        event.umask = table_number<std::uint64_t>(take(words, ' '));
        while (!words.empty()) read_attribute_word(take(words, ' '), event);
    }
    return found;
}

std::vector<Event> EventTable::find(std::string_view name) const {
    std::vector<Event> found;
    for (Event& event : read(lines_with(event_key(name)), true)) {
        const auto rival = std::ranges::find(found, event.core_kind, &Event::core_kind);
        if (rival == found.end())
            found.push_back(std::move(event));
        else if (upper(event.vendor_name) == upper(name) && upper(rival->vendor_name) != upper(name))
            *rival = std::move(event);
    }
    return found;
}

std::vector<Event> EventTable::all() const {
    auto events = read(text_, false);
    std::erase_if(events, [](const Event& event) { return event.name == rule_key; });
    return events;
}

std::vector<Event> EventTable::rules() const { return read(lines_with(rule_key), true); }

std::vector<Event> libpfm_units(const Family& family) {
    std::vector<Event> units;
    for (std::string_view row : lines(embedded_events("libpfm")))
        if (const auto kind = listed_kind(take(row, ' '), family.name)) {
            const std::string unit(take(row, ' '));
            units.push_back({.summary = std::string(row), .unit = unit, .core_kind = *kind});
        }
    return units;
}

EventTable built_in_events(const Family& family) {
    return {embedded_events("events"), family.name, Event::Source::built_in};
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
