// What every C API shares: one lock, and the rule that nothing is thrown at the caller.
#pragma once

#include <xmmintrin.h>

#include <cstddef>
#include <exception>
#include <mutex>
#include <string_view>
#include <type_traits>

#include "client/base/signals.hpp"
#include "common/base/error.hpp"

namespace pmugate::api {

/// State that is never destroyed, as a program may call in from its own destructors and from threads that outlive main.
template <typename State>
State& lasting() {
    static State& state = *new State();
    return state;
}

/// Masks floating-point exceptions while it lives, and restores the program's flags. Metrics divide by zero and compare
/// NaNs, which must not trap.
class QuietArithmetic {
public:
    QuietArithmetic() { _mm_setcsr(_MM_MASK_MASK); }
    ~QuietArithmetic() { _mm_setcsr(before_); }
    QuietArithmetic(const QuietArithmetic&) = delete;
    QuietArithmetic& operator=(const QuietArithmetic&) = delete;

private:
    const unsigned before_ = _mm_getcsr();
};

/// The one lock of the C APIs. It is recursive, so that a signal handler that calls exit() during a call does not hang.
extern std::recursive_mutex library_mutex;

/// Holds `library_mutex` while it lives. It also defers cancellation and masks floating-point exceptions.
class LibraryLock {
    const Uncancellable uncancellable_;
    const QuietArithmetic arithmetic_;
    const std::lock_guard<std::recursive_mutex> lock_{library_mutex};
};

/// Returns the negative errno value of a failure.
int code_of(const std::exception& failure) noexcept;
/// Warns of a failure, and returns its negative errno value.
int explain(const std::exception& failure) noexcept;

/// Says that pmugate does not change `what`, sets errno, and returns -EPERM.
int refuse_tuning(std::string_view what);

/// Runs `body` and returns its number, or 0 if it has none. An exception goes to `report`, whose result is returned.
/// Every C function goes through here, because a C caller cannot catch.
template <typename Body>
int unlocked_status(const Body& body, int (*report)(const std::exception&) noexcept = explain) {
    try {
        if constexpr (std::is_void_v<decltype(body())>)
            return body(), 0;
        else
            return static_cast<int>(body());
    } catch (const std::exception& failure) {
        return report(failure);
    }
}

/// As `unlocked_status`, under the library's lock.
template <typename Body>
int status(const Body& body, int (*report)(const std::exception&) noexcept = explain) {
    const LibraryLock lock;
    return unlocked_status(body, report);
}

/// As `status`, for a call that returns the result of `body`, or `otherwise` on failure.
template <typename Result, typename Body>
Result guarded(Result otherwise, const Body& body) {
    status([&] { otherwise = body(); });
    return otherwise;
}

/// Returns a caller's pointer, or throws if it is null.
template <typename Pointee>
Pointee* given(Pointee* pointer, std::string_view what) {
    if (pointer == nullptr) throw Error(EINVAL, "NULL was passed for {}", what);
    return pointer;
}

/// Returns a caller's index, or throws if it is out of range.
inline std::size_t index_below(std::size_t count, int index, std::string_view what) {
    if (static_cast<std::size_t>(index) >= count)
        throw Error(EINVAL, "there is no {} {}; there are {}, numbered from 0", what, index, count);
    return static_cast<std::size_t>(index);
}

}  // namespace pmugate::api
