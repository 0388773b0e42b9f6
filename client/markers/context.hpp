// What the threads of one process share about its markers. It does not change while they run, except under a switch,
// when none of them is in a marker call.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "client/markers/entries.hpp"
#include "client/markers/layout.hpp"
#include "client/markers/region_store.hpp"

namespace pmugate::markers {

struct MarkerContext {
    std::shared_ptr<measure::Measurement> measurement;
    int first_group = 0;
    DomainMap domains;
    std::shared_ptr<RegionStore> store;
    std::shared_ptr<RegionStore> node_store;  ///< shared with the other ranks on the node; null outside a job
    RegionStore::Session session;
    Offset lease = 0;
    std::vector<std::uint64_t> signatures;  ///< by the measurement's groups, as of the latest switch
    bool wants_rdpmc = false;
    /// Set by each Stop; see `Markers::take_new_calls`.
    std::unique_ptr<std::atomic<bool>> has_new_calls = std::make_unique<std::atomic<bool>>();

    /// The measurement's number for a group, or -1 if only another program knows it.
    int group_with(std::uint64_t signature) const;

    /// One part of one region under one group, on one CPU, on `all_cpus` or on `no_cpu`.
    struct Target {
        Offset region, group;
        RegionPart part;
        int cpu;
        /// The CPU's accumulator takes only the time, since each thread adds its own counts to it.
        bool counts_own_thread;
    };
    /// Appends an entry for each accumulator that a thread at `target` is inside. The (first) CPU's own comes first.
    void add_entries(const Target& target, std::vector<Entry>& entries) const;

    /// Invalidates the sums that may hold a reading from between an interference and its discovery, and records the
    /// causes. Readings after the discovery need no such help: their totals show it.
    void invalidate_disturbed(Offset group, std::span<const MissingReason> missing_reasons) const;
    /// Invalidates the sums that hold an RDPMC reading from after the gate's last check, once the counters are lost.
    void invalidate_unchecked() const noexcept;
};

/// The CPU for a parent's nested part: what the parent and its child both cover.
inline int common_cpu(int parent, int child) { return parent == all_cpus ? child : parent; }

}  // namespace pmugate::markers
