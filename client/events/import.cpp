#include "client/events/import.hpp"

#include <algorithm>
#include <array>

#include "client/base/escape.hpp"
#include "client/events/encoder.hpp"
#include "client/events/event_catalog.hpp"
#include "client/events/event_string.hpp"
#include "common/base/bit_fields.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::events {
namespace {

struct VendorUnit {
    std::string_view ours, theirs;  ///< the vendors' names are joined by `|`
    CoreKind kind = CoreKind::any;
};
constexpr auto vendor_units = std::to_array<VendorUnit>({
    {core_unit, "|CPU"},
    {core_unit, "CPU_CORE", CoreKind::performance},
    {core_unit, "CPU_ATOM", CoreKind::efficiency},
    {core_unit, "CPU_LOWPOWER", CoreKind::low_power},
    {"imc", "IMC"},
    {"m2m", "M2M|B2CMI"},
    {"hbm", "MCHBM"},
    {"cha", "CHA|CBO|CBOX"},
    {"ha", "HA"},
    {"sbox", "SBO|SBOX"},
    {"upi", "QPI|QPI LL|UPI|UPI LL"},
    {"pcu", "PCU"},
    {"ubox", "UBOX|NCU|CLOCK"},
    {"l3", "L3PMC"},
    {"df", "DFPMC"},
    {"umc", "UMCPMC"},
});

struct OptionSource {
    std::string_view field;
    Option option;
};
constexpr auto option_fields = std::to_array<OptionSource>({
    {"CounterMask", Option::threshold},
    {"EdgeDetect", Option::edge},
    {"Invert", Option::invert},
    {"AnyThread", Option::anythread},
    {"ThreadMask", Option::tid},
});
/// The options that the Filter field of perf's event lists may name.
constexpr auto filter_terms = std::to_array<OptionSource>({
    {"FILTER_OPC", Option::opcode},
    {"FILTER_STATE", Option::state},
    {"FILTER_NID", Option::nid},
    {"OCC_SEL", Option::occupancy},
});

std::uint64_t vendor_number(std::string_view text, std::string_view field) {
    text = trim(text);
    if (text.empty()) return 0;
    const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
    if (const auto value = is_hex ? parse_hex(text) : parse_number<std::uint64_t>(text)) return *value;
    throw Error(EINVAL, "its {} is no number", field);
}

class EntryReader {
public:
    EntryReader(const VendorEntry& entry, const EventCatalog& catalog, const Family& family)
        : entry_(entry), catalog_(catalog), family_(family) {}

    /// Returns the event's name. Intel's oldest offcore names have the form OFFCORE_RESPONSE:request=A:response=B.
    std::string name() const {
        std::string joined;
        for (const std::string_view part : split(text("EventName"), ':'))
            joined.append(joined.empty() ? "" : ".").append(trim(part.substr(part.find('=') + 1)));
        return joined;
    }

    Event event(CoreKind kind) && {
        read_names();
        read_unit(kind);
        event_.code = number("EventCode") | number("ExtSel") << 8U;
        event_.umask = number("UMask") | number("UMaskExt") << 8U | number("RdWrMask");
        for (const std::string_view field : {"Equal", "PortMask", "FCMask"})
            if (number(field) != 0) throw Error(ENOTSUP, "it needs the field {}, which pmugate does not set", field);
        read_counters();
        for (const OptionSource& source : option_fields)
            if (const auto value = number(source.field); value != 0) event_.settings.push_back({source.option, value});
        read_slice();
        if (number("MSRIndex") != 0) {
            const auto filters = described().filters;
            const auto filter = std::ranges::find(filters, number("MSRIndex"), &Filter::address);
            // A second response register is reached only through the first one's event.
            if (filter == filters.end() || filter - filters.begin() == 1)
                throw Error(ENOTSUP, "it needs register {:#x}, which pmugate does not lend", number("MSRIndex"));
            event_.filters.at(static_cast<std::size_t>(filter - filters.begin())) = number("MSRValue");
        }
        catalog_.apply_rules(event_);
        for (const std::string_view term : split(text("Filter"), ',')) read_filter(upper(trim(term)));
        return std::move(event_);
    }

private:
    std::string_view text(std::string_view field) const {
        const auto found = entry_.find(field);
        return found == entry_.end() ? std::string_view() : trim(found->second);
    }

    /// Returns a field's number. If the field is a list, as for offcore events, it returns the first.
    std::uint64_t number(std::string_view field) const { return vendor_number(split(text(field), ',').front(), field); }

    const Unit& described() const {
        const auto unit = std::ranges::find_if(family_.units, [&](const Unit& u) { return event_.belongs_to(u); });
        if (unit == family_.units.end()) refuse_unit();
        return *unit;
    }

    [[noreturn]] void refuse_unit() const {
        throw Error(ENODEV, "pmugate does not serve the unit {} of this CPU",
                    text("Unit").empty() ? core_unit : text("Unit"));
    }

    void read_names() {
        event_.vendor_name = name();
        event_.name = event_key(event_.vendor_name);
        if (!is_event_name(event_.vendor_name)) throw Error(EINVAL, "an event string cannot hold its name");
        // Intel writes its names in capitals, AMD in small letters.
        if ((event_.vendor_name.front() >= 'a') != (family_.vendor == Vendor::amd))
            throw Error(EINVAL, "it is another vendor's");
        event_.source = Event::Source::imported;
        event_.summary = excerpt(text("BriefDescription"), 400);
        // Control characters become blanks, because a table holds each event on one line.
        std::ranges::replace_if(
            event_.summary, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
    }

    void read_unit(CoreKind kind) {
        const auto* unit = std::ranges::find_if(vendor_units, [name = upper(text("Unit"))](const VendorUnit& each) {
            return std::ranges::count(split(each.theirs, '|'), name) != 0;
        });
        if (unit == vendor_units.end()) refuse_unit();
        event_.unit = unit->ours;
        const bool hybrid =
            std::ranges::any_of(family_.units, [](const Unit& u) { return u.core_kind != CoreKind::any; });
        if (unit->kind != CoreKind::any && !hybrid) throw Error(ENOTSUP, "it is for only one kind of this CPU's cores");
        if (unit->ours != core_unit || !hybrid) return;
        event_.core_kind = unit->kind == CoreKind::any ? kind : unit->kind;
        if (event_.core_kind == CoreKind::any)
            throw Error(EINVAL, "its kind of core is not known: name it with --core");
    }

    void read_counters() {
        const std::string counters = upper(text(text("CounterHTOff").empty() ? "Counter" : "CounterHTOff"));
        if (upper(text("CounterType")) == "FREERUN") throw Error(ENOTSUP, "it is a free-running counter");
        if (event_.unit == core_unit && event_.code == 0 && family_.vendor == Vendor::intel) return use_fixed_counter();
        if (counters == "FIXED" ||
            (event_.code == 0xFF && event_.unit != core_unit && family_.vendor == Vendor::intel)) {
            event_.unit += "_clock";
            return;
        }
        if (described().control.event == 0) throw Error(ENOTSUP, "the {} counters take no event code", event_.unit);
        if (counters.empty()) return;
        std::uint32_t mask = 0;
        for (const std::string_view counter : split(counters, ',')) {
            const std::uint64_t n = vendor_number(counter, "Counter");
            if (n < 32) mask |= 1U << n;
        }
        event_.counters = mask;
    }

    /// Assigns the event to a fixed counter. The umask tells which one, in the vendor's list as in the built-in table.
    void use_fixed_counter() {
        for (const Event& known : built_in_events(family_).all())
            if (known.counter.starts_with("FIXC") && known.umask == event_.umask && !known.summary.empty()) {
                std::tie(event_.unit, event_.counter, event_.general) =
                    std::tie(known.unit, known.counter, known.general);
                return;
            }
        throw Error(ENOTSUP, "pmugate does not serve its fixed counter");
    }

    /// Reads the slice fields of an AMD L3 event. Some events need a slice number even when they count all slices.
    void read_slice() {
        if (text("SliceId").empty()) return;
        if (number("EnAllSlices") == 0) return event_.settings.push_back({Option::slice, number("SliceId")});
        for (const OptionField& field : described().options)
            if (field.option == Option::slice) event_.bits |= to_field(number("SliceId"), field.bits);
    }

    void read_filter(std::string_view term) {
        if (term.empty() || term == "NA" || term == "NULL") return;
        const std::string_view name = term.substr(0, term.find_first_of("=["));
        const std::string_view value = term.substr(std::min(name.size() + 1, term.size()));
        if (const auto* known = std::ranges::find(filter_terms, name, &OptionSource::field);
            known != filter_terms.end())
            return event_.settings.push_back({known->option, vendor_number(value, "Filter")});
        if (name == "CONFIG1") {
            const std::uint64_t both = vendor_number(value, "Filter");
            // Most of perf's lists give the second register in the upper half; the first holds no bit below 17.
            const bool second_only = both >> 32U == 0 && (both & 0x1FFFF) != 0;
            if (second_only || both >> 32U != 0) event_.filters[1] = second_only ? both : both >> 32U;
            if (!second_only && (both & UINT32_MAX) != 0) event_.filters[0] = both & UINT32_MAX;
            return;
        }
        const bool first = name.ends_with("FILTER0") || name == "PCUFILTER" || name == "HA_OPCODEMATCH";
        const std::size_t index = first ? 0 : 1;
        if ((!first && !name.ends_with("FILTER1")) || index >= described().filters.size())
            throw Error(ENOTSUP, "it needs the filter {}, which pmugate does not lend", name);
        auto& filter = event_.filters.at(index);
        filter =
            number("FILTER_VALUE") != 0 ? number("FILTER_VALUE") : filter.value_or(described().filters[index].preset);
    }

    const VendorEntry& entry_;
    const EventCatalog& catalog_;
    const Family& family_;
    Event event_;
};

void check_heading(std::string_view heading, const Family& family) {
    constexpr std::string_view opening = "Performance Monitoring Events for ";
    if (!heading.starts_with(opening)) return;
    const auto is_named = [&](const Family* each) {
        return std::ranges::any_of(split(each->list_heading, '|'), [&](std::string_view words) {
            return !words.empty() && heading.find(words) != std::string_view::npos;
        });
    };
    // A CPU without a description may have any list but those of the described ones.
    if (family.list_heading.empty() ? std::ranges::none_of(families(), is_named) : is_named(&family)) return;
    throw Error(EINVAL, "it is for another CPU than {}: its Header.Info names '{}'", family.title,
                excerpt(heading.substr(opening.size()), 200));
}

/// Throws if the events are another CPU's, judging by the built-in ones, as Linux's lists have no heading. Vendors do
/// correct single events, so it takes many differences.
void check_same_cpu(std::span<const Event> events, const Family& family) {
    const EventTable built_in = built_in_events(family);
    std::size_t shared = 0;
    std::vector<std::string_view> different;
    for (const Event& event : events)
        for (const Event& known : built_in.find(event.vendor_name)) {
            if (known.vendor_name != event.vendor_name || known.unit != event.unit || known.bits != 0) continue;
            if (known.core_kind != CoreKind::any && known.core_kind != event.core_kind) continue;
            ++shared;
            if (known.code != event.code || known.umask != event.umask) different.emplace_back(event.vendor_name);
        }
    if (different.size() >= 2 && different.size() * 25 > shared)
        throw Error(
            EINVAL,
            "it is for another CPU or kind of core than {}: {} of its events, such as {}, have other codes there",
            family.title, different.size(), different.front());
}

}  // namespace

Import import_events(std::string_view json, const Family& family, CoreKind kind) {
    const Node node = described_node(family);
    const EventCatalog catalog(node);
    Import result;
    const std::string heading = for_each_vendor_entry(json, [&](const VendorEntry& entry) {
        EntryReader reader(entry, catalog, family);
        std::string name = reader.name();
        try {
            Event event = std::move(reader).event(kind);
            encode_event({&event, 1}, {}, 0, node);
            result.events.push_back(std::move(event));
        } catch (const Error& cause) {
            result.left_out.push_back({std::move(name), cause.what()});
        }
    });
    check_heading(heading, family);
    check_same_cpu(result.events, family);
    return result;
}

}  // namespace pmugate::events
