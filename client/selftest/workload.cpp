// The kernels are assembly, so that no compiler or optimisation level changes their counts.
#include "client/selftest/selftest.hpp"

#include <emmintrin.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "client/base/mapping.hpp"

namespace pmugate::selftest {
namespace {

constexpr std::size_t line_size = 64, page_size = 4096;
/// Buffer sizes in bytes: above every L1 and below every L2; above every L2; and enough to drown an idle node's
/// traffic.
constexpr std::size_t l2_footprint = 128 << 10, l3_footprint = 16 << 20, memory_footprint = 256 << 20;

/// Runs `body` `loops` times, at two more instructions each, one of them a branch.
#define PMUGATE_LOOP(before, body, after, ...)                                \
    {                                                                         \
        std::uint64_t left = loops;                                           \
        asm volatile(before "\n1:\n" body "\ndec %[left]\njnz 1b\n" after     \
                     : [left] "+&r"(left)                                     \
                     : __VA_ARGS__                                            \
                     : "rax", "rdx", "xmm0", "xmm1", "xmm2", "cc", "memory"); \
    }

// Zeroes the operands, as denormal numbers would need microcode.
#define PMUGATE_ZEROS "pxor %%xmm0,%%xmm0; pxor %%xmm1,%%xmm1; pxor %%xmm2,%%xmm2"
#define PMUGATE_SSE(type) PMUGATE_LOOP(PMUGATE_ZEROS, "adds" type " %%xmm0,%%xmm1; mulp" type " %%xmm0,%%xmm2", "", )
#define PMUGATE_WIDE(operation, width) \
    PMUGATE_LOOP("vzeroupper;" PMUGATE_ZEROS, operation " %%" width "0,%%" width "0,%%" width "1", "vzeroupper", )

Work times(std::uint64_t loops, double instructions, double amount) {
    return {static_cast<double>(loops) * instructions, static_cast<double>(loops) * amount};
}

Work branch_kernel(std::uint64_t loops) {
    PMUGATE_LOOP("xor %%eax,%%eax", "add $2,%%rax; test $1,%%al; jnz 2f; add $2,%%rax; 2:", "", )
    return times(loops, 6, 2);
}

Work load_store_kernel(std::uint64_t loops, char* data) {
    PMUGATE_LOOP("", "mov (%[data]),%%rax; mov 8(%[data]),%%rax; mov 16(%[data]),%%rdx; mov %%rax,64(%[data])",
                 "", [data] "r"(data))
    return {times(loops, 6, 0).instructions, 3};
}

Work arithmetic_kernel(std::uint64_t loops, bool is_double) {
    const double lanes = is_double ? 2 : 4;  // of 128 bits
    double instructions = 4, flops = 1 + lanes;
    if (is_double) PMUGATE_SSE("d") else PMUGATE_SSE("s") if (__builtin_cpu_supports("fma")) {
            if (is_double) PMUGATE_WIDE("vfmadd231pd", "ymm") else PMUGATE_WIDE("vfmadd231ps", "ymm") instructions += 3;
            flops += 2 * 2 * lanes;
        }
    if (__builtin_cpu_supports("avx512f")) {
        if (is_double) PMUGATE_WIDE("vaddpd", "zmm") else PMUGATE_WIDE("vaddps", "zmm") instructions += 3;
        flops += 4 * lanes;
    }
    return times(loops, instructions, flops);
}

Work avx_kernel(std::uint64_t loops) {
    PMUGATE_WIDE("vaddpd", "ymm")
    return times(loops, 3, 4);
}

/// Loads one word every `stride` bytes, cycling through `footprint` bytes, which is a power of two.
Work stream_kernel(std::uint64_t loops, char* data, std::size_t footprint, std::size_t stride, double amount) {
    PMUGATE_LOOP("xor %%edx,%%edx", "mov (%[data],%%rdx),%%rax; add %[stride],%%rdx; and %[mask],%%rdx",
                 "", [data] "r"(data), [stride] "r"(stride), [mask] "r"(footprint - 1))
    return times(loops, 5, amount);
}

#undef PMUGATE_WIDE
#undef PMUGATE_SSE
#undef PMUGATE_ZEROS
#undef PMUGATE_LOOP

class NativeWorkload final : public Workload {
public:
    explicit NativeWorkload(std::uint64_t loops)
        : loops_(loops), lines_(std::min<std::uint64_t>(loops, memory_footprint / line_size)) {}

    bool prepare(Kernel kernel) override {
        if (kernel == Kernel::page_faults) {
            madvise(data_, memory_footprint, MADV_DONTNEED);
            // Turns huge pages off, so that each page faults. Linux without huge pages refuses this, which is harmless.
            madvise(data_, memory_footprint, MADV_NOHUGEPAGE);
        } else if (kernel == Kernel::l2 || kernel == Kernel::l3 || kernel == Kernel::memory) {
            // Writes the buffer, because pages that were never written would all be the one page of zeros.
            std::memset(data_, 1, lines_ * line_size);
        }
        if (kernel == Kernel::memory) {
            for (std::size_t line = 0; line < lines_; ++line) _mm_clflush(data_ + line * line_size);
            _mm_mfence();
        }
        return kernel != Kernel::avx_dp || __builtin_cpu_supports("avx");
    }

    Work run(Kernel kernel) override {
        switch (kernel) {
            case Kernel::branches:
                return branch_kernel(loops_);
            case Kernel::loads_stores:
                return load_store_kernel(loops_, data_);
            case Kernel::dp:
            case Kernel::sp:
                return arithmetic_kernel(loops_, kernel == Kernel::dp);
            case Kernel::avx_dp:
                return avx_kernel(loops_);
            case Kernel::l2:
                return stream_kernel(loops_, data_, l2_footprint, line_size, line_size);
            case Kernel::l3:
                return stream_kernel(loops_, data_, l3_footprint, line_size, line_size);
            case Kernel::memory:
                return stream_kernel(lines_, data_, memory_footprint, line_size, line_size);
            case Kernel::page_faults:
                break;
        }
        return stream_kernel(std::min(lines_, memory_footprint / page_size), data_, memory_footprint, page_size, 1);
    }

private:
    std::uint64_t loops_, lines_;
    std::shared_ptr<char> mapping_ = map_memory(memory_footprint, "the self-test's 256 MiB");
    char* data_ = mapping_.get();
};

}  // namespace

std::unique_ptr<Workload> native_workload(std::uint64_t loops) { return std::make_unique<NativeWorkload>(loops); }

}  // namespace pmugate::selftest
