#include "client/tools/preload/auto/loaded_objects.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace pmugate::tools {
namespace {

/// Returns the first object for which `is_wanted(object, index)` holds.
template <typename Predicate>
LoadedObject find_object(const Predicate& is_wanted) {
    struct Search {
        const Predicate& is_wanted;
        std::size_t index = 0;
        LoadedObject found;
    } search{is_wanted};
    ::dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* context) {
            auto& state = *static_cast<Search*>(context);
            LoadedObject object{UINTPTR_MAX, 0, info->dlpi_addr, info->dlpi_name};
            for (const ElfW(Phdr) & segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
                const std::uintptr_t start = object.bias + segment.p_vaddr;
                if (segment.p_type == PT_DYNAMIC) object.dynamic = reinterpret_cast<const ElfW(Dyn)*>(start);
                if (segment.p_type != PT_LOAD) continue;
                object.begin = std::min(object.begin, start);
                object.end = std::max(object.end, start + segment.p_memsz);
            }
            if (!state.is_wanted(object, state.index++)) return 0;
            state.found = object;
            return 1;
        },
        &search);
    return search.found;
}

int real_dlclose(void* handle) { return reinterpret_cast<int (*)(void*)>(::dlsym(RTLD_NEXT, "dlclose"))(handle); }

/// Looks in a library and in those that it needs.
void* definition_in(const LoadedObject& object, const char* name) {
    if (object.path == nullptr || *object.path == '\0' || object.begin == this_library().begin) return nullptr;
    void* handle = ::dlopen(object.path, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) return nullptr;
    void* found = ::dlsym(handle, name);
    real_dlclose(handle);
    return found;
}

/// Returns the runtime to which the loader has bound an object's other OpenMP calls, if it has bound any yet. A team
/// that another runtime started would find all its threads numbered 0.
LoadedObject openmp_runtime_of(const LoadedObject& object) {
    std::array<std::uintptr_t, DT_NUM> values{};
    for (const ElfW(Dyn)* entry = object.dynamic; entry != nullptr && entry->d_tag != DT_NULL; ++entry)
        if (entry->d_tag < DT_NUM) values[static_cast<std::size_t>(entry->d_tag)] = entry->d_un.d_val;
    // The loader has added the bias to these, unless their segment is read-only.
    const auto address = [&](std::size_t tag) { return values[tag] + (values[tag] < object.bias ? object.bias : 0); };
    const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(address(DT_SYMTAB));
    const LoadedObject& own = this_library();
    for (const auto& [table, size] : {std::array<std::size_t, 2>{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
        const auto* first = reinterpret_cast<const ElfW(Rela)*>(address(table));
        for (const ElfW(Rela) & relocation : std::span(first, values[size] / sizeof *first)) {
            const auto type = ELF64_R_TYPE(relocation.r_info);
            if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) continue;
            const char* name =
                reinterpret_cast<const char*>(address(DT_STRTAB)) + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
            const auto starts_name = [&](const char* start) { return std::strstr(name, start) == name; };
            if (std::ranges::none_of(std::array{"omp_get_", "GOMP_", "__kmpc_"}, starts_name)) continue;
            const void* bound = *reinterpret_cast<const void* const*>(object.bias + relocation.r_offset);
            if (bound != nullptr && !object.holds(bound) && !own.holds(bound)) return object_at(bound);
        }
    }
    return {};
}

/// Whether the program started with an OpenMP runtime, which then serves every library.
bool started_with_openmp() {
    static constinit std::atomic<int> answer = -1;
    if (answer < 0) {
        answer = ::dlsym(RTLD_NEXT, "GOMP_parallel") != nullptr ? 1 : 0;
        ::dlerror();
    }
    return answer == 1;
}

[[gnu::constructor]] void look_for_openmp() { started_with_openmp(); }

}  // namespace

LoadedObject object_at(const void* address) {
    return find_object([&](const LoadedObject& object, std::size_t) { return object.holds(address); });
}

const LoadedObject& this_library() {
    static constinit LoadedObject own;
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    ::pthread_once(&once, [] { own = object_at(&own); });
    return own;
}

int close_library(void* handle, bool& unloaded) {
    const int outcome = real_dlclose(handle);
    unsigned long long count = 0;
    ::dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* context) {
            *static_cast<unsigned long long*>(context) = info->dlpi_subs;
            return 1;
        },
        &count);
    unloaded = HiddenFunction::unloads.exchange(count) != count;
    return outcome;
}

void* HiddenFunction::look_up(const void* caller) {
    Binding binding{object_at(caller), nullptr, unloads};
    void* const global = ::dlsym(RTLD_NEXT, name_);
    if (global != nullptr && (family_ == Family::mpi || started_with_openmp())) {
        binding.callers = {0, UINTPTR_MAX};
        binding.definition = global;
    }
    if (binding.definition == nullptr && family_ == Family::openmp)
        binding.definition = definition_in(openmp_runtime_of(binding.callers), name_);
    if (binding.definition == nullptr)
        binding.definition = global != nullptr ? global : definition_in(binding.callers, name_);
    // Tries every loaded object, as the caller may rely on what another library needs, or be generated code.
    for (std::size_t turn = 0; binding.definition == nullptr; ++turn) {
        const LoadedObject object = find_object([&](const LoadedObject&, std::size_t index) { return index == turn; });
        if (object.path == nullptr) break;
        binding.definition = definition_in(object, name_);
    }
    ::dlerror();
    if (binding.callers.end == 0) {
        binding.callers.begin = reinterpret_cast<std::uintptr_t>(caller);
        binding.callers.end = binding.callers.begin + 1;
    }
    if (auto* kept = binding.definition != nullptr ? static_cast<Binding*>(allocate_apart(sizeof binding)) : nullptr) {
        *kept = binding;
        while (!latest_.compare_exchange_weak(kept->previous, kept)) continue;
    }
    return binding.definition;
}

void* HiddenFunction::require(const void* caller) {
    if (void* found = look_up(caller)) return found;
    std::fprintf(stderr, "pmugate: the program calls %s, which none of its libraries defines\n", name_);
    ::_exit(127);
}

}  // namespace pmugate::tools
