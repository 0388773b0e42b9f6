#include <bit>
#include <random>
#include <set>

#include "client/events/counters.hpp"
#include "client/events/encoder.hpp"
#include "client/events/event_catalog.hpp"
#include "client/events/resolver.hpp"
#include "common/base/error.hpp"
#include "common/model/request_check.hpp"
#include "tests/unit/events/support.hpp"

namespace pmugate {
namespace {

/// By trying every arrangement.
bool can_seat(std::span<const EventEncoding> choices, std::uint32_t free) {
    if (choices.empty()) return true;
    const EventEncoding& first = choices.front();
    for (unsigned n = 0; n < 8; n += first.paired ? 2 : 1) {
        const std::uint32_t needed = (first.paired ? 3U : 1U) << n;
        if ((first.counters >> n & 1) != 0 && (free & needed) == needed && can_seat(choices.subspan(1), free & ~needed))
            return true;
    }
    return false;
}

std::vector<events::Event> common_events(const Node& node) {
    auto events = events::EventCatalog(node).list(events::EventCatalog::Extent::built_in);
    std::erase_if(events, [](const events::Event& event) { return event.summary.empty(); });
    return events;
}

}  // namespace

TEST_CASE("every built-in event is found by its name, and passes the daemon's check") {
    for (const Family* family : families()) {
        const Node node = described_node(*family);
        events::EventCatalog catalog(node);
        const auto events = catalog.list(events::EventCatalog::Extent::built_in);
        CHECK(events.size() >= 7);
        std::set<std::tuple<std::string, std::string, CoreKind>> seen;
        for (const events::Event& event : events) try {
                // Gracemont's two events for streaming writes set response bits that Linux, too, takes for reserved.
                if (event.placeholder ||
                    (family->name == "adl" && event.name.find("L_STREAMING_WR") != std::string::npos))
                    continue;
                if (!seen.emplace(event.name, event.unit, event.core_kind).second)
                    throw Error(EEXIST, "it is listed twice");
                const EventRequest request = events::encode_event(catalog.find(event.name, event.unit), {}, 0, node);
                check_request({.events = {request}, .cpus = {node.cpus.front().id}}, node);
                const EventEncoding listed = events::encode_event({&event, 1}, {}, 0, node).front();
                if (std::ranges::count(request, listed) == 0) throw Error(EINVAL, "its name finds another event");
            } catch (const Error& cause) {
                FAIL_CHECK(family->name << " " << event.name << ": " << cause.what());
            }
    }
}

TEST_CASE("a common event needs no counter, under either of its names") {
    for (const Family* family : families()) {
        const Node node = described_node(*family);
        events::Resolver resolver(node);
        const auto request_of = [&](std::string_view name) {
            return events::encode_event(resolver.resolve({.event = name}, {}).variants, {}, 0, node);
        };
        for (const events::Event& event : common_events(node)) {
            INFO(family->name << " " << event.name);
            const EventEncoding listed = events::encode_event({&event, 1}, {}, 0, node).front();
            CHECK(std::ranges::count(request_of(event.name), listed) == 1);
            if (!event.vendor_name.empty()) CHECK(std::ranges::count(request_of(event.vendor_name), listed) == 1);
        }
    }
}

TEST_CASE("every counter of every family is found by its name") {
    for (const Family* family : families()) {
        const Node node = described_node(*family);
        std::set<std::string> names;
        for (const events::NamedCounter& counter : events::node_counters(node)) {
            const auto found = events::find_counter(counter.name, node);
            INFO(family->name << " " << counter.name);
            REQUIRE(found);
            CHECK(std::tie(found->unit, found->box, found->counter, found->present) ==
                  std::tie(counter.unit, counter.box, counter.counter, counter.present));
            CHECK(names.insert(counter.name).second);
        }
        CHECK(names.contains("SW7"));
    }
}

TEST_CASE("counters that are left out are assigned") {
    Node node = node_of("clx");
    CHECK(counter_names(events::encode_events("L1D_REPLACEMENT,L2_RQSTS_MISS:PMC0,TEMP_CORE,INSTR_RETIRED_ANY,r01",
                                              node)) == "PMC1 PMC0 TMP0 FIXC0 PMC2");
    CHECK(counter_names(events::encode_events("INSTR_RETIRED_ANY,INSTR_RETIRED_ANY:KERNEL", node)) == "FIXC0 PMC0");

    presence_of(node, "imc").boxes = {0, 3};
    const auto columns = events::encode_events("CAS_COUNT_RD,CAS_COUNT_WR,CAS_COUNT_ALL:MBOX3C0", node);
    CHECK(counter_names(columns) == "MBOX0C0 MBOX3C1 MBOX0C1 MBOX3C2 MBOX3C0");
    CHECK(columns.at(1).request.at(0).box == 3);
}

TEST_CASE("an event is refused only if no placement has room for it") {
    const auto [family, counters] = GENERATE(table<const char*, std::uint32_t>(
        {{"hsx", 0x0F}, {"hsx", 0xFF}, {"icx", 0xFF}, {"spr", 0xFF}, {"zen3", 0x3F}, {"zen5", 0x3F}}));
    Node node = node_of(family);
    presence_of(node, "core").counters = counters;
    std::vector<std::pair<std::string, EventEncoding>> pool;
    for (const events::Event& event : common_events(node)) {
        if (event.unit != "core" || event.second || event.placeholder) continue;
        const EventEncoding choice = counted(event.name, node).request.at(0);
        // The awkward ones come up more often.
        pool.insert(pool.end(), choice.paired || std::popcount(choice.counters) == 1 ? 8 : 1, {event.name, choice});
    }
    std::mt19937 random(counters);
    std::size_t refusals = 0;
    for (int round = 0; round < 150; ++round) {
        std::string text;
        std::vector<EventEncoding> wanted;
        while (wanted.size() < static_cast<std::size_t>(std::popcount(counters))) {
            const auto& pick = pool[random() % pool.size()];
            if (std::ranges::count(wanted, pick.second) != 0) continue;
            text += pick.first + ",";
            wanted.push_back(pick.second);
        }
        const auto columns = events::encode_events(text, node);
        std::vector<EventEncoding> seated;
        std::set<std::string> names;
        for (std::size_t n = 0; n < wanted.size(); ++n) {
            seated.push_back(wanted[n]);
            const bool fits = can_seat(seated, counters);
            INFO(family << " " << text << " event " << n);
            REQUIRE(columns.at(n).problem.empty() == fits);
            if (fits) REQUIRE(names.insert(columns[n].counter).second);
            if (!fits) seated.pop_back();
            refusals += fits ? 0 : 1;
        }
    }
    CHECK(refusals > 0);
}

TEST_CASE("a table finds each of its events, and no other") {
    std::mt19937 random(1);
    for (std::size_t size = 0; size < 40; ++size) {
        std::set<std::string> names, others;
        while (names.size() + others.size() < size + 5) {
            std::string name(2 + random() % 4, 'A');
            for (char& letter : name) letter = "AZ_0"[random() % 4];
            if (!names.contains(name)) (names.size() < size ? names : others).insert(name);
        }
        std::vector<events::Event> events;
        events.reserve(size);
        for (const std::string& name : names)
            events.push_back({.name = name, .summary = "a; b", .unit = "core", .code = random(), .filters = {0, {}}});
        const std::string text = events::table_text(events, "clx");
        const events::EventTable table(text, "clx", events::Event::Source::imported);
        for (const events::Event& event : events) {
            const auto found = table.find(event.name);
            REQUIRE(found.size() == 1);
            CHECK(std::tie(found[0].code, found[0].summary, found[0].filters) ==
                  std::tie(event.code, event.summary, event.filters));
        }
        for (const std::string& name : others) CHECK(table.find(name).empty());
        CHECK(table.all().size() == size);
        CHECK(events::EventTable(text, "cl", events::Event::Source::imported).all().empty());
    }
}

}  // namespace pmugate
