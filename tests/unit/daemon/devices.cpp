// How the daemon opens the devices that its discovery helper names.
#include <capnp/message.h>
#include <capnp/serialize.h>

#include <catch2/catch.hpp>
#include <filesystem>

#include "common/model/node_message.hpp"
#include "daemon/discovery_helper.hpp"
#include "tests/unit/staged_files.hpp"

namespace pmugate {
namespace {

TEST_CASE("the daemon can write only to those memory windows that have a control") {
    const auto [name, unit, writable] = GENERATE(table<std::string_view, std::string_view, bool>(
        {{"skl", "imc", false}, {"mtl", "imc_free", false}, {"icx", "imc", true}}));
    const StagedFiles files;
    files.put("/registers", std::string(4096, '\1'));
    const Family& family = *find_family(name);
    Node node = described_node(family);
    node.identity = {family.vendor, family.models[0].family, family.models[0].first_model};

    capnp::MallocMessageBuilder message;
    auto found = message.initRoot<wire::DiscoveryMessage>().initFound();
    encode_node(node, found.initNode());
    const auto window = static_cast<unsigned>(node.cpus.size());
    for (auto device : found.initDevices(window + 1)) device.setPath(files.root + "/registers");
    found.getDevices()[window].setSize(1024);
    auto box = found.initBoxes(1)[0];
    box.setUnit(static_cast<std::uint16_t>(std::ranges::find(family.units, unit, &Unit::name) - family.units.begin()));
    box.setDevice(window);
    const auto words = capnp::messageToFlatArray(message);
    files.put("/answer", std::string(words.asChars().begin(), words.asChars().end()));
    files.put("/helper", "#!/bin/sh\nexec /bin/cat " + files.root + "/answer >&0\n");
    std::filesystem::permissions(files.root + "/helper", std::filesystem::perms::owner_all);

    const daemon::Engines engines = daemon::discover_with_helper(files.root + "/helper", {});
    hardware::Device& device = *engines.registers.instances.at(0).device;
    CHECK((device.write(8, 4, 7) == 0) == writable);
    std::uint64_t value = 0;
    CHECK(device.read(8, 4, value) == 0);
    CHECK(value == (writable ? 7 : 0x01010101));
    CHECK(engines.registers.msr.at(0)->write(16, 8, 7) == 0);
}

}  // namespace
}  // namespace pmugate
