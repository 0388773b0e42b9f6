// Turns the totals of open events into the totals of a lease's slots.
#pragma once

#include <map>
#include <span>

#include "common/model/missing_reason.hpp"
#include "common/perf/source.hpp"

namespace pmugate::perf {

/// One event on one CPU of a lease. Its total is the sum of its terms, one for each counted thread or die.
struct PerfSlot {
    struct Term {
        std::shared_ptr<Source> source;
        std::size_t index;
    };
    std::vector<Term> terms;
    std::string missing_reason;  ///< if not empty, why it has no total
    MissingCode missing_code = MissingCode::in_words;
};

inline std::uint64_t sum_of_totals(std::uint64_t one, std::uint64_t other) {
    if (one == missing || other == missing) return missing;
    // Add the counts and the top bytes (the epochs) separately, so that an interruption of either total shows in the
    // sum.
    return ((one + other) & count_mask) | ((one & ~count_mask) + (other & ~count_mask));
}

/// Sums slots, reading each of their sources once.
class SlotReader {
public:
    /// Appends a slot. With `privately`, it reads the sources through views of its own, so that it needs no lock.
    void add(const PerfSlot& slot, bool privately) {
        static constexpr std::uint64_t no_count = 0;
        const std::size_t index = totals_.size();
        totals_.push_back(0);
        first_terms_.push_back(slot.missing_reason.empty() ? &no_count : &missing);
        if (!slot.missing_reason.empty()) return;
        for (const PerfSlot::Term& term : slot.terms) {
            auto& source = by_origin_[term.source.get()];
            if (!source) {
                source = privately ? term.source->view() : term.source;
                sources_.push_back(source.get());
            }
            if (&term == &slot.terms.front())
                first_terms_.back() = &source->total(term.index);
            else
                more_terms_.push_back({&source->total(term.index), index});
        }
    }
    void stay_local() {
        for (Source* source : sources_) source->stay_local();
    }
    // It is inline, because the kernel leaves the CPU unable to predict the returns that follow a system call.
    std::span<std::uint64_t> read() noexcept {
        for (Source* source : sources_) source->refresh();
        for (std::size_t slot = 0; slot < totals_.size(); ++slot) totals_[slot] = *first_terms_[slot];
        for (const Term& term : more_terms_) totals_[term.slot] = sum_of_totals(totals_[term.slot], *term.total);
        return totals_;
    }

private:
    struct Term {
        const std::uint64_t* total;
        std::size_t slot;
    };

    std::map<const Source*, std::shared_ptr<Source>> by_origin_;
    std::vector<Source*> sources_;
    std::vector<const std::uint64_t*> first_terms_;
    std::vector<Term> more_terms_;
    std::vector<std::uint64_t> totals_;
};

}  // namespace pmugate::perf
