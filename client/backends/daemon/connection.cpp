#include "client/backends/daemon/connection.hpp"

#include <capnp/any.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <mutex>
#include <set>

#include "client/backends/daemon/messages.hpp"
#include "client/backends/refusal_text.hpp"
#include "client/base/signals.hpp"
#include "common/base/error.hpp"
#include "common/base/system_call.hpp"

namespace pmugate::backends {

/// Closes every connection in a forked child. Sockets are opened and closed under its lock, so that none is missed.
class OpenConnections {
public:
    // Never destroyed: connections may still be closed while the program exits.
    static OpenConnections& instance() {
        static auto* const only = new OpenConnections;
        return *only;
    }

    void open(Connection& connection) {
        const std::scoped_lock lock(mutex_);
        all_.insert(&connection);
        connection.socket_ = PrivateDescriptor(Descriptor(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)));
        if (!connection.socket_) throw_errno("cannot open a socket to pmugated (see `ulimit -n`)");
    }

    void close(Connection& connection) noexcept {
        const Uncancellable uncancellable;
        const std::scoped_lock lock(mutex_);
        all_.erase(&connection);
        shut(connection);
    }

private:
    OpenConnections() {
        ::pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                         [] {
                             for (Connection* connection : instance().all_) shut(*connection);
                             instance().mutex_.unlock();
                         });
    }

    static void shut(Connection& connection) noexcept {
        connection.socket_ = {};
        ++connection.generation_;
    }

    std::mutex mutex_;
    std::set<Connection*> all_;
};

namespace {

/// The socket's timeout. Only a daemon that is stopped or wedged takes this long.
constexpr timeval timeout{.tv_sec = 20};

/// Repeats a system call that a signal has interrupted, for as long again as the socket's timeout. Each new try starts
/// the kernel's own timer afresh, so under an interval timer that one would never run out.
/// `call` and the result give a failure as minus its errno value.
template <typename Call>
[[gnu::always_inline]] inline long despite_signals(const Call& call) noexcept {
    long outcome = call();
    if (outcome != -EINTR) [[likely]]
        return outcome;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(timeout.tv_sec);
    while ((outcome = call()) == -EINTR)
        if (std::chrono::steady_clock::now() >= deadline) return -EAGAIN;
    return outcome;
}

/// A dummy address, which each request is sent to with MSG_FASTOPEN. A connected AF_UNIX SOCK_SEQPACKET socket ignores
/// both. Files and other sockets refuse one, so no request reaches what the program has put in the descriptor's place.
constexpr sa_family_t no_address = AF_UNIX;

}  // namespace

Connection::Connection(std::string path, NodeHandler on_node) : path_(std::move(path)), on_node_(std::move(on_node)) {}

Connection::~Connection() { OpenConnections::instance().close(*this); }

wire::Reply::Reader Connection::open() {
    const Uncancellable uncancellable;
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path_.size() >= sizeof address.sun_path)
        throw Error(ENAMETOOLONG, "the socket path {} is longer than {} bytes", path_, sizeof address.sun_path - 1);
    std::ranges::copy(path_, std::begin(address.sun_path));

    OpenConnections::instance().open(*this);
    try {
        for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO})
            ::setsockopt(socket_.get(), SOL_SOCKET, direction, &timeout, sizeof timeout);
        const auto connect = [&] {
            return ::connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ? 0 : -errno;
        };
        if (const auto code = static_cast<int>(-despite_signals(connect))) {
            if (code == ENOENT || code == ECONNREFUSED)
                throw Error(ENOENT,
                            "no pmugated listens on {}; ask an administrator for `systemctl enable --now "
                            "pmugate.socket`, set PMUGATE_SOCKET, or use perf_event with LIKWID_MODE=-1",
                            path_);
            throw Error(code, "cannot connect to pmugated at {}: {}; see `pmugate doctor`", path_, errno_text(code));
        }
        const auto reply = call(wire::build<wire::Request>([&](wire::Request::Builder request) {
            auto hello = request.initHello();
            hello.setVersion(wire::VERSION);
            hello.setWantsNode(static_cast<bool>(on_node_));
        }));
        if (on_node_) on_node_(reply.getWelcome().getNode());
        return reply;
    } catch (...) {
        OpenConnections::instance().close(*this);
        throw;
    }
}

[[gnu::always_inline]] inline long Connection::send(wire::Words request) noexcept {
    return despite_signals([&] {
        return system_call(SYS_sendto, socket_.get(), request.data(), request.size_bytes(), MSG_NOSIGNAL | MSG_FASTOPEN,
                           &no_address, sizeof no_address);
    });
}

long Connection::receive_with_descriptor(std::span<std::uint64_t> reply, Descriptor& attached) noexcept {
    const Uncancellable uncancellable;
    iovec space{reply.data(), reply.size_bytes()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
    // With room for one descriptor only, the kernel discards any more.
    msghdr message{.msg_iov = &space, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = CMSG_LEN(sizeof(int))};
    const long size = despite_signals([&] {
        const long received = ::recvmsg(socket_.get(), &message, MSG_TRUNC | MSG_CMSG_CLOEXEC);
        return received >= 0 ? received : -errno;
    });
    if (const cmsghdr* header = size >= 0 ? CMSG_FIRSTHDR(&message) : nullptr;
        header && header->cmsg_type == SCM_RIGHTS) {
        int file = -1;
        std::memcpy(&file, CMSG_DATA(header), sizeof file);
        attached = Descriptor(file);
    }
    return size;
}

ssize_t Connection::transfer(wire::Words request, std::span<std::uint64_t> reply) noexcept {
    const int socket = socket_.get();
    long outcome = send(request);
    if (outcome >= 0) [[likely]]
        outcome = despite_signals(
            [&] { return system_call(SYS_recvfrom, socket, reply.data(), reply.size_bytes(), MSG_TRUNC); });
    if (outcome >= 0) [[likely]]
        return received_ = outcome;
    return received_ = receive_refusal(reply, outcome);
}

/// Fetches a waiting reply after a failed transfer, as a daemon that turns a client away says why before it hangs up.
[[gnu::noinline]] ssize_t Connection::receive_refusal(std::span<std::uint64_t> reply, ssize_t failure) noexcept {
    if (failure == -EAGAIN || !socket_.is_intact()) return failure;
    const long size =
        system_call(SYS_recvfrom, socket_.get(), reply.data(), reply.size_bytes(), MSG_DONTWAIT | MSG_TRUNC);
    return size > 0 ? size : failure;
}

void Connection::notice_if_closed() noexcept {
    if (socket_ && !socket_.is_intact()) OpenConnections::instance().close(*this);
}

wire::Reply::Reader Connection::interpret(wire::Words reply) {
    const auto size = static_cast<std::size_t>(received_);
    if (received_ <= 0 || size > reply.size_bytes()) {
        // The connection is closed, or a late reply would be taken for the answer to the next request.
        OpenConnections::instance().close(*this);
        if (received_ == -EAGAIN)
            throw Error(ETIMEDOUT, "pmugated has not answered for {} s; see `systemctl status pmugate`",
                        timeout.tv_sec);
        throw Error(ECONNRESET,
                    "the connection to pmugated was lost, and the counters with it; "
                    "see `systemctl status pmugate`, then initialise again");
    }
    const auto root = reader_.emplace(reply.first(size / 8)).root<wire::Reply>();
    if (!root.isRefusal()) return root;
    const auto refusal = root.getRefusal();
    if (refusal.getReason() == 0) throw Error(refusal.getCode(), "{}", refusal.getText().cStr());
    throw Error(refusal.getCode(), "{}",
                refusal_text(refusal.getReason(), decode_numbers(refusal.getNumbers()), refusal.getSubject().cStr()));
}

wire::Reply::Reader Connection::call(wire::Words request, Descriptor* attached) {
    if (!buffer_) buffer_ = std::make_unique_for_overwrite<std::uint64_t[]>(wire::max_frame_words);
    const std::span reply(buffer_.get(), wire::max_frame_words);
    if (attached == nullptr)
        transfer(request, reply);
    else if ((received_ = send(request)) >= 0)
        received_ = receive_with_descriptor(reply, *attached);
    return interpret(reply);
}

std::optional<std::size_t> Connection::find_totals(wire::Words reply, std::size_t count) {
    notice_if_closed();
    if (!is_open()) return std::nullopt;
    const auto root = interpret(reply);
    if (root.isTotals() && root.getTotals().size() == count) {
        const auto totals = capnp::AnyList::Reader(root.getTotals()).getRawBytes();
        const wire::Words last = reply.first(static_cast<std::size_t>(received_) / 8).last(count);
        if (static_cast<const void*>(totals.begin()) == last.data()) return last.data() - reply.data();
    }
    throw Error(EPROTO, "pmugated sent something other than totals; install the same release of it as of the client");
}

std::uint16_t Connection::take_number() {
    if (!spare_numbers_.empty()) {
        const std::uint16_t number = spare_numbers_.back();
        spare_numbers_.pop_back();
        return number;
    }
    // Room for every number is reserved now, so that `return_number` never allocates.
    spare_numbers_.reserve(std::bit_ceil(next_number_ + 1U));
    return next_number_++;
}

}  // namespace pmugate::backends
