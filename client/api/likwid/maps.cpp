// LIKWID's maps, as views of the CPU description and the event catalogue.
#include <likwid.h>

#include <map>
#include <tuple>

#include "client/api/likwid/library.hpp"
#include "client/events/counters.hpp"
#include "client/events/encoder.hpp"
#include "client/events/event_catalog.hpp"

RegisterMap* counter_map = nullptr;
BoxMap* box_map = nullptr;
PerfmonEvent* eventHash = nullptr;
PciDevice* pci_devices = nullptr;
int perfmon_numCounters = 0;
int perfmon_numArchEvents = 0;
char* eventOptionTypeName[NUM_EVENT_OPTIONS] = {};

using namespace pmugate;
using namespace pmugate::api;

namespace {

static_assert(static_cast<int>(Option::in_transaction_aborted) == EVENT_OPTION_IN_TRANS_ABORT);

/// The storage behind the global maps. Each list for C ends in a zeroed entry.
struct MapViews {
    std::vector<RegisterMap> counters;
    std::vector<BoxMap> boxes;
    std::vector<PerfmonEvent> events;
    std::vector<PciDevice> devices;

    const Family* family = nullptr;
    std::vector<events::NamedCounter> named;  ///< what each entry of `counters` was made from
    std::vector<events::Event> listed;        ///< what each entry of `events` was made from
};

// Fills eventOptionTypeName. The names are literals, so they end in a zero.
[[gnu::constructor]] void name_options() {
    for (std::size_t n = 0; n < NUM_EVENT_OPTIONS; ++n)
        eventOptionTypeName[n] = const_cast<char*>(events::option_names()[n].title.data());
}

std::uint32_t address_or_zero(std::uint32_t address) { return address == no_register ? 0 : address; }

std::uint64_t mask_of(Option option) { return OPTIONS_TYPE_MASK(static_cast<int>(option)); }

void add_box(MapViews& views, const events::NamedCounter& first) {
    const Unit& unit = views.family->units[first.unit];
    PciDeviceIndex device = MSR_DEV;
    if (unit.space == Space::pci || unit.space == Space::mmio) {
        device = static_cast<PciDeviceIndex>(views.devices.size());
        const std::string_view pattern = unit.counters[first.counter].name;
        const auto box = pattern.find('#');
        const auto name =
            box == std::string_view::npos ? first.name : fmt::format("{}{}", pattern.substr(0, box), first.box);
        views.devices.push_back({first.unit + 1, interned(""), interned(unit.name), interned(name)});
    }
    const auto filter = [&](std::size_t n) {
        return n < unit.filters.size() ? address_or_zero(unit.filters[n].address) : 0;
    };
    views.boxes.push_back({
        .ctrlRegister = address_or_zero(unit.box_control != no_register ? unit.box_control : unit.global_control),
        .isPci = unit.space == Space::pci,
        .device = device,
        .regWidth = unit.width,
        .filterRegister1 = filter(0),
        .filterRegister2 = filter(1),
    });
}

void add_counters(MapViews& views) {
    views.devices.push_back({0, interned(""), interned("msr"), interned("MSR"), 0, 1});
    const events::NamedCounter* previous = nullptr;
    for (const events::NamedCounter& named : views.named) {
        if (previous == nullptr || previous->unit != named.unit || previous->box != named.box) add_box(views, named);
        previous = &named;
        const Unit& unit = views.family->units[named.unit];
        const Counter& counter = unit.counters[named.counter];
        RegisterMap& entry = views.counters.emplace_back(RegisterMap{
            .key = interned(named.name),
            .index = static_cast<RegisterIndex>(views.counters.size()),
            .type = static_cast<RegisterType>(views.boxes.size() - 1),
            .configRegister = address_or_zero(counter.control),
            .counterRegister = address_or_zero(counter.count),
            .counterRegister2 = unit.space == Space::pci ? counter.count + 4 : 0,
            .device = views.boxes.back().device,
        });
        for (const Option option : events::permitted_options(unit)) entry.optionMask |= mask_of(option);
    }
}

/// Gives each event the list of counters that can count it. It names only those that the map still has.
void set_limits(MapViews& views) {
    std::vector<std::vector<std::size_t>> by_unit(views.family->units.size());
    for (std::size_t n = 0; n < views.named.size(); ++n)
        if (views.counters[n].type != NOTYPE) by_unit[views.named[n].unit].push_back(n);
    // Thousands of events share a few lists, and a list can name hundreds of counters.
    std::map<std::tuple<std::string_view, CoreKind, std::string_view>, char*> limits;
    for (std::size_t e = 0; e < views.listed.size(); ++e) {
        const events::Event& event = views.listed[e];
        char*& known = limits[{event.unit, event.core_kind, event.counter}];
        if (known == nullptr) {
            std::string limit;
            for (std::size_t u = 0; u < by_unit.size(); ++u) {
                const std::uint32_t fitting = events::counters_naming(event, views.family->units[u]);
                for (const std::size_t n : by_unit[u])
                    if ((fitting >> views.named[n].counter & 1) != 0) limit.append("|").append(views.named[n].name);
            }
            known = interned(std::string_view(limit).substr(limit.empty() ? 0 : 1));
        }
        views.events[e].limit = known;
    }
}

void add_events(MapViews& views) {
    views.events.reserve(views.listed.size() + 1);
    for (const events::Event& event : views.listed) {
        PerfmonEvent& entry = views.events.emplace_back(
            PerfmonEvent{.name = interned(event.name), .eventId = event.code, .umask = event.umask});
        entry.cfgBits = event.bits;
        for (const events::Setting& setting : event.settings) {
            const std::uint64_t mask = mask_of(setting.option);
            if ((mask & ~entry.optionMask) == 0) continue;
            entry.optionMask |= mask;
            entry.options[entry.numberOfOptions++] = {static_cast<EventOptionType>(setting.option), setting.value};
            if (setting.option == Option::threshold) entry.cmask = setting.value;
        }
    }
    set_limits(views);
}

template <typename Entry>
Entry* terminated(std::vector<Entry>& entries) {
    entries.emplace_back();
    return entries.data();
}

}  // namespace

int pmugate::api::init_maps() {
    return status([] {
        const Node described = described_node(*current_node().family);
        MapViews fresh{.family = described.family,
                       .named = events::node_counters(described),
                       .listed = events::EventCatalog(described).list()};
        add_counters(fresh);
        add_events(fresh);
        perfmon_numCounters = static_cast<int>(fresh.counters.size());
        perfmon_numArchEvents = static_cast<int>(fresh.events.size());
        counter_map = terminated(fresh.counters);
        box_map = terminated(fresh.boxes);
        eventHash = terminated(fresh.events);
        pci_devices = terminated(fresh.devices);
        lasting<MapViews>() = std::move(fresh);
    });
}

void perfmon_check_counter_map(int cpu) {
    status([&] {
        MapViews& views = lasting<MapViews>();
        const auto backend = shared_backend();
        const Node& node = backend->node();
        if (views.family != node.family)
            throw Error(EINVAL, "there are no maps to check; call perfmon_init_maps first");
        node.cpu(cpu);
        for (std::size_t n = 0; n < views.named.size(); ++n) {
            RegisterMap& entry = views.counters[n];
            const auto found = events::find_counter(views.named[n].name, node);
            if (found && found->present)
                views.devices[static_cast<std::size_t>(entry.device)].online = 1;
            else
                entry.type = NOTYPE;
        }
        set_limits(views);
    });
}
