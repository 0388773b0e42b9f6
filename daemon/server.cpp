// The main loop owns the listener, the signals, the timers and the list of workers. It never waits for a client.
#include "daemon/server.hpp"

#include <pthread.h>
#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <list>
#include <thread>

#include "common/hardware/linux/devices.hpp"
#include "common/model/node_message.hpp"
#include "common/model/refusals.hpp"
#include "common/perf/perf_engine.hpp"
#include "daemon/gate_host.hpp"
#include "daemon/log.hpp"
#include "daemon/messages.hpp"
#include "daemon/session.hpp"

namespace pmugate::daemon {
namespace {

namespace asio = boost::asio;
constexpr auto readable = asio::posix::descriptor_base::wait_read;

/// The number of descriptors that no connection gets. Checking a peer's rights needs them to read /proc.
constexpr long reserved_descriptors = 16;

/// Gives new threads stacks of 1 MiB. With larger ones, the kernel might spend a huge page on each of thousands.
void use_small_stacks() {
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, 1 << 20);
    ::pthread_setattr_default_np(&attributes);
    ::pthread_attr_destroy(&attributes);
}

class Server {
public:
    Server(const Engines& engines, const std::string& state_dir, Policy policy, const PolicyHelper& helper)
        : helper_(helper),
          gate_(io_, engines.registers, state_dir),
          perf_(engines.pmus ? new perf::PerfEngine(*engines.pmus, *engines.kernel, gate_.engine(), log_preempted)
                             : nullptr),
          leases_(perf_ ? *perf_ : gate_.engine(), std::move(policy), [this](auto due) { review_timer_.set(due); }) {}

    void run(Descriptor listener, const std::function<void()>& ready) {
        use_small_stacks();
        listener_.assign(listener.release());
        listener_.non_blocking(true);
        await_client();
        await_signal();
        ready();
        await_policy();
        io_.run();
        // Without handlers the default action would return, and a second signal must not cut the restoring short.
        signals_.clear();
        for (const int number : {SIGTERM, SIGINT, SIGHUP}) std::signal(number, SIG_IGN);
    }

private:
    /// A connection and the thread that serves it. Destroying it hangs up, and waits for its session to end.
    struct Worker {
        explicit Worker(Descriptor accepted) : socket(std::move(accepted)) {}
        ~Worker() { ::shutdown(socket.get(), SHUT_RDWR); }

        Descriptor socket;
        std::jthread thread;
    };

    void await_signal() {
        signals_.async_wait([this](boost::system::error_code cancelled, int number) {
            if (cancelled) return;
            if (number != SIGHUP) return io_.stop();
            if (!helper_.request()) receive_policy();  // which logs that the helper has ended
            await_signal();
        });
    }

    void await_policy() {
        helper_socket_.async_wait(readable, [this](boost::system::error_code cancelled) {
            if (!cancelled && receive_policy()) await_policy();
        });
    }

    /// Puts the helper's answer in force, or logs why not. Returns whether the helper is still there.
    bool receive_policy() {
        try {
            leases_.set_policy(helper_.receive().policy);
        } catch (const Error& error) {
            log_service(fmt::format("keeping the old policy: {}", error.what()));
            return error.code() != EPIPE;
        }
        log_service("reloaded the policy");
        return true;
    }

    void await_client() {
        listener_.async_wait(readable, [this](boost::system::error_code cancelled) {
            if (!cancelled) accept_client();
        });
    }

    /// Accepts one connection at a time, so that a flood of them cannot keep a timer or a signal waiting.
    void accept_client() {
        Descriptor socket(::accept4(listener_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC));
        if (socket) {
            admit(std::move(socket));
            return asio::post(io_, [this] { accept_client(); });
        }
        if (errno == EAGAIN) return await_client();
        // Out of descriptors or memory: the connection stays queued, and trying again at once would spin.
        log_client("deferred", 0, 0, "cannot accept a connection: " + errno_text(errno));
        accept_timer_.set(std::chrono::steady_clock::now() + std::chrono::milliseconds(100));
    }

    /// Starts a worker for a new connection, or tells the client why not. No byte of the client's is read before that.
    void admit(Descriptor socket) {
        const auto worker = workers_.emplace(workers_.end(), std::move(socket));
        Peer peer;
        const auto turn_away = [&](const Error& why) {
            log_client("refused", peer.uid, peer.pid, why.what());
            send_reply(worker->socket.get(), refusal_reply(why));
            workers_.erase(worker);
        };
        try {
            peer = peer_of(worker->socket.get());
            leases_.require_classes(peer);
            if (worker->socket.get() >= end_of_client_descriptors_) throw Error(refusal::out_of_descriptors);
            UserQuota& quota = quotas_[peer.uid];
            if (const auto most = leases_.limits().connections_per_user; quota.connections >= most)
                throw Error(refusal::too_many_connections, most);
            worker->thread = std::jthread([this, worker, &quota, peer] { work(worker, quota, peer); });
            ++quota.connections;
        } catch (const Error& error) {
            turn_away(error);
        } catch (const std::system_error& error) {
            turn_away(Error(refusal::out_of_threads, error.code().value()));
        }
    }

    void work(std::list<Worker>::iterator worker, UserQuota& quota, const Peer& peer) {
        hardware::forgo_cancellation();
        Session(leases_, gate_.register_access(), node_, quota, peer).serve(worker->socket.get());
        asio::post(io_, [this, worker, &quota] {
            --quota.connections;
            workers_.erase(worker);
        });
    }

    // Members are destroyed from the last to the first: sessions end before their leases' table and engine.
    const PolicyHelper& helper_;
    asio::io_context io_;
    asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
    asio::posix::stream_descriptor listener_{io_}, helper_socket_{io_, ::dup(helper_.descriptor())};
    Timer accept_timer_{io_, [this] { accept_client(); }};
    Timer review_timer_{io_, [this] { leases_.review(); }};
    std::map<uid_t, UserQuota> quotas_;
    GateHost gate_;
    const std::unique_ptr<Engine> perf_;  ///< null unless the kernel counts some unit
    LeaseTable leases_;
    const wire::Frame node_ = wire::build<wire::Node>([this](auto out) { encode_node(leases_.engine().node(), out); });
    const long end_of_client_descriptors_ = ::sysconf(_SC_OPEN_MAX) - reserved_descriptors;
    std::list<Worker> workers_;
};

}  // namespace

void serve(const Engines& engines, const std::string& state_dir, Policy policy, Descriptor listener,
           const PolicyHelper& helper, const std::function<void()>& ready) {
    Server(engines, state_dir, std::move(policy), helper).run(std::move(listener), ready);
}

}  // namespace pmugate::daemon
