#include "daemon/messages.hpp"

#include "common/base/cpus.hpp"
#include "common/model/refusals.hpp"
#include "common/model/request_check.hpp"
#include "daemon/watch_files.hpp"

namespace pmugate::daemon {

LeaseRequest decode(wire::LeaseRequest::Reader in) {
    if (in.getCpus().size() > max_cpus) throw Error(refusal::too_many_cpus, max_cpus);
    if (in.getEvents().size() > max_events) throw Error(refusal::too_many_events, max_events);
    LeaseRequest request{.force = in.getForce(), .yielding = in.getYielding()};
    for (const std::uint16_t cpu : in.getCpus()) request.cpus.push_back(cpu);
    for (const auto encodings : in.getEvents()) {
        if (encodings.size() > max_choices) throw Error(refusal::too_many_encodings, max_choices);
        EventRequest& event = request.events.emplace_back();
        for (const auto each : encodings) {
            event.push_back(
                {each.getUnit(), each.getBox(), each.getCounters(), each.getControl(), {}, each.getPaired()});
            if (each.getUsesFilter0()) event.back().filters[0] = each.getFilter0();
            if (each.getUsesFilter1()) event.back().filters[1] = each.getFilter1();
            if (each.getUsesFilter2()) event.back().filters[2] = each.getFilter2();
        }
    }
    return request;
}

std::vector<SlotIndex> decode(capnp::List<SlotIndex>::Reader in) {
    if (in.size() > wire::max_batch_slots) throw Error(refusal::batch_too_long, wire::max_batch_slots);
    std::vector<SlotIndex> slots;
    for (const SlotIndex slot : in) slots.push_back(slot);
    return slots;
}

RegisterName decode(wire::RegisterName::Reader in) {
    return {in.getCpu(), in.getIsMsr() ? std::nullopt : std::optional(in.getUnit()), in.getBox(), in.getAddress()};
}

Token decode(wire::Token::Reader in) { return {in.getHigh(), in.getLow()}; }

wire::Frame done_reply() {
    return wire::build<wire::Reply>([](wire::Reply::Builder reply) { reply.setDone(); });
}

wire::Frame refusal_reply(const Error& error) {
    return wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
        auto refusal = reply.initRefusal();
        refusal.setCode(static_cast<std::uint16_t>(error.code()));
        refusal.setText(error.what());
        if (error.reason() != 0) refusal.setSubject(error.subject());
        refusal.setReason(error.reason());
        refusal.setNumbers(kj::arrayPtr(error.numbers().data(), error.numbers().size()));
    });
}

wire::Frame welcome_reply(Classes classes, wire::Words node) {
    return wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
        reply.initWelcome().setClasses(classes);
        reply.getWelcome().setRdpmc(watch_files.rdpmc_setting());
        if (!node.empty()) reply.getWelcome().setNode(wire::FrameReader(node).root<wire::Node>());
    });
}

wire::Frame lease_reply(const Token& token, const Lease& lease) {
    return wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
        reply.initLease().setHigh(token[0]);
        reply.getLease().setLow(token[1]);
        reply.setComplete(lease.is_complete());
        reply.setTakesTurns(lease.takes_turns());
    });
}

wire::Frame caveats_reply(std::span<const std::string> caveats) {
    return wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
        auto out = reply.initCaveats(wire::length_of(caveats));
        for (unsigned n = 0; n < out.size(); ++n) out.set(n, caveats[n]);
    });
}

wire::Frame register_reply(std::uint64_t value, std::span<const RegisterUse> uses) {
    return wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
        reply.initRegister().setValue(value);
        for (auto use = uses.begin(); auto out : reply.getRegister().initUses(wire::length_of(uses))) {
            out.setUnit(use->unit);
            out.setBox(use->box);
            out.setCounter(use->counter);
            out.setIsControl(use++->is_control);
        }
    });
}

wire::Frame missing_reasons_reply(std::span<const MissingReason> reasons) {
    using Key = std::tuple<std::uint64_t, std::uint64_t, MissingCause, std::string, std::string>;
    std::map<Key, std::vector<std::uint16_t>, std::greater<>> events;
    for (const MissingReason& each : reasons)
        events[{each.until, each.from, each.cause, format_cpu_list(each.cpus), each.reason}].push_back(each.event);
    return wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
        for (auto entry = events.cbegin(); auto out : reply.initMissingReasons(wire::length_of(events))) {
            const auto& [key, indices] = *entry++;
            const auto& [until, from, cause, cpus, reason] = key;
            out.setUntil(until);
            out.setFrom(from);
            out.setCode(static_cast<std::uint8_t>(cause.code));
            out.setNumbers(kj::arrayPtr(cause.numbers.data(), cause.numbers.size()));
            out.setRefusal(cause.refusal);
            out.setCpus(cpus);
            if (!reason.empty()) out.setReason(reason);
            out.setEvents(kj::arrayPtr(indices.data(), indices.size()));
        }
    });
}

wire::Frame lease_list_reply(std::span<const LeaseInfo> leases) {
    // An entry takes at most 8 words besides its two texts, and the rest of the reply at most 16.
    std::size_t words = 16;
    const auto first_left_out = std::ranges::find_if(leases, [&](const LeaseInfo& lease) {
        return (words += 8 + (format_cpu_list(lease.cpus).size() + lease.counter.size()) / 8) >= wire::max_frame_words;
    });
    return wire::build<wire::Reply>([&](wire::Reply::Builder reply) {
        for (auto lease = leases.begin(); auto out : reply.initLeases(static_cast<unsigned>(first_left_out - lease))) {
            out.setUid(lease->uid);
            out.setPid(lease->pid);
            out.setYielding(lease->yielding);
            out.setCounter(lease->counter);
            out.setControl(lease->control);
            out.setCpus(format_cpu_list(lease++->cpus));
        }
    });
}

}  // namespace pmugate::daemon
