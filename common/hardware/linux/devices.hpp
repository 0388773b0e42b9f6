// Registers behind a file or a mapping.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "common/base/files.hpp"
#include "common/hardware/machine.hpp"

namespace pmugate::hardware {

/// A CPU's msr device, or a PCI function's configuration file. A short transfer fails with ENODATA.
class FileDevice final : public Device {
public:
    explicit FileDevice(Descriptor file) : file_(std::move(file)) {}
    int read(std::uint32_t address, std::size_t size, std::uint64_t& value) noexcept override {
        value = 0;
        return transfer_result(::pread(file_.get(), &value, size, address), size);
    }
    int write(std::uint32_t address, std::size_t size, std::uint64_t value) noexcept override;
    int read_adjacent(std::uint32_t address, std::span<std::uint64_t> values) noexcept override;
    std::optional<int> descriptor() const override { return file_.get(); }

private:
    static int transfer_result(ssize_t done, std::size_t size) noexcept {
        return done == static_cast<ssize_t>(size) ? 0 : done < 0 ? errno : ENODATA;
    }

    Descriptor file_;
};

/// Switches cancellation off for the calling thread, which must be one of ours. That saves the C library two atomic
/// operations around each system call.
void forgo_cancellation() noexcept;

/// `size` bytes of a file from any offset. An access outside them, or one not aligned to its size, fails with EFAULT.
/// So does a write, if the file was opened only for reading.
class MappedDevice final : public Device {
public:
    MappedDevice(const Descriptor& file, std::uint64_t offset, std::size_t size);
    MappedDevice(const MappedDevice&) = delete;
    MappedDevice& operator=(const MappedDevice&) = delete;
    ~MappedDevice() override;
    int read(std::uint32_t address, std::size_t size, std::uint64_t& value) noexcept override;
    int write(std::uint32_t address, std::size_t size, std::uint64_t value) noexcept override;

private:
    volatile void* locate(std::uint32_t address, std::size_t size) const noexcept;

    std::size_t start_, end_;  ///< within the mapping, which starts on a page
    bool writable_;
    void* mapping_;
};

}  // namespace pmugate::hardware
