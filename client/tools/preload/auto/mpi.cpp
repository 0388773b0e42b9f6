// Stands in for the MPI calls that move data or wait, in C and in Fortran, and makes a region of each kind.
//
// Open MPI's handles are pointers and MPICH's are integers, but every argument of these calls takes one machine word.
// So a stand-in passes on words without knowing their types, and one binary serves every MPI.
#include <array>

#include "client/tools/preload/auto/loaded_objects.hpp"
#include "client/tools/preload/auto/thread_calls.hpp"

// Only calls of MPI 3.1 are listed, since programs look up newer ones to learn whether their MPI has them.
// clang-format off
#define MPI_CALLS(X) \
    X(Send, send) X(Bsend, bsend) X(Ssend, ssend) X(Rsend, rsend) X(Recv, recv) X(Mrecv, mrecv) \
    X(Isend, isend) X(Ibsend, ibsend) X(Issend, issend) X(Irsend, irsend) X(Irecv, irecv) X(Imrecv, imrecv) \
    X(Sendrecv, sendrecv) X(Sendrecv_replace, sendrecv_replace) X(Start, start) X(Startall, startall) \
    X(Probe, probe) X(Iprobe, iprobe) X(Mprobe, mprobe) X(Improbe, improbe) X(Pack, pack) X(Unpack, unpack) \
    X(Wait, wait) X(Waitall, waitall) X(Waitany, waitany) X(Waitsome, waitsome) \
    X(Test, test) X(Testall, testall) X(Testany, testany) X(Testsome, testsome) \
    X(Barrier, barrier) X(Ibarrier, ibarrier) X(Bcast, bcast) X(Ibcast, ibcast) \
    X(Gather, gather) X(Igather, igather) X(Gatherv, gatherv) X(Igatherv, igatherv) \
    X(Scatter, scatter) X(Iscatter, iscatter) X(Scatterv, scatterv) X(Iscatterv, iscatterv) \
    X(Allgather, allgather) X(Iallgather, iallgather) X(Allgatherv, allgatherv) X(Iallgatherv, iallgatherv) \
    X(Alltoall, alltoall) X(Ialltoall, ialltoall) X(Alltoallv, alltoallv) X(Ialltoallv, ialltoallv) \
    X(Alltoallw, alltoallw) X(Ialltoallw, ialltoallw) \
    X(Reduce, reduce) X(Ireduce, ireduce) X(Allreduce, allreduce) X(Iallreduce, iallreduce) \
    X(Reduce_scatter, reduce_scatter) X(Ireduce_scatter, ireduce_scatter) \
    X(Reduce_scatter_block, reduce_scatter_block) X(Ireduce_scatter_block, ireduce_scatter_block) \
    X(Scan, scan) X(Iscan, iscan) X(Exscan, exscan) X(Iexscan, iexscan) \
    X(Neighbor_allgather, neighbor_allgather) X(Ineighbor_allgather, ineighbor_allgather) \
    X(Neighbor_allgatherv, neighbor_allgatherv) X(Ineighbor_allgatherv, ineighbor_allgatherv) \
    X(Neighbor_alltoall, neighbor_alltoall) X(Ineighbor_alltoall, ineighbor_alltoall) \
    X(Neighbor_alltoallv, neighbor_alltoallv) X(Ineighbor_alltoallv, ineighbor_alltoallv) \
    X(Neighbor_alltoallw, neighbor_alltoallw) X(Ineighbor_alltoallw, ineighbor_alltoallw) \
    X(Comm_dup, comm_dup) X(Comm_create, comm_create) X(Comm_split, comm_split) X(Comm_split_type, comm_split_type) \
    X(Cart_create, cart_create) X(Win_create, win_create) X(Win_allocate, win_allocate) X(Win_free, win_free) \
    X(Put, put) X(Rput, rput) X(Get, get) X(Rget, rget) X(Accumulate, accumulate) X(Raccumulate, raccumulate) \
    X(Get_accumulate, get_accumulate) X(Rget_accumulate, rget_accumulate) \
    X(Fetch_and_op, fetch_and_op) X(Compare_and_swap, compare_and_swap) \
    X(Win_fence, win_fence) X(Win_start, win_start) X(Win_complete, win_complete) X(Win_post, win_post) \
    X(Win_wait, win_wait) X(Win_lock, win_lock) X(Win_unlock, win_unlock) X(Win_lock_all, win_lock_all) \
    X(Win_unlock_all, win_unlock_all) X(Win_flush, win_flush) X(Win_flush_all, win_flush_all) \
    X(Win_flush_local, win_flush_local) X(Win_flush_local_all, win_flush_local_all) \
    X(File_open, file_open) X(File_close, file_close) X(File_sync, file_sync) X(File_set_view, file_set_view) \
    X(File_read, file_read) X(File_read_all, file_read_all) X(File_read_at, file_read_at) \
    X(File_read_at_all, file_read_at_all) X(File_read_ordered, file_read_ordered) \
    X(File_read_shared, file_read_shared) X(File_iread, file_iread) X(File_iread_at, file_iread_at) \
    X(File_write, file_write) X(File_write_all, file_write_all) X(File_write_at, file_write_at) \
    X(File_write_at_all, file_write_at_all) X(File_write_ordered, file_write_ordered) \
    X(File_write_shared, file_write_shared) X(File_iwrite, file_iwrite) X(File_iwrite_at, file_iwrite_at)
// clang-format on

namespace pmugate::tools {
namespace {

using Word = long;
/// The arguments after the six in registers. Fortran's MPI_Rget_accumulate has the most, and a call with fewer
/// ignores the rest.
using StackWords = std::array<Word, 8>;
struct Arguments {
    std::array<Word, 6> registers;
    StackWords stack;
};

/// Makes the real MPI call inside its region. `frame` is the stand-in's; the return address follows its saved pointer.
[[gnu::noinline]] Word call_mpi(HiddenFunction& function, std::string_view name, const void* frame,
                                const Arguments& arguments) {
    const auto* return_slot = static_cast<const void* const*>(frame) + 1;
    auto* next = function.for_caller<Word(Word, Word, Word, Word, Word, Word, StackWords)>(*return_slot);
    SiteCall* own = ThreadCalls::with([&](ThreadCalls& calls) -> SiteCall* {
        // What one MPI call does through another, as a Fortran binding may, is part of the first.
        calls.end_left_calls();
        if (const Site* outer = calls.innermost().site; outer != nullptr && outer->kind == SiteKind::mpi)
            return nullptr;
        SiteCall* call = calls.begin(calls.site(SiteKind::mpi, key_of(name.data()), nullptr, name));
        if (call != nullptr) call->return_slot = {return_slot, *return_slot};
        return call;
    });
    const auto [a, b, c, d, e, f] = arguments.registers;
    const Word outcome = next(a, b, c, d, e, f, arguments.stack);
    end_call(own);
    return outcome;
}

}  // namespace
}  // namespace pmugate::tools

using namespace pmugate::tools;

#define DEFINE_SYMBOL(symbol, name)                                                             \
    STAND_IN Word symbol(Word a, Word b, Word c, Word d, Word e, Word f, StackWords stack) {    \
        static constinit HiddenFunction hidden(#symbol, HiddenFunction::Family::mpi);           \
        return call_mpi(hidden, name, __builtin_frame_address(0), {{a, b, c, d, e, f}, stack}); \
    }
#define DEFINE_CALL(name, lower)                               \
    constexpr std::string_view name_of_##lower = "MPI_" #name; \
    DEFINE_SYMBOL(MPI_##name, name_of_##lower)                 \
    DEFINE_SYMBOL(mpi_##lower##_, name_of_##lower)             \
    DEFINE_SYMBOL(mpi_##lower##_f08_, name_of_##lower)         \
    DEFINE_SYMBOL(mpi_##lower##_f08ts_, name_of_##lower)
MPI_CALLS(DEFINE_CALL)
