#include "common/hardware/linux/devices.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "common/base/error.hpp"

namespace pmugate::hardware {

constexpr std::size_t page_size = 4096;

int FileDevice::read_adjacent(std::uint32_t address, std::span<std::uint64_t> values) noexcept {
    return transfer_result(::pread(file_.get(), values.data(), values.size_bytes(), address), values.size_bytes());
}

int FileDevice::write(std::uint32_t address, std::size_t size, std::uint64_t value) noexcept {
    return transfer_result(::pwrite(file_.get(), &value, size, address), size);
}

void forgo_cancellation() noexcept {
    ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    // NOLINTNEXTLINE(concurrency-thread-canceltype-asynchronous): it is disabled, so the type has no other effect
    ::pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
}

MappedDevice::MappedDevice(const Descriptor& file, std::uint64_t offset, std::size_t size)
    : start_(offset % page_size),
      end_(start_ + size),
      writable_((::fcntl(file.get(), F_GETFL) & O_ACCMODE) != O_RDONLY),
      mapping_(::mmap(nullptr, end_, PROT_READ | (writable_ ? PROT_WRITE : 0), MAP_SHARED, file.get(),
                      static_cast<off_t>(offset - start_))) {
    if (mapping_ == MAP_FAILED) {
        const int code = errno;
        throw Error(code, "cannot map the registers at {:#x}: {}; boot with iomem=relaxed, or set LIKWID_MODE=-1",
                    offset, errno_text(code));
    }
}

MappedDevice::~MappedDevice() { ::munmap(mapping_, end_); }

volatile void* MappedDevice::locate(std::uint32_t address, std::size_t size) const noexcept {
    const std::size_t at = start_ + address;
    return at + size <= end_ && (at & (size - 1)) == 0 ? static_cast<char*>(mapping_) + at : nullptr;
}

int MappedDevice::read(std::uint32_t address, std::size_t size, std::uint64_t& value) noexcept {
    volatile void* place = locate(address, size);
    if (place == nullptr) return EFAULT;
    value = size == 8 ? *static_cast<volatile std::uint64_t*>(place) : *static_cast<volatile std::uint32_t*>(place);
    return 0;
}

int MappedDevice::write(std::uint32_t address, std::size_t size, std::uint64_t value) noexcept {
    volatile void* place = locate(address, size);
    if (place == nullptr || !writable_) return EFAULT;
    if (size == 8)
        *static_cast<volatile std::uint64_t*>(place) = value;
    else
        *static_cast<volatile std::uint32_t*>(place) = static_cast<std::uint32_t>(value);
    return 0;
}

Device& lost_box() {
    static struct LostBox final : Device {
        int read(std::uint32_t /*address*/, std::size_t /*size*/, std::uint64_t& /*value*/) noexcept override {
            return EIO;
        }
        int write(std::uint32_t /*address*/, std::size_t /*size*/, std::uint64_t /*value*/) noexcept override {
            return EIO;
        }
    } device;
    return device;
}

}  // namespace pmugate::hardware
