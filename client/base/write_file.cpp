#include "client/base/write_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace pmugate::inline client_base {
namespace {

void write_and_close(Descriptor file, std::string_view content, const std::string& path) {
    if (!file) throw_errno("cannot write " + path);
    write_all(file.get(), content, path);
    // A network file system may report a full disk only here.
    if (::close(file.release()) != 0) throw_errno("cannot write " + path);
}

}  // namespace

void write_all(int fd, std::string_view content, const std::string& path) {
    while (!content.empty()) {
        const auto size = TEMP_FAILURE_RETRY(::write(fd, content.data(), content.size()));
        if (size < 0) throw_errno("cannot write " + path);
        content.remove_prefix(static_cast<std::size_t>(size));
    }
}

void replace_file(const std::string& path, std::string_view content) {
    constexpr int flags = O_WRONLY | O_CLOEXEC;
    struct stat old {};
    const bool exists = ::stat(path.c_str(), &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) return write_and_close(Descriptor(::open(path.c_str(), flags)), content, path);

    // The host name keeps apart the drafts of nodes that share a file system.
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    const std::string target = exists ? std::filesystem::canonical(path).string() : path;
    const std::string draft = fmt::format("{}.{}.{}.draft", target, host.data(), ::gettid());
    ::unlink(draft.c_str());
    try {
        const mode_t mode = exists ? old.st_mode & 0777 : 0666;
        Descriptor file(::open(draft.c_str(), flags | O_CREAT | O_EXCL, mode));
        // The old permissions go only with the old group. For any other group, the umask has the last word.
        if (file && exists && ::fchown(file.get(), static_cast<uid_t>(-1), old.st_gid) == 0) ::fchmod(file.get(), mode);
        write_and_close(std::move(file), content, path);
        if (::rename(draft.c_str(), target.c_str()) != 0) throw_errno("cannot write " + path);
    } catch (const Error&) {
        ::unlink(draft.c_str());
        throw;
    }
}

}  // namespace pmugate::inline client_base
