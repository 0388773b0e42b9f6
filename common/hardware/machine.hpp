// The hardware as the product sees it. Linux's devices and the tests' simulator both stand behind this interface.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/model/node.hpp"

namespace pmugate::hardware {

/// One address space: a CPU's MSRs, a PCI function's configuration, or a mapped window. Safe to call from any thread.
/// `size` is 4 or 8 bytes. An 8-byte PCI access is two, the low half first. Both calls return 0 or an errno value.
class Device {
public:
    virtual ~Device() = default;
    virtual int read(std::uint32_t address, std::size_t size, std::uint64_t& value) noexcept = 0;
    virtual int write(std::uint32_t address, std::size_t size, std::uint64_t value) noexcept = 0;

    /// The descriptor behind it, if it has one, which a thread must keep open to use the device.
    virtual std::optional<int> descriptor() const { return std::nullopt; }

    /// How far the device's time has run ahead of the host's clock. It is 0 except on the simulator.
    virtual std::uint64_t nanoseconds_ahead() const noexcept { return 0; }

    /// Reads 8-byte registers that lie side by side, in ascending order. Not for MSRs.
    virtual int read_adjacent(std::uint32_t address, std::span<std::uint64_t> values) noexcept {
        for (std::uint64_t& value : values)
            if (const int failure = read(std::exchange(address, address + 8), 8, value)) return failure;
        return 0;
    }
};

struct PciFunction {
    std::uint32_t domain = 0;
    std::uint8_t bus = 0, device = 0, function = 0;
    std::uint16_t vendor_id = 0, device_id = 0;
    int numa = -1;  ///< in the numbering of `Cpu::numa`
};

/// Formats a function's address as Linux does: 0000:3a:0a.2
std::string pci_address(const PciFunction& function);

/// Devices live as long as the machine. They can be opened only until privileges are dropped; opening throws on
/// failure, and opening again gives the same device.
class Machine {
public:
    virtual ~Machine() = default;
    virtual bool simulated() const = 0;
    virtual std::vector<Cpu> cpus() = 0;
    /// EAX, EBX, ECX and EDX as that CPU reports them.
    virtual std::array<std::uint32_t, 4> cpuid(int cpu, std::uint32_t leaf, std::uint32_t subleaf) = 0;
    virtual double nominal_hz() = 0;
    virtual Device& open_msr(int cpu) = 0;
    virtual std::vector<PciFunction> pci_functions() = 0;
    virtual Device& open_pci(const PciFunction& function) = 0;
    virtual Device& map_memory(std::uint64_t physical, std::size_t size) = 0;
    /// The firmware's number for a CPU's package, by which PCI devices name it.
    virtual int package_id(const Cpu& cpu) { return cpu.socket; }
    /// Why the kernel would refuse every write to a space, with the fix; empty if it would not.
    virtual std::string write_ban(Space /*space*/) { return {}; }

    /// If set before the first device is opened, none is opened for writing, and units that need a write are absent.
    bool read_only = false;
};

/// This machine. Nothing is opened until asked for, so `identify` works on it without privileges.
std::unique_ptr<Machine> linux_machine();

/// The device of a box that exists but cannot be located. Every access fails, so its counts are NaN.
Device& lost_box();

}  // namespace pmugate::hardware
