#include "client/launch/group_turns.hpp"

#include "client/base/log.hpp"

namespace pmugate::launch {
namespace {

/// The tag of the launcher's own region. No program is likely to begin a tag with a control character.
constexpr std::string_view own_tag = "\x01whole run";

}  // namespace

GroupTurns::GroupTurns(std::shared_ptr<measure::Measurement> measurement, const std::string& store_address)
    : measurement_(std::move(measurement)), markers_(measurement_, 0, store_address.c_str()) {
    markers_.start(own_tag, markers::Coverage::measured_cpus);
}

std::vector<std::string> GroupTurns::run(Supervisor& supervisor, std::chrono::nanoseconds turn) {
    std::vector<std::string> problems;
    const auto attempt = [&](auto action) {
        try {
            // Silences warnings, because the program prints the same ones for each group.
            const ScopedSilence silence;
            action();
        } catch (const Error& error) {
            add_once(problems, error.what(), most_live_problems);
        }
    };
    // Turns follow the time of day, so that all ranks of a job count the same group at once.
    const auto now = [] { return std::chrono::system_clock::now().time_since_epoch(); };
    const auto longest_turn = 32 * turn;
    for (int slow = 0; supervisor.wait(Supervisor::Clock::now() + (turn - now() % turn));) {
        const auto began = now();
        attempt([&] { markers_.switch_to(static_cast<int>(began / turn % measurement_->group_count())); });
        // Doubles the turn after two slow switches in a row. Nothing counts during a switch, which takes longer the
        // more CPUs there are.
        slow = now() - began > turn / 4 ? slow + 1 : 0;
        if (slow < 2 || turn >= longest_turn) continue;
        turn *= 2;
        slow = 0;
    }
    attempt([&] { markers_.stop(own_tag); });
    attempt([&] { markers_.close(); });
    return problems;
}

void GroupTurns::rename_own_region(results::Run& run) {
    for (results::Run::Table& table : run.tables) {
        if (table.region != own_tag) continue;
        table.region.reset();
        table.parents.clear();
    }
}

}  // namespace pmugate::launch
