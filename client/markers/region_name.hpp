// How a caller names a region: by its tag, or by a handle that spares each call the comparison of text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace pmugate::markers {

/// There is one for each tag, and it lasts as long as the process.
struct RegionHandle {
    static const RegionHandle& of(std::string_view tag);

    const std::string tag;
    const RegionHandle* next;  ///< in its bucket
};

/// A tag or a handle. It fits two registers, and a C string is compared without taking its length first.
struct RegionName {
    /// Values of `size` that say that `data` is a C string or a `RegionHandle`.
    static constexpr std::size_t c_string = SIZE_MAX, handle = SIZE_MAX - 1;

    RegionName(const char* tag) : data(tag), size(c_string) {}
    RegionName(std::string_view tag) : data(tag.data()), size(tag.size()) {}
    RegionName(const std::string& tag) : data(tag.data()), size(tag.size()) {}
    RegionName(const RegionHandle& region) : data(&region), size(handle) {}

    std::string_view tag() const {
        if (size == handle) return static_cast<const RegionHandle*>(data)->tag;
        const auto* text = static_cast<const char*>(data);
        return size == c_string ? std::string_view(text) : std::string_view(text, size);
    }

    /// Whether the name will mean the same tag for ever: it is a handle, or lies in the program's read-only memory.
    bool is_constant() const noexcept;
    bool operator==(const RegionName&) const = default;

    const void* data;
    std::size_t size;
};

}  // namespace pmugate::markers
