#include "daemon/session.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "common/base/system_call.hpp"
#include "common/model/refusals.hpp"
#include "common/model/request_check.hpp"
#include "config.hpp"
#include "daemon/log.hpp"
#include "daemon/messages.hpp"
#include "daemon/watch_files.hpp"

namespace pmugate::daemon {

/// About how many register accesses it takes to start and stop one counter.
constexpr std::size_t accesses_per_counter = 8;

long send_reply(int socket, wire::Words reply) noexcept {
    return system_call(SYS_sendto, socket, reply.data(), reply.size_bytes(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

Session::Session(LeaseTable& leases, RegisterAccess& registers, wire::Words node, UserQuota& quota, Peer peer)
    : leases_(leases), registers_(registers), node_(node), quota_(quota), peer_(std::move(peer)) {}

Session::~Session() {
    for (const Token& token : own_leases_) leases_.release(token);
}

void Session::serve(int socket) noexcept {
    const auto drop = [&](std::string_view why) { log_client("dropped", peer_.uid, peer_.pid, why); };
    try {
        // The buffer is not initialised, so that an idle connection takes no memory for it.
        const auto buffer = std::make_unique_for_overwrite<std::uint64_t[]>(wire::max_frame_words);
        iovec space{buffer.get(), wire::max_frame_words * 8};
        // With no room for control messages, the kernel discards any descriptor that a client attaches.
        msghdr message{.msg_iov = &space, .msg_iovlen = 1};
        for (;;) {
            const long size = system_call(SYS_recvmsg, socket, &message, 0);
            if (size == -EINTR) continue;
            if (size <= 0) return;
            if ((message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0 || size % 8 != 0)
                return drop("its packet is too long, is not whole words, or carries descriptors");
            const wire::Words reply = answer({buffer.get(), static_cast<std::size_t>(size) / 8});
            if (sends_page_ && std::exchange(sends_page_, false) && watch_files.send_page(socket, reply)) continue;
            const long sent = send_reply(socket, reply);
            if (sent < 0) return sent == -EAGAIN ? drop("it does not read its replies") : void();
        }
    } catch (const kj::Exception&) {
        drop("its request is malformed");
    } catch (const std::exception& failure) {
        drop(failure.what());
    }
}

wire::Words Session::answer(wire::Words request) {
    try {
        for (const auto& [words, known] : known_runs_)
            if (std::ranges::equal(request, words)) return run(known);
        return decode_and_answer(request);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::malformed) throw;
        log_client("refused", peer_.uid, peer_.pid, error.what());
        return reply_ = refusal_reply(error);
    }
}

wire::Words Session::decode_and_answer(wire::Words request) {
    wire::FrameReader frame(request);
    const auto root = frame.root<wire::Request>();
    if (root.isHello() == (rights_at_hello_.classes != 0))
        throw Error(ErrorKind::malformed, EPROTO, "hello must come first, and once");
    if (root.isHello()) return reply_ = greet(root.getHello());
    follow(root.getCallerCpu());

    switch (root.which()) {
        case wire::Request::RUN: {
            PreparedBatch& prepared = batch(root.getRun().getBatch());
            const bool checked = root.getRun().getChecked();
            // Reading only the caller's own CPU interrupts no other, so it is free of charge, and takes no shared lock.
            const bool local = cpu_ >= 0 && prepared.only_cpu == cpu_ && prepared.slot_count <= max_events;
            const bool in_full = checked || (prepared.reader && !root.getRun().getAtEntry());
            const Run wanted{&prepared, root.getCallerCpu(), checked, checked || !local, in_full};
            if (known_runs_.size() == max_known_runs) known_runs_.erase(known_runs_.begin());
            if (request.size() <= longest_known_run) known_runs_.push_back({{request.begin(), request.end()}, wanted});
            return run(wanted);
        }
        case wire::Request::ACQUIRE:
            return reply_ = acquire(decode(root.getAcquire()));
        case wire::Request::EXCHANGE: {
            const Token token = decode(root.getExchange().getLease());
            const LeaseRequest successor = decode(root.getExchange().getSuccessor());
            return reply_ = announce(token, *leases_.exchange(token, peer_.uid, successor, charge_for(successor)));
        }
        case wire::Request::PREPARE:
            return reply_ = prepare(root.getPrepare());
        case wire::Request::RELEASE:
            return reply_ = release(decode(root.getRelease()));
        case wire::Request::MISSING_REASONS: {
            const auto grant = leases_.find(decode(root.getMissingReasons()), peer_.uid);
            charge(grant->slot_count());
            return reply_ = missing_reasons_reply(grant->lease->missing_reasons());
        }
        case wire::Request::WATCH: {
            charge(batch(root.getWatch()).slot_count + 1);
            const CounterWatch watch = batch(root.getWatch()).batch->watch();
            sends_page_ = watch.page != nullptr;
            return reply_ = wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
                       reply.setRegisters(kj::arrayPtr(watch.registers.data(), watch.registers.size()));
                   });
        }
        case wire::Request::CAVEATS: {
            const auto grant = leases_.find(decode(root.getCaveats()), peer_.uid);
            charge(grant->slot_count() / 8 + 1);
            return reply_ = caveats_reply(grant->lease->caveats());
        }
        case wire::Request::LIST_LEASES:
            leases_.require_classes(peer_);
            charge(4 * leases_.slot_count() + accesses_per_counter);
            return reply_ = lease_list_reply(leases_.engine().holdings());
        case wire::Request::READ_REGISTER:
            return reply_ = read_register(decode(root.getReadRegister()));
        default:
            throw Error(refusal::unknown_request, root.which());
    }
}

Session::PreparedBatch& Session::batch(std::uint16_t number) {
    return batches_.contains(number) ? batches_.at(number) : throw Error(refusal::unknown_batch, number);
}

// Every marker's read comes here. Rights were checked at the grant and at each review since, the slots in `prepare`.
wire::Words Session::run(const Run& request) {
    const auto [prepared, cpu, checked, charged, in_full] = request;
    if (cpu != cpu_) follow(cpu);
    if (charged) charge(prepared->slot_count);
    if (checked) check_site_lock(peer_.uid);
    const auto totals = in_full ? prepared->batch->read() : prepared->batch->read_cheaply();
    std::ranges::copy_backward(totals, prepared->reply.end() - 1);
    prepared->reply.back() = prepared->batch->read_at();
    if (checked) prepared->reply.back() = (prepared->reply.back() | 1) - prepared->grant->lease->caveats().empty();
    return prepared->reply;
}

wire::Frame Session::greet(wire::Request::Hello::Reader hello) {
    // This refusal is in words, as a client of another version may not know the reason codes.
    if (hello.getVersion() != wire::VERSION)
        throw Error(EPROTO, "pmugated {} speaks protocol {} and this client {}; install the same release of both",
                    PMUGATE_VERSION, wire::VERSION, hello.getVersion());
    rights_at_hello_ = leases_.rights_of(peer_);
    return welcome_reply(rights_at_hello_.classes, hello.getWantsNode() ? node_ : wire::Words());
}

wire::Frame Session::acquire(const LeaseRequest& request) {
    if (own_leases_.size() == max_leases_per_connection) throw Error(refusal::too_many_leases, own_leases_.size());
    const auto [token, grant] = leases_.acquire(peer_, request, charge_for(request));
    own_leases_.push_back(token);
    return announce(token, *grant);
}

wire::Frame Session::announce(const Token& token, const Grant& grant) const {
    log_client("granted", peer_.uid, peer_.pid,
               fmt::format("{} events on CPUs {}{}", grant.event_count, format_cpu_list(grant.cpus),
                           grant.yielding ? ", yielding" : ""));
    return lease_reply(token, *grant.lease);
}

wire::Frame Session::prepare(wire::Request::Prepare::Reader request) {
    if (request.getBatch() >= wire::max_batches) throw Error(refusal::too_many_batches, wire::max_batches);
    const auto slots = decode(request.getSlots());
    charge(slots.size());
    const auto grant = leases_.find(decode(request.getLease()), peer_.uid);
    PreparedBatch fresh{.reservation = quota_.reserve(slots.size()), .grant = grant, .slot_count = slots.size()};
    if (!slots.empty()) {
        const auto [first, last] = std::ranges::minmax(slots);
        if (last >= grant->slot_count()) throw Error(refusal::unknown_slot, last);
        const std::size_t row = first / grant->event_count;
        if (row == last / grant->event_count) fresh.only_cpu = grant->cpus[row];
    }
    if (request.getForMarkers()) fresh.reader = grant->lease->open_thread_reader();
    fresh.batch = fresh.reader ? fresh.reader->prepare(fresh.only_cpu, slots) : grant->lease->prepare(slots);
    fresh.reply = wire::totals_frame(slots.size());
    known_runs_.clear();
    batches_.erase(request.getBatch());
    batches_.emplace(request.getBatch(), std::move(fresh));
    return done_reply();
}

wire::Frame Session::release(const Token& token) {
    if (std::erase(own_leases_, token) == 0) throw Error(refusal::not_own_lease);
    leases_.release(token);
    known_runs_.clear();
    std::erase_if(batches_, [](const auto& numbered) { return numbered.second.grant->ended.load(); });
    return done_reply();
}

wire::Frame Session::read_register(const RegisterName& name) {
    charge(accesses_per_counter);
    const auto uses = registers_.uses_of(name);
    const Unit& unit = leases_.engine().node().family->units[uses.front().unit];
    check_rights(leases_.rights_of(peer_), {unit.needs}, {&name.cpu, 1}, leases_.engine().node());
    return register_reply(registers_.read_register(name, peer_.uid), uses);
}

UserQuota::Reservation Session::charge_for(const LeaseRequest& request) {
    const std::size_t slots = request.events.size() * request.cpus.size();
    // A slot that only shares another's counter touches no register, and costs a fraction of an access.
    charge(counters_wanted(request, leases_.engine().node()) * accesses_per_counter + slots / 8);
    return quota_.reserve(slots + slots_per_lease);
}

void Session::charge(std::size_t accesses) { quota_.charge(accesses, leases_.limits().remote_accesses_per_second); }

void Session::follow(int cpu) {
    if (cpu < 0 || cpu >= max_cpus || std::ranges::binary_search(rights_at_hello_.barred_cpus, cpu)) cpu = -1;
    if (std::exchange(cpu_, cpu) == cpu) return;
    // Where the daemon may not run on that CPU, it serves it from another.
    if (cpu < 0 || !pin_to(cpu)) any_cpu_.apply_to_this_thread();
}

}  // namespace pmugate::daemon
