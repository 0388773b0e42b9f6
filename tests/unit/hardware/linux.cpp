// Linux's devices and sysfs, as plain files under a temporary root.
#include <fmt/core.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "client/base/write_file.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/hardware/linux/machine.hpp"
#include "tests/unit/hardware/board.hpp"

namespace pmugate::test {
namespace {

namespace fs = std::filesystem;

struct FileTree {
    FileTree() { REQUIRE(::mkdtemp(root.data()) != nullptr); }
    FileTree(const FileTree&) = delete;
    ~FileTree() { fs::remove_all(root); }

    std::string put(const std::string& name, const std::string& text) const {
        const fs::path path = root + name;
        fs::create_directories(path.parent_path());
        replace_file(path, text);
        return path;
    }

    /// One socket of Cascade Lake with one memory channel, of whose configuration `visible` bytes can be read.
    void put_server(std::size_t visible) const {
        put("/sys/devices/system/cpu/online", "0-1\n");
        for (const int cpu : {0, 1}) put(fmt::format("/dev/cpu/{}/msr", cpu), std::string(0x1000, '\1'));
        const std::string channel = "/sys/bus/pci/devices/0000:3a:0a.2/";
        put(channel + "vendor", "0x8086\n");
        put(channel + "device", "0x2042\n");
        put(channel + "config", std::string(visible, '\0'));
    }

    hardware::Discovery discover_as(std::uint32_t signature = 0x50657) const {
        const auto host = hardware::linux_machine_with({root});
        Board board(intel, signature, 1);
        board.host = host.get();
        return hardware::discover(board);
    }

    std::string root = fs::temp_directory_path() / "pmugate-test-XXXXXX";
};

TEST_CASE_METHOD(FileTree, "sysfs gives dense domains") {
    // CPU 3 is offline, CPU 0 is in package 4, and NUMA node 1 has only memory.
    put("/sys/devices/system/cpu/online", "0-2,4-5\n");
    for (const int cpu : {0, 1, 2, 4, 5}) {
        const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}/", cpu);
        put(folder + "topology/physical_package_id", cpu % 2 == 0 ? "4\n" : "1\n");
        put(folder + "topology/core_siblings_list", cpu % 2 == 0 ? "0,2,4\n" : "1,3,5\n");
        const std::string core = cpu == 2 ? "2\n" : cpu % 2 == 0 ? "0,4\n" : "1,5\n";
        put(folder + "topology/thread_siblings_list", core);
        put(folder + "cache/index3/shared_cpu_list", core);
    }
    put("/sys/devices/system/node/online", "0-2\n");
    put("/sys/devices/system/node/node0/cpulist", "1,3,5\n");
    put("/sys/devices/system/node/node1/cpulist", "\n");
    put("/sys/devices/system/node/node2/cpulist", "0,2,4\n");
    put("/sys/devices/cpu_atom/cpus", "2\n");
    put("/sys/devices/cpu_core/cpus", "0-1,4\n");
    put("/sys/devices/cpu_lowpower/cpus", "5\n");
    put("/sys/bus/pci/devices/10001:ff:1e.7/numa_node", "2\n");

    const auto machine = hardware::linux_machine_with({root});
    std::string seen;
    for (const Cpu& cpu : machine->cpus())
        seen += fmt::format("{}:c{}l{}d{}n{}s{}p{}{} ", cpu.id, cpu.core, cpu.l3, cpu.die, cpu.numa, cpu.socket,
                            machine->package_id(cpu), names_of(cpu.kind).suffix);
    CHECK(seen == "0:c0l0d0n1s1p4.p 1:c1l1d1n0s0p1.p 2:c2l2d0n1s1p4.e 4:c0l0d0n1s1p4.p 5:c1l1d1n0s0p1.l ");
    const auto functions = machine->pci_functions();
    REQUIRE(functions.size() == 1);
    CHECK(hardware::pci_address(functions[0]) == "10001:ff:1e.7");
    CHECK(functions[0].numa == 1);
}

TEST_CASE_METHOD(FileTree, "without sysfs the CPUs are those that the thread may use") {
    const auto before = affinity();
    const auto machine = hardware::linux_machine_with({root});
    const Node node = hardware::identify(*machine);
    REQUIRE(node.cpus.size() == before.size());
    CHECK(node.count(&Cpu::core) == static_cast<int>(before.size()));
    CHECK(node.count(&Cpu::socket) == 1);
    CHECK(node.nominal_hz > 0);
    CHECK_FALSE(node.simulated);

    CHECK(machine->cpuid(0, 0x7FFF, 0) == std::array<std::uint32_t, 4>{});
    for (const int cpu : {before.back(), max_cpus - 1})
        for (const std::uint32_t leaf : {0x1AU, 0x80000022U}) machine->cpuid(cpu, leaf, 0);
    CHECK(affinity() == before);
}

TEST_CASE_METHOD(FileTree, "MSRs that will not open name the fix") {
    CHECK_THROWS_WITH(discover_as(), Catch::Contains("/dev/cpu/0/msr") && Catch::Contains("modprobe msr"));

    put_server(256);
    fs::permissions(root + "/dev/cpu/1/msr", fs::perms::none);
    fs::permissions(root, fs::perms::all);
    fs::permissions(root + "/dev/cpu/0/msr", fs::perms::all);
    constexpr uid_t nobody = 65534;
    const bool was_root = ::geteuid() == 0 && ::seteuid(nobody) == 0;
    CHECK_THROWS_WITH(discover_as(), Catch::Contains("Permission denied") && Catch::Contains("CAP_SYS_RAWIO"));
    if (was_root) REQUIRE(::seteuid(0) == 0);
}

TEST_CASE_METHOD(FileTree, "a PCI function cut off at 64 bytes is no counter that reads 0") {
    put_server(256);
    CHECK(presence(discover_as(), "imc").counters == 0xF);
    put_server(64);
    CHECK_THAT(presence(discover_as(), "imc").absence, Catch::Contains("CAP_SYS_ADMIN"));
}

TEST_CASE_METHOD(FileTree, "where the kernel forbids writes, what needs none stays") {
    put_server(256);
    put("/sys/kernel/security/lockdown", "[none] integrity confidentiality\n");
    put("/sys/module/msr/parameters/allow_writes", "default\n");
    CHECK(presence(discover_as(), "core").counters == 0xFF);

    put("/sys/module/msr/parameters/allow_writes", "off\n");
    CHECK_THAT(presence(discover_as(), "core").absence, Catch::Contains("msr.allow_writes=on"));
    CHECK(presence(discover_as(), "imc").counters == 0xF);

    put("/sys/kernel/security/lockdown", "none [integrity] confidentiality\n");
    const hardware::Discovery found = discover_as();
    for (const char* unit : {"core", "fixed", "imc", "pcu"})
        CHECK_THAT(presence(found, unit).absence, Catch::Contains("lockdown"));
    for (const char* unit : {"rapl", "clock", "thermal"}) CHECK(presence(found, unit).counters != 0);
}

TEST_CASE_METHOD(FileTree, "a window shows its own bytes and no others") {
    const auto machine = hardware::linux_machine_with({root});
    CHECK_THROWS_WITH(machine->map_memory(0x1800, 16),
                      Catch::Contains("/dev/mem") && Catch::Contains("LIKWID_MODE=-1"));

    const std::string path = put("/dev/mem", std::string(0x1800, '.') + "abcdefghijklmnop" + std::string(0x800, '.'));
    hardware::Device& window = machine->map_memory(0x1800, 16);
    CHECK(&machine->map_memory(0x1800, 16) == &window);
    std::uint64_t value = 0;
    REQUIRE(window.read(4, 4, value) == 0);
    CHECK(value == 0x68676665);
    REQUIRE(window.write(8, 4, value) == 0);
    CHECK(window.read(16, 4, value) == EFAULT);
    CHECK(window.write(12, 8, value) == EFAULT);
    CHECK(window.write(UINT32_MAX - 3, 4, value) == EFAULT);
    CHECK(read_file(path, 1 << 20).substr(0x17FF, 18) == ".abcdefghefghmnop.");
}

}  // namespace
}  // namespace pmugate::test
