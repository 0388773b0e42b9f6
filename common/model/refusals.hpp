// The reasons for which a request is refused by code. client/backends/refusal_text.cpp has the words for each.
// Codes cross the socket, so they are never reused.
#pragma once

#include <cerrno>

#include "common/base/error.hpp"

namespace pmugate::inline model::refusal {

// Rights.
inline constexpr RefusalReason no_rights{1, EACCES, "no_rights uid={}"};
inline constexpr RefusalReason lacks_class{2, EACCES, "lacks_class classes={:#x}"};
inline constexpr RefusalReason kernel_mode{3, EACCES, "kernel_mode bit={} control={:#x}"};
inline constexpr RefusalReason outside_cpuset{4, EACCES, "outside_cpuset cpu={}"};
inline constexpr RefusalReason site_locked{5, ENOLCK, "site_locked owner={}"};
inline constexpr RefusalReason any_thread{22, EACCES, "any_thread cpu={}"};

// Reading single registers. `register_failed` is thrown with the device's errno value in place of EIO.
inline constexpr RefusalReason register_not_listed{6, EPERM, "register_not_listed address={:#x}"};
inline constexpr RefusalReason register_busy{7, EBUSY, "register_busy address={:#x}"};
inline constexpr RefusalReason register_failed{8, EIO, "register_failed errno={}"};

// Requests that the description does not allow. Where a `log_format` ends in "=", `Error::subject` follows.
inline constexpr RefusalReason control_bits{9, EPERM, "control_bits value={:#x} mask={:#x} unit="};
inline constexpr RefusalReason filter_bits{10, EPERM, "filter_bits value={:#x} mask={:#x} unit="};
inline constexpr RefusalReason lone_merge{11, EPERM, "lone_merge"};
inline constexpr RefusalReason no_pairs{12, EINVAL, "no_pairs unit="};
inline constexpr RefusalReason unknown_unit{13, EINVAL, "unknown_unit unit={}"};
inline constexpr RefusalReason unknown_box{14, EINVAL, "unknown_box box={} unit="};
inline constexpr RefusalReason unknown_filter{15, EINVAL, "unknown_filter filter={} unit="};
inline constexpr RefusalReason empty_request{16, EINVAL, "empty_request"};
inline constexpr RefusalReason lease_too_large{17, E2BIG, "lease_too_large events={} slots={}"};
inline constexpr RefusalReason cpu_twice{18, EINVAL, "cpu_twice cpu={}"};
inline constexpr RefusalReason bad_encodings{19, EINVAL, "bad_encodings limit={}"};

// Counters that others hold.
inline constexpr RefusalReason counters_busy{20, EBUSY, "counters_busy cpu={} holders="};
inline constexpr RefusalReason held_in_direct_mode{21, EBUSY, "held_in_direct_mode cpu={} counter="};

// Reading a peer's cpuset.
inline constexpr RefusalReason cpuset_busy{100, EAGAIN, "cpuset_busy errno={}"};
inline constexpr RefusalReason cpuset_unreadable{101, EACCES, "cpuset_unreadable errno={}"};
inline constexpr RefusalReason outside_pid_namespace{102, EACCES, "outside_pid_namespace"};
inline constexpr RefusalReason outside_cgroup_namespace{103, EACCES, "outside_cgroup_namespace process={}"};
inline constexpr RefusalReason process_hidden{104, EACCES, "process_hidden process={}"};

// The daemon's limits.
inline constexpr RefusalReason out_of_descriptors{105, EAGAIN, "out_of_descriptors"};
inline constexpr RefusalReason out_of_threads{106, EAGAIN, "out_of_threads errno={}"};
inline constexpr RefusalReason too_many_connections{107, EDQUOT, "too_many_connections limit={}"};
inline constexpr RefusalReason too_many_accesses{108, EAGAIN, "too_many_accesses limit={}"};
inline constexpr RefusalReason too_many_slots{109, EDQUOT, "too_many_slots limit={}"};
inline constexpr RefusalReason too_many_leases{110, EDQUOT, "too_many_leases limit={}"};
inline constexpr RefusalReason too_many_batches{111, E2BIG, "too_many_batches limit={}"};
inline constexpr RefusalReason too_many_cpus{112, E2BIG, "too_many_cpus limit={}"};
inline constexpr RefusalReason too_many_events{113, E2BIG, "too_many_events limit={}"};
inline constexpr RefusalReason too_many_encodings{114, E2BIG, "too_many_encodings limit={}"};
inline constexpr RefusalReason batch_too_long{115, E2BIG, "batch_too_long limit={}"};

// Tokens and numbers that name nothing of the caller's.
inline constexpr RefusalReason unknown_lease{116, ESTALE, "unknown_lease"};
inline constexpr RefusalReason not_own_lease{117, ESTALE, "not_own_lease"};
inline constexpr RefusalReason unknown_batch{118, ESTALE, "unknown_batch batch={}"};
inline constexpr RefusalReason unknown_slot{119, EINVAL, "unknown_slot slot={}"};

// A request of a later release.
inline constexpr RefusalReason unknown_request{120, ENOTSUP, "unknown_request kind={}"};

}  // namespace pmugate::inline model::refusal
