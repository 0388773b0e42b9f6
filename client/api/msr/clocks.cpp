// APERF, MPERF, the time-stamp counter and the current p-state.
#include <msr_clocks.h>

#include <algorithm>

#include "client/api/msr/session.hpp"

using namespace pmugate;
using namespace pmugate::api;

namespace {

/// The columns of `MsrSession::clocks`.
enum ClockColumn : std::size_t { aperf, mperf };

/// Returns the table of the time-stamp counter. It ticks at the nominal clock on all CPUs, so it follows from the time
/// of the daemon's read. An RDTSC here would come later than APERF and MPERF, by however long the answer took.
RegisterTable& time_stamps(MsrSession& session) {
    struct TimeStamps : RegisterTable {};
    RegisterTable& stamps = lasting<TimeStamps>();
    if (stamps.values.size() != session.clocks.rows()) stamps.reset(1, session.clocks.rows(), missing);
    return stamps;
}

void update_time_stamps(MsrSession& session) {
    const double hz = session.node().nominal_hz, ticks = session.clocks.seconds_since_start() * hz;
    std::ranges::fill(time_stamps(session).values, hz > 0 ? static_cast<std::uint64_t>(ticks) : missing);
}

/// Prints the clocks. `row_format` takes the row, then the three counts.
void dump_clocks(FILE* stream, std::string_view row_format) {
    in_session([&](MsrSession& session) {
        status([&] { read_clock_batch(session); });
        RegisterTable &values = session.clocks.values, &stamps = time_stamps(session);
        std::string text;
        for (std::size_t row = 0; row < session.clocks.rows(); ++row)
            text += fmt::format(fmt::runtime(row_format), row, count_text(values.at(aperf, row)),
                                count_text(values.at(mperf, row)), count_text(stamps.at(0, row)));
        print(stream, text);
    });
}

}  // namespace

void pmugate::api::read_clock_batch(MsrSession& session) {
    ReadOnlyRegisters& clocks = session.clocks;
    std::ranges::fill(time_stamps(session).values, missing);
    clocks.read(session.backend());
    update_time_stamps(session);
    if (std::ranges::count(clocks.values.values, missing) != std::ranges::count(clocks.steps.values, missing))
        throw Error(EIO, "APERF and MPERF were interrupted; finalize_msr and init_msr start them anew");
}

void clocks_storage(clocks_data** cd) {
    static clocks_data storage{};
    give(cd, &storage);
    with_tables([](MsrSession& session) {
        RegisterTable& values = session.clocks.values;
        storage = {values.pointers(aperf), values.pointers(mperf), time_stamps(session).pointers(0)};
    });
    in_session([](MsrSession& session) {
        if (session.clocks.start(session.backend())) update_time_stamps(session);
    });
}

void perf_storage(perf_data** pd) {
    static perf_data storage{};
    give(pd, &storage);
    with_tables([](MsrSession& session) {
        storage = {session.p_state.values.pointers(0), unread_table<perf_data>(session.p_state.rows()).pointers(0)};
    });
}

void dump_clocks_data_readable(FILE* writedest) {
    dump_clocks(writedest, "aperf{0:02}:{1:>20} mperf{0:02}:{2:>20} tsc{0:02}:{3:>20}\n");
}

void dump_clocks_data_terse(FILE* writedest) { dump_clocks(writedest, "{1:>20} {2:>20} {3:>20} "); }

void dump_clocks_data_terse_label(FILE* writedest) {
    in_session([&](MsrSession& session) {
        for (std::size_t row = 0; row < session.clocks.rows(); ++row)
            print(writedest, fmt::format("aperf{0:02} mperf{0:02} tsc{0:02} ", row));
    });
}

void dump_p_state(FILE* writedest) {
    in_session([&](MsrSession& session) {
        session.try_to_read(session.p_state);
        for (std::size_t socket = 0; socket < session.p_state.rows(); ++socket) {
            const std::uint64_t bits = session.p_state.values.at(0, socket);
            const int ratio = field(bits, 15, 8);
            print(writedest, fmt::format("Socket {}:\n  bits            = {}\n  current p-state = {} MHz\n", socket,
                                         count_text(bits, true), field_text(ratio < 0 ? ratio : 100 * ratio)));
        }
    });
}
