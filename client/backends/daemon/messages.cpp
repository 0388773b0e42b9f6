#include "client/backends/daemon/messages.hpp"

#include <cerrno>

#include "common/base/cpus.hpp"
#include "common/base/error.hpp"

namespace pmugate::backends {

void encode(const LeaseRequest& request, wire::LeaseRequest::Builder out) {
    out.setForce(request.force);
    out.setYielding(request.yielding);
    auto cpus = out.initCpus(static_cast<unsigned>(request.cpus.size()));
    for (unsigned i = 0; i < cpus.size(); ++i) {
        const int cpu = request.cpus[i];
        if (cpu < 0 || cpu >= max_cpus) throw Error(ENODEV, "CPU {} does not exist", cpu);
        cpus.set(i, static_cast<std::uint16_t>(cpu));
    }
    auto events = out.initEvents(static_cast<unsigned>(request.events.size()));
    for (unsigned i = 0; i < events.size(); ++i) {
        auto encoding = request.events[i].begin();
        for (auto each : events.init(i, static_cast<unsigned>(request.events[i].size()))) {
            each.setUnit(encoding->unit);
            each.setBox(encoding->box);
            each.setCounters(encoding->counters);
            each.setControl(encoding->control);
            each.setUsesFilter0(encoding->filters[0].has_value());
            each.setFilter0(encoding->filters[0].value_or(0));
            each.setUsesFilter1(encoding->filters[1].has_value());
            each.setFilter1(encoding->filters[1].value_or(0));
            each.setUsesFilter2(encoding->filters[2].has_value());
            each.setFilter2(encoding->filters[2].value_or(0));
            each.setPaired(encoding++->paired);
        }
    }
}

void encode(const RegisterName& name, wire::RegisterName::Builder out) {
    out.setCpu(static_cast<std::uint16_t>(name.cpu));
    out.setIsMsr(!name.unit);
    out.setUnit(name.unit.value_or(0));
    out.setBox(name.box);
    out.setAddress(name.address);
}

RefusalNumbers decode_numbers(capnp::List<std::uint64_t>::Reader list) {
    RefusalNumbers numbers{};
    for (unsigned i = 0; i < list.size() && i < numbers.size(); ++i) numbers[i] = list[i];
    return numbers;
}

std::vector<MissingReason> decode_missing_reasons(wire::Reply::Reader reply) {
    std::vector<MissingReason> missing_reasons;
    for (const auto each : reply.getMissingReasons()) {
        const auto cpus = parse_cpu_list(each.getCpus().cStr());
        const MissingCause cause{static_cast<MissingCode>(each.getCode()), decode_numbers(each.getNumbers()),
                                 each.getRefusal()};
        for (const std::uint16_t event : each.getEvents())
            missing_reasons.push_back({event, cpus, cause, each.getFrom(), each.getUntil(), each.getReason()});
    }
    return missing_reasons;
}

std::vector<LeaseInfo> decode_lease_list(wire::Reply::Reader reply) {
    std::vector<LeaseInfo> leases;
    for (const auto in : reply.getLeases())
        leases.push_back({in.getUid(), in.getPid(), in.getYielding(), in.getCounter(), in.getControl(),
                          parse_cpu_list(in.getCpus().cStr())});
    return leases;
}

std::vector<RegisterUse> decode_register_uses(wire::Reply::Reader reply) {
    std::vector<RegisterUse> uses;
    for (const auto in : reply.getRegister().getUses())
        uses.push_back({in.getUnit(), in.getBox(), in.getCounter(), in.getIsControl()});
    return uses;
}

}  // namespace pmugate::backends
