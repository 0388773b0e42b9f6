// Opens the events of a lease, in as few groups as fit the counters.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/perf/event_group.hpp"
#include "common/perf/slot_reader.hpp"

namespace pmugate::perf {

/// An event, and the slots that it adds to.
struct WantedEvent {
    PerfEvent event;
    std::vector<PerfSlot*> slots;

    void mark_missing(const std::string& reason, MissingCode code = MissingCode::in_words) const {
        for (PerfSlot* slot : slots) *slot = {.missing_reason = reason, .missing_code = code};
    }
};

/// Gathers events by PMU and CPU, and then opens them all.
class EventOpener {
public:
    /// `whole_cpus` tells whether the kernel allows events that count a whole CPU.
    EventOpener(PerfKernel& kernel, bool whole_cpus, bool ungrouped, std::shared_ptr<ReadProblems> problems)
        : kernel_(kernel), problems_(std::move(problems)), whole_cpus_(whole_cpus), ungrouped_(ungrouped) {}
    virtual ~EventOpener() = default;

    /// Asks for an event on a whole CPU. The slot must stay where it is until `open` returns.
    void count_on_cpu(const PerfEvent& event, int cpu, PerfSlot& slot);

    /// Opens and starts the events. Throws if descriptors run out; any other refusal marks its slots as missing.
    void open(std::span<const PerfPlace> threads);

protected:
    /// The key is the PMU's type and the CPU, so that every run opens them in the same order.
    using EventsByPlace = std::map<std::pair<std::uint32_t, int>, std::vector<WantedEvent>>;

    static void gather(EventsByPlace& events, const PerfEvent& event, int cpu, PerfSlot* slot);
    /// Opens and starts events of one PMU, in groups of at most `limit`.
    void open_groups(std::span<const WantedEvent> events, const PerfPlace& place, std::size_t limit);
    std::size_t group_limit(std::span<const WantedEvent> events, int cpu);
    /// Makes the source from which the slots of a started group's members are read.
    virtual std::shared_ptr<Source> source_of(std::shared_ptr<EventGroup> group);

    PerfKernel& kernel_;
    const std::shared_ptr<ReadProblems> problems_;
    EventsByPlace on_cpus_;
    EventsByPlace for_threads_;  ///< opened once for each of the threads that `open` is given

private:
    void start(std::shared_ptr<EventGroup> group, std::span<const WantedEvent* const> members);

    const bool whole_cpus_, ungrouped_;
    std::map<const PerfPmu*, std::size_t> limits_;
    std::vector<std::shared_ptr<EventGroup>> started_;
};

}  // namespace pmugate::perf
