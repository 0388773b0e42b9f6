#include "client/events/resolver.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "client/base/suggestion.hpp"
#include "client/events/encoder.hpp"
#include "common/base/error.hpp"

namespace pmugate::events {
namespace {

bool is_generic(std::string_view name) { return event_key(name) == "GENERIC_EVENT"; }

/// Parses perf's raw form, rNNNN. The code must hold a digit, so that a word such as READ is not taken for one.
std::optional<std::uint64_t> raw_control(std::string_view name) {
    const bool raw = (name.starts_with('r') || name.starts_with('R')) && name.find_first_of("0123456789") != name.npos;
    return raw ? parse_hex(name.substr(1)) : std::nullopt;
}

std::optional<std::uint64_t> take_setting(std::vector<Setting>& settings, Option option) {
    const auto found = std::ranges::find(settings, option, &Setting::option);
    if (found == settings.end()) return std::nullopt;
    const std::uint64_t value = found->value;
    settings.erase(found);
    return value;
}

std::vector<Setting> parse_settings(std::span<const std::string_view> options) {
    std::vector<Setting> settings;
    for (const std::string_view text : options) {
        const Setting setting = parse_setting(text);
        const auto earlier = std::ranges::find(settings, setting.option, &Setting::option);
        if (earlier == settings.end())
            settings.push_back(setting);
        else if (earlier->value != setting.value)
            throw Error(EINVAL, "option {} is given two values; keep one", name_of(setting.option).name);
    }
    return settings;
}

/// Whether the program has loaded our stand-in for libpfm, and has called `pfm_force_pmu(PFMLIB_GENERIC_PMU)` there.
/// That limits the whole process to architectural events.
bool generic_pmu_in_use() {
    // Finds the library by its path, because the program may have loaded it with RTLD_LOCAL.
    const char* path = nullptr;
    ::dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t, void* found) {
            if (std::string_view(object->dlpi_name).find("/libpmugate-pfm.so") == std::string_view::npos) return 0;
            *static_cast<const char**>(found) = object->dlpi_name;
            return 1;
        },
        static_cast<void*>(&path));
    void* library = path != nullptr ? ::dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library == nullptr) return false;
    // The stand-in's header clashes with libpfm4's, so it is not included. Success and the generic PMU type are both 0.
    const auto get_type = reinterpret_cast<int (*)(int*)>(::dlsym(library, "pfm_get_pmu_type"));
    int type = 0;
    const bool generic = get_type != nullptr && get_type(&type) == 0 && type == 0;
    ::dlclose(library);
    return generic;
}

/// Throws unless the vendor's generic family has an event that counts the same, whatever its name.
void require_architectural(const Event& event, const Family& family) {
    const auto counts_the_same = [&](const Event& known) {
        if (known.general && event.unit == core_unit) return known.general == (event.umask << 8U | event.code);
        return known.unit == event.unit && known.counter == event.counter &&
               (!known.counter.empty() || (known.code == event.code && known.umask == event.umask));
    };
    const CpuIdentity unknown_model{.vendor = family.vendor};
    const Family& generic = family_of(unknown_model);
    if (std::ranges::count(generic.units, event.unit, &Unit::name) == 0 ||
        std::ranges::none_of(built_in_events(generic).all(), counts_the_same))
        throw Error(ENOTSUP,
                    "it is no architectural event, and the program has chosen the generic PMU (pfm_force_pmu)");
}

/// Throws if a name stands for an event of several units, as those of the mesh do in caching agents and M2M boxes.
void require_one_unit(std::span<const Event> variants, const Family& family) {
    if (variants.size() < 2 || variants.front().core_kind != CoreKind::any) return;
    std::string choices;
    for (const Event& event : variants)
        choices += fmt::format("{}{}*{}{}", choices.empty() ? "" : "; ", counter_prefix(event, family),
                               event.vendor_name.empty() ? "" : " or ", event.vendor_name);
    throw Error(EINVAL, "several units have an event of that name; give a counter, or the vendor's name ({})", choices);
}

/// Gives an event the threshold 1 if the user asks for edges and nobody has set one, as LIKWID does. An edge is a
/// change in the comparison with the threshold, which 0 switches off.
void add_threshold_for_edges(Event& event, std::span<const Setting> given, const Family& family) {
    const auto edge = std::ranges::find(given, Option::edge, &Setting::option);
    const auto unit = std::ranges::find_if(family.units, [&](const Unit& each) { return event.belongs_to(each); });
    if (edge == given.end() || edge->value == 0 || unit == family.units.end()) return;
    const auto field = std::ranges::find(unit->options, Option::threshold, &OptionField::option);
    // A threshold that the user gives overrides this one.
    if (field != unit->options.end() && (event.bits & field->bits) == 0 &&
        std::ranges::count(event.settings, Option::threshold, &Setting::option) == 0)
        event.settings.push_back({Option::threshold, 1});
}

}  // namespace

Resolver::Resolver(const Node& node) : node_(node), catalog_(node), architectural_only_(generic_pmu_in_use()) {}

bool Resolver::knows(std::string_view event) {
    return is_generic(event) || raw_control(event) || !catalog_.find(event).empty();
}

NamedCounter Resolver::counter(std::string_view name) {
    if (auto found = find_counter(name, node_)) return std::move(*found);
    std::vector<std::string> names;
    if (suggestions_left_-- > 0) {
        for (NamedCounter& each : node_counters(node_)) names.push_back(std::move(each.name));
        for (const OptionName& option : option_names().subspan(1)) names.emplace_back(option.name);
    }
    const std::string near = suggestion(name, names);
    throw Error(EINVAL, "{} has no counter or option {}{}", node_.family->title, name,
                near.empty() ? "; leave the counter out to have one assigned" : near);
}

ResolvedEvent Resolver::resolve(const EventWords& words, const std::optional<NamedCounter>& counter) {
    ResolvedEvent request = is_generic(words.event) || raw_control(words.event)
                                ? by_number(words, counter, parse_settings(words.options))
                                : ResolvedEvent{by_name(words.event, counter), parse_settings(words.options)};
    for (Event& event : request.variants) {
        if (architectural_only_) require_architectural(event, *node_.family);
        add_threshold_for_edges(event, request.settings, *node_.family);
    }
    return request;
}

std::vector<Event> Resolver::look_up(std::string_view name, const std::optional<NamedCounter>& counter) {
    std::pair key{std::string(name), counter ? counter->unit : -1};
    if (const auto known = found_.find(key); known != found_.end()) return known->second;
    // Units may share a name, as DDR and HBM channels do CAS_COUNT_RD.
    std::vector<Event> variants = catalog_.find(name, counter ? node_.family->units[counter->unit].name : "");
    if (counter && (variants.empty() || variants.front().unit != node_.family->units[counter->unit].name))
        if (auto own = by_uncore_name(name, node_.family->units[counter->unit]); !own.empty())
            variants = std::move(own);
    if (counter && node_.units[counter->unit].boxes.size() > 1) found_.emplace(std::move(key), variants);
    return variants;
}

std::vector<Event> Resolver::by_name(std::string_view name, const std::optional<NamedCounter>& counter) {
    std::vector<Event> variants = look_up(name, counter);
    if (variants.empty()) {
        std::vector<std::string> names;
        if (suggestions_left_-- > 0) names = catalog_.names_spelt_as(name);
        const std::string near = suggestion(name, names);
        throw Error(ENOENT, "{} has no event {}{}", node_.family->title, name,
                    near.empty() ? "; `pmugate events` lists the events, and can import the vendor's" : near);
    }
    if (!counter) {
        require_one_unit(variants, *node_.family);
        return variants;
    }
    const Unit& unit = node_.family->units[counter->unit];
    for (Event& event : variants)
        if (event.general && unit.name == core_unit) event = on_general_counter(event);
    const Event& event = variants.front();
    const std::uint16_t box = event.box.value_or(counter->box);
    if (event.unit == unit.name && box == counter->box &&
        (event.counter.empty() || event.counter == unit.counters[counter->counter].name))
        return variants;
    const std::string prefix = counter_prefix(event, *node_.family);
    if (prefix.empty()) return variants;
    throw Error(EINVAL, "{} cannot count it; use {}{}, or leave the counter out", counter->name,
                event.counter.empty() ? "one of the counters " : "",
                event.counter.empty() ? prefix + "*" : counter_name({event.counter}, box));
}

// Finds an imported event, or one of libpfm4, by Intel's name less the unit's prefix: ACT_COUNT_WR for
// UNC_M_ACT_COUNT.WR.
std::vector<Event> Resolver::by_uncore_name(std::string_view name, const Unit& unit) {
    constexpr std::pair<std::string_view, std::string_view> prefixes[] = {
        {"imc", "M"},   {"hbm", "MCHBM"}, {"cha", "CHA"}, {"cha", "C"},  {"ha", "H"},    {"sbox", "S"},
        {"upi", "UPI"}, {"upi", "Q"},     {"pcu", "P"},   {"ubox", "U"}, {"m2m", "M2M"}, {"m2m", "B2CMI"}};
    for (const auto& [unit_name, prefix] : prefixes)
        if (unit_name == unit.name)
            if (auto found = catalog_.find(fmt::format("UNC_{}_{}", prefix, name)); !found.empty()) return found;
    return {};
}

ResolvedEvent Resolver::by_number(const EventWords& words, const std::optional<NamedCounter>& counter,
                                  const std::vector<Setting>& settings) {
    const std::string_view unit_name = counter ? node_.family->units[counter->unit].name : core_unit;
    const auto control = raw_control(words.event);
    ResolvedEvent request;
    for (const Unit& unit : node_.family->units) {
        if (unit.name != unit_name) continue;
        Event event{.name = std::string(words.event), .source = Event::Source::raw, .unit = std::string(unit.name)};
        event.core_kind = unit.core_kind;
        request.settings = settings;
        if (counter && unit.control.event == 0) {
            if (control) throw Error(EINVAL, "{} takes no event code; use a programmable counter", counter->name);
            event.counter = node_.family->units[counter->unit].counters[counter->counter].name;
        } else if (control) {
            decode_control(*control, unit, event);
        } else {
            const auto code = take_setting(request.settings, Option::config);
            if (!code) throw Error(EINVAL, "it needs an event code, as in GENERIC_EVENT:PMC0:CONFIG=0xC4:UMASK=0x1");
            event.code = *code;
            event.umask = take_setting(request.settings, Option::umask).value_or(0);
        }
        catalog_.apply_rules(event);
        request.variants.push_back(std::move(event));
    }
    if (request.variants.empty()) throw Error(ENODEV, "pmugate knows no hardware counters on this CPU");
    return request;
}

}  // namespace pmugate::events
