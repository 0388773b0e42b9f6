#include "client/events/encoder.hpp"

#include <algorithm>
#include <utility>

#include "client/events/counters.hpp"
#include "common/base/bit_fields.hpp"
#include "common/base/error.hpp"

namespace pmugate::events {
namespace {

/// The code of AMD's FLOP event. It needs a pair of counters, as it can rise by more in a cycle than one counter takes.
constexpr std::uint64_t paired_code = 0x003;

std::uint64_t writable_bits(const Unit& unit) { return unit.control.allowed | unit.control.kernel; }

bool is_permitted(const OptionField& field, const Unit& unit) {
    const std::uint64_t mask =
        field.filter < 0 ? writable_bits(unit) : unit.filters[static_cast<std::size_t>(field.filter)].mask;
    return (field.bits & mask) != 0 && (field.enables & ~writable_bits(unit)) == 0;
}

std::uint64_t checked_field(std::string_view what, std::uint64_t value, std::uint64_t field, const Unit& unit) {
    if (!fits_field(value, field))
        throw Error(ERANGE, "{} {:#x} is too large: the {} counters take at most {:#x}", what, value, unit.name,
                    from_field(field, field));
    return to_field(value, field);
}

bool is_offcore_only(const OptionField& field, const Unit& unit) { return field.filter >= 0 && unit.name == core_unit; }

const OptionField& field_of(Option option, const Event& event, const Unit& unit) {
    const auto field = std::ranges::find(unit.options, option, &OptionField::option);
    const std::string_view name = name_of(option).name;
    if (field != unit.options.end()) {
        if (is_permitted(*field, unit)) return *field;
        throw Error(EPERM, "option {} is never allowed{}; leave it out", name,
                    option == Option::anythread ? " on this CPU, only on Intel's cores from Haswell to Cascade Lake"
                                                : ", as it can single out another user's work");
    }
    if (option == Option::config || option == Option::umask)
        throw Error(EINVAL, "option {} is only for GENERIC_EVENT on a programmable counter", name);
    throw Error(EINVAL, "the {} counters of this CPU have no option {}; they take {}", unit.name, name,
                option_list(unit, event.second.has_value()));
}

void apply_setting(const Setting& setting, const Event& event, const Unit& unit, EventEncoding& encoding) {
    const OptionField& field = field_of(setting.option, event, unit);
    const std::string_view name = name_of(setting.option).name;
    std::uint64_t* target = &encoding.control;
    if (field.filter >= 0) {
        if (is_offcore_only(field, unit) && !event.second)
            throw Error(EINVAL, "option {} is only for offcore events, such as OFFCORE_RESPONSE_0_OPTIONS", name);
        const auto index = static_cast<std::size_t>(field.filter);
        auto& filter = encoding.filters.at(index);
        target = &filter.emplace(filter.value_or(unit.filters[index].preset));
    }
    *target = (*target & ~(field.bits | field.clears)) | checked_field(name, setting.value, field.bits, unit);
    encoding.control |= field.enables;
    if (setting.value != 0) encoding.counters &= field.counters;
}

void check_write_masks(const EventEncoding& encoding, const Unit& unit) {
    if (const std::uint64_t excess = encoding.control & ~writable_bits(unit); excess != 0)
        throw Error(EPERM, "it sets the bits {:#x}, which the {} counters never allow", excess, unit.name);
    for (std::size_t n = 0; n < max_filters; ++n) {
        const auto& filter = encoding.filters.at(n);
        if (!filter) continue;
        if (n >= unit.filters.size())
            throw Error(ENOTSUP, "it needs a filter register that pmugate does not know on this CPU");
        if (const std::uint64_t excess = *filter & ~unit.filters[n].mask; excess != 0)
            throw Error(EPERM, "it sets the bits {:#x} of a filter, which are reserved or never allowed", excess);
    }
}

EventEncoding encode_for_unit(const Event& event, std::span<const Setting> settings, const Unit& unit,
                              std::uint32_t counters) {
    if (!event.needs.empty())
        throw Error(ENOTSUP, "it needs the register {}, which pmugate does not lend", event.needs);
    if (unit.name == core_unit && event.filters[0] && !event.second)
        throw Error(ENOTSUP, "it needs a further register, which pmugate does not lend on this CPU");
    const ControlLayout& layout = unit.control;
    EventEncoding encoding{.counters = counters & event.counters.value_or(UINT32_MAX),
                           .control = layout.preset | event.bits,
                           .filters = event.filters,
                           .paired = layout.pair != 0 && event.code == paired_code};
    if (layout.event != 0)
        encoding.control |= checked_field("the event code", event.code, layout.event, unit) |
                            checked_field("the umask", event.umask, layout.umask, unit);
    for (const auto list : {std::span<const Setting>(event.settings), settings})
        for (const Setting& setting : list) apply_setting(setting, event, unit, encoding);
    check_write_masks(encoding, unit);
    if (encoding.counters == 0)
        throw Error(ENODEV, "this node has none of the {} counters that can count it", unit.name);
    // Without an enable bit, a control of 0 is a counter that stands still.
    if (layout.running != 0 && (encoding.control & layout.running) == 0)
        throw Error(EINVAL, "the {} counters of this CPU do not count with a code and umask of 0", unit.name);
    return encoding;
}

/// Returns the encoding of an offcore event that takes its response from the second register.
EventEncoding in_second_register(EventEncoding encoding, Event::Selector selector, const Unit& unit) {
    encoding.control = (encoding.control & ~(unit.control.event | unit.control.umask)) | selector;
    encoding.filters = {std::nullopt, encoding.filters[0]};
    return encoding;
}

}  // namespace

EventRequest encode_event(std::span<const Event> variants, std::span<const Setting> settings, std::uint16_t box,
                          const Node& node) {
    EventRequest request;
    std::optional<Error> refusal;
    const auto add = [&](const Event& event) {
        for (std::uint16_t index = 0; std::cmp_less(index, node.units.size()); ++index) {
            const Unit& unit = node.family->units[index];
            const std::uint32_t named = counters_naming(event, unit), present = named & node.units[index].counters;
            if (named != 0 && present == 0 && !refusal)
                refusal = Error(ENODEV, "{}", absence_of(index, event.counter, node));
            if (present == 0) continue;
            try {
                request.push_back(encode_for_unit(event, settings, unit, present));
            } catch (const Error& cause) {
                // Another kind of core may still count it.
                if (unit.name != core_unit || unit.core_kind == CoreKind::any) throw;
                refusal = cause;
                continue;
            }
            request.back().unit = index;
            request.back().box = box;
            if (event.second) request.push_back(in_second_register(request.back(), *event.second, unit));
        }
    };
    for (const Event& event : variants) add(event);
    for (const Event& event : variants)
        if (event.general) add(on_general_counter(event));
    if (!request.empty()) return request;
    if (refusal) throw Error(*refusal);
    const Event& event = variants.front();
    throw Error(ENODEV, "pmugate does not serve the {} {} of this CPU", event.counter.empty() ? "unit" : "counter",
                event.counter.empty() ? event.unit : event.counter);
}

Event on_general_counter(const Event& event) {
    Event moved = event;
    const Event::Selector selector = std::exchange(moved.general, std::nullopt).value_or(0);
    moved.unit = core_unit;
    moved.counter.clear();
    moved.code = selector & 0xFFU;
    moved.umask = selector >> 8U;
    return moved;
}

void decode_control(std::uint64_t control, const Unit& unit, Event& event) {
    const ControlLayout& layout = unit.control;
    event.code = from_field(control, layout.event);
    event.umask = from_field(control, layout.umask);
    event.bits = control & ~(layout.event | layout.umask | layout.preset);
}

std::vector<Option> permitted_options(const Unit& unit) {
    std::vector<Option> options;
    for (const OptionField& field : unit.options)
        if (is_permitted(field, unit)) options.push_back(field.option);
    return options;
}

std::string option_list(const Unit& unit, bool offcore) {
    std::string list;
    for (const OptionField& field : unit.options)
        if (is_permitted(field, unit) && (offcore || !is_offcore_only(field, unit)))
            list.append(list.empty() ? "" : ", ").append(name_of(field.option).name);
    return list.empty() ? "none" : list;
}

}  // namespace pmugate::events
