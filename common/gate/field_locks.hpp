// A gate in direct mode locks a byte of the first CPU's msr device for each field that it has changed. The locks die
// with their process, and any gate can look at them.
#pragma once

#include <fcntl.h>

#include <unordered_map>

#include "common/gate/register_map.hpp"
#include "common/hardware/discovery/discovery.hpp"

namespace pmugate::gate {

class FieldLocks {
public:
    /// A number for each device, the same in every process.
    using DeviceNumbers = std::unordered_map<const hardware::Device*, off_t>;

    explicit FieldLocks(const hardware::Discovery& discovery);

    static struct flock one_byte(short type, off_t byte) {
        return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    }
    off_t byte_of(const Bits& bits) const;
    /// Whether another open file description of `file`, the first CPU's msr device, holds the lock for these bits.
    bool held_elsewhere(int file, const Bits& bits) const;
    const DeviceNumbers& devices() const { return device_numbers_; }

private:
    DeviceNumbers device_numbers_;
};

}  // namespace pmugate::gate
