#include "client/backends/daemon/remote.hpp"

#include <pwd.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <list>

#include "client/backends/daemon/connection.hpp"
#include "client/backends/daemon/messages.hpp"
#include "client/backends/daemon/register_write.hpp"
#include "client/backends/daemon/unit_map.hpp"
#include "client/backends/refusal_text.hpp"
#include "client/base/environment.hpp"
#include "common/base/cpu_mask.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "config.hpp"

namespace pmugate::backends {
namespace {

/// The CPU that this thread is pinned to, or -1. The daemon's worker moves there; it would only chase an unpinned
/// caller from CPU to CPU.
int pinned_cpu() { return CpuMask::of_this_thread().count() == 1 ? ::sched_getcpu() : -1; }

/// Sends the request that `fill` builds, and returns the reply. Connects first if need be, so that `fill`
/// sees the description of the daemon that will get the request.
template <typename Fill>
wire::Reply::Reader ask(Connection& connection, int cpu, Fill fill, Descriptor* attached = nullptr) {
    try {
        connection.notice_if_closed();
        if (!connection.is_open()) connection.open();
        const auto frame = wire::build<wire::Request>([&](wire::Request::Builder request) {
            request.setCallerCpu(static_cast<std::int16_t>(cpu));
            fill(request);
        });
        return connection.call(frame, attached);
    } catch (const kj::Exception& failure) {
        throw Error(EPROTO, "cannot talk to pmugated: {}", failure.getDescription().cStr());
    }
}

using backends::encode;

void encode(const LeaseTicket& ticket, wire::Token::Builder token) {
    token.setHigh(ticket.high);
    token.setLow(ticket.low);
}

LeaseTicket decode_ticket(wire::Token::Reader token) { return {token.getHigh(), token.getLow()}; }

std::vector<MissingReason> ask_for_missing_reasons(Connection& connection, const UnitMap& units,
                                                   const LeaseTicket& ticket) {
    return units.from_daemon(decode_missing_reasons(ask(connection, pinned_cpu(), [&](wire::Request::Builder request) {
        encode(ticket, request.initMissingReasons());
    })));
}

/// Adds the user's name to each "by uid N" of a refusal. The daemon cannot look up names once it is confined.
std::string with_user_names(std::string text) {
    constexpr std::string_view label = "by uid ";
    for (auto at = text.find(label); at != std::string::npos; at = text.find(label, at + 1)) {
        const auto digits = std::string_view(text).substr(at + label.size());
        const auto uid = parse_number<uid_t>(digits.substr(0, digits.find(' ')));
        passwd entry{};
        passwd* found = nullptr;
        std::array<char, 4096> strings{};
        if (uid && ::getpwuid_r(*uid, &entry, strings.data(), strings.size(), &found) == 0 && found != nullptr)
            text.insert(at + 3, fmt::format("{}, ", found->pw_name));
    }
    return text;
}

/// A batch that the daemon keeps under a number. Its request is built once and its reply is not decoded, so a read
/// allocates nothing.
class RemoteBatch final : public Batch {
public:
    /// With `cpu` below 0, the daemon reads on the caller's CPU. See `ThreadReader::prepare` for `for_markers`.
    RemoteBatch(Connection& connection, LeaseTicket token, int cpu, std::span<const SlotIndex> slots, bool for_markers)
        : connection_(connection),
          token_(token),
          home_(cpu),
          for_markers_(for_markers),
          slots_(slots.begin(), slots.end()),
          reply_(wire::totals_frame(slots.size())) {
        head_.assign(reply_.begin(), reply_.end() - std::ssize(slots) - 1);
        reply_.resize(reply_.size() + spare_words);
        number_ = connection_.take_number();
        try {
            prepare();
        } catch (const Error&) {
            connection_.return_number(number_);
            throw;
        }
    }
    ~RemoteBatch() override { connection_.return_number(number_); }

    std::span<const std::uint64_t> read() override { return run(!for_markers_, false); }
    std::span<const std::uint64_t> read_cheaply() override { return run(false, for_markers_); }
    std::uint64_t read_at() const override { return read_at_; }

    CounterWatch watch() override {
        connection_.notice_if_closed();
        if (generation_ != connection_.generation()) prepare();
        CounterWatch found;
        Descriptor file;
        try {
            const auto fill = [&](wire::Request::Builder request) { request.setWatch(number_); };
            const auto reply = ask(connection_, home_, fill, &file);
            if (reply.isRegisters())
                for (const std::uint32_t address : reply.getRegisters()) found.registers.push_back(address);
        } catch (const Error& refusal) {
            // The daemon is of an older release.
            if (refusal.code() != ENOTSUP) throw;
        }
        void* page = ::mmap(nullptr, sizeof(WatchPage), PROT_READ, MAP_SHARED, file.get(), 0);
        if (page != MAP_FAILED)
            found.page.reset(static_cast<WatchPage*>(page), [](void* first) { ::munmap(first, sizeof(WatchPage)); });
        return found;
    }

private:
    /// The reply's buffer is this much longer than the expected reply, so that a refusal or a longer head fits.
    static constexpr std::size_t spare_words = 64;

    std::span<const std::uint64_t> run(bool checked, bool at_entry) {
        if (generation_ != connection_.generation()) [[unlikely]]
            prepare();
        // Asking for the affinity is a system call, which a tight loop on one CPU is spared.
        if (home_ < 0)
            build_request(checked || ::sched_getcpu() != request_for_.first ? pinned_cpu() : request_for_.first,
                          checked);
        // The reply is its head, the totals and the time of the read.
        const std::size_t head = head_.size(), slots = slots_.size();
        if (connection_.transfer(requests_[at_entry ? 1 : 0], reply_) != static_cast<ssize_t>((head + slots + 1) * 8) ||
            std::memcmp(head_.data(), reply_.data(), head * 8) != 0) [[unlikely]]
            return run_again(checked, at_entry);
        read_at_ = reply_[head + slots];
        return {reply_.data() + head, slots};
    }

    [[gnu::noinline]] std::span<const std::uint64_t> run_again(bool checked, bool at_entry) {
        // Adopts the daemon's reply head (the words before the totals), which grows as releases add fields.
        if (const auto head = connection_.find_totals(reply_, slots_.size() + 1))
            head_.assign(reply_.data(), reply_.data() + *head);
        return run(checked, at_entry);
    }

    [[gnu::noinline]] void prepare() {
        const int cpu = home_ < 0 ? pinned_cpu() : home_;
        ask(connection_, cpu, [&](wire::Request::Builder request) {
            auto prepare = request.initPrepare();
            encode(token_, prepare.initLease());
            prepare.setBatch(number_);
            prepare.setForMarkers(for_markers_);
            prepare.setSlots(kj::arrayPtr(std::as_const(slots_).data(), slots_.size()));
        });
        generation_ = connection_.generation();
        build_request(cpu, false);
    }

    [[gnu::noinline]] void build_request(int cpu, bool checked) {
        if (std::exchange(request_for_, {cpu, checked}) == std::pair(cpu, checked) && !requests_[0].empty()) return;
        for (const bool at_entry : {false, true})
            requests_[at_entry ? 1 : 0] = wire::build<wire::Request>([&](wire::Request::Builder request) {
                request.setCallerCpu(static_cast<std::int16_t>(cpu));
                auto fields = request.initRun();
                fields.setBatch(number_);
                fields.setChecked(checked);
                fields.setAtEntry(at_entry);
            });
    }

    Connection& connection_;
    LeaseTicket token_{};
    int home_;
    bool for_markers_;
    std::pair<int, bool> request_for_;  ///< the caller's CPU and `checked`, as `requests_` have them
    std::uint16_t number_ = 0;
    std::uint32_t generation_ = 0;
    std::uint64_t read_at_ = 0;
    std::vector<SlotIndex> slots_;
    std::array<wire::Frame, 2> requests_;  ///< the second is for a marker's Start
    wire::Frame head_, reply_;
};

/// A batch of more slots than one reply holds. It takes a round trip for each part.
class SplitBatch final : public Batch {
public:
    SplitBatch(Connection& connection, LeaseTicket token, std::span<const SlotIndex> slots, bool for_markers) {
        totals_.reserve(slots.size());
        while (!slots.empty()) {
            const std::size_t size = std::min(slots.size(), wire::max_batch_slots);
            parts_.emplace_back(connection, token, -1, slots.first(size), for_markers);
            slots = slots.subspan(size);
        }
    }

    std::span<const std::uint64_t> read() override { return gather(&Batch::read); }
    std::span<const std::uint64_t> read_cheaply() override { return gather(&Batch::read_cheaply); }
    std::uint64_t read_at() const override { return parts_.front().read_at(); }

private:
    std::span<const std::uint64_t> gather(std::span<const std::uint64_t> (Batch::*read_part)()) {
        totals_.clear();
        for (Batch& part : parts_) std::ranges::copy((part.*read_part)(), std::back_inserter(totals_));
        return totals_;
    }

    std::list<RemoteBatch> parts_;
    std::vector<std::uint64_t> totals_;
};

std::unique_ptr<Batch> prepare_for_any_cpu(Connection& connection, LeaseTicket token, std::span<const SlotIndex> slots,
                                           bool for_markers) {
    if (slots.size() > wire::max_batch_slots)
        return std::make_unique<SplitBatch>(connection, token, slots, for_markers);
    return std::make_unique<RemoteBatch>(connection, token, -1, slots, for_markers);
}

class RemoteThreadReader final : public ThreadReader {
public:
    RemoteThreadReader(std::string path, std::shared_ptr<const UnitMap> units, LeaseTicket token)
        : connection_(std::move(path)), units_(std::move(units)), token_(token) {}

    std::unique_ptr<Batch> prepare(int cpu, std::span<const SlotIndex> slots) override {
        if (cpu < 0) return prepare_for_any_cpu(connection_, token_, slots, true);
        return std::make_unique<RemoteBatch>(connection_, token_, cpu, slots, true);
    }
    std::vector<MissingReason> missing_reasons() override {
        return ask_for_missing_reasons(connection_, *units_, token_);
    }

private:
    Connection connection_;
    std::shared_ptr<const UnitMap> units_;
    LeaseTicket token_;
};

class RemoteLease final : public Lease {
public:
    /// A lease that is not `owned` ends with its owner's.
    RemoteLease(Connection& connection, std::shared_ptr<const UnitMap> units, LeaseTicket token, bool owned,
                bool complete, bool takes_turns)
        : connection_(connection),
          units_(std::move(units)),
          token_(token),
          generation_(owned ? std::optional(connection.generation()) : std::nullopt),
          complete_(complete),
          takes_turns_(takes_turns) {}

    ~RemoteLease() override {
        // Only the connection that acquired the lease can release it. If that is gone, the lease has ended already, or
        // belongs to the parent of this forked process.
        if (generation_) connection_.notice_if_closed();
        if (generation_ != connection_.generation()) return;
        try {
            ask(connection_, pinned_cpu(),
                [&](wire::Request::Builder request) { encode(token_, request.initRelease()); });
        } catch (const std::exception&) {
            // A daemon that cannot be told has lost the connection, which releases the lease as well.
        }
    }

    std::unique_ptr<Batch> prepare(std::span<const SlotIndex> slots) override {
        // Notes whether the latest read flagged caveats (by an odd `read_at`), to save `caveats` a round trip.
        struct NotingBatch final : Batch {
            NotingBatch(std::unique_ptr<Batch> prepared, bool& flag) : batch(std::move(prepared)), no_caveats(flag) {}
            std::span<const std::uint64_t> read() override {
                const auto totals = batch->read();
                no_caveats = batch->read_at() % 2 == 0;
                return totals;
            }
            std::span<const std::uint64_t> read_cheaply() override {
                no_caveats = true;  // the next checked read will tell
                return batch->read_cheaply();
            }
            std::uint64_t read_at() const override { return batch->read_at(); }

            const std::unique_ptr<Batch> batch;
            bool& no_caveats;
        };
        return std::make_unique<NotingBatch>(prepare_for_any_cpu(connection_, token_, slots, false), no_caveats_);
    }

    std::unique_ptr<ThreadReader> open_thread_reader() override {
        return std::make_unique<RemoteThreadReader>(connection_.path(), units_, token_);
    }

    LeaseTicket ticket() const override { return token_; }
    bool is_complete() const override { return complete_; }
    bool takes_turns() const override { return takes_turns_; }

    std::vector<std::string> caveats() override {
        std::vector<std::string> all;
        // The gate has no caveats, so the daemon is asked only if its perf engine counts some unit.
        if (std::exchange(no_caveats_, false) || std::ranges::none_of(units_->node().units, &UnitPresence::by_perf))
            return all;
        const auto reply = ask(connection_, pinned_cpu(),
                               [&](wire::Request::Builder request) { encode(token_, request.initCaveats()); });
        for (const auto each : reply.getCaveats()) all.emplace_back(each);
        return all;
    }

    std::vector<MissingReason> missing_reasons() override {
        return ask_for_missing_reasons(connection_, *units_, token_);
    }

private:
    Connection& connection_;
    std::shared_ptr<const UnitMap> units_;
    LeaseTicket token_;
    std::optional<std::uint32_t> generation_;  ///< of the connection that owns the lease, if it is owned
    bool complete_, takes_turns_;
    bool no_caveats_ = false;  ///< the latest read flagged none, so `caveats` need not ask
};

class RemoteBackend final : public DaemonBackend {
public:
    RemoteBackend()
        : connection_(socket_path(), [this](wire::Node::Reader daemons) {
              units_ = std::make_shared<UnitMap>(daemons, node_.family);
          }) {
        try {
            const auto welcome = connection_.open().getWelcome();
            classes_ = welcome.getClasses();
            rdpmc_setting_ = welcome.getRdpmc();
            node_ = units_->node();
        } catch (const kj::Exception&) {
            throw Error(EPROTO, "what listens on {} is not pmugated; check PMUGATE_SOCKET", connection_.path());
        }
        // A unit that the policy keeps from this user is treated as absent, so a group's other events are still
        // measured.
        for (std::size_t n = 0; n < node_.units.size(); ++n) {
            const auto lacking = static_cast<Classes>(node_.family->units[n].needs & ~classes_);
            if (lacking == 0 || node_.units[n].counters == 0) continue;
            node_.units[n].counters = 0;
            node_.units[n].boxes.clear();
            node_.units[n].absence = class_refusal(lacking);
            node_.units[n].withheld = true;
        }
    }

    Mode mode() const override { return Mode::daemon; }
    const Node& node() const override { return node_; }
    Classes classes() const override { return classes_; }
    std::optional<int> rdpmc_setting() const override {
        return rdpmc_setting_ >= 0 ? std::optional<int>(rdpmc_setting_) : std::nullopt;
    }

    std::unique_ptr<Lease> acquire(const LeaseRequest& lease) override {
        return ask_for_lease(
            true, [&](wire::Request::Builder request) { encode(units_->to_daemon(lease), request.initAcquire()); });
    }

    std::unique_ptr<Lease> join(const LeaseTicket& ticket, const LeaseRequest* successor) override {
        if (successor == nullptr)
            return std::make_unique<RemoteLease>(connection_, units_, ticket, false, false, false);
        return ask_for_lease(false, [&](wire::Request::Builder request) {
            auto exchange = request.initExchange();
            encode(ticket, exchange.initLease());
            encode(units_->to_daemon(*successor), exchange.initSuccessor());
        });
    }

    std::vector<LeaseInfo> holdings() override {
        return decode_lease_list(ask(connection_, -1, [](wire::Request::Builder request) { request.setListLeases(); }));
    }

    std::uint64_t read_register(const RegisterName& name) override {
        return ask_for_register(name).getRegister().getValue();
    }

    std::unique_ptr<Lease> write_register(const RegisterName& name, std::uint64_t value) override {
        std::vector<RegisterUse> uses;
        try {
            const auto reply = ask_for_register(name);
            uses = units_->from_daemon(decode_register_uses(reply));
        } catch (const Error& refusal) {
            // Only a count register is ever too busy to read, and none of those can be written.
            if (refusal.code() != EBUSY) throw;
        }
        return acquire(request_for_write(node_, name, uses, value));
    }

private:
    wire::Reply::Reader ask_for_register(const RegisterName& name) {
        node_.cpu(name.cpu);
        try {
            return ask(connection_, -1, [&](wire::Request::Builder request) {
                encode(units_->to_daemon(name), request.initReadRegister());
            });
        } catch (const Error& refusal) {
            if (refusal.code() != EPERM || engine_name(node_) == "registers") throw;
            throw Error(EPERM, "{}; nor are the registers of the units that the engine perf counts", refusal.what());
        }
    }

    template <typename Fill>
    std::unique_ptr<Lease> ask_for_lease(bool owned, Fill fill, bool may_reconnect = true) {
        try {
            const auto reply = ask(connection_, pinned_cpu(), fill);
            return std::make_unique<RemoteLease>(connection_, units_, decode_ticket(reply.getLease()), owned,
                                                 reply.getComplete(), reply.getTakesTurns());
        } catch (const Error& refusal) {
            // An idle connection does not notice that the daemon has restarted.
            if (refusal.code() == ECONNRESET && may_reconnect) return ask_for_lease(owned, fill, false);
            if (refusal.code() != EBUSY) throw;
            throw Error(EBUSY, "{}", with_user_names(refusal.what()));
        }
    }

    Connection connection_;
    std::shared_ptr<const UnitMap> units_;  ///< for the daemon that `connection_` has last reached
    Classes classes_ = 0;
    std::int8_t rdpmc_setting_ = -1;
    Node node_;  ///< as the daemon sent it at the first connection; reconnecting does not change it
};

}  // namespace

std::string socket_path() {
    const std::string chosen = chosen_socket();
    return chosen.empty() ? PMUGATE_DEFAULT_SOCKET : chosen;
}

std::shared_ptr<DaemonBackend> connect_to_daemon() { return std::make_shared<RemoteBackend>(); }

}  // namespace pmugate::backends
