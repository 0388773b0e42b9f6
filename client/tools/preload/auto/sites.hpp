// libpmugate-auto.so, which `--auto` preloads: this process's sites, and its way to the markers and to the launcher.
//
// It lives in other people's programs, so it uses only the C library. The marker library is loaded at the first site,
// which leaves shells and other programs without one alone.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "client/api/native/include/pmugate/pmugate.h"
#include "client/launch/site_file.hpp"

namespace pmugate::tools {

using launch::SiteKind;

/// A place in the program that becomes a region. It is never freed.
struct Site {
    std::atomic<std::uint64_t> key;  ///< 0 once its library has been unloaded
    SiteKind kind;
    std::atomic<bool> folded;
    std::atomic<bool> has_new_thread;  ///< a thread of its team has just used markers for the first time
    std::uint32_t index;               ///< its number among this process's sites
    const void* code;                  ///< null if it belongs to no library
    launch::SiteRecord* record;
    std::string_view tag;
    const pmugate_region* region;
    Site* next;  ///< in its bucket
};

inline constinit std::array<std::atomic<Site*>, std::size_t{1} << 13> site_buckets{};

inline std::atomic<Site*>& bucket_of(std::uint64_t key) { return site_buckets[key * 0x9E37'79B9'7F4A'7C15 >> 51]; }

inline Site* find_site(SiteKind kind, std::uint64_t key) {
    Site* site = bucket_of(key).load(std::memory_order_acquire);
    while (site != nullptr && (site->key.load(std::memory_order_relaxed) != key || site->kind != kind))
        site = site->next;
    return site;
}

inline std::uint64_t key_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }
std::uint64_t key_of(std::string_view text, std::uint64_t seed = 0);

/// Adds a site, which the launcher names by its label or else by the code at that address. Null if nobody measures.
Site* add_site(SiteKind kind, std::uint64_t key, const void* code, std::string_view label);

/// Adds a record for one thread's calls of a site to the launcher's file. Null if that is full.
launch::CallsRecord* add_calls_record(const Site& site);

/// The launcher's file, or null if there is none.
launch::SiteFileHeader* site_file();
/// True once that file is known to be missing.
inline constinit std::atomic<bool> nobody_measures = false;

/// The marker API, for use once there is a site. Starting returns false if it fails.
bool start_region(const Site& site);
void stop_region(const Site& site);
bool is_outside_regions();
bool is_marker_code(const void* address);

}  // namespace pmugate::tools
