// Which of the kernel's PMUs stands behind each counter of a description, and the perf event for each way to count.
// `PmuCatalog` fills the table from sysfs. pmugated gets a copy from its discovery helper, and so parses no such file.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "common/model/node.hpp"
#include "common/perf/event_opener.hpp"

namespace pmugate::perf {

/// The codes of the events that count a core's instructions and cycles.
inline constexpr std::uint64_t instructions_event = 0xC0;
constexpr std::uint64_t cycles_event(Vendor vendor) { return vendor == Vendor::amd ? 0x76 : 0x3C; }

/// The low bits that are dropped from an energy count. The kernel counts energy in 2^-32 J, and no CPU in less than
/// 2^-16 J. With them, a day's energy would not fit a total.
inline constexpr std::uint8_t idle_energy_bits = 16;

class PmuTable {
public:
    /// How the kernel offers one counter of the description: by which PMU and, if it is fixed, which `config`.
    struct Offer {
        const PerfPmu* pmu = nullptr;
        std::optional<std::uint64_t> config;  ///< set if the counter has one event only, so no control selects it
        PerfEvent::Clock clock = PerfEvent::Clock::no;
    };
    /// A unit, a box, a counter and a kind of core.
    using OfferKey = std::tuple<std::uint16_t, std::uint16_t, int, CoreKind>;

    struct Translation {
        PerfEvent event;
        std::string problem;     ///< if not empty, there is no event
        std::string substitute;  ///< if not empty, what is counted in place of the event that was asked for
        std::optional<std::uint64_t> added_config;  ///< a second event of the same PMU, whose count adds to it
        std::size_t box = 0;
    };

    explicit PmuTable(Node node) : node_(std::move(node)) {}
    PmuTable(const PmuTable&) = delete;
    virtual ~PmuTable() = default;

    const Node& node() const { return node_; }
    /// Puts a node of the same machine in place of its own, and keeps the offers of the units that are `by_perf` there.
    void restrict_to(Node served) {
        node_ = std::move(served);
        std::erase_if(offers, [&](const auto& each) { return !node_.units[std::get<0>(each.first)].by_perf; });
    }
    /// Finds the first of the event's encodings that the kernel can count on this kind of core.
    Translation translate(const EventRequest& requested, CoreKind kind) const;
    /// Asks the opener for the events whose sum is the count in a CPU's domain, or gives the slot its missing reason.
    /// There are none for a box that the domain is built without.
    void count_in_domain(const Translation& translation, const Cpu& cpu, Scope scope, EventOpener& opener,
                         PerfSlot& slot) const;

    std::map<OfferKey, Offer> offers;
    std::vector<const PerfPmu*> controllers;  ///< AMD's memory controllers, in the kernel's order
    std::deque<PerfPmu> copied_pmus;          ///< in the daemon's copy, owns the PMUs that the two above point to

protected:
    /// Translates one encoding into a perf event. Throws, with the reason, if the kernel cannot count it.
    virtual Translation encode(const EventEncoding& encoding, CoreKind kind) const;
    virtual const std::array<std::uint64_t, 2>& fields_of(const PerfPmu& pmu) const { return pmu.known_fields.value(); }
    std::vector<const PerfPmu*> controllers_of(int socket) const;

    Node node_;

private:
    Translation encode_on_fabric(const EventEncoding& encoding, const PerfPmu& pmu) const;
    void require_fields(const PerfEvent& event) const;
};

}  // namespace pmugate::perf
