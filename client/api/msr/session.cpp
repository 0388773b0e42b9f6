#include "client/api/msr/session.hpp"

#include <algorithm>
#include <bit>
#include <exception>

#include "client/base/log.hpp"
#include "client/events/column.hpp"
#include "client/measure/environment.hpp"
#include "common/base/bit_fields.hpp"
#include "common/base/cpus.hpp"

namespace pmugate::api {
namespace {

/// Returns a CPU of each socket or core, socket by socket. It is one of the caller's own where there is one, as a job's
/// cpuset may bar the others.
std::vector<int> one_cpu_each(const Node& node, int Cpu::*domain) {
    std::map<std::pair<int, int>, int> chosen;
    for (const auto& ids : {affinity(), cpu_ids(node.cpus)})
        for (const int id : ids)
            if (const Cpu* cpu = node.find_cpu(id)) chosen.try_emplace({cpu->socket, cpu->*domain}, id);
    std::vector<int> cpus;
    cpus.reserve(chosen.size());
    for (const auto& entry : chosen) cpus.push_back(entry.second);
    return cpus;
}

/// The AnyThread bit of an event select register, and of a fixed counter's control.
constexpr std::uint64_t select_any_thread = 1U << 21, fixed_any_thread = 1U << 2;

/// Returns a control value without `missing`, an AnyThread bit that this CPU lacks. Without SMT the bit would add
/// nothing to the count; with SMT it is refused.
std::uint64_t without_missing_any_thread(std::uint64_t control, std::uint64_t missing, const Node& node) {
    if ((control & missing) != 0 && std::ssize(node.cpus) > node.count(&Cpu::core))
        throw Error(EINVAL,
                    "this CPU cannot count a core's other thread; use the flags 0x47 for 0x67, and anyThread 0");
    return control & ~missing;
}

}  // namespace

MsrSession& MsrSession::get() {
    auto& session = lasting<MsrSession>();
    if (!session.backend_) session.open();
    return session;
}

void MsrSession::close() {
    auto& session = lasting<MsrSession>();
    for (ShadowRegisters* registers : {&session.general, &session.fixed, &session.pcu}) registers->release();
    for (ReadOnlyRegisters* registers : session.read_only()) registers->release();
    session.backend_.reset();
    session.encoded_.clear();
}

void MsrSession::open() {
    try {
        backend_ = backends::open_backend(measure::mode_from_environment().value_or(backends::Mode::daemon));
    } catch (const Error&) {
        // The readings of an earlier connection would pass for those of now.
        for (ReadOnlyRegisters* registers : read_only()) registers->forget();
        throw;
    }
    if (node().simulated) warn_once("these counts come from a simulator, not from hardware");
    const std::vector<int> cpus = cpu_ids(node().cpus), sockets = one_cpu_each(node(), &Cpu::socket);
    clocks.reset(node(), cpus);
    core_status.reset(node(), one_cpu_each(node(), &Cpu::core));
    for (ReadOnlyRegisters* registers : {&package_status, &energy, &power_info, &p_state})
        registers->reset(node(), sockets);

    const std::size_t pmcs = std::min<std::size_t>(counter_count("core"), 8);
    general.reset(cpus, pmcs, pmcs, [this](std::size_t counter, std::size_t row) {
        return selected("core", general.controls.at(counter, row));
    });
    fixed.reset(cpus, fixed_counter_count, 2,
                [this](std::size_t counter, std::size_t row) { return fixed_event(counter, row); });
    // The reset bit is not passed on, because others may share the counter. Only the caller's copy starts from 0.
    constexpr std::uint64_t reset_bit = 1ULL << 17;
    pcu.reset(sockets, 4, 4, [this](std::size_t counter, std::size_t row) {
        return selected("pcu", pcu.controls.at(counter, row) & ~reset_bit);
    });
}

void MsrSession::write_controls(ShadowRegisters& registers, bool from_zero) {
    // With the daemon's engine perf, the kernel moves fixed events to general counters without a word.
    const bool by_perf = backend_->mode() == backends::Mode::daemon && backend_->node().engine == EngineKind::perf;
    if (&registers != &general || !(fixed.has_substitutes() || by_perf))
        return registers.write_controls(*backend_, from_zero);
    const auto staged = fixed.controls.values;
    fixed.read_counts();
    fixed.read_controls();
    fixed.release();
    std::exception_ptr refusal;
    try {
        general.write_controls(*backend_, from_zero);
    } catch (const Error&) {
        refusal = std::current_exception();
    }
    fixed.write_controls(*backend_, false);
    fixed.controls.values = staged;
    if (refusal) std::rethrow_exception(refusal);
}

const Unit* MsrSession::find_unit(std::string_view name) const {
    const auto units = node().family->units;
    for (std::size_t n = 0; n < units.size(); ++n)
        if (units[n].name == name && node().units[n].counters != 0) return &units[n];
    return nullptr;
}

const Unit& MsrSession::unit(std::string_view name) const {
    if (const Unit* found = find_unit(name)) return *found;
    const auto units = node().family->units;
    const auto described = std::ranges::find(units, name, &Unit::name);
    if (described == units.end()) throw Error(ENODEV, "{} has no {} counters", node().family->title, name);
    throw Error(ENODEV, "unit {} is absent: {}", name,
                node().units[static_cast<std::size_t>(described - units.begin())].absence);
}

std::size_t MsrSession::counter_count(std::string_view name) const {
    std::uint32_t everywhere = find_unit(name) != nullptr ? UINT32_MAX : 0;
    for (std::size_t n = 0; n < node().units.size(); ++n)
        if (node().family->units[n].name == name && node().units[n].counters != 0)
            everywhere &= node().units[n].counters;
    return static_cast<std::size_t>(std::countr_one(everywhere));
}

// Turns a value of an event select register into an event. The event code goes through the encoder, which knows the
// counters that suit it; all other bits go to the gate as the caller gave them, for it to grant or refuse.
EventRequest MsrSession::selected(std::string_view unit_name, std::uint64_t select) {
    if ((select & select_enable) == 0) return {};
    if (const auto known = encoded_.find({unit_name, select}); known != encoded_.end()) return known->second;
    const Unit& counting = unit(unit_name);
    const ControlLayout& layout = counting.control;
    const std::string event =
        fmt::format("GENERIC_EVENT:{}:CONFIG={:#x}:UMASK={:#x}", counter_name(counting.counters[0], 0),
                    from_field(select, layout.event), from_field(select, layout.umask));
    events::Column column = std::move(events::encode_events(event, node()).front());
    if (!column.problem.empty()) throw Error(EINVAL, "cannot count event select {:#x}: {}", select, column.problem);
    const std::uint64_t code = layout.event | layout.umask;
    // Newer boxes have no enable bit.
    std::uint64_t flags = select & ~code & ~(select_enable & ~layout.allowed);
    if (unit_name == "core") flags = without_missing_any_thread(flags, select_any_thread & ~layout.allowed, node());
    for (EventEncoding& encoding : column.request) encoding.control = (encoding.control & code) | flags;
    return encoded_[{unit_name, select}] = column.request;
}

EventRequest MsrSession::fixed_event(std::size_t counter, std::size_t row) {
    std::uint64_t control = fixed.controls.at(fixed_control, row) >> fixed_control_shift(counter) & 0xF;
    const bool enabled = (fixed.controls.at(global_control, row) >> global_enable_shift(counter) & 1) != 0;
    if (!enabled || (control & both_rings) == 0) return {};
    control = without_missing_any_thread(control, fixed_any_thread & ~unit("fixed").control.allowed, node());
    const bool has_control = unit("fixed").counters[counter].control != no_register;
    if (!has_control && control != both_rings)
        throw Error(EINVAL, "this CPU's fixed counters take no settings; use ring_level 3 and nothing else");
    EventRequest requested;
    for (std::size_t n = 0; n < node().units.size(); ++n)
        if (node().family->units[n].name == "fixed")
            requested.push_back({.unit = static_cast<std::uint16_t>(n),
                                 .counters = 1U << counter,
                                 .control = has_control ? control : 0});
    return requested;
}

}  // namespace pmugate::api
