#include "client/backends/perf/thread_batch.hpp"

#include <algorithm>
#include <bit>

#include "client/base/signals.hpp"

namespace pmugate::backends {
namespace {

/// The largest difference between two totals that is believed from RDPMC alone, which gives no time to check it
/// against. Larger ones are left to the system call, which costs nothing beside the time that they took to count.
constexpr std::uint64_t largest_step = (std::uint64_t{1} << 30) - 1;

}  // namespace

void ThreadBatch::add(perf::PerfSlot slot, bool is_local) {
    for (perf::PerfSlot::Term& term : slot.terms) {
        auto& view = views_[term.source.get()];
        if (!view) view = term.source->view();
        if (is_local) view->stay_local();
        term.source = view;
    }
    reader_.add(slot, false);
    Member& member = members_.emplace_back(Member{!slot.missing_reason.empty()});
    if (member.is_missing || slot.terms.size() != 1) return;
    const auto* group = dynamic_cast<const perf::GroupReader*>(slot.terms.front().source.get());
    if (group != nullptr && group->allows_rdpmc()) member = {false, group, slot.terms.front().index};
}

void ThreadBatch::map_pages() {
    for (std::size_t slot = 0; slot < members_.size(); ++slot)
        if (members_[slot].group == nullptr && !members_[slot].is_missing) throw NotLocal(slot);
    if (std::ranges::all_of(members_, &Member::is_missing)) throw NotLocal("no event has a counter");
    for (Member& member : members_) {
        if (member.group == nullptr || member.page) continue;
        const SignalsBlocked blocked;
        const perf::EventFile& file = member.group->file(member.index);
        if (file.is_intact()) member.page = kernel_.map(file.get(), 0, false);
        if (member.page && member.page->cap_user_rdpmc == 0) member.page.reset();
        if (!member.page) throw NotLocal("the kernel does not allow it");
    }
}

std::span<const std::uint64_t> ThreadBatch::locate(LocalCounters& local) {
    if (locate_from_pages(local)) return totals_;
    read();
    return locate_from_pages(local) ? totals_ : std::span<const std::uint64_t>();
}

// Carries the totals of the latest system call on to the present, or returns false if a new one is needed. The kernel
// raises a page's `lock` whenever it changes the counter, so the locks are the guards.
bool ThreadBatch::locate_from_pages(LocalCounters& local) const noexcept {
    local.guard_count = static_cast<std::uint32_t>(members_.size());
    local.unknown = local.clocks = 0;
    local.implausible_bits = ~largest_step;
    local.has_rdpru = false;
    std::size_t known = 0;
    for (std::size_t slot = 0; slot < members_.size(); ++slot) {
        const auto& [is_missing, group, index, mapped] = members_[slot];
        local.unknown |= is_missing ? 1U << slot : 0;
        if (is_missing) continue;
        const volatile perf_event_mmap_page& page = *mapped;
        local.guards[slot] = {&page.lock, page.lock};
        const std::uint32_t counter = page.index;
        const bool lost_time = index == 0 && page.time_enabled - page.time_running != group->lost_time();
        std::uint64_t raw = 0;
        if (totals_.empty() || totals_[slot] == missing || counter == 0 || lost_time ||
            !local.read_raw(counter - 1, raw))
            return false;
        // A page that was first mapped after a read is one wrap too low until the event is next scheduled in.
        const std::uint64_t step =
            (static_cast<std::uint64_t>(page.offset) + raw - group->count(index)) & UINT64_MAX >> (64 - page.pmc_width);
        const perf::PerfEvent& event = group->event(index);
        const bool is_clock = event.clock != perf::PerfEvent::Clock::no && event.user;
        if (step > largest_step || (step == 0 && is_clock)) return false;
        local.clocks |= is_clock ? 1U << slot : 0;
        local.selectors[slot] = counter - 1;
        local.offsets[slot] = totals_[slot] + step - raw;
        known = slot;
    }
    for (std::uint32_t rest = local.unknown; rest != 0; rest &= rest - 1) {
        const auto slot = static_cast<std::size_t>(std::countr_zero(rest));
        local.selectors[slot] = local.selectors[known];
        local.guards[slot] = local.guards[known];
        local.offsets[slot] = ~count_mask;
    }
    return local.guards_hold();
}

}  // namespace pmugate::backends
