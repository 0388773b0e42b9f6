#include "client/api/guard.hpp"

#include <pthread.h>

#include <new>

#include "client/base/log.hpp"

namespace pmugate::api {

std::recursive_mutex library_mutex;

[[gnu::constructor]] static void prepare_for_fork() {
    // Another thread may have held the lock, and that thread does not exist in the child.
    ::pthread_atfork(nullptr, nullptr, [] { new (&library_mutex) std::recursive_mutex(); });
}

int code_of(const std::exception& failure) noexcept {
    if (const auto* error = dynamic_cast<const Error*>(&failure)) return -error->code();
    return dynamic_cast<const std::bad_alloc*>(&failure) != nullptr ? -ENOMEM : -EIO;
}

int explain(const std::exception& failure) noexcept {
    warn_once(failure.what());
    return code_of(failure);
}

int refuse_tuning(std::string_view what) {
    const int code =
        status([&] { throw Error(EPERM, "pmugate only measures: it leaves {} to the administrator", what); });
    errno = EPERM;
    return code;
}

}  // namespace pmugate::api
