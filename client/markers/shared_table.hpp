// A hash table of records in shared memory, for any number of processes.
//
// Records are only ever added, and no call takes a lock, so a process that is killed holds up no other. Every offset
// and size is checked before use, since the measured program can overwrite any of it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"

namespace pmugate::markers {

/// Where a record lies in its table, which is the same in every process. 0 is no record.
using Offset = std::uint32_t;

class SharedTable {
public:
    /// The number of kinds of record. Each kind has its own keys, and is listed apart.
    static constexpr unsigned kind_count = 12;

    struct Record {
        Offset offset = 0;
        std::string_view key;
        std::span<std::byte> body;

        /// Null if the body is too small for that type, or there is no record.
        template <typename Body>
        Body* as() const {
            return body.size() >= sizeof(Body) ? reinterpret_cast<Body*>(body.data()) : nullptr;
        }
    };
    /// Gets a new record's body, all zeros, before any other thread can see it.
    using Initialiser = std::function<void(std::byte*)>;

    /// An empty table, in a sparse file in memory.
    static Descriptor create_file();
    /// Opens another process's table. Returns nothing if the path does not lead to a table of this format.
    static Descriptor open_file(const char* path);

    /// Maps the table. It keeps no descriptor, so the program is free to close them all.
    explicit SharedTable(const Descriptor& file);
    SharedTable(const SharedTable&) = delete;
    ~SharedTable();

    Record find(unsigned kind, std::string_view key) const;
    /// The record with that key, which is added if there is none. Its body has at least `size` bytes.
    Record insert(unsigned kind, std::string_view key, std::size_t size, const Initialiser& initialise = {});
    /// Adds a record that has no key.
    Record append(unsigned kind, std::size_t size, const Initialiser& initialise = {});
    Record at(unsigned kind, Offset offset) const;
    /// Lists a kind's records, oldest first. If two threads inserted one key at once, the unused twin is listed too.
    std::vector<Record> all(unsigned kind) const;

private:
    struct Header;
    struct Head;
    struct View;

    Header& header() const;
    std::byte* reach(std::size_t offset, std::size_t size) const;
    Head* head_at(Offset offset) const;
    std::size_t most_records() const;
    Record search(Offset first, unsigned kind, std::string_view key) const;
    Record add(unsigned kind, std::string_view key, std::size_t size, const Initialiser& initialise);

    std::size_t capacity_;
    mutable std::atomic<const View*> view_;
};

}  // namespace pmugate::markers
