#include "client/markers/shared_table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>

#include "common/base/error.hpp"

namespace pmugate::markers {
namespace {

constexpr std::uint64_t table_magic = 0x02'736E6F69676572;  // "regions", format 2
constexpr std::size_t largest_file = std::size_t{1} << 31, first_view = 1 << 22;
/// Records of different threads must not share a cache line.
constexpr std::size_t cache_line = 64;
/// One bucket for so many bytes of the file, so that a file that `ulimit -f` keeps small has room for records too.
constexpr std::size_t bytes_per_bucket = 1 << 13;

std::size_t whole_lines(std::size_t size) { return (size + cache_line - 1) / cache_line * cache_line; }
std::size_t bucket_count(std::size_t capacity) { return capacity / bytes_per_bucket + 1; }

std::size_t size_of(const Descriptor& file) {
    struct stat status {};
    if (::fstat(file.get(), &status) != 0) throw_errno("cannot read the regions' memory");
    return std::min(static_cast<std::size_t>(status.st_size), largest_file);
}

}  // namespace

/// The start of the file. The buckets follow it, and the records follow them.
struct alignas(cache_line) SharedTable::Header {
    std::uint64_t magic;
    std::atomic<std::uint64_t> end;
    std::array<std::atomic<Offset>, kind_count> newest;
};

/// The start of a record. The body follows it, and the key follows the body.
struct alignas(8) SharedTable::Head {
    std::atomic<Offset> next_in_bucket, older;
    std::atomic<std::uint32_t> kind, key_size, body_size;
};

/// A mapping of the file's start. A larger one is added as the table grows; the others stay, as pointers lead there.
struct SharedTable::View {
    std::byte* start;
    std::size_t size;
    const View* smaller;
};

Descriptor SharedTable::create_file() {
    // The file stays within `ulimit -f`, as passing that would raise SIGXFSZ.
    rlimit limit{};
    ::getrlimit(RLIMIT_FSIZE, &limit);
    const std::size_t capacity = std::min<std::size_t>(limit.rlim_cur, largest_file);
    if (capacity < bytes_per_bucket) throw Error(EFBIG, "the regions need more room than `ulimit -f` allows");
    Descriptor file(::memfd_create("pmugate-regions", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    const std::array<std::uint64_t, 2> start{table_magic,
                                             whole_lines(sizeof(Header) + bucket_count(capacity) * sizeof(Offset))};
    // The size is sealed, as a file that shrank would raise SIGBUS in its readers.
    if (!file || ::ftruncate(file.get(), static_cast<off_t>(capacity)) != 0 ||
        ::pwrite(file.get(), start.data(), sizeof start, 0) != sizeof start ||
        ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        throw_errno("cannot create the regions' memory");
    return file;
}

Descriptor SharedTable::open_file(const char* path) {
    // The launcher may be gone and its pid reused, so this could be any file.
    Descriptor file(::open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    std::uint64_t magic = 0;
    const int seals = ::fcntl(file.get(), F_GET_SEALS);
    const bool sealed = seals >= 0 && (seals & F_SEAL_SHRINK) != 0;
    if (!sealed || ::pread(file.get(), &magic, sizeof magic, 0) != sizeof magic || magic != table_magic) return {};
    return file;
}

SharedTable::SharedTable(const Descriptor& file) : capacity_(size_of(file)) {
    void* start = ::mmap(nullptr, first_view, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (start == MAP_FAILED) throw_errno("cannot map the regions' memory");
    view_ = new View{static_cast<std::byte*>(start), first_view, nullptr};
}

SharedTable::~SharedTable() {
    for (const View* view = view_; view != nullptr;) {
        ::munmap(view->start, view->size);
        delete std::exchange(view, view->smaller);
    }
}

SharedTable::Header& SharedTable::header() const { return *reinterpret_cast<Header*>(view_.load()->start); }

/// Returns the address of those bytes, mapping more of the file if need be; null if they are not all in use.
std::byte* SharedTable::reach(std::size_t offset, std::size_t size) const {
    if (offset + size > std::min<std::size_t>(header().end, capacity_)) return nullptr;
    const View* view = view_;
    if (offset + size <= view->size) return view->start + offset;

    // With an old size of 0, mremap maps the same file once more, and needs no descriptor for it.
    const std::size_t wanted = std::bit_ceil(offset + size);
    void* start = ::mremap(view->start, 0, wanted, MREMAP_MAYMOVE);
    if (start == MAP_FAILED) throw_errno("cannot map more of the regions' memory");
    auto* larger = new View{static_cast<std::byte*>(start), wanted, view};
    while (!view_.compare_exchange_weak(larger->smaller, larger)) continue;
    return larger->start + offset;
}

SharedTable::Head* SharedTable::head_at(Offset offset) const {
    if (offset == 0 || offset % cache_line != 0) return nullptr;
    return reinterpret_cast<Head*>(reach(offset, sizeof(Head)));
}

/// Bounds a walk along links that may have been made into a circle.
std::size_t SharedTable::most_records() const { return std::min<std::size_t>(header().end, capacity_) / cache_line; }

SharedTable::Record SharedTable::at(unsigned kind, Offset offset) const {
    const Head* head = head_at(offset);
    if (head == nullptr || head->kind != kind) return {};
    const std::size_t key_size = head->key_size, body_size = head->body_size;
    std::byte* body = reach(std::size_t{offset} + sizeof(Head), body_size + key_size);
    if (body == nullptr) return {};
    return {offset, {reinterpret_cast<const char*>(body + body_size), key_size}, {body, body_size}};
}

SharedTable::Record SharedTable::search(Offset first, unsigned kind, std::string_view key) const {
    std::size_t steps = most_records();
    for (const Head* head; (head = head_at(first)) != nullptr && steps-- > 0; first = head->next_in_bucket)
        if (const Record record = at(kind, first); record.offset != 0 && record.key == key) return record;
    return {};
}

namespace {

std::atomic<Offset>& bucket_of(void* buckets, std::size_t capacity, unsigned kind, std::string_view key) {
    const std::size_t hash = std::hash<std::string_view>{}(key) + kind;
    return static_cast<std::atomic<Offset>*>(buckets)[hash % bucket_count(capacity)];
}

}  // namespace

SharedTable::Record SharedTable::find(unsigned kind, std::string_view key) const {
    return search(bucket_of(&header() + 1, capacity_, kind, key), kind, key);
}

SharedTable::Record SharedTable::add(unsigned kind, std::string_view key, std::size_t size,
                                     const Initialiser& initialise) {
    const std::size_t needed = whole_lines(sizeof(Head) + size + key.size());
    const std::size_t offset = header().end.fetch_add(needed);
    auto* head = reinterpret_cast<Head*>(offset < capacity_ ? reach(offset, needed) : nullptr);
    if (head == nullptr)
        throw Error(ENOSPC, "the regions need more than {} KiB; use fewer tags, or raise `ulimit -f`", capacity_ >> 10);
    head->kind = kind;
    head->key_size = static_cast<std::uint32_t>(key.size());
    head->body_size = static_cast<std::uint32_t>(size);
    auto* body = reinterpret_cast<std::byte*>(head + 1);
    auto* own_key = reinterpret_cast<char*>(body + size);
    std::ranges::copy(key, own_key);
    if (initialise) initialise(body);

    // It is listed before it can be found, so that nothing is ever added to a record that a reader would miss.
    std::atomic<Offset>& newest = header().newest.at(kind);
    Offset older = newest;
    do head->older = older;
    while (!newest.compare_exchange_weak(older, static_cast<Offset>(offset)));
    return {static_cast<Offset>(offset), {own_key, key.size()}, {body, size}};
}

SharedTable::Record SharedTable::append(unsigned kind, std::size_t size, const Initialiser& initialise) {
    return add(kind, {}, size, initialise);
}

SharedTable::Record SharedTable::insert(unsigned kind, std::string_view key, std::size_t size,
                                        const Initialiser& initialise) {
    std::atomic<Offset>& bucket = bucket_of(&header() + 1, capacity_, kind, key);
    Record added;
    for (Offset first = bucket;;) {
        if (const Record known = search(first, kind, key); known.offset != 0) {
            if (known.body.size() < size) throw Error(EIO, "the program has overwritten the regions' memory");
            return known;
        }
        if (added.offset == 0) added = add(kind, key, size, initialise);
        (reinterpret_cast<Head*>(added.body.data()) - 1)->next_in_bucket = first;
        if (bucket.compare_exchange_strong(first, added.offset)) return added;
    }
}

std::vector<SharedTable::Record> SharedTable::all(unsigned kind) const {
    std::vector<Record> records;
    // Brent's test: in a circle the walk meets the record that it noted at the last power of two.
    Offset noted = 0;
    for (Record record = at(kind, header().newest.at(kind)); record.offset != 0 && record.offset != noted;) {
        records.push_back(record);
        if (std::has_single_bit(records.size())) noted = record.offset;
        const Head* head = head_at(record.offset);
        record = head != nullptr ? at(kind, head->older) : Record{};
    }
    std::ranges::sort(records, {}, &Record::offset);
    const auto is_same = [](const Record& a, const Record& b) { return a.offset == b.offset; };
    records.erase(std::unique(records.begin(), records.end(), is_same), records.end());
    return records;
}

}  // namespace pmugate::markers
