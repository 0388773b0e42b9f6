#include "tests/simulator/pmus.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <set>

#include "common/base/error.hpp"
#include "tests/simulator/rates.hpp"
#include "tests/simulator/registers.hpp"

namespace pmugate::sim {
namespace {

constexpr std::uint64_t reference_cycles_event = 0x0300, first_metric = 0x8000, other_named = std::uint64_t{1} << 62;

/// The bits of a control value that the kernel sets itself.
std::uint64_t mode_bits(const ControlLayout& layout) {
    return (layout.running & ~layout.event & ~layout.umask) | user_bit(layout) | layout.kernel;
}

/// The config of a counter that selects no event: Linux's for the core's, and else any that is unique.
std::uint64_t named_config(const Unit& unit, std::size_t index, std::size_t counter) {
    if (unit.reading == Reading::topdown)
        return counter == 0 ? perf::topdown_slots : first_metric + 0x100 * (counter - 1);
    if (unit.control.bits != 4) return other_named | index << 8 | counter;
    if (unit.name == "fixed_slots") return slot_events.at(counter);
    return std::array{perf::instructions_event, perf::cycles_event(Vendor::intel), reference_cycles_event}.at(counter);
}

}  // namespace

class SimulatedPmus::File final : public perf::EventFile {
public:
    File(SimulatedPmus& kernel, int number) : kernel_(kernel), number_(number) {}
    ~File() override {
        const std::scoped_lock lock(kernel_.mutex_);
        const auto place = kernel_.places_.extract(number_);
        if (!place) return;
        kernel_.settle(place.mapped());
        const Group group = kernel_.groups_[place.mapped()].extract(number_).mapped();
        --kernel_.machine_.shared_->perf_groups.at(group.members.front().meaning.unit);
    }
    int get() const noexcept override { return number_; }
    bool is_intact() const noexcept override { return true; }
    bool is_inherited() const noexcept override { return false; }

private:
    SimulatedPmus& kernel_;
    int number_;
};

std::unique_ptr<perf::PmuTable> SimulatedPmus::table() {
    for (auto& groups : machine_.shared_->perf_groups) groups = 0;  // those of a killed daemon
    Node node = machine_.node();
    std::deque<perf::PerfPmu> pmus;
    std::map<perf::PmuTable::OfferKey, perf::PmuTable::Offer> offers;
    std::set<CoreKind> kinds;
    for (const Cpu& cpu : node.cpus) kinds.insert(cpu.kind);
    const auto pmu_named = [&](const std::string& name, const Unit& unit) -> perf::PerfPmu& {
        if (const auto known = std::ranges::find(pmus, name, &perf::PerfPmu::name); known != pmus.end()) return *known;
        using Kind = perf::PerfPmu::Kind;
        perf::PerfPmu pmu{.name = name,
                          .kind = unit.scope != Scope::thread ? Kind::uncore
                                  : name == "msr"             ? Kind::registers
                                                              : Kind::core,
                          .type = static_cast<std::uint32_t>(pmus.size()),
                          .known_fields = {{0, UINT64_MAX}}};
        std::set<int> domains;
        for (const Cpu& cpu : node.cpus)
            if (domains.insert(cpu.domain(unit.scope)).second) pmu.cpus.push_back(cpu.id);
        return pmus.emplace_back(std::move(pmu));
    };

    for (std::uint16_t index = 0; std::cmp_less(index, node.units.size()); ++index) {
        const Unit& unit = node.family->units[index];
        UnitPresence& present = node.units[index];
        if (unit.perf_pmu.empty()) present = {.absence = "the simulated kernel has no PMU for it"};
        for (const std::uint16_t box : present.boxes) {
            perf::PerfPmu& pmu =
                pmu_named(std::string(unit.perf_pmu) + (unit.boxes > 1 ? fmt::format("_{}", box) : ""), unit);
            if (unit.control.event != 0) pmu.known_fields->front() = unit.control.allowed & ~mode_bits(unit.control);
            for (std::size_t counter = 0; counter < unit.counters.size(); ++counter) {
                const auto config =
                    unit.control.event != 0 ? std::nullopt : std::optional(named_config(unit, index, counter));
                meanings_.insert({{pmu.type, config.value_or(selected)}, {index, box, counter}});
                for (const CoreKind kind : kinds)
                    offers[{index, box, static_cast<int>(counter), kind}] = {&pmu, config};
            }
        }
    }
    auto made = std::make_unique<perf::PmuTable>(std::move(node));
    made->copied_pmus.swap(pmus);
    made->offers = std::move(offers);
    return made;
}

// Tells whether events can be on the counters together. On Intel, the first of each fixed event needs no general one.
bool SimulatedPmus::fit(const Place& place, const std::vector<Member>& members, bool beside_watchdog) const {
    const auto general = meanings_.find({place.first, selected});
    if (general == meanings_.end()) return true;
    const Unit& unit = unit_of(general->second);
    const bool watchdog = beside_watchdog && machine_.shared_->shape.watchdog && unit.scope == Scope::thread;
    const bool intel = machine_.node().family->vendor == Vendor::intel;
    int needed = watchdog && !intel ? 1 : 0;
    std::set<std::uint64_t> fixed_taken;
    if (watchdog && intel) fixed_taken.insert(perf::cycles_event(Vendor::intel));
    for (const Member& member : members) {
        const std::uint64_t config = member.attributes.config;
        if (!meanings_.contains({place.first, config}))
            needed += unit.control.pair != 0 && (config & unit.control.event) == amd_flop_event ? 2 : 1;
        else if (config < first_metric && !fixed_taken.insert(config).second)
            needed += config < reference_cycles_event ? 1 : 64;
    }
    return needed <= std::popcount(machine_.node().units[general->second.unit].counters);
}

// Adds the work since the last call to the groups of a place. Groups that do not fit together get equal shares of it.
void SimulatedPmus::settle(const Place& place) {
    std::vector<Member> all;
    int enabled = 0;
    for (auto& [number, group] : groups_[place]) {
        // The kernel moves an uncore's events to another CPU.
        group.detached |= unit_of(group.members.front().meaning).scope == Scope::thread &&
                          machine_.shared_->offline.at(static_cast<std::size_t>(place.second));
        if (!group.enabled || group.detached) continue;
        all.insert(all.end(), group.members.begin(), group.members.end());
        ++enabled;
    }
    const int turns = fit(place, all, true) ? 1 : enabled;
    for (auto& [number, group] : groups_[place]) {
        const Scope scope = unit_of(group.members.front().meaning).scope;
        const std::uint64_t now = machine_.registers_->work_in(scope, machine_.node().cpu(place.second).domain(scope));
        const auto work = static_cast<long double>(now - std::exchange(group.settled_at, now));
        if (!group.enabled) continue;
        const long double share = fit(place, group.members, true) ? work / turns : 0;
        group.time_enabled += 1000 * work;
        group.time_running += 1000 * share;
        for (Member& member : group.members) member.work += share;
    }
}

std::uint64_t SimulatedPmus::count_of(const Member& member, int cpu) const {
    const Unit& unit = unit_of(member.meaning);
    const ControlLayout& layout = unit.control;
    std::uint64_t control = member.attributes.config | (layout.preset & mode_bits(layout) & ~user_bit(layout));
    if (layout.event == 0) control = 0;
    if (member.attributes.exclude_user == 0) control |= user_bit(layout);
    if (member.attributes.exclude_kernel == 0) control |= layout.kernel;
    const auto rate_of = [&](std::size_t counter) {
        return static_cast<long double>(machine_.registers_->rate_for(unit, counter, member.meaning.box,
                                                                      machine_.node().cpu(cpu).domain(unit.scope),
                                                                      control, member.attributes.config1));
    };
    const Counter& counter = unit.counters[member.meaning.counter];
    const long double rate = rate_of(member.meaning.counter) * (counter.field != 0 ? rate_of(0) / 255 : 1);
    const auto count =
        static_cast<std::uint64_t>(std::llround(rate * member.work / static_cast<long double>(work_per_step(counter))));
    return counter.measure == Measure::joules ? count << perf::idle_energy_bits : count;
}

std::unique_ptr<perf::EventFile> SimulatedPmus::open(const perf_event_attr& attributes, const perf::PerfPlace& where,
                                                     int leader) {
    const std::scoped_lock lock(mutex_);
    const Place place{attributes.type, where.cpu};
    auto meaning = meanings_.find({attributes.type, attributes.config});
    if (meaning == meanings_.end()) meaning = meanings_.find({attributes.type, selected});
    errno = machine_.shared_->offline.at(static_cast<std::size_t>(where.cpu)) ? ENODEV : EINVAL;
    if (errno == ENODEV || meaning == meanings_.end()) return nullptr;

    std::vector<Member> members = leader < 0 ? std::vector<Member>{} : groups_[place].at(leader).members;
    members.push_back({attributes, meaning->second});
    // As in Linux, a group must fit an idle PMU, unless that is of AMD's uncore.
    if (!unit_of(meaning->second).perf_pmu.starts_with("amd_") && !fit(place, members, false)) return nullptr;
    const int number = next_number_++;
    groups_[place][leader < 0 ? number : leader].members = std::move(members);
    if (leader < 0) places_[number] = place;
    if (leader < 0) ++machine_.shared_->perf_groups.at(meaning->second.unit);
    return std::make_unique<File>(*this, number);
}

void SimulatedPmus::enable(int leader, bool on) noexcept {
    const std::scoped_lock lock(mutex_);
    settle(places_[leader]);
    groups_[places_[leader]][leader].enabled = on;
}

ssize_t SimulatedPmus::read(int event, std::span<std::uint64_t> words) noexcept {
    const std::scoped_lock lock(mutex_);
    ++machine_.shared_->reads;
    const Place place = places_[event];
    settle(place);
    const Group& group = groups_[place][event];
    if (group.detached || (group.members.front().attributes.pinned != 0 && !fit(place, group.members, true))) return 0;
    words[perf::word_size] = group.members.size();
    words[perf::word_enabled] = static_cast<std::uint64_t>(group.time_enabled);
    words[perf::word_running] = static_cast<std::uint64_t>(group.time_running);
    for (std::size_t n = 0; n < group.members.size(); ++n)
        words[perf::word_counts + n] = count_of(group.members[n], place.second);
    return static_cast<ssize_t>(words.size_bytes());
}

}  // namespace pmugate::sim
