// LIKWID's CPU expressions, such as 0,2-4 or S0:0-3@S1:0-3, and the affinity domains that they name.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/cpu_mask.hpp"
#include "common/model/node.hpp"

namespace pmugate::measure {

struct AffinityDomain {
    std::string tag;        ///< N, S0, D0, C0, M0
    std::vector<int> cpus;  ///< the allowed ones, SMT siblings adjacent
    int cores = 0;
};

struct CpuOptions {
    bool ignore_cpuset = false;  ///< all CPUs are allowed, whatever the affinity
    bool silent = false;         ///< no warning when plain numbers count within the allowed CPUs
};

/// Lists the CPUs of the node that this process may use.
std::vector<int> allowed_cpus(const Node& node, CpuOptions options,
                              const CpuMask& affinity = CpuMask::of_this_thread());

std::vector<AffinityDomain> affinity_domains(const Node& node, std::span<const int> allowed);

/// Returns OS CPU numbers in the expression's order. Throws if it is malformed or selects nothing.
std::vector<int> parse_cpu_expression(std::string_view text, const Node& node, std::span<const int> allowed,
                                      CpuOptions options = {});

/// Keeps the first mention of each CPU.
std::vector<int> without_repeats(std::vector<int> cpus);

}  // namespace pmugate::measure
