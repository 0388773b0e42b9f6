// The batch of a thread reader in perf mode. It reads by system calls, and finds in the mapped pages of core events how
// RDPMC can read them.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "client/backends/rdpmc/local_counters.hpp"
#include "common/model/engine.hpp"
#include "common/perf/group_reader.hpp"
#include "common/perf/slot_reader.hpp"

namespace pmugate::backends {

class ThreadBatch final : public Batch, public CounterLocator {
public:
    explicit ThreadBatch(perf::PerfKernel& kernel) : kernel_(kernel) {}

    /// Appends a slot, whose sources it reads through views of its own. With `is_local`, it is read only by the thread
    /// or on the CPU that they count.
    void add(perf::PerfSlot slot, bool is_local);

    std::span<const std::uint64_t> read() override { return totals_ = reader_.read(); }

    /// Maps the events' pages, which `locate` needs. Throws `NotLocal` unless RDPMC can read each slot with a counter.
    void map_pages();
    std::span<const std::uint64_t> locate(LocalCounters& local) override;

private:
    /// The event behind one slot.
    struct Member {
        bool is_missing = false;
        const perf::GroupReader* group = nullptr;  ///< null if RDPMC cannot read it
        std::size_t index = 0;
        perf::PerfPages page;
    };

    bool locate_from_pages(LocalCounters& local) const noexcept;

    perf::PerfKernel& kernel_;
    std::map<const perf::Source*, std::shared_ptr<perf::Source>> views_;
    perf::SlotReader reader_;
    std::vector<Member> members_;
    std::span<const std::uint64_t> totals_;  ///< at the latest system call
};

}  // namespace pmugate::backends
