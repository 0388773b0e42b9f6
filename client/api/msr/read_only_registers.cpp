#include "client/api/msr/read_only_registers.hpp"

#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "client/base/log.hpp"
#include "client/events/counters.hpp"
#include "common/base/cpus.hpp"

namespace pmugate::api {

void ReadOnlyRegisters::reset(const Node& node, std::vector<int> cpus) {
    release();
    cpus_ = std::move(cpus);
    if (values.values.size() != names_.size() * rows()) {
        values.reset(names_.size(), rows(), missing);
        steps.reset(names_.size(), rows(), missing);
    }
    columns_.assign(names_.size(), {});
    absence_ = fmt::format("{} has no such register", node.family->title);
    for (std::uint16_t index = 0; std::cmp_less(index, node.units.size()); ++index) {
        const Unit& unit = node.family->units[index];
        const UnitPresence& present = node.units[index];
        for (std::size_t n = 0; n < unit.counters.size(); ++n) {
            const Counter& counter = unit.counters[n];
            const auto name = std::ranges::find_if(
                names_, [&](std::string_view each) { return each == counter.perf_event || each == counter.name; });
            if (name == names_.end()) continue;
            if ((present.counters >> n & 1) != 0) {
                ColumnSource& source = columns_[static_cast<std::size_t>(name - names_.begin())];
                source.event.push_back({.unit = index, .counters = 1U << n});
                source.scale = present.conversions[n].scale;
                source.is_gauge = unit.reading == Reading::gauge;
            } else if (name == names_.begin()) {
                absence_ = present.counters == 0 ? events::absence_of(index, {}, node)
                                                 : "this CPU lacks the register, or pmugated is of an older release";
            }
        }
    }
}

void ReadOnlyRegisters::forget() {
    if (cpus_.empty()) {
        cpus_.resize(static_cast<std::size_t>(::sysconf(_SC_NPROCESSORS_CONF)));
        values.reset(names_.size(), rows(), missing);
        steps.reset(names_.size(), rows(), missing);
    }
    std::ranges::fill(values.values, missing);
}

void ReadOnlyRegisters::lease(backends::Backend& backend) {
    if (!has(0)) throw Error(ENODEV, "cannot read {}: {}", what_, absence_);
    LeaseRequest request{.cpus = cpus_, .subject = Subject::node};
    for (const ColumnSource& source : columns_)
        if (!source.event.empty()) request.events.push_back(source.event);
    try {
        lease_ = backend.acquire(request);
    } catch (const Error& refusal) {
        // A job's cpuset bars the other CPUs, which is no reason to go without its own.
        const std::vector<int> own = affinity();
        const auto barred = std::erase_if(request.cpus, [&](int cpu) { return !std::ranges::binary_search(own, cpu); });
        if ((refusal.code() != EPERM && refusal.code() != EACCES) || barred == 0 || request.cpus.empty()) throw;
        lease_ = backend.acquire(request);
        warn_once(fmt::format("reading {} only on CPU {}: {}", what_, format_cpu_list(request.cpus), refusal.what()));
    }
    leased_rows_.clear();
    for (std::size_t row = 0; leased_rows_.size() < request.cpus.size(); ++row)
        if (cpus_[row] == request.cpus[leased_rows_.size()]) leased_rows_.push_back(row);
    std::vector<SlotIndex> slots(request.cpus.size() * request.events.size());
    std::iota(slots.begin(), slots.end(), 0);
    batch_ = lease_->prepare(slots);
}

void ReadOnlyRegisters::drop_lease() {
    batch_.reset();
    lease_.reset();
    for (LastRead& last : last_) last.total = missing;
}

void ReadOnlyRegisters::release() {
    drop_lease();
    last_.clear();
}

bool ReadOnlyRegisters::start(backends::Backend& backend) {
    if (is_started()) return false;
    std::ranges::fill(values.values, missing);
    std::ranges::fill(steps.values, missing);
    const auto totals = read_totals(backend);
    last_.resize(values.values.size());
    store(totals);
    for (std::size_t n = 0; n < last_.size(); ++n)
        if (steps.values[n] != missing) values.values[n] = steps.values[n] = last_[n].count = 0;
    started_at_ = read_at_;
    seconds = 0;
    return true;
}

std::span<const std::uint64_t> ReadOnlyRegisters::read_totals(backends::Backend& backend) {
    try {
        if (batch_) return batch_->read();
    } catch (const Error& lost) {
        // After a refusal for reading too often the counters are intact, and the next read covers this interval too.
        if (lost.code() == EAGAIN) throw;
        warn_once(lost.what());
    }
    drop_lease();
    lease(backend);
    return batch_->read();
}

/// Stores the totals of a read. Returns whether all steps and levels are known.
bool ReadOnlyRegisters::store(std::span<const std::uint64_t> totals) {
    const std::uint64_t now = batch_->read_at();
    seconds = static_cast<double>(now - std::exchange(read_at_, now)) / 1e9;
    bool known = true;
    auto next = totals.begin();
    for (const std::size_t row : leased_rows_) {
        for (std::size_t column = 0; column < columns_.size(); ++column) {
            if (!has(column)) continue;
            const std::uint64_t total = *next++;
            if (columns_[column].is_gauge) {
                known &= (values.at(column, row) = total) != missing;
                continue;
            }
            LastRead& last = last_[column * rows() + row];
            const std::uint64_t step = steps.at(column, row) = counted_between(last.total, total);
            last = {step != missing && last.count != missing ? last.count + step : missing, total};
            values.at(column, row) = last.count;
            known &= step != missing;
        }
    }
    return known;
}

void ReadOnlyRegisters::read(backends::Backend& backend) {
    seconds = unknown;
    if (start(backend)) seconds = unknown;
    std::ranges::fill(values.values, missing);
    std::ranges::fill(steps.values, missing);
    const auto totals = read_totals(backend);
    if (store(totals)) return;
    const bool has_ended = std::ranges::count(totals, missing) == std::ssize(totals);
    const auto reasons = lease_->missing_reasons();
    if (has_ended) drop_lease();
    if (reasons.empty()) throw Error(EIO, "cannot read {}: the counters were lost since the read before", what_);
    throw Error(EIO, "cannot read {} on CPU {}: {}", what_, format_cpu_list(reasons[0].cpus), reasons[0].reason);
}

}  // namespace pmugate::api
