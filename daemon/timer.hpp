#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <chrono>
#include <functional>
#include <optional>

namespace pmugate::daemon {

/// Calls an action on the main loop at a time that any thread may set. It has a timerfd of its own: Asio's timers leave
/// theirs armed when they are cancelled, which would wake an idle daemon.
class Timer {
public:
    Timer(boost::asio::io_context& io, std::function<void()> action);

    /// Sets the time of the action, in place of the one set before. `nullopt` stops the timer.
    void set(std::optional<std::chrono::steady_clock::time_point> due);

private:
    void await_expiry();

    boost::asio::posix::stream_descriptor timer_;
    std::function<void()> action_;
};

}  // namespace pmugate::daemon
