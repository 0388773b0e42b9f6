#include <memhdlr.h>
#include <msr_core.h>

#include <algorithm>

#include "client/api/msr/session.hpp"
#include "client/backends/daemon/remote.hpp"
#include "client/base/log.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

/// Returns the number of the node's CPUs, cores or sockets, or 0 on failure.
std::uint64_t node_count(int Cpu::*domain) {
    return guarded<std::uint64_t>(0, [&] {
        const Node& node = MsrSession::get().node();
        return domain == &Cpu::id ? node.cpus.size() : static_cast<std::size_t>(node.count(domain));
    });
}

ShadowRegisters& registers_of(MsrSession& session, int batch) {
    if (batch == COUNTERS_DATA || batch == COUNTERS_CTRL) return session.general;
    if (batch == FIXED_COUNTERS_DATA || batch == FIXED_COUNTERS_CTR_DATA) return session.fixed;
    if (batch == UNCORE_COUNT || batch == UNCORE_EVTSEL) return session.pcu;
    throw Error(ENOTSUP,
                "batch {} cannot be used so: only the counters' batches can be written, and besides them only energy, "
                "clocks and thermal status can be read",
                batch);
}

/// Returns null for a batch that is not just a read of these registers.
ReadOnlyRegisters* levels_of(MsrSession& session, int batch) {
    if (batch == RAPL_UNIT) return &session.power_info;
    if (batch == PERF_DATA) return &session.p_state;
    if (batch == THERM_STAT) return &session.core_status;
    return batch == PKG_THERM_STAT || batch == TEMP_TARGET ? &session.package_status : nullptr;
}

/// Checks a caller's number against a count that `core_config` gives, and names the caller's line if it is too high.
int check_below(uint64_t count, const unsigned* number, std::string_view what, int line, const char* file) {
    return in_session([&](MsrSession&) {
        in_context([&] { index_below(count, static_cast<int>(*given(number, what)), what); }, "{}:{}",
                   file != nullptr ? file : "", line);
    });
}

int cpu_at(const MsrSession& session, unsigned socket, unsigned core, unsigned thread) {
    const Node& node = session.node();
    const auto pick = [](const std::vector<int>& cpus, unsigned index, std::string_view what) {
        return cpus[index_below(cpus.size(), static_cast<int>(index), what)];
    };
    const int wanted = node.cpu(pick(session.energy.cpus(), socket, "socket")).socket;
    std::vector<int> cpus = session.core_status.cpus();
    std::erase_if(cpus, [&](int cpu) { return node.cpu(cpu).socket != wanted; });
    const int wanted_core = node.cpu(pick(cpus, core, "core")).core;
    cpus = cpu_ids(node.cpus);
    std::erase_if(cpus, [&](int cpu) { return node.cpu(cpu).core != wanted_core; });
    return pick(cpus, thread, "thread");
}

template <typename Choose>
int read_register(off_t address, uint64_t* value, const Choose& choose_cpu) {
    give(value, missing);
    return in_session([&](MsrSession& session) {
        auto* daemon = dynamic_cast<backends::DaemonBackend*>(&session.backend());
        if (daemon == nullptr) throw Error(ENOTSUP, "only the daemon reads a register by its address");
        const RegisterName name{.cpu = choose_cpu(session), .address = static_cast<uint64_t>(address)};
        *given(value, "the value") = daemon->read_register(name);
    });
}

bool holds_counts(int batch) { return batch == COUNTERS_DATA || batch == FIXED_COUNTERS_DATA || batch == UNCORE_COUNT; }

}  // namespace

int init_msr() {
    return in_session([](MsrSession&) {});
}

int finalize_msr() {
    memhdlr_finalize();
    return or_minus_1(MsrSession::close);
}

uint64_t num_devs() { return node_count(&Cpu::id); }
uint64_t num_cores() { return node_count(&Cpu::core); }
uint64_t num_sockets() { return node_count(&Cpu::socket); }
uint64_t cores_per_socket() { return num_cores() / std::max<uint64_t>(num_sockets(), 1); }

void core_config(uint64_t* coresPerSocket, uint64_t* threadsPerCore, uint64_t* sockets, int* HTenabled) {
    const std::uint64_t cores = num_cores(), threads = cores != 0 ? (num_devs() + cores - 1) / cores : 0;
    give(coresPerSocket, cores_per_socket());
    give(threadsPerCore, threads);
    give(sockets, num_sockets());
    give(HTenabled, threads > 1);
}

int sockets_assert(const unsigned* socket, int location, const char* file) {
    return check_below(num_sockets(), socket, "socket", location, file);
}

int cores_assert(const unsigned* core, int location, const char* file) {
    return check_below(cores_per_socket(), core, "core", location, file);
}

int threads_assert(const unsigned* thread, int location, const char* file) {
    uint64_t threads = 0;
    core_config(nullptr, &threads, nullptr, nullptr);
    return check_below(threads, thread, "thread", location, file);
}

int read_msr_by_idx(int dev_idx, off_t msr, uint64_t* val) {
    return read_register(msr, val, [&](const MsrSession& session) {
        return session.node().cpus[index_below(session.node().cpus.size(), dev_idx, "logical processor")].id;
    });
}

int read_msr_by_coord(unsigned socket, unsigned core, unsigned thread, off_t msr, uint64_t* val) {
    return read_register(msr, val, [&](const MsrSession& session) { return cpu_at(session, socket, core, thread); });
}

int read_batch(int batchnum) {
    if (batchnum == RAPL_DATA) return or_minus_1(read_energy_batch);
    return in_session([&](MsrSession& session) {
        if (batchnum == CLOCKS_DATA) return read_clock_batch(session);
        if (ReadOnlyRegisters* levels = levels_of(session, batchnum)) return levels->read(session.backend());
        ShadowRegisters& registers = registers_of(session, batchnum);
        if (!holds_counts(batchnum)) return registers.read_controls();
        registers.read_counts();
        if (std::ranges::count(registers.counts.values, missing) != 0)
            throw Error(EIO, "some counts are not known, and are stored as UINT64_MAX");
    });
}

int write_batch(int batchnum) {
    return in_session([&](MsrSession& session) {
        ShadowRegisters& registers = registers_of(session, batchnum);
        if (holds_counts(batchnum))
            registers.write_counts(0, registers.rows());
        else
            session.write_controls(registers, false);
    });
}
