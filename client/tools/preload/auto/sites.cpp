#include "client/tools/preload/auto/sites.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "client/tools/preload/auto/loaded_objects.hpp"

namespace pmugate::tools {
namespace {

using Path = std::array<char, PATH_MAX>;

constinit launch::SiteFileHeader* header = nullptr;
constinit std::size_t file_size = 0;
constinit std::atomic<std::uint32_t> site_count = 0;

constinit struct {
    int (*declare)(const char*);
    decltype(&pmugate_region_handle) handle;
    decltype(&pmugate_region_enter) enter, leave;
    decltype(&pmugate_region_depth) depth;
    int (*write_file)(const char*);
    LoadedObject library;
} marker_api{};

void map_site_file() {
    const char* address = ::secure_getenv(launch::site_file_variable);
    // The launcher may be gone and its pid reused, so this could be any file.
    const int file = address != nullptr ? ::open(address, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    struct stat status {};
    std::uint64_t magic = 0;
    if (::fcntl(file, F_GET_SEALS) > 0 && ::fstat(file, &status) == 0 && ::pread(file, &magic, sizeof magic, 0) > 0 &&
        magic == launch::SiteFileHeader::expected_magic) {
        file_size = static_cast<std::size_t>(status.st_size);
        void* memory = ::mmap(nullptr, file_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (memory != MAP_FAILED) header = static_cast<launch::SiteFileHeader*>(memory);
    }
    if (file >= 0) ::close(file);
    if (header != nullptr) return;
    nobody_measures = true;
    if (address != nullptr)
        std::fprintf(stderr, "pmugate: --auto leaves out %s, which cannot reach the launcher's memory at %s\n",
                     program_invocation_short_name, address);
}

/// Opens the marker library, preferring a loaded copy. A program's own markers nest with ours only in the same copy.
void* open_marker_library() {
    const auto ours = [](void* handle) { return handle != nullptr && ::dlsym(handle, "pmugate_region_depth"); };
    for (const char* name : {"liblikwid.so.5.2", "liblikwid.so.5.3", "liblikwid.so.5.4", "liblikwid.so.5.5"})
        if (void* handle = ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD); ours(handle)) return handle;
    const char* own = this_library().path;
    const char* slash = std::strrchr(own, '/');
    Path path;
    std::snprintf(path.data(), path.size(), "%.*sliblikwid.so.5.2",
                  slash != nullptr ? static_cast<int>(slash + 1 - own) : 0, own);
    void* handle = ::dlopen(path.data(), RTLD_NOW);
    if (handle == nullptr) std::fprintf(stderr, "pmugate: --auto cannot load the markers: %s\n", ::dlerror());
    return handle;
}

/// Loads and initialises the markers on first use. It takes no lock, as a waiting thread could hold the loader's lock.
bool has_markers() {
    static constinit std::atomic<bool> loaded = false;
    if (loaded || nobody_measures || site_file() == nullptr) return loaded;
    void* library = open_marker_library();
    if (library == nullptr) return nobody_measures = true, false;
    const auto find = [&]<typename Function>(Function*& function, const char* name) {
        function = reinterpret_cast<Function*>(::dlsym(library, name));
    };
    void (*initialize)() = nullptr;
    find(initialize, "likwid_markerInit");
    find(marker_api.declare, "likwid_markerRegisterRegion");
    find(marker_api.handle, "pmugate_region_handle");
    find(marker_api.enter, "pmugate_region_enter");
    find(marker_api.leave, "pmugate_region_leave");
    find(marker_api.depth, "pmugate_region_depth");
    find(marker_api.write_file, "likwid_markerWriteFile");
    marker_api.library = object_at(reinterpret_cast<const void*>(initialize));
    ::dlerror();
    initialize();
    return loaded = true;
}

std::uint32_t offset_of(const void* record) {
    return static_cast<std::uint32_t>(static_cast<const char*>(record) - reinterpret_cast<const char*>(header));
}

template <typename Record>
Record* allocate(std::size_t extra) {
    constexpr std::size_t line = launch::record_alignment;
    const std::size_t size = (sizeof(Record) + extra + line - 1) / line * line, offset = header->used.fetch_add(size);
    return offset + size <= file_size ? reinterpret_cast<Record*>(reinterpret_cast<char*>(header) + offset) : nullptr;
}

template <typename Record>
void publish(Record& record, std::atomic<std::uint32_t>& latest) {
    while (!latest.compare_exchange_weak(record.previous, offset_of(&record))) continue;
}

launch::SiteRecord* describe(SiteKind kind, const void* code, std::string_view label) {
    constexpr std::size_t longest_label = 4096;
    label = {label.data(), std::min(label.size(), longest_label)};
    const LoadedObject object = label.empty() ? object_at(code) : LoadedObject{};
    Path resolved{};
    const char* path = object.path != nullptr ? object.path : "";
    if (object.path != nullptr && ::realpath(*path != '\0' ? path : "/proc/self/exe", resolved.data()) != nullptr)
        path = resolved.data();
    const std::string_view file = path;

    auto* record = allocate<launch::SiteRecord>(label.size() + file.size());
    if (record == nullptr) return nullptr;
    record->kind = kind;
    record->label_size = static_cast<std::uint32_t>(label.size());
    record->path_size = static_cast<std::uint32_t>(file.size());
    std::ranges::copy(file, std::ranges::copy(label, reinterpret_cast<char*>(record + 1)).out);
    if (label.empty()) record->address = key_of(code) - object.bias;
    if (struct stat status{}; ::stat(path, &status) == 0) record->file_version = launch::file_version(status);

    // The markers quote a tag in their warnings, so it begins with what can be said without the launcher.
    constexpr int most_quoted = 48;
    const auto hash = key_of(label, key_of(file, record->address << 8 | static_cast<std::uint8_t>(kind)));
    if (label.empty())
        std::snprintf(record->tag.data(), record->tag.size(), "%.*s+%#lx@%016lx", most_quoted,
                      path + (file.rfind('/') + 1), record->address, hash);
    else
        std::snprintf(record->tag.data(), record->tag.size(), "%.*s@%016lx",
                      std::min(most_quoted, static_cast<int>(label.size())), label.data(), hash);
    publish(*record, header->latest_site);
    return record;
}

/// Keeps the markers open after a program's Close, as the regions around and after that call still need them.
void close_markers(const char* name) {
    const char* path = std::getenv("LIKWID_FILEPATH");
    if (path != nullptr && has_markers())
        marker_api.write_file(path);
    else if (auto* close = reinterpret_cast<void (*)()>(::dlsym(RTLD_NEXT, name)))
        close();
}

}  // namespace

std::uint64_t key_of(std::string_view text, std::uint64_t seed) {
    // FNV-1a, after the seed has been spread over all bits.
    std::uint64_t hash = 0xCBF2'9CE4'8422'2325 ^ seed * 0x9E37'79B9'7F4A'7C15;
    for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100'0000'01B3;
    return hash;
}

launch::SiteFileHeader* site_file() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    ::pthread_once(&once, map_site_file);
    return header;
}

Site* add_site(SiteKind kind, std::uint64_t key, const void* code, std::string_view label) {
    launch::SiteRecord* record = has_markers() && header->used <= file_size ? describe(kind, code, label) : nullptr;
    void* memory = record != nullptr ? allocate_apart(sizeof(Site)) : nullptr;
    if (memory == nullptr) return nullptr;
    // Registers the region now: the markers look up functions on first use, which a team's threads cannot do under a
    // library's constructor.
    if (kind == SiteKind::openmp) marker_api.declare(record->tag.data());
    auto* site = new (memory) Site{key, kind, false, false, site_count++, code, record, record->tag.data()};
    site->region = marker_api.handle(site->tag.data(), site->tag.size());
    for (auto& bucket = bucket_of(key);;) {
        site->next = bucket;
        if (Site* other = find_site(kind, key)) return std::free(site), other;
        if (bucket.compare_exchange_strong(site->next, site)) return site;
    }
}

launch::CallsRecord* add_calls_record(const Site& site) {
    auto* record = allocate<launch::CallsRecord>(0);
    if (record == nullptr) return nullptr;
    record->site = offset_of(site.record);
    publish(*record, header->latest_calls);
    return record;
}

bool start_region(const Site& site) { return marker_api.enter(site.region) == 0; }
void stop_region(const Site& site) { marker_api.leave(site.region); }
bool is_marker_code(const void* address) { return marker_api.library.holds(address); }
bool is_outside_regions() { return marker_api.depth() == 0; }

}  // namespace pmugate::tools

using namespace pmugate::tools;

/// Forgets the sites of an unloaded library, as the next one may get its addresses.
STAND_IN int dlclose(void* handle) noexcept {
    bool unloaded = false;
    const int outcome = close_library(handle, unloaded);
    if (!unloaded || site_count == 0) return outcome;
    for (const auto& bucket : site_buckets)
        for (Site* site = bucket; site != nullptr; site = site->next)
            if (site->key != 0 && site->code != nullptr && object_at(site->code).path == nullptr) site->key = 0;
    return outcome;
}

STAND_IN void likwid_markerClose() { close_markers("likwid_markerClose"); }
STAND_IN void likwid_markerclose_() { close_markers("likwid_markerclose_"); }
