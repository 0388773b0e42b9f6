// The one state behind libmsr's calls, for use under the library's lock.
#pragma once

#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "client/api/guard.hpp"
#include "client/api/msr/read_only_registers.hpp"
#include "client/api/msr/shadow_registers.hpp"

namespace pmugate::api {

/// The enable bit of every event select, as libmsr's callers set it.
inline constexpr std::uint64_t select_enable = 1ULL << 22;

/// The columns of `MsrSession::fixed`'s controls, and the bits of each counter in them.
enum FixedControl : std::size_t { global_control, fixed_control };
inline constexpr std::size_t fixed_counter_count = 3;
constexpr std::size_t global_enable_shift(std::size_t counter) { return 32 + counter; }
constexpr std::size_t fixed_control_shift(std::size_t counter) { return 4 * counter; }
inline constexpr std::uint64_t user_ring = 2, both_rings = 3;

class MsrSession {
public:
    /// Returns the session, and connects if need be.
    static MsrSession& get();
    /// Releases all counters and disconnects. The registers stay, because callers hold pointers into them.
    static void close();

    backends::Backend& backend() { return *backend_; }
    const Node& node() const { return backend_->node(); }

    /// The first unit of that name that the node has; null if there is none.
    const Unit* find_unit(std::string_view name) const;
    /// The same, but throws why there is none.
    const Unit& unit(std::string_view name) const;
    /// How many counters of that unit every CPU has, counted from number 0 with no hole.
    std::size_t counter_count(std::string_view name) const;

    /// As `ShadowRegisters::write_controls`. A substitute for a fixed counter gives way to the caller's own events.
    void write_controls(ShadowRegisters& registers, bool from_zero);

    /// Reads the registers, and only warns if that fails. It is for calls that then show them as unknown.
    void try_to_read(ReadOnlyRegisters& registers) {
        status([&] { registers.read(backend()); });
    }

    ShadowRegisters general, fixed, pcu;
    // The first has a row per CPU, the second one per core, and the others one per socket.
    ReadOnlyRegisters clocks{"APERF and MPERF", {"aperf", "mperf"}},
        core_status{"the cores' thermal status", {"THERM_STATUS"}},
        package_status{"the packages' thermal status", {"PKG_THERM_STATUS", "TEMP_TARGET"}},
        energy{"the energy", {"energy-pkg", "energy-ram"}},
        power_info{"RAPL's units and power range", {"POWER_UNIT", "PKG_POWER_INFO", "DRAM_POWER_INFO"}},
        p_state{"the p-state", {"PERF_STATUS"}};

private:
    void open();
    std::array<ReadOnlyRegisters*, 6> read_only() {
        return {&clocks, &core_status, &package_status, &energy, &power_info, &p_state};
    }
    EventRequest selected(std::string_view unit_name, std::uint64_t select);
    EventRequest fixed_event(std::size_t counter, std::size_t row);

    std::shared_ptr<backends::Backend> backend_;
    std::map<std::pair<std::string_view, std::uint64_t>, EventRequest> encoded_;
};

/// Runs `body` under the library's lock. Gives 0, or -1 after saying why it failed.
template <typename Body>
int or_minus_1(const Body& body) {
    return status(body) == 0 ? 0 : -1;
}

/// The same, and passes it the session.
template <typename Body>
int in_session(const Body& body) {
    return or_minus_1([&] { body(MsrSession::get()); });
}

/// Tries to connect, and runs `body` even if that fails, for the calls that must point to the session's tables.
template <typename Body>
void with_tables(const Body& body) {
    in_session([](MsrSession&) {});
    status([&] { body(lasting<MsrSession>()); });
}

/// The reads of `read_batch` that update more than one of the session's tables.
void read_energy_batch();
void read_clock_batch(MsrSession& session);

/// Says that a register is never read, and returns -1.
inline int refuse_reading(std::string_view what) {
    return or_minus_1(
        [&] { throw Error(ENOTSUP, "cannot read {}: pmugate touches no register that changes the machine", what); });
}

/// Returns the table for a register that is never read, with all values missing. Each `Storage` has its own.
template <typename Storage>
RegisterTable& unread_table(std::size_t rows) {
    struct Own : RegisterTable {};
    RegisterTable& table = lasting<Own>();
    table.reset(1, rows, missing);
    return table;
}

/// Returns up to 31 adjacent bits of a register, or -1 if it is missing.
inline int field(std::uint64_t bits, int high, int low) {
    return bits == missing ? -1 : static_cast<int>(bits >> low & UINT64_MAX >> (63 - (high - low)));
}

inline std::string field_text(int value) { return value < 0 ? "nan" : std::to_string(value); }

inline std::string count_text(std::uint64_t count, bool hexadecimal = false) {
    if (count == missing) return "nan";
    return hexadecimal ? fmt::format("{:x}", count) : std::to_string(count);
}

inline void print(std::FILE* stream, const std::string& text) {
    if (std::fputs(text.c_str(), given(stream, "the stream")) < 0) throw_errno("cannot write the counts");
}

/// Throws if `value` would spill into the next field.
inline std::uint64_t in_bits(std::uint64_t value, int width, std::string_view name) {
    if (value >> width != 0) throw Error(EINVAL, "{} is {:#x}, but has only {} bits", name, value, width);
    return value;
}

/// Stores a result, unless the caller passed null for it.
template <typename Value>
void give(Value* place, std::type_identity_t<Value> value) {
    if (place != nullptr) *place = value;
}

}  // namespace pmugate::api
