// Compares what the built-in groups measure with the known work of small loops, called kernels.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/backends/backend.hpp"

namespace pmugate::selftest {

/// The kernels. The comment on each says what its `Work::amount` counts.
enum class Kernel {
    branches,      ///< branches
    loads_stores,  ///< loads per store
    dp,            ///< double-precision FLOPs, on every vector width that the CPU has
    sp,            ///< single-precision FLOPs, on every vector width that the CPU has
    avx_dp,        ///< double-precision FLOPs of 256-bit additions alone
    l2,            ///< bytes read that miss the L1 and fit the L2
    l3,            ///< bytes read that miss the L2
    memory,        ///< bytes read that are in no cache
    page_faults,   ///< pages touched for the first time
};

struct Work {
    double instructions = 0, amount = 0;
};

class Workload {
public:
    virtual ~Workload() = default;
    /// Does the set-up that must not be counted. Returns false if this CPU cannot run the kernel.
    virtual bool prepare(Kernel kernel) = 0;
    virtual Work run(Kernel kernel) = 0;
};

/// Returns kernels that run as machine code on the calling thread. Their work is in proportion to `loops`.
std::unique_ptr<Workload> native_workload(std::uint64_t loops = std::uint64_t{1} << 24);

struct Check {
    enum class Verdict { ok, wrong, unavailable };
    /// How the kernel was measured: from start to stop, by markers, or by markers in one of two threads.
    enum class Way { run, region, threads };

    std::string group, kernel, quantity;
    double expected = 0, measured = 0;
    double tolerance = 0;  ///< as a share of `expected`
    Verdict verdict = Verdict::unavailable;
    std::string reason;  ///< why it is unavailable
    Way way = Way::run;
};

/// The built-in groups that this node's CPU should be able to measure.
std::vector<std::string> testable_groups(const Node& node);

/// Runs each kernel that the group can see, measuring `cpu`. Throws if `name` is not a built-in group of this node.
std::vector<Check> check_group(const std::string& name, const std::shared_ptr<backends::Backend>& backend, int cpu,
                               Workload& workload);

/// Checks the group's count of instructions in a marked region: of one thread on the first of `cpus`, then of two
/// threads on the first two. Those call `workload.run` at the same time. Throws if the group has no such count.
std::vector<Check> check_markers(const std::string& name, const std::shared_ptr<backends::Backend>& backend,
                                 std::span<const int> cpus, Workload& workload);

/// A table with a line per check, and a last line that sums them up.
std::string format_checks(std::span<const Check> checks);

/// The checks as JSON, with the CPU, the kernel and the units that they ran on. It names no host and no user.
std::string checks_as_json(std::span<const Check> checks, const std::shared_ptr<backends::Backend>& backend);

/// Whether no check is wrong, and each group has at least one that is right.
bool passed(std::span<const Check> checks);

}  // namespace pmugate::selftest
