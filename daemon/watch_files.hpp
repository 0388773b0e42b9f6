// Two files that the daemon keeps open for clients that read their counters with RDPMC: the kernel's setting `rdpmc`,
// and the memory file behind `watch_page`. Neither gives a client the right to use RDPMC.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include "common/base/files.hpp"
#include "daemon/perf_channel.hpp"
#include "proto/frame.hpp"

namespace pmugate::daemon {

/// Either descriptor is empty if the kernel does not offer that file.
struct WatchFiles {
    /// Opens both files, and maps `page` over `watch_page`. It needs the right to read root's files, and must come
    /// before the gate starts.
    void open();

    /// The kernel's setting `rdpmc`, which only root can read, or -1.
    std::int8_t rdpmc_setting() const {
        char digit = 0;
        return static_cast<std::int8_t>(::pread(setting.get(), &digit, 1, 0) == 1 ? digit - '0' : -1);
    }

    /// Sends a reply with the descriptor of `page`, without waiting. Returns false if it has no page or cannot send.
    bool send_page(int socket, wire::Words reply) const noexcept {
        return page && send_with_file(socket, {const_cast<std::uint64_t*>(reply.data()), reply.size_bytes()},
                                      page.get(), MSG_DONTWAIT);
    }

    Descriptor setting;
    Descriptor page;  ///< behind `watch_page`; sealed, so that nobody else can write it or change its size
};

inline WatchFiles watch_files;

}  // namespace pmugate::daemon
