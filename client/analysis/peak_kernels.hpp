// Loops that compute or transfer as fast as a CPU can.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "client/results/roofs.hpp"

namespace pmugate::analysis {

struct FlopKernel {
    results::Roof roof;
    double flops;  ///< of one loop
    /// Runs the loop `loops` times, at least once. Each operation adds 1 to a sum; it returns the total of the sums.
    double (*run)(std::uint64_t loops);
};

/// The bytes of each array that a transfer kernel takes are a multiple of this, and so is their address.
inline constexpr std::size_t transfer_step = 512;
using TransferArrays = std::array<char*, 4>;

struct TransferKernel {
    /// The kernel loads from the first `loads` arrays. A store writes the first array's data to the array `target`.
    std::size_t loads;
    bool stores;
    std::size_t target;
    bool streaming;  ///< its stores go past the caches
    /// Goes through `bytes` of each array, `passes` times. Both are above 0.
    void (*run)(const TransferArrays& arrays, std::size_t bytes, std::uint64_t passes);

    std::size_t arrays() const { return stores && target >= loads ? target + 1 : loads; }
    /// Returns how many bytes it loads and stores for each byte of one array.
    std::size_t traffic() const { return loads + (stores ? 1 : 0); }
};

/// Returns a kernel for each precision and width that this CPU and its operating system support.
std::vector<FlopKernel> flop_kernels();
/// Returns the kernels for the two widest vectors. Which is fastest depends on the CPU and on the level.
std::vector<TransferKernel> transfer_kernels();

}  // namespace pmugate::analysis
