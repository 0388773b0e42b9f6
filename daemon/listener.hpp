// The listening socket, and the daemon's dealings with systemd: socket activation and the notice that it is ready.
#pragma once

#include <sys/socket.h>

#include <string>

#include "common/base/files.hpp"

namespace pmugate::daemon {

/// Holds systemd's socket, or else a new one, which pmugate-policy binds to `path` once the daemon is ready.
class Listener {
public:
    explicit Listener(const std::string& path);
    Listener(const Listener&) = delete;
    /// Removes the socket's file, unless it is systemd's or another daemon has replaced it.
    ~Listener();

    int descriptor() const { return socket_.get(); }
    Descriptor take_socket() { return std::move(socket_); }
    /// Remembers the inode of the socket file that pmugate-policy has just created, so that the destructor removes no
    /// other daemon's file.
    void adopt_file();

private:
    std::string path_;  ///< empty for systemd's socket
    Descriptor socket_;
    ino_t inode_ = 0;
};

/// Whether systemd has passed a listening socket to the process `daemon`, which is this one or its parent.
bool has_socket_from_systemd(pid_t daemon);
/// Tells systemd that the service is ready, if systemd waits for that; see sd_notify(3).
void notify_ready();

/// Opens a Unix socket.
Descriptor open_socket(int type);
/// Calls `bind` or `connect` with the address of `path`.
int with_address(decltype(::connect) call, const Descriptor& socket, const std::string& path);

}  // namespace pmugate::daemon
