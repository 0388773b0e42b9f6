// Writes whole files. Both functions throw if any byte cannot be written.
#pragma once

#include <string>
#include <string_view>

namespace pmugate::inline client_base {

/// Writes `content` to an open descriptor. `path` only names the file in the error.
void write_all(int fd, std::string_view content, const std::string& path);

/// Replaces a regular file atomically; a device or a pipe is written in place.
void replace_file(const std::string& path, std::string_view content);

}  // namespace pmugate::inline client_base
