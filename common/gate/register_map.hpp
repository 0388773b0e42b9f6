// Finds the registers of a unit on this machine, and is the gate's only way to them. A `Field` names bits by their role
// in the description, so no address from a client, or from a journal on disk, ever reaches a device.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/hardware/discovery/discovery.hpp"

namespace pmugate::gate {

/// Names the bits that the gate may change, without an address.
struct Field {
    enum class Role : std::uint8_t { control, global_enable, filter, box_freeze };

    std::int32_t cpu = 0;  ///< any CPU that sees it
    std::uint16_t unit = 0, box = 0;
    Role role = Role::control;
    std::uint8_t index = 0;  ///< of the counter or the filter
};

/// A register, and the devices that reach it: one, or the MSR files of all CPUs that share it.
struct Register {
    std::span<hardware::Device* const> devices;
    std::uint32_t address = 0;
    std::uint8_t size = 8;

    /// Both return 0 or an errno value, and pass over CPUs that are offline. `near` is tried first, if given.
    int read(std::uint64_t& value, hardware::Device* near = nullptr) const noexcept;
    int write(std::uint64_t value) const noexcept;
};

/// What some bits of a register must still hold.
struct ExpectedBits {
    Register in;
    std::uint64_t mask = 0, value = 0;
    hardware::Device* near = nullptr;  ///< as for `Register::read`

    /// Returns 0, `fault_overwritten` or an errno value.
    int fault() const noexcept;
};

/// Where a `Field` is.
struct Bits {
    Register in;
    std::uint64_t mask = 0;
    std::uint8_t shift = 0;  ///< of a control value within `mask`
};

class RegisterMap {
public:
    explicit RegisterMap(hardware::Discovery discovery);

    const Node& node() const { return discovery_.node; }
    const std::vector<hardware::BoxInstance>& instances() const { return discovery_.instances; }
    const Unit& unit(std::size_t index) const { return node().family->units[index]; }
    std::size_t index_of(const hardware::BoxInstance& instance) const {
        return static_cast<std::size_t>(&instance - instances().data());
    }

    /// Returns the box that this CPU sees, or null if it has none.
    const hardware::BoxInstance* find_instance(std::size_t unit, std::size_t box, const Cpu& cpu) const;
    /// Returns where a field is, or nothing if this machine has no such bits.
    std::optional<Bits> locate(const Field& field) const;
    Register count_register(const hardware::BoxInstance& instance, std::size_t counter) const;
    /// Lets a box and its socket count, in case another tool has left them frozen. Many models do not show that, so
    /// the bits are written whatever they read, and are not restored.
    void unfreeze(const hardware::BoxInstance& instance) const;
    /// Writes all bits of a core's count register. Returns 0 or an errno value.
    int set_count(const hardware::BoxInstance& instance, int counter, std::uint64_t value) const noexcept;

    /// Reads the MSR of `wanted` on a CPU of the box, and returns its value under that mask; nothing if the MSR cannot
    /// be read.
    std::optional<std::uint64_t> read_bits(const hardware::BoxInstance& instance, const MsrBits& wanted) const noexcept;
    Register msr(const hardware::BoxInstance& instance, std::uint32_t address) const {
        return {msr_files(instance), address};
    }
    /// Whether a counter that runs with this control value is the kernel's.
    bool is_kernels(const hardware::BoxInstance& instance, std::size_t counter, std::uint64_t control) const noexcept;
    /// Whether the kernel now counts with the counter of a field.
    bool kernel_uses(Field field) const noexcept;
    /// Whether a CPU's clock can be seen to advance, within a few reads.
    bool clock_runs(int cpu) const noexcept;
    /// Whether a count register keeps its value while the clock of `cpu` advances.
    bool stands_still(const Register& count, int cpu) const noexcept;

    /// The device that reaches a box without leaving `cpu`.
    hardware::Device& nearest_device(const hardware::BoxInstance& instance, int cpu) const;

private:
    Register in_box(const hardware::BoxInstance& instance, std::uint32_t offset, bool wide) const;
    std::optional<Bits> box_freeze(const hardware::BoxInstance& instance) const;
    std::span<hardware::Device* const> devices_of(const hardware::BoxInstance& instance) const;
    std::span<hardware::Device* const> msr_files(const hardware::BoxInstance& instance) const;

    hardware::Discovery discovery_;
    std::array<std::vector<std::vector<hardware::Device*>>, scope_count> msr_by_domain_;
    std::vector<std::vector<const hardware::BoxInstance*>> instances_by_unit_;  ///< at domain * boxes + box
    std::vector<bool> lacks_global_control_;                                    ///< by unit
    std::uint32_t clock_address_ = no_register;                                 ///< of MPERF
};

}  // namespace pmugate::gate
