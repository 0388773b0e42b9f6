#pragma once

#include <chrono>
#include <optional>

#include "common/model/request.hpp"

namespace pmugate::gate {

/// What the gate needs from the program that runs it. The gate calls it from any thread and while it holds locks, so
/// it must not call back.
class EngineHost {
public:
    virtual ~EngineHost() = default;
    /// Asks for a call of `GateEngine::on_timer` at that time, and cancels the call asked for before. `nullopt` only
    /// cancels.
    virtual void schedule(std::optional<std::chrono::steady_clock::time_point> due) = 0;
    /// Tells that a yielding lease has lost a counter to another lease.
    virtual void preempted(const LeaseOwner& /*owner*/) {}
};

}  // namespace pmugate::gate
