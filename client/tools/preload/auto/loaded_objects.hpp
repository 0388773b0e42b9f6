// The executable and the libraries of this process: which one holds an address, and whose function we stand in for.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "client/tools/preload/stand_in.hpp"

namespace pmugate::tools {

/// As `malloc`, but in whole blocks, by default pairs of cache lines. What each call touches must not lie beside a word
/// that a runtime's threads pass between them, which slows a short parallel construct by a tenth.
inline void* allocate_apart(std::size_t size, std::size_t block = 128) {
    return std::aligned_alloc(block, (size + block - 1) / block * block);
}

struct LoadedObject {
    std::uintptr_t begin = 0, end = 0;
    std::uintptr_t bias = 0;     ///< what the loader has added to the file's addresses
    const char* path = nullptr;  ///< empty for the executable, and null if there is no such object
    const ElfW(Dyn) * dynamic = nullptr;

    bool holds(const void* address) const { return reinterpret_cast<std::uintptr_t>(address) - begin < end - begin; }
};

/// Unlike `dladdr`, this does not wait for a thread that is running a library's constructors.
LoadedObject object_at(const void* address);
const LoadedObject& this_library();

/// Calls the C library's `dlclose`, and sets `unloaded` if any object has gone since the last call.
int close_library(void* handle, bool& unloaded);

/// A function that this library hides by defining one of the same name.
///
/// A runtime that came with `dlopen` is not in the global scope, and a process may have several, as Python's packages
/// bring their own copies. So the definition depends on the caller.
class HiddenFunction {
public:
    enum class Family { openmp, mpi };

    constexpr HiddenFunction(const char* name, Family family) : name_(name), family_(family) {}

    /// The definition that code at `caller` would have reached. With none, it ends the process, as the loader would.
    template <typename Function = void>
    Function* for_caller(const void* caller) {
        void* found = known(caller);
        return reinterpret_cast<Function*>(found != nullptr ? found : require(caller));
    }
    /// The definition that `look_up` has already found for that caller, or null.
    void* known(const void* caller) const {
        for (const Binding* binding = latest_.load(std::memory_order_acquire);
             binding != nullptr && binding->unloads == unloads.load(std::memory_order_relaxed);
             binding = binding->previous)
            if (binding->callers.holds(caller)) return binding->definition;
        return nullptr;
    }
    /// Finds and remembers the definition for that caller. Null if there is none.
    void* look_up(const void* caller);

private:
    friend int close_library(void* handle, bool& unloaded);
    struct Binding {
        LoadedObject callers;
        void* definition;
        unsigned long long unloads;
        const Binding* previous;
    };
    /// How many objects have been unloaded. Older bindings are void, as their addresses may have been used again.
    static inline constinit std::atomic<unsigned long long> unloads = 0;

    void* require(const void* caller);

    const char* name_;
    Family family_;
    std::atomic<const Binding*> latest_ = nullptr;
};

}  // namespace pmugate::tools
