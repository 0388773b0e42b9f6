// Energy, and the power that a socket is built for.
#include <msr_rapl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "client/api/msr/power_limits.hpp"
#include "client/api/msr/session.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

/// The columns of `MsrSession::energy`, and those of `MsrSession::power_info`.
enum Domain : std::size_t { package, dram };
enum InfoColumn : std::size_t { unit_column, package_info, dram_info };
constexpr std::array<std::uint64_t, 2> energy_flags{PKG_ENERGY_STATUS, DRAM_ENERGY_STATUS};

/// The arrays of one domain in `rapl_data`.
struct DomainArrays {
    RegisterTable bits;
    std::vector<std::uint64_t> old_bits, delta_bits;
    std::vector<double> joules, old_joules, delta_joules, watts;

    void forget(std::size_t sockets) {
        bits.reset(1, sockets, missing);
        for (auto* counts : {&old_bits, &delta_bits}) counts->assign(sockets, missing);
        for (auto* numbers : {&joules, &old_joules, &delta_joules, &watts}) numbers->assign(sockets, unknown);
    }
};

struct RaplState {
    rapl_data data{};
    std::uint64_t flags = 0;
    std::array<DomainArrays, 2> domains;
    RegisterTable unread;

    RaplState() { forget(0); }

    /// Makes everything unknown. There is room for eight sockets at least, as libmsr's programs take two for granted
    /// and ignore failures.
    void forget(std::size_t sockets) {
        sockets = std::max<std::size_t>(sockets, 8);
        for (DomainArrays& domain : domains) domain.forget(sockets);
        unread.reset(1, sockets, missing);
        auto& [p, d] = domains;
        data = {{},
                {},
                unknown,
                p.bits.pointers(0),
                p.old_bits.data(),
                p.joules.data(),
                p.old_joules.data(),
                p.delta_joules.data(),
                p.delta_bits.data(),
                p.watts.data(),
                unread.pointers(0),
                d.bits.pointers(0),
                d.old_bits.data(),
                d.joules.data(),
                d.old_joules.data(),
                d.delta_joules.data(),
                d.watts.data(),
                unread.pointers(0)};
        flags = 0;
    }
};

double scaled(std::uint64_t count, double scale) {
    return count == missing ? unknown : static_cast<double>(count) * scale;
}

/// Moves the values of the latest read into `rapl_data`, and those that it had into its `old` members.
void publish(ReadOnlyRegisters& energy) {
    auto& state = lasting<RaplState>();
    state.data.old_now = state.data.now;
    ::gettimeofday(&state.data.now, nullptr);
    state.data.elapsed = energy.seconds;
    for (const Domain column : {package, dram}) {
        DomainArrays& domain = state.domains[column];
        for (std::size_t socket = 0; socket < energy.rows(); ++socket) {
            const std::uint64_t count = energy.values.at(column, socket);
            domain.old_bits[socket] = std::exchange(domain.bits.at(0, socket), count);
            domain.old_joules[socket] = std::exchange(domain.joules[socket], scaled(count, energy.scale(column)));
        }
    }
}

/// Whether a register of `MsrSession::power_info` holds anything. CPUs that lack one may read it as 0.
bool is_filled(std::uint64_t bits) { return bits != missing && bits != 0; }

/// Returns the flags of what can be read besides energy.
std::uint64_t other_flags(MsrSession& session) {
    std::uint64_t flags = 0;
    const auto quietly = [](const auto& body) {
        return status(body, [](const std::exception&) noexcept { return -1; }) == 0;
    };
    ReadOnlyRegisters& info = session.power_info;
    quietly([&] { info.start(session.backend()); });
    for (std::size_t socket = 0; socket < info.rows(); ++socket) {
        if (is_filled(info.values.at(unit_column, socket))) flags |= POWER_UNIT;
        if (is_filled(info.values.at(package_info, socket))) flags |= PKG_POWER_INFO;
        if (is_filled(info.values.at(dram_info, socket))) flags |= DRAM_POWER_INFO;
    }
    if (quietly([&] { read_power_limit(info.cpus().front(), PowerLimit::long_term); })) flags |= PKG_POWER_LIMIT;
    if (quietly([&] { read_power_limit(info.cpus().front(), PowerLimit::dram); })) flags |= DRAM_POWER_LIMIT;
    return flags;
}

/// Connects and starts to count energy, unless that has been done, and returns the state.
RaplState& started() {
    auto& state = lasting<RaplState>();
    if (lasting<MsrSession>().energy.is_started()) return state;
    // What an earlier connection has left must not outlast a failure to connect.
    state.forget(lasting<MsrSession>().energy.rows());
    MsrSession& session = MsrSession::get();
    state.forget(session.energy.rows());
    const std::uint64_t flags = other_flags(session);
    session.energy.start(session.backend());
    // A socket that the node lacks uses no energy, so that the sum over two sockets is right on a node with one.
    for (DomainArrays& domain : state.domains)
        for (auto* numbers : {&domain.joules, &domain.old_joules, &domain.delta_joules, &domain.watts})
            std::ranges::fill(std::span(*numbers).subspan(session.energy.rows()), 0);
    state.flags = flags | PKG_ENERGY_STATUS | (session.energy.has(dram) ? DRAM_ENERGY_STATUS : 0);
    publish(session.energy);
    return state;
}

void work_out_deltas(ReadOnlyRegisters& energy) {
    for (const Domain column : {package, dram}) {
        DomainArrays& domain = lasting<RaplState>().domains[column];
        for (std::size_t socket = 0; socket < energy.rows(); ++socket) {
            domain.delta_bits[socket] = energy.steps.at(column, socket);
            domain.delta_joules[socket] = scaled(domain.delta_bits[socket], energy.scale(column));
            domain.watts[socket] = energy.seconds > 0 ? domain.delta_joules[socket] / energy.seconds : unknown;
        }
    }
}

/// Prints `piece(socket, domain, watts)` for each socket and each domain whose flag is set.
template <typename Piece>
int dump_domains(FILE* stream, const Piece& piece) {
    return in_session([&](MsrSession& session) {
        const RaplState& state = started();
        std::string text;
        for (std::size_t socket = 0; socket < session.energy.rows(); ++socket)
            for (const Domain domain : {package, dram})
                if ((state.flags & energy_flags[domain]) != 0)
                    text += piece(socket, domain, state.domains[domain].watts[socket]);
        print(stream, text);
    });
}

/// Returns a socket's units from the latest read. That of energy is the package counter's, which perf_event rescales.
rapl_units units_of(MsrSession& session, std::size_t socket) {
    const std::uint64_t bits = session.power_info.values.at(unit_column, socket);
    const auto power_of_2 = [&](int high, int low) { return std::ldexp(1.0, field(bits, high, low)); };
    const double per_joule = 1 / session.energy.scale(package);
    if (!is_filled(bits)) return {missing, per_joule, unknown, unknown};
    return {bits, per_joule, power_of_2(19, 16), 1 / power_of_2(3, 0)};
}

struct PowerRange {
    std::uint64_t bits = missing;
    double most = unknown, least = unknown, longest_window = unknown, thermal = unknown;
};

PowerRange power_range(MsrSession& session, std::size_t socket, InfoColumn column) {
    const std::uint64_t bits = session.power_info.values.at(column, socket);
    if (!is_filled(bits)) return {};
    const rapl_units units = units_of(session, socket);
    const double window = std::ldexp(1 + field(bits, 54, 53) / 4.0, field(bits, 52, 48)) / units.seconds;
    return {bits, field(bits, 46, 32) * units.watts, field(bits, 30, 16) * units.watts, window,
            field(bits, 14, 0) * units.watts};
}

void require_package_info(MsrSession& session, std::size_t socket) {
    if (power_range(session, socket, package_info).bits == missing)
        throw Error(ENODEV, "socket {} reports no power range, or is outside this process's cpuset", socket);
}

}  // namespace

void pmugate::api::read_energy_batch() {
    started();
    MsrSession& session = MsrSession::get();
    try {
        session.energy.read(session.backend());
    } catch (const Error&) {
        publish(session.energy);
        throw;
    }
    publish(session.energy);
}

int rapl_storage(rapl_data** data, uint64_t** flags) {
    return or_minus_1([&] {
        give(data, &lasting<RaplState>().data);
        give(flags, &lasting<RaplState>().flags);
        started();
    });
}

int rapl_init(rapl_data** rapl, uint64_t** rapl_flags) {
    const LibraryLock lock;
    status([] { lasting<MsrSession>().energy.release(); });
    return rapl_storage(rapl, rapl_flags);
}

int print_available_rapl() {
    return in_session([](MsrSession& session) {
        constexpr std::pair<std::uint64_t, const char*> intels[] = {
            {POWER_UNIT, "MSR_RAPL_POWER_UNIT, 606h\n"},
            {PKG_POWER_LIMIT, "MSR_PKG_POWER_LIMIT, 610h\n"},
            {PKG_ENERGY_STATUS, "MSR_PKG_ENERGY_STATUS, 611h\n"},
            {PKG_POWER_INFO, "MSR_PKG_POWER_INFO, 614h\n"},
            {DRAM_POWER_LIMIT, "MSR_DRAM_POWER_LIMIT, 618h\n"},
            {DRAM_ENERGY_STATUS, "MSR_DRAM_ENERGY_STATUS, 619h\n"},
            {DRAM_POWER_INFO, "MSR_DRAM_POWER_INFO, 61Ch\n"}};
        const std::uint64_t flags = started().flags;
        if (session.node().family->vendor == Vendor::amd) return print(stdout, "MSR_PKG_ENERGY_STATUS, C001029Bh\n");
        for (const auto& [flag, line] : intels)
            if ((flags & flag) != 0) print(stdout, line);
    });
}

int read_rapl_data() { return read_batch(RAPL_DATA); }

int delta_rapl_data() {
    return in_session([](MsrSession& session) {
        started();
        work_out_deltas(session.energy);
    });
}

int poll_rapl_data() {
    const LibraryLock lock;
    const int result = read_rapl_data();
    status([] {
        if (ReadOnlyRegisters& energy = lasting<MsrSession>().energy; energy.is_started()) work_out_deltas(energy);
    });
    return result;
}

int dump_rapl_data(FILE* writedest) {
    const std::uint64_t now = monotonic_now();
    static const std::uint64_t first_dump_at = now;
    std::size_t headed = SIZE_MAX;
    return dump_domains(writedest, [&](std::size_t socket, Domain domain, double watts) {
        return fmt::format("{}{}= {:8.4f}   elapsed= {:8.5f}   timestamp= {:9.6f}\n",
                           std::exchange(headed, socket) != socket ? fmt::format("Socket: {}\n", socket) : "",
                           domain == package ? "pkg_watts " : "dram_watts", watts, lasting<RaplState>().data.elapsed,
                           static_cast<double>(now - std::min(now, first_dump_at)) / 1e9);
    });
}

int dump_rapl_data_terse(FILE* writedest) {
    const LibraryLock lock;
    const int polled = poll_rapl_data();
    const auto piece = [](std::size_t, Domain, double watts) { return fmt::format("{:8.4f} ", watts); };
    return std::min(polled, dump_domains(writedest, piece));
}

int dump_rapl_data_terse_label(FILE* writedest) {
    return dump_domains(writedest, [](std::size_t socket, Domain domain, double) {
        return fmt::format("{}W{} ", domain == package ? "pkg" : "dram", socket);
    });
}

void get_rapl_power_unit(rapl_units* ru) {
    give(ru, {missing, unknown, unknown, unknown});
    in_session([&](MsrSession& session) {
        session.try_to_read(session.power_info);
        for (std::size_t socket = 0; socket < session.power_info.rows(); ++socket)
            given(ru, "the units")[socket] = units_of(session, socket);
    });
}

void dump_rapl_power_unit(FILE* writedest) {
    in_session([&](MsrSession& session) {
        session.try_to_read(session.power_info);
        for (std::size_t socket = 0; socket < session.power_info.rows(); ++socket) {
            const auto [bits, joules, seconds, watts] = units_of(session, socket);
            print(writedest, fmt::format("Socket: {0}\n"
                                         "   RAW power unit (W) = {1:8.4f}  energy unit (J^-1) = {2:8.4f}  "
                                         "time unit (s^-1) = {3:8.4f}\n"
                                         "   ADJ power unit (W) = {1:f}  energy unit (J)    = {4:f}    "
                                         "time unit (s)    = {5:f}\n",
                                         socket, watts, joules, seconds, 1 / joules, 1 / seconds));
        }
    });
}

int get_rapl_power_info(unsigned socket, rapl_power_info* info) {
    const auto fill = [&](const PowerRange& p, const PowerRange& d) {
        give(info, {p.bits, p.most, p.least, p.longest_window, p.thermal, d.bits, d.most, d.least, d.longest_window,
                    d.thermal});
    };
    fill({}, {});
    return in_session([&](MsrSession& session) {
        const std::size_t row = index_below(session.power_info.rows(), static_cast<int>(socket), "socket");
        session.power_info.read(session.backend());
        fill(power_range(session, row, package_info), power_range(session, row, dram_info));
        require_package_info(session, row);
    });
}

int dump_rapl_power_info(FILE* writedest) {
    return in_session([&](MsrSession& session) {
        session.power_info.read(session.backend());
        for (std::size_t socket = 0; socket < session.power_info.rows(); ++socket) {
            for (const auto& [column, name] : {std::pair(package_info, "pkg"), std::pair(dram_info, "dram")}) {
                const PowerRange range = power_range(session, socket, column);
                if (column == dram_info && range.bits == missing) continue;
                const auto entry = [domain = std::string(name)](const char* what, int width, char unit, double value) {
                    return fmt::format("{:{}}({}) = {:8.4f}", domain + what, width, unit, value);
                };
                print(writedest,
                      fmt::format("Socket: {}\n   {}  {}\n   {}  {}\n", socket,
                                  entry("_max_power", 16, 'W', range.most), entry("_min_power", 17, 'W', range.least),
                                  entry("_max_window", 16, 's', range.longest_window),
                                  entry("_therm_power", 17, 'W', range.thermal)));
            }
        }
        for (std::size_t socket = 0; socket < session.power_info.rows(); ++socket)
            require_package_info(session, socket);
    });
}
