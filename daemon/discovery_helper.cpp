#include "daemon/discovery_helper.hpp"

#include <capnp/serialize.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/hardware/linux/cpuid.hpp"
#include "common/hardware/linux/devices.hpp"
#include "common/model/fingerprint.hpp"
#include "common/model/node_message.hpp"
#include "daemon/helper_process.hpp"

namespace pmugate::daemon {
namespace {

std::shared_ptr<hardware::Device> open_device(wire::DiscoveryMessage::Device::Reader in, int access) {
    const std::string path = in.getPath();
    if (path.empty()) return {std::shared_ptr<void>(), &hardware::lost_box()};
    Descriptor file(::open(path.c_str(), access | O_CLOEXEC | (in.getSize() != 0 ? O_SYNC : 0)));
    if (!file) throw_errno("cannot open " + path);
    if (in.getSize() == 0) return std::make_shared<hardware::FileDevice>(std::move(file));
    return std::make_shared<hardware::MappedDevice>(file, in.getOffset(), in.getSize());
}

hardware::Discovery open_found(wire::DiscoveryMessage::Found::Reader in) {
    hardware::Discovery found{.node = decode_node(in.getNode())};
    if (found.node.family->name != in.getNode().getFamily().cStr() ||
        fingerprint(*found.node.family) != in.getNode().getFingerprint())
        throw Error(EPROTO,
                    "pmugate-discover and pmugated describe this CPU differently; install the same release of both");
    const int access = found.node.engine == EngineKind::perf ? O_RDONLY : O_RDWR;
    // A page of free-running counters is mapped read-only, as it may also hold the memory's settings or a power limit.
    const auto programs_next_device = [&](auto box) {
        return box.isDevice() && box.getDevice() == found.owned.size() &&
               found.node.family->units[box.getUnit()].control.running != 0;
    };
    for (const auto device : in.getDevices()) {
        bool written = device.getSize() == 0;
        for (const auto box : in.getBoxes()) written = written || programs_next_device(box);
        found.owned.push_back(open_device(device, written ? access : O_RDONLY));
    }
    found.msr.resize(static_cast<std::size_t>(found.node.cpus.back().id) + 1);
    for (std::size_t i = 0; i < found.node.cpus.size(); ++i)
        found.msr[static_cast<std::size_t>(found.node.cpus[i].id)] = found.owned.at(i).get();
    for (const auto box : in.getBoxes()) {
        hardware::Device* device = box.isDevice() ? found.owned.at(box.getDevice()).get() : nullptr;
        found.instances.push_back({box.getUnit(), box.getBox(), box.getDomain(),
                                   box.isLost() ? &hardware::lost_box() : device, box.getBase(),
                                   box.getFreezeAddress()});
    }
    return found;
}

std::unique_ptr<perf::PmuTable> decode_pmus(wire::DiscoveryMessage::Found::Reader in) {
    if (in.getPmus().size() == 0) return nullptr;
    auto table = std::make_unique<perf::PmuTable>(decode_node(in.getNode()));
    for (const auto each : in.getPmus()) {
        perf::PerfPmu& pmu = table->copied_pmus.emplace_back(
            perf::PerfPmu{each.getName(), {}, perf::PerfPmu::Kind{each.getKind()}, each.getType()});
        if (each.getCpus().size() != 0) pmu.cpus = parse_cpu_list(each.getCpus().cStr());
        pmu.known_fields = {each.getConfigBits(), each.getConfig1Bits()};
        if (pmu.name.starts_with("amd_umc")) table->controllers.push_back(&pmu);
    }
    for (const auto each : in.getOffers())
        table->offers[{each.getUnit(), each.getBox(), each.getCounter(), CoreKind{each.getCoreKind()}}] = {
            &table->copied_pmus.at(each.getPmu()), each.getHasConfig() ? std::optional(each.getConfig()) : std::nullopt,
            perf::PerfEvent::Clock{each.getClock()}};
    return table;
}

}  // namespace

Engines discover_with_helper(const std::string& program, EngineChoice choice) try {
    const HelperProcess helper = start_helper({program, std::to_string(static_cast<int>(choice))}, SOCK_STREAM);
    for (;;) {
        capnp::StreamFdMessageReader reader(helper.channel.get());
        const auto message = reader.getRoot<wire::DiscoveryMessage>();
        if (!message.isCpuid()) {
            TEMP_FAILURE_RETRY(::waitpid(helper.pid, nullptr, 0));
            if (message.isFailure()) throw Error(ENODEV, "{}", message.getFailure().cStr());
            return {open_found(message.getFound()), decode_pmus(message.getFound())};
        }
        const auto asked = message.getCpuid();
        const auto registers = hardware::cpuid_on(asked.getCpu(), asked.getLeaf(), asked.getSubleaf());
        ::send(helper.channel.get(), registers.data(), sizeof registers, MSG_NOSIGNAL);
    }
} catch (const kj::Exception&) {
    throw Error(EPIPE, "{} has ended without an answer", program);
}

}  // namespace pmugate::daemon
