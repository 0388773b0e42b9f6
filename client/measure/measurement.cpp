#include "client/measure/measurement.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "client/base/log.hpp"
#include "client/groups/channel_probe.hpp"
#include "client/measure/cpu_expression.hpp"
#include "client/measure/platform_energy.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"

namespace pmugate::measure {
namespace {

/// Names the events of some columns: "A", "A and B", or "A, B and 3 more".
std::string event_names(const groups::Group& group, const std::set<std::size_t>& columns) {
    std::vector<std::string_view> names;
    for (const std::size_t column : columns)
        if (std::ranges::count(names, group.columns[column].event) == 0) names.push_back(group.columns[column].event);
    if (names.size() == 1) return std::string(names[0]);
    if (names.size() == 2) return fmt::format("{} and {}", names[0], names[1]);
    return fmt::format("{}, {} and {} more", names[0], names[1], names.size() - 2);
}

std::vector<SlotIndex> owned_slots(const Plan& plan, const Counts& counts, std::size_t first_row, std::size_t end_row) {
    const std::size_t events = plan.events().size();
    std::vector<SlotIndex> slots;
    for (std::size_t row = first_row; row < end_row; ++row)
        for (std::size_t event = 0; event < events; ++event)
            if (counts.rows[row].owner[static_cast<std::size_t>(plan.scope(event))] == row)
                slots.push_back(static_cast<SlotIndex>(row * events + event));
    return slots;
}

}  // namespace

Measurement::Measurement(std::shared_ptr<backends::Backend> backend, std::vector<int> cpus)
    : backend_(std::move(backend)), cpus_(without_repeats(std::move(cpus))) {
    if (cpus_.empty()) throw Error(EINVAL, "there is no CPU to measure");
    if (node().family->models.empty() && backend_->mode() != backends::Mode::perf)
        warn_once(
            fmt::format("this release has no description of the CPU '{}', so it offers only the architectural "
                        "counters and events",
                        node().brand));
    for (const int cpu : cpus_) node().cpu(cpu);
}

int Measurement::add(groups::Group group, const LeaseOptions& options) {
    LeaseRequest request{
        {}, cpus_, options.force, options.yielding, options.subject, options.perf.parse(backend_->mode())};
    groups::fit_to_channels(group, *backend_, request);
    for (const std::string& omission : group.omissions) report(omission);
    std::map<std::string_view, std::set<std::size_t>> columns_by_problem;
    for (std::size_t column = 0; column < group.columns.size(); ++column)
        if (!group.columns[column].problem.empty()) columns_by_problem[group.columns[column].problem].insert(column);
    for (const auto& [problem, columns] : columns_by_problem)
        report(fmt::format("cannot count {}: {}", event_names(group, columns), problem));

    Plan plan(group.columns);
    Counts counts(cpus_, group.columns.size());
    counts.assign_owners(node());
    std::vector<std::uint64_t> sums(cpus_.size() * plan.events().size());
    request.events = plan.events();
    auto slots = owned_slots(plan, counts, 0, cpus_.size());
    // Inexact substitutes serve a group, which asks for metrics. An event string asks for exactly its events.
    const Substitutes substitutes(!group.metrics.empty() || options.estimates);
    groups_.push_back({std::move(group), std::move(plan), std::move(request), std::move(slots), counts, counts,
                       std::move(sums), substitutes});
    return group_count() - 1;
}

const Measurement::AddedGroup& Measurement::added(int id) const {
    if (id < 0 || id >= group_count()) throw Error(ENOENT, "there is no group number {}; add it first", id);
    return groups_[static_cast<std::size_t>(id)];
}

void Measurement::require(State state, std::string_view action) const {
    if (state_ == state) return;
    throw Error(EINVAL, "cannot {} the counters: {}", action,
                state_ == State::idle      ? "no group is set up; set one up first"
                : state_ == State::running ? "they are running already; stop them first"
                                           : "they are not running; start them first");
}

void Measurement::lease_and_begin(int id, State next, std::optional<Subject> subject) {
    const AddedGroup& wanted = added(id);
    Substitutes& substitutes = groups_[static_cast<std::size_t>(id)].substitutes;
    try {
        if (state_ == State::running) stop();
    } catch (const Error& lost) {
        // The old group's totals are NaN now, which is no reason to refuse new counters.
        warn_once(lost.what());
    }
    release();
    LeaseRequest request = wanted.request;
    request.subject = subject.value_or(request.subject);
    lease_ = substitutes.acquire(lease_source_ != nullptr ? *lease_source_ : *backend_, request);
    active_ = id;
    previous_.totals.assign(wanted.sums.size(), 0);
    previous_.times.assign(cpus_.size(), Clock::now());
    interval_.resize(wanted.plan.events().size());
    try {
        all_rows_ = lease_->prepare(wanted.slots);
        if (!begin_interval())
            throw Error(wanted.request.yielding ? EBUSY : ENODEV, "no event of {} can be counted: {}",
                        wanted.group.name, lease_->missing_reasons().at(0).reason);
    } catch (const Error&) {
        release();
        throw;
    }
    state_ = next;
}

void Measurement::start() {
    require(State::set_up, "start");
    begin_interval();
    state_ = State::running;
}

/// Reads the totals that the next interval starts from. Returns false if no counter at all can be read.
bool Measurement::begin_interval() {
    const auto totals = all_rows_->read();
    previous_.times.assign(cpus_.size(), Clock::now());
    bool newly_lost = false;
    for (std::size_t i = 0; i < totals.size(); ++i)
        newly_lost |=
            std::exchange(previous_.totals[added(active_).slots[i]], totals[i]) != missing && totals[i] == missing;
    if (newly_lost) report_missing();
    return std::ranges::count(totals, missing) < std::ssize(totals);
}

void Measurement::read() {
    require(State::running, "read");
    // Reads check for interference at most once in this period, because a check doubles the accesses. The next check
    // finds what was missed, and the total becomes NaN.
    constexpr std::chrono::milliseconds check_period{1};
    const auto now = Clock::now();
    const bool checked = now - checked_at_ >= check_period;
    if (checked) checked_at_ = now;
    end_interval(*all_rows_, 0, cpus_.size(), checked);
}

void Measurement::read_row(std::size_t row) {
    require(State::running, "read");
    single_rows_.resize(cpus_.size());
    auto& batch = single_rows_.at(row);
    if (!batch) batch = lease_->prepare(owned_slots(plan(active_), total(active_), row, row + 1));
    end_interval(*batch, row, row + 1);
}

void Measurement::stop() {
    require(State::running, "stop");
    state_ = State::set_up;
    end_interval(*all_rows_, 0, cpus_.size());
    if (lacks_platform_energy(group(active_), total(active_)))
        report("the platform's energy does not count on these CPUs: only one socket of a node reports it");
}

void Measurement::keep_substitution(int id, Substitution substitution) {
    groups_[static_cast<std::size_t>(id)].substitutes.keep(substitution, added(id).request, node());
}

SubstitutedRequest Measurement::substituted_request(int id, Substitution substitution) const {
    return {added(id).request, added(id).substitutes.of(substitution, added(id).request, node())};
}

void Measurement::abandon() {
    if (state_ == State::running) add_interval(0, cpus_.size(), nullptr, Clock::now());
    release();
}

void Measurement::release() {
    single_rows_.clear();
    all_rows_.reset();
    lease_.reset();
    state_ = State::idle;
}

void Measurement::end_interval(Batch& batch, std::size_t first_row, std::size_t end_row, bool checked) {
    std::span<const std::uint64_t> totals;
    try {
        totals = checked ? batch.read() : batch.read_cheaply();
    } catch (const Error& error) {
        // After a refusal for reading too often the counters are intact, and the next read covers this interval too.
        if (error.code() == EAGAIN && state_ == State::running) throw;
        add_interval(first_row, end_row, nullptr, Clock::now());
        add_once(problems_, error.what(), most_live_problems);
        throw;
    }
    if (add_interval(first_row, end_row, totals.data(), Clock::now())) report_missing();
    for (const std::string& caveat : lease_->caveats()) report(caveat);
}

/// Adds the interval that ends now to the results of some rows. `totals` are those of the rows' own slots, or null if
/// all are missing. Returns whether one was lost in this interval.
bool Measurement::add_interval(std::size_t first_row, std::size_t end_row, const std::uint64_t* totals,
                               Clock::time_point now) {
    auto& [group, plan, request, slots, total, last, sums, substitutes] = groups_[static_cast<std::size_t>(active_)];
    const std::size_t events = interval_.size();
    bool newly_lost = false;
    for (std::size_t row = first_row; row < end_row; ++row) {
        const unsigned owned = total.owned_scopes(row);
        for (std::size_t event = 0, slot = row * events; event < events; ++event, ++slot) {
            if ((owned >> static_cast<unsigned>(plan.scope(event)) & 1) == 0) continue;
            const std::uint64_t reading = totals != nullptr ? *totals++ : missing;
            const std::uint64_t before = std::exchange(previous_.totals[slot], reading);
            interval_[event] = plan.between(event, before, reading);
            newly_lost |= before != missing && interval_[event] == missing;
            sums[slot] = plan.joined(event, sums[slot], interval_[event]);
        }
        plan.convert(interval_, owned, last.of(row));
        plan.convert(std::span(sums).subspan(row * events, events), owned, total.of(row));

        const std::chrono::duration<double> elapsed = now - std::exchange(previous_.times[row], now);
        last.rows[row].seconds.fill(elapsed.count());
        last.rows[row].calls = 1;
        total.rows[row].seconds.fill(total.rows[row].time() + elapsed.count());
        ++total.rows[row].calls;
    }
    return newly_lost;
}

std::vector<bool> Measurement::lost_slots() {
    std::vector<bool> lost(previous_.totals.size());
    if (!lease_) return lost;
    const auto totals = all_rows_->read();
    for (std::size_t i = 0; i < totals.size(); ++i) lost[added(active_).slots[i]] = totals[i] == missing;
    if (std::ranges::any_of(totals, [](std::uint64_t total) { return total > count_mask; })) report_missing();
    for (const std::string& caveat : lease_->caveats()) report(caveat);
    return lost;
}

void Measurement::report_missing() {
    const AddedGroup& active = added(active_);
    std::map<std::string, std::pair<std::set<std::size_t>, std::set<int>>> by_reason;
    for (const MissingReason& absent : lease_->missing_reasons()) {
        auto& [columns, cpus] = by_reason[absent.reason];
        columns.insert(active.plan.column(absent.event));
        cpus.insert(absent.cpus.begin(), absent.cpus.end());
    }
    for (const auto& [reason, where] : by_reason)
        report(fmt::format("cannot count {} on CPU {}: {}", event_names(active.group, where.first),
                           format_cpu_list(std::vector(where.second.begin(), where.second.end())), reason));
}

void Measurement::report(std::string_view problem) {
    warn_once(problem);
    add_once(problems_, problem, most_live_problems);
}

}  // namespace pmugate::measure
