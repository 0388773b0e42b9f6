// Keeps the support table of docs/cpus.md in step with the descriptions.
#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdlib>

#include "client/base/write_file.hpp"
#include "client/events/event_catalog.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/model/node.hpp"
#include "maps/probe_spec.hpp"

namespace pmugate::test {
namespace {

/// The units whose counters tests/mocknode/model.c models.
bool on_mock_node(const Family& family, const Unit& unit) {
    const auto modelled = split(family.name == "clx"    ? "core fixed clock thermal rapl imc pcu"
                                : family.name == "zen3" ? "core fixed l3 df rapl_core rapl"
                                                        : "",
                                ' ');
    return std::ranges::find(modelled, unit.name) != modelled.end();
}

std::string counters_text(const Unit& unit) {
    const std::string first = counter_name(unit.counters.front(), 0),
                      last = counter_name(unit.counters.back(), unit.boxes - 1U);
    if (unit.boxes > 1 || (unit.counters.size() > 3 && unit.reading != Reading::gauge))
        return fmt::format("{} to {}", first, last);
    std::string names;
    for (const Counter& counter : unit.counters) names += (names.empty() ? "" : ", ") + counter_name(counter, 0);
    return names;
}

/// tests/e2e/test_events_names.py compares every event of the vendor's lists, which are at hand for all but `cwf`.
bool has_vendor_data(const Family& family, const Unit& unit, const std::vector<events::Event>& events) {
    const auto compared = [&](const events::Event& event) {
        return event.belongs_to(unit) && !event.vendor_name.empty();
    };
    return !family.models.empty() && family.name != "cwf" && std::ranges::any_of(events, compared);
}

std::string unit_row(const Family& family, const Unit& unit, const std::vector<events::Event>& events) {
    const auto kind = unit.core_kind == CoreKind::any ? "" : fmt::format(" ({}s)", names_of(unit.core_kind).label);
    constexpr std::array scopes{"thread", "core", "L3", "socket"};
    constexpr std::array spaces{"MSR", "PCI", "memory"};
    return fmt::format("| `{}`{} | {} | {} | {} | {} | simulator{}{} |\n", unit.name, kind, counters_text(unit),
                       scopes.at(static_cast<std::size_t>(unit.scope)), spaces.at(static_cast<std::size_t>(unit.space)),
                       unit.probe->confirmed_by, on_mock_node(family, unit) ? ", mock node" : "",
                       has_vendor_data(family, unit, events) ? ", vendor data" : "");
}

std::string models_text(const Family& family) {
    std::string text;
    for (const ModelRange& range : family.models) {
        text += text.empty() ? fmt::format("Family {:#x}, model ", range.family) : ", ";
        text += fmt::format("{:#x}", range.first_model);
        if (range.last_model != range.first_model) text += fmt::format(" to {:#x}", range.last_model);
        if (range.last_stepping - range.first_stepping != 15)
            text += fmt::format(", stepping {} to {}", range.first_stepping, range.last_stepping);
    }
    return text.empty() ? "Any other model" : text;
}

std::string support_tables() {
    std::string text;
    for (const Family* family : families()) {
        if (family->vendor == Vendor::other) continue;
        text += fmt::format("\n### {}: `{}`\n\n{}. Not yet run on real counters.\n\n", family->title, family->name,
                            models_text(*family));
        text += "| Unit | Counters | Scope | Access | Addresses from | Checked with |\n|---|---|---|---|---|---|\n";
        const Node node = described_node(*family);
        const auto events = events::EventCatalog(node).list(events::EventCatalog::Extent::built_in);
        for (const Unit& unit : family->units)
            if (unit.space != Space::software) text += unit_row(*family, unit, events);
    }
    return text;
}

TEST_CASE("the manual's support table is current") {
    const std::string path = PMUGATE_SOURCE_DIR "/docs/cpus.md",
                      marker = "<!-- The rest is generated from maps/cpus. -->\n";
    const std::string manual = read_file(path, 1 << 20);
    REQUIRE(manual.find(marker) != std::string::npos);
    const std::string current = manual.substr(0, manual.find(marker)) + marker + support_tables();
    if (std::getenv("PMUGATE_UPDATE_DOCS") != nullptr) replace_file(path, current);
    INFO("run this test with PMUGATE_UPDATE_DOCS=1 to rewrite " << path);
    CHECK((read_file(path, 1 << 20) == current));
}

}  // namespace
}  // namespace pmugate::test
