// Runs the gate inside the daemon, and gives it a journal, a timer and the log. Everything else in the daemon sees the
// gate only as an `Engine`.
#pragma once

#include "common/gate/field_locks.hpp"
#include "common/gate/gate_engine.hpp"
#include "common/gate/journal.hpp"
#include "daemon/timer.hpp"

namespace pmugate::daemon {

/// Logs that a yielding lease has lost a counter to another lease.
void log_preempted(const LeaseOwner& owner);

class GateHost final : gate::Journal, gate::EngineHost {
public:
    /// Opens the journal in `state_dir`, and undoes what a killed daemon left. Throws if another daemon uses it.
    GateHost(boost::asio::io_context& io, const hardware::Discovery& discovery, const std::string& state_dir);

    Engine& engine() { return engine_; }
    RegisterAccess& register_access() { return engine_.register_access(); }

private:
    /// Whether a process in direct mode has locked these bits. One that began before the daemon keeps its counters.
    bool held_elsewhere(const gate::Bits& bits) override;
    void schedule(std::optional<std::chrono::steady_clock::time_point> due) override;
    void preempted(const LeaseOwner& owner) override { log_preempted(owner); }

    const gate::FieldLocks locks_;
    const std::optional<int> lock_file_;
    Timer timer_;
    gate::GateEngine engine_;
};

}  // namespace pmugate::daemon
