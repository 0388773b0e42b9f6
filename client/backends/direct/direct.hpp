// The gate inside the client's own process, for those who may open the register devices themselves.
#pragma once

#include <memory>
#include <string>

#include "client/backends/backend.hpp"
#include "common/hardware/machine.hpp"

namespace pmugate::backends {

/// The files through which the gates of different processes keep out of each other's way.
struct DirectPaths {
    /// The file whose byte ranges the gates lock. Only those who can write registers can open the default, so nobody
    /// else can stall a gate.
    std::string lock = "/dev/cpu/0/msr";
    std::string journals = "/run/pmugate-direct";
};

/// Opens this machine. All callers in a process share one gate. Throws, naming cause and fix, without the devices.
std::shared_ptr<Backend> open_direct();

/// Opens a separate gate over any machine, for tests. The machine must outlive it.
std::shared_ptr<Backend> open_direct(hardware::Machine& machine, const DirectPaths& paths);

}  // namespace pmugate::backends
