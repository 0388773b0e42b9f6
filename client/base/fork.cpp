#include "client/base/fork.hpp"

#include <pthread.h>
#include <sys/mman.h>

namespace pmugate::inline client_base {

constinit GenerationPage generation_page{};

// Has the generation zeroed in each child. MADV_WIPEONFORK also covers _Fork and clone, which run no fork handlers; the
// handler is for kernels and emulators that lack it.
[[gnu::constructor]] static void forget_generation_in_children() {
    ::madvise(&generation_page, sizeof generation_page, MADV_WIPEONFORK);
    ::pthread_atfork(nullptr, nullptr, [] { generation_page.generation = 0; });
}

std::uint32_t begin_generation() noexcept {
    static constinit std::atomic<std::uint32_t> latest{0};
    std::uint32_t none = 0;
    generation_page.generation.compare_exchange_strong(none, ++latest);
    return generation_page.generation;
}

void leave_untouched(const void* object) {
    struct Link {
        const void* object;
        const Link* next;
    };
    static std::atomic<const Link*> all{nullptr};
    auto* link = new Link{object, nullptr};
    link->next = all.exchange(link);
}

}  // namespace pmugate::inline client_base
