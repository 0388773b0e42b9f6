// pmugate-discover ENGINE, which only pmugated starts; see daemon/discovery_helper.hpp.
#include <capnp/serialize.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "common/base/cpus.hpp"
#include "common/base/descriptor_table.hpp"
#include "common/base/error.hpp"
#include "common/hardware/discovery/discovery.hpp"
#include "common/hardware/linux/machine.hpp"
#include "common/model/node_message.hpp"
#include "common/perf/pmu_catalog.hpp"
#include "daemon/discovery_helper/engine_choice.hpp"
#include "daemon/log.hpp"
#include "daemon/perf_helper/whole_cpu.hpp"

namespace pmugate::daemon {
namespace {

template <typename Fill>
void tell_daemon(Fill fill) {
    capnp::MallocMessageBuilder message;
    fill(message.initRoot<wire::DiscoveryMessage>());
    capnp::writeMessageToFd(STDIN_FILENO, message);
}

/// Asks the daemon to execute CPUID. The tests' mock node fakes a CPU by patching that instruction in a program's file,
/// and sbin/pmugated is the only file of the service whose name is fixed.
hardware::CpuidRegisters cpuid_by_daemon(int cpu, std::uint32_t leaf, std::uint32_t subleaf) {
    tell_daemon([&](wire::DiscoveryMessage::Builder message) {
        auto asked = message.initCpuid();
        asked.setCpu(cpu);
        asked.setLeaf(leaf);
        asked.setSubleaf(subleaf);
    });
    hardware::CpuidRegisters registers{};
    if (TEMP_FAILURE_RETRY(::recv(STDIN_FILENO, registers.data(), sizeof registers, MSG_WAITALL)) != sizeof registers)
        throw Error(EPIPE, "pmugated has ended");
    return registers;
}

void encode(const hardware::Discovery& found, const hardware::DeviceFiles& files,
            wire::DiscoveryMessage::Found::Builder out) {
    encode_node(found.node, out.initNode());
    std::vector<const hardware::Device*> devices;
    std::ranges::remove_copy(found.msr, std::back_inserter(devices), nullptr);
    auto instance = found.instances.begin();
    for (auto box : out.initBoxes(static_cast<unsigned>(found.instances.size()))) {
        box.setUnit(instance->unit);
        box.setBox(instance->box);
        box.setDomain(instance->domain);
        box.setBase(instance->base);
        box.setFreezeAddress(instance->freeze_address);
        const hardware::Device* device = instance++->device;
        if (device == &hardware::lost_box()) {
            box.setLost();
        } else if (device != nullptr) {
            // Units that share a box must share its device, as the gate tells registers apart by it.
            box.setDevice(static_cast<std::uint32_t>(std::ranges::find(devices, device) - devices.begin()));
            if (box.getDevice() == devices.size()) devices.push_back(device);
        }
    }
    for (auto device = devices.begin(); auto each : out.initDevices(static_cast<unsigned>(devices.size()))) {
        const hardware::DeviceFile file = *device == &hardware::lost_box() ? hardware::DeviceFile{} : files.at(*device);
        ++device;
        each.setPath(file.path);
        each.setOffset(file.offset);
        each.setSize(file.size);
    }
}

void encode(const perf::PmuTable& table, wire::DiscoveryMessage::Found::Builder out) {
    std::vector<const perf::PerfPmu*> pmus = table.controllers;
    for (auto offer = table.offers.begin(); auto each : out.initOffers(wire::length_of(table.offers))) {
        const auto& [unit, box, counter, kind] = offer->first;
        const auto& [pmu, config, clock] = offer++->second;
        each.setUnit(unit);
        each.setBox(box);
        each.setCounter(static_cast<std::uint8_t>(counter));
        each.setCoreKind(static_cast<std::uint8_t>(kind));
        each.setPmu(static_cast<std::uint32_t>(std::ranges::find(pmus, pmu) - pmus.begin()));
        if (each.getPmu() == pmus.size()) pmus.push_back(pmu);
        each.setHasConfig(config.has_value());
        each.setConfig(config.value_or(0));
        each.setClock(static_cast<std::uint8_t>(clock));
    }
    for (auto next = pmus.begin(); auto each : out.initPmus(wire::length_of(pmus))) {
        const perf::PerfPmu& pmu = **next++;
        each.setName(pmu.name);
        each.setKind(static_cast<std::uint8_t>(pmu.kind));
        each.setType(pmu.type);
        each.setCpus(format_cpu_list(pmu.cpus));
        each.setConfigBits(pmu.fields()[0]);
        each.setConfig1Bits(pmu.fields()[1]);
    }
}

std::unique_ptr<perf::PmuTable> find_pmus(const Node& identified) {
    if (!may_count_whole_cpus())
        throw Error(
            errno,
            "perf_event does not let pmugated count whole CPUs: {}; that takes CAP_PERFMON, or CAP_SYS_ADMIN where "
            "kernel.perf_event_paranoid is above 2",
            errno_text(errno));
    return std::make_unique<perf::PmuCatalog>(identified, perf::pmu_folder);
}

void answer_daemon(EngineChoice choice) {
    try {
        hardware::DeviceFiles files;
        const auto machine = hardware::linux_machine_with({.cpuid = cpuid_by_daemon, .opened = &files});
        const Engines found = choose_engines(*machine, choice, find_pmus);
        tell_daemon([&](wire::DiscoveryMessage::Builder message) {
            encode(found.registers, files, message.initFound());
            if (found.pmus) encode(*found.pmus, message.getFound());
        });
    } catch (const Error& error) {
        tell_daemon([&](wire::DiscoveryMessage::Builder message) { message.setFailure(error.what()); });
    }
}

bool input_is_stream_socket() {
    int type = 0;
    socklen_t size = sizeof type;
    return ::getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

}  // namespace
}  // namespace pmugate::daemon

int main(int argc, char** argv) {
    using namespace pmugate;
    try {
        ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        if (argc != 2 || !daemon::input_is_stream_socket())
            throw Error(EINVAL, "only pmugated starts pmugate-discover");
        close_descriptors(STDERR_FILENO + 1);  // systemd's socket for clients is inherited
        daemon::answer_daemon(static_cast<daemon::EngineChoice>(*argv[1] - '0'));
        return 0;
    } catch (const std::exception& failure) {
        daemon::log_service(failure.what());
        return 1;
    }
}
