// The thermal status of cores and packages.
#include <msr_thermal.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "client/api/msr/session.hpp"
#include "common/base/text.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

/// The columns of `MsrSession::package_status`.
enum PackageColumn : std::size_t { status_column, target_column };

/// The highest and lowest bit of each member of `therm_stat`. `pkg_therm_stat` lacks the last two.
constexpr std::array<std::pair<int, int>, 15> status_fields{{{0, 0},
                                                             {1, 1},
                                                             {2, 2},
                                                             {3, 3},
                                                             {4, 4},
                                                             {5, 5},
                                                             {6, 6},
                                                             {7, 7},
                                                             {8, 8},
                                                             {9, 9},
                                                             {10, 10},
                                                             {11, 11},
                                                             {22, 16},
                                                             {30, 27},
                                                             {31, 31}}};
constexpr std::size_t readout_field = 12, valid_field = 14;

/// The library's struct of each type.
template <typename Storage>
Storage storage_of{};

/// Decodes the first column of `raw` into a struct that has `raw` and then an array of ints for each field.
template <typename Storage>
void decode(RegisterTable& raw, std::size_t rows) {
    constexpr std::size_t count = sizeof(Storage) / sizeof(void*) - 1;
    struct Fields : std::array<std::vector<int>, count> {};
    std::array<void*, count + 1> members{static_cast<void*>(raw.pointers(0))};
    for (std::size_t n = 0; n < count; ++n) {
        std::vector<int>& values = lasting<Fields>()[n];
        values.resize(rows);
        const auto decoded = [bits = status_fields[n]](std::uint64_t value) {
            return field(value, bits.first, bits.second);
        };
        std::transform(raw.values.data(), raw.values.data() + rows, values.data(), decoded);
        members[n + 1] = values.data();
    }
    storage_of<Storage> = std::bit_cast<Storage>(members);
}

/// Connects, and reads the registers if `read` is set. If either fails they are unknown.
ReadOnlyRegisters& updated(ReadOnlyRegisters MsrSession::*kind, bool read) {
    in_session([&](MsrSession& session) {
        if (read) (session.*kind).read(session.backend());
    });
    return lasting<MsrSession>().*kind;
}

/// Gives the library's struct for a status register, decoded from its latest read.
template <typename Storage>
Storage* status_storage(ReadOnlyRegisters MsrSession::*kind, bool read) {
    status([&] {
        ReadOnlyRegisters& registers = updated(kind, read);
        decode<Storage>(registers.values, registers.rows());
    });
    return &storage_of<Storage>;
}

/// Gives the library's struct for a register that is never read, with as many rows as `kind`.
template <typename Storage>
Storage* unread_storage(ReadOnlyRegisters MsrSession::*kind) {
    with_tables([&](MsrSession& session) {
        const std::size_t rows = (session.*kind).rows();
        decode<Storage>(unread_table<Storage>(rows), rows);
    });
    return &storage_of<Storage>;
}

int target_of(ReadOnlyRegisters& packages, std::size_t socket) {
    return field(packages.values.at(target_column, socket), 23, 16);
}

msr_temp_target* target_storage(bool read) {
    status([&] {
        ReadOnlyRegisters& registers = updated(&MsrSession::package_status, read);
        struct Targets : std::vector<std::uint64_t> {};
        auto& targets = lasting<Targets>();
        targets.resize(registers.rows());
        for (std::size_t socket = 0; socket < targets.size(); ++socket) {
            const int target = target_of(registers, socket);
            targets[socket] = target < 0 ? missing : static_cast<std::uint64_t>(target);
        }
        storage_of<msr_temp_target> = {registers.values.pointers(target_column), targets.data()};
    });
    return &storage_of<msr_temp_target>;
}

/// Copies the struct that `source` returns to the caller, who may have one of its own.
template <typename Storage, typename Source>
void give_copy(Storage* place, const Source& source) {
    status([&] { *given(place, "the struct") = *source(); });
}

/// The thermal status of a package or a core.
struct ThermalStatus {
    std::size_t socket = 0;
    std::optional<std::size_t> core;  ///< within the socket
    std::size_t row = 0;
    std::uint64_t bits = missing;
    int target = -1;

    int value(std::size_t n) const { return field(bits, status_fields[n].first, status_fields[n].second); }
    std::string text(std::size_t n) const { return field_text(value(n)); }
    std::string celsius() const {
        const bool is_valid = target > 0 && bits != missing && (!core || value(valid_field) == 1);
        return is_valid ? std::to_string(target - value(readout_field)) : "nan";
    }
};

/// Prints `piece(status)` for each package, each followed by its cores.
template <typename Piece>
void dump_statuses(FILE* stream, bool read, const Piece& piece) {
    in_session([&](MsrSession& session) {
        ReadOnlyRegisters &packages = session.package_status, &cores = session.core_status;
        if (read) session.try_to_read(packages), session.try_to_read(cores);
        std::string text;
        for (std::size_t socket = 0, row = 0; socket < packages.rows(); ++socket) {
            const int target = target_of(packages, socket);
            text +=
                piece(ThermalStatus{socket, std::nullopt, socket, packages.values.at(status_column, socket), target});
            for (std::size_t core = 0;
                 row < cores.rows() && std::cmp_equal(session.node().cpu(cores.cpus()[row]).socket, socket);
                 ++core, ++row)
                text += piece(ThermalStatus{socket, core, row, cores.values.at(0, row), target});
        }
        print(stream, text);
    });
}

/// The columns of the verbose dump: the status fields with the temperature after the readout, then the interrupt's.
constexpr std::string_view package_labels =
    "status log PROCHOT_event PROCHOT_log crit_temp_status crit_temp_log therm_thresh1_status therm_thresh1_log "
    "therm_thresh2_status therm_thresh2_log power_limit_status power_notification_log readout TempC "
    "high_temp_enable low_temp_enable PROCHOT_enable crit_temp_enable thresh1_val thresh1_actual_tempC thresh1_enable "
    "thresh2_val thresh2_actual_tempC thresh2_enable pwr_limit_notification_enable";
constexpr std::string_view core_labels =
    "status status_log PROCHOT_or_FORCEPR_event PROCHOT_or_FORCEPR_log crit_temp_status crit_temp_log "
    "therm_thresh1_status therm_thresh1_log therm_thresh2_status therm_thresh2_log power_limit_status "
    "power_notification_log readout TempC resolution_deg_celsius readout_valid "
    "high_temp_enable low_temp_enable PROCHOT_enable FORCEPR_enable crit_temp_enable thresh1_val thresh1_actual_tempC "
    "thresh1_enable thresh2_val thresh2_actual_tempC thresh2_enable pwr_limit_notification_enable";
constexpr std::string_view interrupts = "the settings of thermal interrupts";

}  // namespace

void store_temp_target(msr_temp_target** tt) { give(tt, target_storage(false)); }
void store_therm_stat(therm_stat** ts) { give(ts, status_storage<therm_stat>(&MsrSession::core_status, false)); }

void store_pkg_therm_stat(pkg_therm_stat** ps) {
    give(ps, status_storage<pkg_therm_stat>(&MsrSession::package_status, false));
}

void store_therm_interrupt(therm_interrupt** ti) {
    give(ti, unread_storage<therm_interrupt>(&MsrSession::core_status));
}

void store_pkg_therm_interrupt(pkg_therm_interrupt** pi) {
    give(pi, unread_storage<pkg_therm_interrupt>(&MsrSession::package_status));
}

int therm2_ctl_storage(uint64_t** thermctlref) {
    give(thermctlref, nullptr);
    return in_session([&](MsrSession& session) {
        give(thermctlref, unread_table<uint64_t>(session.package_status.rows()).values.data());
    });
}

void is_init() { target_storage(true); }

void get_temp_target(msr_temp_target* s) {
    give_copy(s, [] { return target_storage(true); });
}

void get_therm_stat(therm_stat* s) {
    give_copy(s, [] { return status_storage<therm_stat>(&MsrSession::core_status, true); });
}

void get_pkg_therm_stat(pkg_therm_stat* s) {
    give_copy(s, [] { return status_storage<pkg_therm_stat>(&MsrSession::package_status, true); });
}

void get_therm_interrupt(therm_interrupt* s) {
    give_copy(s, [] { return unread_storage<therm_interrupt>(&MsrSession::core_status); });
    refuse_reading(interrupts);
}

void get_pkg_therm_interrupt(pkg_therm_interrupt* s) {
    give_copy(s, [] { return unread_storage<pkg_therm_interrupt>(&MsrSession::package_status); });
    refuse_reading(interrupts);
}

void dump_therm_temp_reading(FILE* writedest) {
    dump_statuses(writedest, true, [](const ThermalStatus& each) {
        const std::string numbers = fmt::format("{:>8}{:>7}", each.text(readout_field), each.celsius());
        if (each.core) return fmt::format("{:4}{}{:>6}\n", each.row, numbers, each.text(valid_field));
        return fmt::format("socket reading actual TCC\n{:6}{}{:>4}\ncore reading actual valid\n", each.socket, numbers,
                           field_text(each.target));
    });
}

void dump_therm_data_terse(FILE* writedest) {
    dump_statuses(writedest, true, [](const ThermalStatus& each) { return each.core ? each.celsius() + " " : ""; });
}

void dump_therm_data_terse_label(FILE* writedest) {
    dump_statuses(writedest, false, [](const ThermalStatus& each) {
        return each.core ? fmt::format("TempC_{:02}_{:02} ", each.socket, *each.core) : "";
    });
}

void dump_therm_data_verbose(FILE* writedest) {
    refuse_reading(interrupts);
    dump_statuses(writedest, true, [](const ThermalStatus& each) {
        const std::size_t fields = each.core ? status_fields.size() : readout_field + 1;
        const auto columns =
            static_cast<std::size_t>(std::ranges::count(each.core ? core_labels : package_labels, ' '));
        std::string text;
        for (std::size_t n = 0; n < columns; ++n)
            text += (n < fields ? each.text(n) : "nan") + (n == readout_field ? " " + each.celsius() + " " : " ");
        return text;
    });
}

void dump_therm_data_verbose_label(FILE* writedest) {
    dump_statuses(writedest, false, [](const ThermalStatus& each) {
        std::string text;
        for (const std::string_view label : split(each.core ? core_labels : package_labels, ' '))
            text += each.core ? fmt::format("core_{}_{:02}_{:02} ", label, each.socket, *each.core)
                              : fmt::format("socket_{}_{:02} ", label, each.socket);
        return text;
    });
}
