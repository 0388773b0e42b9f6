#include "client/backends/direct/interprocess_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <limits>

#include "client/base/log.hpp"
#include "common/base/error.hpp"

namespace pmugate::backends {
namespace {

/// The byte that a gate locks while it looks at control registers or changes them. It lies beyond every field's byte.
constexpr off_t turn_byte = std::numeric_limits<off_t>::max() - 1;

bool set_lock(const Descriptor& file, short type, off_t byte) noexcept {
    const struct flock range = gate::FieldLocks::one_byte(type, byte);
    return TEMP_FAILURE_RETRY(::fcntl(file.get(), F_OFD_SETLKW, &range)) == 0;
}

}  // namespace

InterprocessLock::InterprocessLock(hardware::Discovery discovery, DirectPaths paths)
    : discovery_(std::move(discovery)),
      paths_(std::move(paths)),
      file_(::open(paths_.lock.c_str(), O_RDWR | O_CLOEXEC)) {
    if (!file_) throw_errno("cannot open " + paths_.lock);
}

void InterprocessLock::recover(gate::GateEngine& gate) {
    // Journals are numbered from 0, and a living process keeps its own locked.
    ::mkdir(paths_.journals.c_str(), 0700);
    for (int number = 0;; ++number) {
        const std::string folder = fmt::format("{}/{}", paths_.journals, number);
        if (journal_ && ::access(folder.c_str(), F_OK) != 0) return;
        ::mkdir(folder.c_str(), 0700);
        try {
            auto journal = std::make_unique<gate::Journal>(folder, discovery_);
            if (journal->recover(gate) != 0) detail(1, "restored the registers that a killed process left");
            if (!journal_) journal_ = std::move(journal);
        } catch (const Error& error) {
            if (error.code() == EBUSY) continue;
            return detail(1, fmt::format("if this process is killed, its counters stay in use: {}", error.what()));
        }
    }
}

std::vector<int> InterprocessLock::descriptors() const {
    std::vector<int> all{file_.get()};
    for (const auto& [device, number] : locks_.devices())
        if (const auto descriptor = device != nullptr ? device->descriptor() : std::nullopt) all.push_back(*descriptor);
    std::ranges::sort(all);
    return all;
}

std::size_t InterprocessLock::record(const gate::Change& change, const gate::Bits& bits) {
    // The field's lock is a shared one, as gates that count in the same box all keep that box unfrozen.
    const off_t byte = locks_.byte_of(bits);
    if (!set_lock(file_, F_RDLCK, byte)) throw_errno("cannot lock " + paths_.lock);
    const std::size_t ticket = next_ticket_++;
    Entry& entry = entries_[ticket] = {*locked_.insert(byte)};
    try {
        if (journal_) entry.journal_ticket = journal_->record(change, bits);
    } catch (const Error&) {
        erase(ticket);
        throw;
    }
    return ticket;
}

void InterprocessLock::erase(std::size_t ticket) noexcept {
    const auto [byte, journal_ticket] = entries_.extract(ticket).mapped();
    if (journal_ticket) journal_->erase(*journal_ticket);
    locked_.erase(locked_.find(byte));
    if (!locked_.contains(byte)) set_lock(file_, F_UNLCK, byte);
}

void InterprocessLock::lock() noexcept { set_lock(file_, F_WRLCK, turn_byte); }

void InterprocessLock::unlock() noexcept { set_lock(file_, F_UNLCK, turn_byte); }

bool InterprocessLock::held_elsewhere(const gate::Bits& bits) { return locks_.held_elsewhere(file_.get(), bits); }

}  // namespace pmugate::backends
