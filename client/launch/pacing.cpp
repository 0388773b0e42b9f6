// What happens to a running measurement as time passes: groups take turns, and a timeline gets its intervals.
#include "client/launch/launch.hpp"

#include <algorithm>
#include <utility>

#include "client/base/log.hpp"
#include "client/measure/recovery.hpp"

namespace pmugate::launch {
namespace {

using Clock = Supervisor::Clock;

class Pacer {
public:
    Pacer(measure::Measurement& measurement, const LaunchOptions& options, std::span<Sink> sinks,
          Clock::time_point began)
        : measurement_(measurement), options_(options), began_(began), row_began_(began), period_(options.timeline) {
        if (!period_ && measurement.group_count() > 1) period_ = options.rotation;
        if (period_) next_ = began + *period_;
        if (options.duration) end_ = began + *options.duration;
        if (options.timeline)
            for (Sink& sink : sinks) listeners_.push_back(&sink);
    }

    std::vector<std::string> run(Supervisor& supervisor) {
        std::erase_if(listeners_, [&](Sink* sink) { return !attempt([&] { sink->open_timeline(); }); });
        bool on_time = false;
        while (worth_waiting() && (on_time = supervisor.wait(deadline())) && deadline() != end_) tick();
        end_interval(true, on_time || !options_.as_likwid);
        if (merged_ > 0)
            warn(fmt::format("{} intervals were merged into later ones, as this process could not keep up", merged_));
        return std::move(failures_);
    }

private:
    bool running() const { return measurement_.state() == measure::Measurement::State::running; }

    /// Whether a lost daemon has ended the measurement. Totals cannot be mended, so only a timeline waits for it.
    bool given_up() const { return disconnected_ && !options_.timeline; }

    /// Without a program, there is no point in going on once nothing can be measured or written.
    bool worth_waiting() const {
        return !options_.command.empty() || (!given_up() && (!options_.timeline || !listeners_.empty()));
    }

    std::optional<Clock::time_point> deadline() const {
        return !period_ || given_up() ? end_ : std::min(next_, end_.value_or(next_));
    }

    template <typename Action>
    bool attempt(Action action) {
        try {
            action();
            return true;
        } catch (const Error& error) {
            last_failure_ = error.code();
            disconnected_ = disconnected_ || error.code() == ECONNRESET;
            if (add_once(failures_, error.what(), most_live_problems)) warn(error.what());
            return false;
        }
    }

    /// Returns the NaN counts of an interval in which the current group had no counters.
    measure::Counts gap(double seconds) const {
        measure::Counts counts = measurement_.last(turn_);
        const measure::Plan& plan = measurement_.plan(turn_);
        const std::vector<std::uint64_t> nothing(plan.events().size(), missing);
        for (std::size_t row = 0; row < counts.rows.size(); ++row) {
            plan.convert(nothing, counts.owned_scopes(row), counts.of(row));
            counts.rows[row].seconds.fill(seconds);
            counts.rows[row].calls = 1;
        }
        return counts;
    }

    void end_interval(bool stops, bool is_row) {
        const bool measured = running() && attempt([&] { stops ? measurement_.stop() : measurement_.read(); });
        // A read that was only put off is no gap: the next one covers its interval too.
        const bool put_off = !measured && running() && last_failure_ == EAGAIN;
        if (!is_row || put_off) return;
        const auto now = Clock::now();
        const std::chrono::duration<double> end = now - began_, length = now - std::exchange(row_began_, now);
        std::erase_if(listeners_, [&](Sink* sink) {
            return !attempt([&] {
                if (measured)
                    sink->add_interval(turn_, end.count(), measurement_.last(turn_));
                else
                    sink->add_interval(turn_, end.count(), gap(length.count()));
            });
        });
    }

    /// Whether it is time to ask for counters again. Short intervals must not flood the daemon with requests.
    bool retry_is_due() {
        constexpr std::chrono::milliseconds pause(100);
        const auto now = Clock::now();
        if (!options_.timeline || now < next_retry_) return false;
        next_retry_ = now + pause;
        return true;
    }

    /// Tries a new measurement with a yielding lease. Returns null if a job still holds the counters.
    std::unique_ptr<measure::Measurement> try_yielding() const {
        try {
            return measure::start_yielding(measurement_.shared_backend(), measurement_.cpus(),
                                           measurement_.group(turn_), options_.lease);
        } catch (const Error&) {
            return nullptr;
        }
    }

    void reconnect() {
        measurement_.release();
        disconnected_ = !attempt([&] { measure::require_daemon_for(measurement_); });
    }

    void tick() {
        const bool rotates = measurement_.group_count() > 1, retries = retry_is_due();
        // A second measurement that has won back lost counters. It only holds them until `measurement_`, which has the
        // totals, is set up again.
        std::unique_ptr<measure::Measurement> better;
        if (retries && options_.lease.yielding && !rotates && running())
            attempt([&] { better = measure::better_measurement(measurement_, [this] { return try_yielding(); }); });
        end_interval(rotates || better, true);
        if (disconnected_) better.reset();
        if (disconnected_ && retries) reconnect();

        // A group whose counters are taken just now misses only this turn.
        turn_ = (turn_ + 1) % measurement_.group_count();
        if (!disconnected_ && !running() && (rotates || retries)) attempt([&] { measurement_.switch_to(turn_); });

        // Deadlines count from the start, so they do not drift. A brief delay is caught up; a long one, as after
        // Ctrl-Z, would flood the output with empty intervals.
        constexpr std::chrono::milliseconds longest_catch_up(50);
        next_ += *period_;
        const auto late = Clock::now() - next_;
        if (late <= longest_catch_up) return;
        const auto passed = late / *period_ + 1;
        next_ += passed * *period_;
        if (options_.timeline) merged_ += passed;
    }

    measure::Measurement& measurement_;
    const LaunchOptions& options_;
    Clock::time_point began_, row_began_, next_, next_retry_;
    std::optional<LaunchOptions::Duration> period_;
    std::optional<Clock::time_point> end_;
    std::vector<Sink*> listeners_;
    std::vector<std::string> failures_;
    std::int64_t merged_ = 0;
    int turn_ = 0, last_failure_ = 0;
    bool disconnected_ = false;
};

}  // namespace

std::vector<std::string> measure_until_end(measure::Measurement& measurement, Supervisor& supervisor,
                                           const LaunchOptions& options, std::span<Sink> sinks,
                                           Clock::time_point began) {
    return Pacer(measurement, options, sinks, began).run(supervisor);
}

}  // namespace pmugate::launch
