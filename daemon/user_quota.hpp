// Counts what one user takes of the daemon, over all their connections, so that nobody can starve the others.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "common/base/token_bucket.hpp"

namespace pmugate::daemon {

/// The most slots (one event on one CPU) in a user's leases and batches together. It bounds their share of the daemon's
/// memory, and has room for the largest lease and as much again for its markers' batches.
inline constexpr std::size_t max_slots_per_user = 1 << 21;
inline constexpr std::size_t max_leases_per_connection = 64;

/// Each lease is charged as this many slots more than it has. That keeps a user to about ten thousand leases.
inline constexpr std::size_t slots_per_lease = 192;

class UserQuota {
public:
    /// A share of `max_slots_per_user`, which is given back when it is destroyed.
    using Reservation = std::shared_ptr<void>;

    /// Throws EDQUOT if the user has no room for so many more slots.
    Reservation reserve(std::size_t slots);

    /// Counts accesses to other CPUs' registers. Throws EAGAIN once the user exceeds `per_second`; a burst of one
    /// second's worth is allowed.
    void charge(std::size_t accesses, std::uint32_t per_second);

    /// The user's open connections. Only the main loop may touch it.
    std::uint32_t connections = 0;

private:
    std::atomic<std::size_t> slots_{0};
    std::mutex mutex_;
    TokenBucket accesses_;
};

}  // namespace pmugate::daemon
