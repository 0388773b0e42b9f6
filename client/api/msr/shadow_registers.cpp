#include "client/api/msr/shadow_registers.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "client/base/log.hpp"
#include "client/measure/environment.hpp"
#include "common/base/cpus.hpp"

namespace pmugate::api {

void RegisterTable::reset(std::size_t columns, std::size_t rows, std::uint64_t value) {
    rows_ = rows;
    values.assign(columns * rows, value);
    pointers_.resize(values.size());
    std::iota(pointers_.begin(), pointers_.end(), values.data());
}

void ShadowRegisters::reset(std::vector<int> cpus, std::size_t counters, std::size_t control_registers,
                            Decoder decoder) {
    cpus_ = std::move(cpus);
    decoder_ = std::move(decoder);
    controls.reset(control_registers, rows());
    if (counts.columns() != counters || counts.values.size() != counters * rows()) counts.reset(counters, rows());
    rejection_.reset();
    release();
}

void ShadowRegisters::stage(const std::function<void()>& change) {
    try {
        change();
    } catch (const Error& error) {
        warn(error.what());
        rejection_ = error;
    }
}

void ShadowRegisters::release() {
    leases_.clear();
    refused_ = has_substitutes_ = false;
    in_force_.assign(controls.values.size(), 0);
}

void ShadowRegisters::plan_leases(backends::Mode mode) {
    const measure::LeaseOptions options = measure::lease_options_from_environment();
    for (std::size_t row = 0; row < rows(); ++row) {
        LeasedRows wanted{{.force = options.force, .yielding = options.yielding, .perf = options.perf.parse(mode)}};
        for (std::size_t counter = 0; counter < counts.columns(); ++counter) {
            EventRequest event = decoder_(counter, row);
            if (event.empty()) continue;
            wanted.request.events.push_back(std::move(event));
            wanted.counters.push_back(counter);
        }
        if (wanted.counters.empty()) continue;
        auto leased = std::ranges::find_if(leases_, [&](const LeasedRows& other) {
            return other.counters == wanted.counters && other.request.events == wanted.request.events;
        });
        if (leased == leases_.end()) leased = leases_.insert(leased, std::move(wanted));
        leased->request.cpus.push_back(cpus_[row]);
        leased->rows.push_back(row);
    }
}

void ShadowRegisters::write_controls(backends::Backend& backend, bool from_zero) {
    if (from_zero)
        std::ranges::fill(counts.values, 0);
    else
        read_counts();
    release();
    try {
        if (const auto rejection = std::exchange(rejection_, std::nullopt))
            throw Error(rejection->code(), "none of these counters runs, as a setting was rejected: {}",
                        rejection->what());
        plan_leases(backend.mode());
        for (LeasedRows& leased : leases_) {
            measure::Substitutes substitutes(true);
            leased.lease = substitutes.acquire(backend, leased.request);
            has_substitutes_ |= substitutes.in_use();
            std::vector<SlotIndex> slots(leased.rows.size() * leased.counters.size());
            std::iota(slots.begin(), slots.end(), 0);
            leased.batch = leased.lease->prepare(slots);
            leased.origins.resize(slots.size());
        }
        write_counts(0, rows());
    } catch (const Error&) {
        release();
        refused_ = true;
        std::ranges::fill(counts.values, missing);
        throw;
    }
    in_force_ = controls.values;
}

/// Calls `visit(row, count, origin, total)` for each slot.
template <typename Visit>
void ShadowRegisters::visit_totals(LeasedRows& leased, Visit visit) {
    std::span<const std::uint64_t> totals;
    try {
        totals = leased.batch->read();
        const auto lost = [](const Origin& origin, std::uint64_t total) {
            return total == missing || (origin.total != missing && counted_between(origin.total, total) == missing);
        };
        if (!std::ranges::equal(leased.origins, totals, std::not_fn(lost)))
            for (const MissingReason& absent : leased.lease->missing_reasons())
                warn_once(fmt::format("cannot count with counter {} on CPU {}: {}", leased.counters[absent.event],
                                      format_cpu_list(absent.cpus), absent.reason));
        for (const std::string& caveat : leased.lease->caveats()) warn_once(caveat);
    } catch (const Error& error) {
        warn_once(error.what());
        totals = {};
    }
    std::size_t slot = 0;
    for (const std::size_t row : leased.rows) {
        for (const std::size_t counter : leased.counters) {
            visit(row, counts.at(counter, row), leased.origins[slot], totals.empty() ? missing : totals[slot]);
            ++slot;
        }
    }
}

void ShadowRegisters::read_counts() {
    for (LeasedRows& leased : leases_)
        visit_totals(leased, [](std::size_t, std::uint64_t& count, Origin& origin, std::uint64_t total) {
            const std::uint64_t step = counted_between(origin.total, total);
            count = origin.count != missing && step != missing ? origin.count + step : missing;
            if (total != missing) origin = {count, total};
        });
}

void ShadowRegisters::write_counts(std::size_t first_row, std::size_t end_row) {
    for (LeasedRows& leased : leases_)
        visit_totals(leased, [&](std::size_t row, std::uint64_t& count, Origin& origin, std::uint64_t total) {
            if (row < first_row || row >= end_row) return;
            if (total == missing) count = missing;
            origin = {count, total};
        });
}

void ShadowRegisters::clear(std::size_t first_row, std::size_t end_row) {
    // After a refusal a 0 would pass for a count.
    if (refused_) return;
    for (std::size_t counter = 0; counter < counts.columns(); ++counter)
        for (std::size_t row = first_row; row < end_row; ++row) counts.at(counter, row) = 0;
    write_counts(first_row, end_row);
}

}  // namespace pmugate::api
