// Finds the RDPMC selectors and offsets for the counters of a gate's batch, in daemon or direct mode.
#pragma once

#include <memory>

#include "client/backends/rdpmc/local_counters.hpp"
#include "common/model/engine.hpp"

namespace pmugate::backends {

class GateLocator final : public CounterLocator {
public:
    /// `batch` is a thread reader's, of one CPU, and must outlive it.
    explicit GateLocator(Batch& batch) : batch_(batch) {}

    std::span<const std::uint64_t> locate(LocalCounters& local) override;
    std::uint64_t checked_at() const noexcept override { return page_ ? page_->checked_at.load() : 0; }

private:
    std::span<const std::uint64_t> try_once(LocalCounters& local);

    Batch& batch_;
    std::shared_ptr<const WatchPage> page_;
    int disagreements_ = 0;  ///< attempts in a row in which RDPMC and the gate gave different values
};

}  // namespace pmugate::backends
