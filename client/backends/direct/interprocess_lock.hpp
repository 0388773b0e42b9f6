// Keeps the gates of several processes apart. Each holds a kernel lock for every field that it has changed, which dies
// with its process, and a journal, from which the next gate undoes what a killed process left.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/backends/direct/direct.hpp"
#include "common/base/files.hpp"
#include "common/gate/field_locks.hpp"
#include "common/gate/journal.hpp"

namespace pmugate::backends {

class InterprocessLock final : public gate::ChangeLog {
public:
    InterprocessLock(hardware::Discovery discovery, DirectPaths paths);

    /// Undoes the changes of dead processes, and takes a journal if it has none. Call it without the gate's lock.
    void recover(gate::GateEngine& gate);
    /// Closes the lock file in a forked child, which must neither keep its parent's locks alive nor release them.
    void disown() noexcept { file_ = {}; }
    /// The descriptors of the lock file and of the gate's devices, ascending.
    std::vector<int> descriptors() const;

    std::size_t record(const gate::Change& change, const gate::Bits& bits) override;
    void erase(std::size_t ticket) noexcept override;
    void lock() noexcept override;
    void unlock() noexcept override;
    bool held_elsewhere(const gate::Bits& bits) override;

private:
    const hardware::Discovery discovery_;
    const DirectPaths paths_;
    Descriptor file_;
    const gate::FieldLocks locks_{discovery_};
    std::unique_ptr<gate::Journal> journal_;
    struct Entry {
        off_t byte;
        std::optional<std::size_t> journal_ticket;
    };
    std::map<std::size_t, Entry> entries_;  ///< by ticket
    std::multiset<off_t> locked_;           ///< a field has two entries while one change replaces another
    std::size_t next_ticket_ = 0;
};

}  // namespace pmugate::backends
