// A lease in which other counters stand in for some of the request's events.
#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <optional>

#include "client/measure/substitutes.hpp"

namespace pmugate::measure {
namespace {

/// The running total of one scaled slot. Batches share it, because one thread may begin what another ends.
class ScaledTotal {
public:
    struct Reading {
        std::uint64_t source, times, over;
    };

    /// Adds the scaled count since the latest reading. If any of the three counters was interrupted, so is the total.
    std::uint64_t advance(const Reading& now) {
        if (now.source == missing || now.times == missing || now.over == missing) return missing;
        const std::scoped_lock lock(mutex_);
        if (!latest_) latest_ = now;
        const Reading step{counted_between(latest_->source, now.source), counted_between(latest_->times, now.times),
                           counted_between(latest_->over, now.over)};
        if (((latest_->source ^ now.source) | (latest_->times ^ now.times) | (latest_->over ^ now.over)) > count_mask) {
            ++interruptions_;
            latest_ = now;
        } else if (step.source != missing && step.times != missing && step.over != missing && step.over != 0) {
            // A reading that another thread has overtaken steps backwards, and adds nothing.
            count_ += scaled_count(step.source, step.times, step.over);
            latest_ = now;
        }
        return interruptions_ << count_bits | (count_ & count_mask);
    }

private:
    std::mutex mutex_;
    std::optional<Reading> latest_;
    std::uint64_t count_ = 0;
    std::uint64_t interruptions_ = 0;
};

/// Relates the caller's slots to those of the real lease, whose events are the caller's and then the factors'.
struct SlotMap : SubstitutedRequest {
    SlotMap(const LeaseRequest& request, std::span<const Substitute> substitutes)
        : SubstitutedRequest(request, substitutes),
          events(request.events.size()),
          totals(scaled.size() * request.cpus.size()) {
        for (const Substitute& substitute : substitutes) caveats.emplace_back(substitute.caveat);
    }

    std::size_t events;               ///< how many events the caller asked for
    std::vector<ScaledTotal> totals;  ///< by row, then as `scaled`
    std::vector<std::string> caveats;
};

class SubstitutedBatch final : public Batch {
public:
    SubstitutedBatch(std::shared_ptr<SlotMap> map, std::span<const SlotIndex> slots, Lease& real_lease)
        : map_(std::move(map)), totals_(slots.size()) {
        std::vector<SlotIndex> real;
        std::map<SlotIndex, std::size_t> places;
        const auto place_of = [&](std::size_t row, std::size_t event) {
            const auto [known, is_new] =
                places.try_emplace(static_cast<SlotIndex>(row * map_->real.events.size() + event), real.size());
            if (is_new) real.push_back(known->first);
            return known->second;
        };
        for (const SlotIndex slot : slots) {
            const std::size_t row = slot / map_->events, event = slot % map_->events;
            Term& term = terms_.emplace_back(Term{place_of(row, event)});
            const auto& scaled = map_->scaled;
            const auto found = std::ranges::find(scaled, event, &SlotMap::Scaled::event);
            if (found == scaled.end()) continue;
            // The divisor is read right after the source, so that both cover nearly the same time.
            term.over = place_of(row, found->over);
            term.times = place_of(row, found->times);
            term.total = &map_->totals.at(row * scaled.size() + static_cast<std::size_t>(found - scaled.begin()));
        }
        real_ = real_lease.prepare(real);
    }

    std::span<const std::uint64_t> read() override { return translated(real_->read()); }
    std::span<const std::uint64_t> read_cheaply() override { return translated(real_->read_cheaply()); }
    std::uint64_t read_at() const override { return real_->read_at(); }

private:
    /// One slot, by its places in the real batch.
    struct Term {
        std::size_t source, times = 0, over = 0;
        ScaledTotal* total = nullptr;  ///< null unless it is scaled
    };

    std::span<const std::uint64_t> translated(std::span<const std::uint64_t> real) {
        std::ranges::transform(terms_, totals_.begin(), [&](const Term& term) {
            return term.total == nullptr ? real[term.source]
                                         : term.total->advance({real[term.source], real[term.times], real[term.over]});
        });
        return totals_;
    }

    std::shared_ptr<SlotMap> map_;
    std::vector<Term> terms_;
    std::vector<std::uint64_t> totals_;
    std::unique_ptr<Batch> real_;
};

class SubstitutedLease final : public Lease {
public:
    SubstitutedLease(backends::Backend& backend, const LeaseRequest& request, std::span<const Substitute> substitutes)
        : map_(std::make_shared<SlotMap>(request, substitutes)), real_(backend.acquire(map_->real)) {}

    std::unique_ptr<Batch> prepare(std::span<const SlotIndex> slots) override {
        return std::make_unique<SubstitutedBatch>(map_, slots, *real_);
    }
    std::unique_ptr<ThreadReader> open_thread_reader() override { return real_->open_thread_reader(); }

    /// A scaled event is also missing where one of its factors is.
    std::vector<MissingReason> missing_reasons() override {
        std::vector<MissingReason> all;
        for (const MissingReason& absent : real_->missing_reasons()) {
            if (absent.event < map_->events) all.push_back(absent);
            for (const SlotMap::Scaled& scaled : map_->scaled)
                if (absent.event == scaled.times || absent.event == scaled.over)
                    all.emplace_back(absent).event = scaled.event;
        }
        return all;
    }

    bool is_complete() const override { return real_->is_complete(); }
    bool takes_turns() const override { return real_->takes_turns(); }

    std::vector<std::string> caveats() override {
        auto all = real_->caveats();
        all.insert(all.end(), map_->caveats.begin(), map_->caveats.end());
        return all;
    }

private:
    std::shared_ptr<SlotMap> map_;
    std::unique_ptr<Lease> real_;
};

}  // namespace

SubstitutedRequest::SubstitutedRequest(const LeaseRequest& request, std::span<const Substitute> substitutes)
    : real(request) {
    const auto find_or_add = [&](const EventRequest& event) {
        const auto index = std::ranges::find(real.events, event) - real.events.begin();
        if (index == std::ssize(real.events)) real.events.push_back(event);
        return static_cast<std::uint16_t>(index);
    };
    for (const Substitute& substitute : substitutes) {
        for (std::size_t event = 0; event < request.events.size(); ++event) {
            if (!substitute.replaces(request.events[event])) continue;
            real.events[event] = substitute.source;
            if (!substitute.times.empty())
                scaled.push_back(
                    {static_cast<std::uint16_t>(event), find_or_add(substitute.times), find_or_add(substitute.over)});
        }
    }
}

std::uint64_t scaled_count(std::uint64_t source, std::uint64_t times, std::uint64_t over) {
    if (source == missing || times == missing || over == missing) return missing;
    return over == 0 ? 0 : static_cast<std::uint64_t>(std::llround(static_cast<long double>(source) * times / over));
}

std::unique_ptr<Lease> acquire_substituted(backends::Backend& backend, const LeaseRequest& request,
                                           std::span<const Substitute> substitutes) {
    if (substitutes.empty()) return backend.acquire(request);
    return std::make_unique<SubstitutedLease>(backend, request, substitutes);
}

}  // namespace pmugate::measure
