// libmsr's error messages and its allocator.
#include <libmsr_error.h>
#include <memhdlr.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>
#include <utility>

#include "client/api/msr/session.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

/// From LIBMSR_ERROR_RUNTIME downwards.
constexpr std::array<std::string_view, -LIBMSR_ERROR_CSR_COUNTERS> error_texts{
    "failure at run time",  "this CPU lacks the feature",
    "index out of range",   "a batch failed",
    "unexpected topology",  "no access to MSRs",
    "cannot open the MSRs", "cannot close the MSRs",
    "cannot read an MSR",   "cannot write an MSR",
    "cannot start RAPL",    "cannot start libmsr",
    "invalid value",        "not implemented",
    "out of memory",        "cannot start the CSRs",
    "a CSR counter failed"};

std::string error_text(int code) {
    if (code > 0) return "<libmsr> " + errno_text(code);
    if (code < LIBMSR_ERROR_CSR_COUNTERS) return fmt::format("<libmsr> unknown error {}", code);
    return fmt::format("<libmsr> {}", error_texts[static_cast<std::size_t>(std::max(-code, 1) - 1)]);
}

/// Puts a new block on the list. Returns null if there is none, or no room on the list.
void* listed(void* block) {
    if (block == nullptr) status([] { throw Error(ENOMEM, "out of memory"); });
    if (block != nullptr && memory_handler(block, nullptr, LIBMSR_MALLOC) != 0) return std::free(block), nullptr;
    return block;
}

using Blocks = std::set<void*>;

}  // namespace

void libmsr_error_handler(const char* desc, int err, const char* host, const char* filename, int line) {
    status([&] {
        const auto text = [](const char* given) { return given != nullptr ? given : ""; };
        print(stderr,
              fmt::format("Error: {}: {}: {}:{}::{}\n", error_text(err), text(desc), text(host), text(filename), line));
    });
}

void libmsr_error_message(int err, char* msg, size_t size) {
    if (size != 0) status([&] { std::snprintf(given(msg, "the message"), size, "%s", error_text(err).c_str()); });
}

char* get_libmsr_error_message(int err) {
    return guarded<char*>(nullptr, [&] { return ::strdup(error_text(err).c_str()); });
}

void* libmsr_malloc(size_t size) { return listed(std::malloc(size)); }
void* libmsr_calloc(size_t num, size_t size) { return listed(std::calloc(num, size)); }

void* libmsr_realloc(void* addr, size_t size) {
    if (addr == nullptr) return libmsr_malloc(size);
    const LibraryLock lock;
    auto entry = lasting<Blocks>().extract(addr);
    // A size of 0 would free the block, and look like a failure.
    void* moved = std::realloc(addr, std::max<size_t>(size, 1));
    if (entry && moved != nullptr) entry.value() = moved;
    lasting<Blocks>().insert(std::move(entry));
    return moved != nullptr ? moved : listed(nullptr);
}

void* libmsr_free(void* addr) { return memory_handler(nullptr, addr, LIBMSR_FREE), nullptr; }
void* memhdlr_finalize() { return memory_handler(nullptr, nullptr, LIBMSR_FINALIZE), nullptr; }

int memory_handler(void* address, void* oldaddr, int type) {
    return or_minus_1([&] {
        auto& blocks = lasting<Blocks>();
        if (type == LIBMSR_FINALIZE) {
            for (void* block : std::exchange(blocks, {})) std::free(block);
        } else if (type == LIBMSR_FREE) {
            if (blocks.erase(oldaddr) != 0) std::free(oldaddr);
        } else if (type == LIBMSR_MALLOC || type == LIBMSR_CALLOC || type == LIBMSR_REALLOC) {
            if (type != LIBMSR_REALLOC || blocks.erase(oldaddr) != 0) blocks.insert(address);
        } else {
            throw Error(EINVAL, "memory_handler has no operation {}", type);
        }
    });
}
