// Decides which of a thread's calls are too short to measure, so that markers take a bounded share of its time.
//
// The thread earns marker pairs as time passes, and spends one on each measured call. While it is in debt, sites are
// folded, the shortest and most frequent first. All arithmetic is on integers, which add nothing to a region's FLOPs.
#pragma once

#include <algorithm>
#include <cstdint>

namespace pmugate::tools {

/// How long and how frequent one site's recent calls were on one thread. Times are in ticks of any steady clock.
class CallHistory {
public:
    void add(std::uint64_t duration, std::uint64_t now) {
        const auto blend = [](std::uint64_t& mean, std::uint64_t value) { mean = mean - mean / 8 + value / 8; };
        if (calls_ == 0) duration_ = duration;
        blend(duration_, duration);
        if (calls_ != 0) blend(period_, now - std::min(now, latest_));
        latest_ = now;
        ++calls_;
    }

private:
    friend class MarkerBudget;

    std::uint64_t calls_ = 0, duration_ = 0, period_ = 0, latest_ = 0;
    unsigned long_calls_ = 0;  ///< in a row, while the site is folded
};

class MarkerBudget {
public:
    /// The pairs that a thread starts with, which is also the most that it can save.
    static constexpr std::int64_t most_pairs = 512;
    static constexpr std::int64_t percent_of_time = 3;

    /// Notes what a pair has just cost. A single slow one, such as the first, barely moves the estimate.
    void observe_pair(std::uint64_t cost) {
        if (pair_ == 0 || cost < pair_ / 2)
            pair_ = std::max<std::uint64_t>(cost, 1);
        else
            pair_ = pair_ - pair_ / 16 + std::min(cost, 2 * pair_) / 16;
    }

    void spend(std::int64_t pairs, std::uint64_t now) {
        earn(now);
        balance_ -= pairs * unit;
    }

    /// Whether to fold a site after a measured call. That call is then not charged, so that folding thousands of tiny
    /// sites does not run up a debt which would fold long ones too.
    bool folds(const CallHistory& site) {
        constexpr std::uint64_t least_calls = 16, deep_debt = 64;
        if (balance_ >= 0) return false;
        const auto debt = static_cast<std::uint64_t>(-balance_ / unit);
        const std::uint64_t doubled = pair_ << std::min<std::uint64_t>(debt / pairs_per_doubling, 20);
        const std::uint64_t shortest = doubled + doubled * (debt % pairs_per_doubling) / pairs_per_doubling;
        const bool is_busy = site.calls_ >= least_calls && site.duration_ < shortest && site.period_ < 16 * shortest;
        // No one site is busy in a program that calls thousands of tiny functions a few times each.
        if (!is_busy && (debt < deep_debt || site.duration_ >= pair_)) return false;
        balance_ += unit;
        return true;
    }

    /// Whether to fold a site that has never been called. Without this, ever new labels would have no bound.
    bool folds_new_site(std::uint64_t now) {
        earn(now);
        return balance_ < -most_pairs * unit;
    }

    /// Whether to measure a folded site again after a call of that duration. One long call may be a preemption.
    bool unfolds(CallHistory& site, std::uint64_t duration, std::uint64_t now) {
        constexpr unsigned least_long_calls = 3;
        site.long_calls_ = pair_ != 0 && duration > long_call * pair_ ? site.long_calls_ + 1 : 0;
        if (site.long_calls_ < least_long_calls) return false;
        earn(now);
        if (balance_ < most_pairs * unit / 4) return false;
        site = {};
        return true;
    }
    static bool may_unfold_soon(const CallHistory& site) { return site.long_calls_ != 0; }

private:
    static constexpr std::int64_t unit = 1000;  ///< what one pair is worth in `balance_`
    /// With each so many pairs of debt, sites that are twice as long are folded.
    static constexpr std::uint64_t pairs_per_doubling = 32;
    static constexpr std::uint64_t long_call = 64;  ///< a call is long if it takes the time of more than so many pairs

    void earn(std::uint64_t now) {
        if (earned_until_ != 0 && now > earned_until_ && pair_ != 0) {
            const std::uint64_t earned = (now - earned_until_) * (unit * percent_of_time / 100) / pair_;
            balance_ = std::min(balance_ + static_cast<std::int64_t>(earned), most_pairs * unit);
        }
        earned_until_ = now;
    }

    std::int64_t balance_ = most_pairs * unit;
    std::uint64_t pair_ = 0, earned_until_ = 0;
};

}  // namespace pmugate::tools
