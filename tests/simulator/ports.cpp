#include "tests/simulator/ports.hpp"

#include <algorithm>
#include <cerrno>

#include "tests/simulator/firmware.hpp"
#include "tests/simulator/registers.hpp"

namespace pmugate::sim {

int Simulator::Port::admit(std::uint32_t address, bool writing) const noexcept {
    if (!simulator_.registers_) return writing && space_ == Space::msr ? EIO : 0;
    Shared& shared = *simulator_.shared_;
    ++(writing ? shared.writes : shared.reads);
    if (writing && shared.lockdown && space_ != Space::mmio) return EPERM;
    return shared.failing_address == address || shared.failing_address == no_register ? shared.failure.load() : 0;
}

std::uint64_t Simulator::Port::nanoseconds_ahead() const noexcept {
    const Shared& shared = *simulator_.shared_;
    std::uint64_t units = 0;
    for (const auto& socket : std::span(shared.work.back()).first(static_cast<std::size_t>(shared.shape.sockets)))
        units += socket;
    return 1000 * units;
}

int Simulator::MsrPort::admit_msr(std::uint32_t address, std::size_t size, bool writing) const noexcept {
    if (size != 8) return EINVAL;
    if (simulator_.registers_ && simulator_.shared_->offline[static_cast<std::size_t>(cpu_.id)]) return ENXIO;
    return admit(address, writing);
}

int Simulator::MsrPort::read(std::uint32_t address, std::size_t size, std::uint64_t& value) noexcept {
    if (const int failure = admit_msr(address, size, false)) return failure;
    const Firmware& firmware = *simulator_.firmware_;
    const Registers* registers = simulator_.registers_.get();
    const auto& settings = simulator_.shared_->msrs[static_cast<std::size_t>(cpu_.id)];
    const auto setting =
        std::ranges::find_if(settings, [&](const MsrSetting& each) { return each.address == address; });
    if (const Register* target = registers ? registers->find(cpu_, address) : nullptr)
        value = registers->read(*target);
    else if (registers && setting != settings.end())
        value = setting->value;
    else if (const auto constant = firmware.msrs.find(address); constant != firmware.msrs.end())
        value = constant->second;
    else if (firmware.shape.hypervisor)
        value = 0;
    else if (!registers)
        value = 1;  // whatever the first discovery probes is there
    else
        return EIO;
    return 0;
}

int Simulator::MsrPort::write(std::uint32_t address, std::size_t size, std::uint64_t value) noexcept {
    if (const int failure = admit_msr(address, size, true)) return failure;
    // Intel's general counters extend the sign of 32 bits, except through their aliases.
    if (address >= 0xC1 && address <= 0xCA) value = static_cast<std::uint64_t>(static_cast<std::int32_t>(value));
    if (address >= 0x4C1 && address <= 0x4CA) address -= 0x400;
    const Register* target = simulator_.registers_->find(cpu_, address);
    if (target)
        simulator_.registers_->write(*target, value);
    else
        ++simulator_.shared_->stray_writes;
    return target ? 0 : EIO;
}

std::pair<const Register*, int> Simulator::DwordPort::locate(std::uint32_t address) const {
    const Registers* registers = simulator_.registers_.get();
    if (!registers) return {nullptr, 0};
    if (const Register* low = registers->find(*this, address)) return {low, 0};
    const Register* high = registers->find(*this, address - 4);
    return {high && high->wide ? high : nullptr, 32};
}

std::uint64_t Simulator::DwordPort::read_dword(std::uint32_t address) {
    const auto [target, shift] = locate(address);
    if (!simulator_.registers_ && probed_.contains(address)) return probed_.at(address);
    if (!target) return constants_(address);
    const std::uint64_t dword = simulator_.registers_->read(*target) >> shift & UINT32_MAX;
    Shared& shared = *simulator_.shared_;
    if (space_ == Space::pci && target->is_count && shift == 0)
        shared.work[static_cast<std::size_t>(target->scope)][static_cast<std::size_t>(target->domain)] +=
            shared.tearing_work;
    return dword;
}

int Simulator::DwordPort::read(std::uint32_t address, std::size_t size, std::uint64_t& value) noexcept {
    if (address % 4 != 0 || (size != 4 && size != 8) || address + size > size_) return EINVAL;
    if (const int failure = admit(address, false)) return failure;
    if (const auto [target, shift] = locate(address);
        space_ == Space::mmio && size == 8 && target && target->wide && shift == 0) {
        value = simulator_.registers_->read(*target);
        return 0;
    }
    value = read_dword(address);
    if (size == 8) value |= read_dword(address + 4) << 32;
    return 0;
}

int Simulator::DwordPort::write(std::uint32_t address, std::size_t size, std::uint64_t value) noexcept {
    if (address % 4 != 0 || (size != 4 && size != 8) || address + size > size_) return EINVAL;
    if (const int failure = admit(address, true)) return failure;
    if (!simulator_.registers_) {
        probed_[address] = static_cast<std::uint32_t>(value);
        return 0;
    }
    // In one step, as a signal cannot end a process in the middle of the system call.
    if (const auto [target, shift] = locate(address); size == 8 && target && target->wide && shift == 0) {
        simulator_.registers_->write(*target, value);
        return 0;
    }
    for (std::uint32_t offset = 0; offset < size; offset += 4, value >>= 32) {
        if (const auto [target, shift] = locate(address + offset); target)
            simulator_.registers_->write(*target, value << shift, std::uint64_t{UINT32_MAX} << shift);
        else
            ++simulator_.shared_->stray_writes;
    }
    return 0;
}

}  // namespace pmugate::sim
