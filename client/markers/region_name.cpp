#include "client/markers/region_name.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <span>

#include "client/base/signals.hpp"

namespace pmugate::markers {

// The table takes no lock, since a forked child could inherit one while it is held.
const RegionHandle& RegionHandle::of(std::string_view tag) {
    static constinit std::array<std::atomic<const RegionHandle*>, 1024> buckets{};
    auto& bucket = buckets[std::hash<std::string_view>{}(tag) % buckets.size()];
    for (const RegionHandle* first = bucket;;) {
        for (const RegionHandle* known = first; known != nullptr; known = known->next)
            if (known->tag == tag) return *known;
        const SignalsBlocked blocked;
        std::unique_ptr<const RegionHandle> fresh(new RegionHandle{std::string(tag), first});
        if (bucket.compare_exchange_strong(first, fresh.get())) return *fresh.release();
    }
}

// A shared library's read-only memory does not count, as another library may be loaded in its place.
bool RegionName::is_constant() const noexcept {
    if (size == handle) return true;
    const auto first = ::getauxval(AT_PHDR);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::span segments(reinterpret_cast<const Elf64_Phdr*>(first), ::getauxval(AT_PHNUM));
    const auto headers = std::ranges::find(segments, Elf64_Word{PT_PHDR}, &Elf64_Phdr::p_type);
    if (headers == segments.end()) return false;
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data) - (first - headers->p_vaddr);
    return std::ranges::any_of(segments, [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 &&
               address - segment.p_vaddr < segment.p_memsz;
    });
}

}  // namespace pmugate::markers
