#include "tests/unit/groups/expectations.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace pmugate::test {
namespace {

class Expectations {
public:
    Expectations(const groups::Group& group, const Node& node, std::span<const double> counts, double seconds)
        : group_(group), node_(node), counts_(counts), seconds_(seconds) {
        pipeline();
        operations();
        arithmetic();
        half_precision();
        efficiency_arithmetic();
        topdown();
        caches();
        translation();
        socket();
    }

    std::map<std::string, double> values;

private:
    /// The sum of the events that match any of the blank-separated patterns.
    double n(std::string_view patterns) const {
        double sum = 0;
        for (const auto pattern : split(patterns, ' '))
            for (std::size_t i = 0; i < counts_.size(); ++i) {
                const std::string event = group_.columns[i].event + group_.columns[i].options;
                if (fnmatch(std::string(pattern).c_str(), event.c_str(), 0) == 0) sum += counts_[i];
            }
        return sum;
    }

    double instructions() const { return n("INSTR_RETIRED_ANY RETIRED_INSTRUCTIONS"); }
    double cycles() const { return n("CPU_CLK_UNHALTED_CORE CPU_CLOCKS_UNHALTED"); }
    double memory_lines() const { return lines_read() + lines_written() + 2 * n("DRAM_CHANNEL_[0246]"); }
    double lines_read() const { return n("CAS_*_RD DRAM_READS DDR_READ_* IMC_READS_* BYPASS_*") + n("HBM_*_RD") / 2; }
    double lines_written() const { return n("CAS_*_WR DRAM_WRITES DDR_WRITE_* IMC_WRITES_*") + n("HBM_*_WR") / 2; }

    void lines(const std::string& title, double count, const std::string& suffix = "") {
        values[title + " bandwidth" + suffix + " [MBytes/s]"] = count * 64 / 1e6 / seconds_;
        values[title + " data volume" + suffix + " [GBytes]"] = count * 64 / 1e9;
    }

    void misses(const std::string& cache, double requests, double missed, double work) {
        values[cache + " request rate"] = requests / work;
        values[cache + " miss rate"] = missed / work;
        values[cache + " miss ratio"] = missed / requests;
    }

    void pipeline() {
        const double unhalted = n("CPU_CLK_UNHALTED_CORE ACTUAL_CPU_CLOCK");
        const double branches = n("BR_INST_* RETIRED_BRANCH_INSTR"), wrong = n("BR_MISP_* RETIRED_MISP_*");
        const double updates = n("LS_DISPATCH_LOAD_OP_STORES");
        const double stalls = n("*_STALLS_TOTAL *_NO_EXECUTE"), idle = n("UOPS_*_STALL_CYCLES");
        values = {
            {"Runtime (RDTSC) [s]", seconds_},
            {"Runtime unhalted [s]", unhalted / node_.nominal_hz},
            {"Clock [MHz]", node_.nominal_hz / 1e6 * unhalted / n("CPU_CLK_UNHALTED_REF MAX_CPU_CLOCK")},
            {"CPI", cycles() > 0 ? cycles() / instructions() : unhalted / n("INST_RETIRED_ANY")},
            {"IPC", instructions() / cycles()},
            {"CPI (based on uops)", cycles() / n("RETIRED_UOPS")},
            {"Branch rate", branches / instructions()},
            {"Branch misprediction rate", wrong / instructions()},
            {"Branch misprediction ratio", wrong / branches},
            {"Instructions per branch", instructions() / branches},
            {"Load to store ratio", (n("*_LOADS") + updates) / (n("*_ALL_STORES LS_DISPATCH_STORES") + updates)},
            {"Total execution stalls", stalls},
            {"Execution stall rate [%]", 100 * stalls / cycles()},
            {"Cycles without execution [%]", 100 * stalls / cycles()},
            {"Cycles without execution due to L1D [%]", 100 * n("*_CYCLES_L1D_* L1D_PENDING_LOAD_CYCLES") / cycles()},
            {"Cycles without execution due to L2 [%]", 100 * n("*_CYCLES_L2_*") / cycles()},
            {"Cycles without execution due to memory loads [%]", 100 * n("*_LDM_* *_MEM_ANY") / cycles()},
            {"Used cycles ratio [%]", 100 * n("*_USED_CYCLES") / n("*_TOTAL_CYCLES")},
            {"Unused cycles ratio [%]", 100 * idle / n("*_TOTAL_CYCLES")},
            {"Avg stall duration [cycles]", idle / n("*:EDGEDETECT")},
        };
        for (const auto& [cause, events] : {std::pair{"L1D misses", "*_STALLS_L1D_*"},
                                            {"L2 misses", "*_STALLS_L2_*"},
                                            {"memory loads", "*_LDM_* *_MEM_ANY *_BOUND_ON_LOADS"}}) {
            values["Stalls caused by " + std::string(cause) + " [%]"] = 100 * n(events) / stalls;
            values["Stalls caused by " + std::string(cause) + " rate [%]"] = 100 * n(events) / cycles();
        }
    }

    void operations() {
        const double loads = n("MEM_*_ALL_LOADS"), local = n("*_XSNP_HITM"), remote = n("*_REMOTE_HITM");
        values.insert({
            {"Issued UOPs", n("UOPS_ISSUED_ANY")},
            {"Merged UOPs", n("*_FLAGS_MERGE")},
            {"Executed UOPs", n("UOPS_EXECUTED_THREAD")},
            {"Retired UOPs", n("UOPS_RETIRED_*")},
            {"Retirement slots used", n("UOPS_RETIRED_SLOTS TOPDOWN_RETIRING_*")},
            {"Avg. recovery duration", n("*_RECOVERY_CYCLES") / n("*_RECOVERY_COUNT")},
            {"Aperf/Mperf [%]", 100 * n("APERF") / n("MPERF")},
            {"Pperf/Aperf [%]", 100 * n("PPERF") / n("APERF")},
        });
        for (const auto& [name, hits] : {std::pair<std::string, double>{"Local LLC", local},
                                         {"Local LLC hit with", local},
                                         {"Remote LLC", remote}}) {
            values[name + " false sharing [MByte]"] = hits * 64 / 1e6;
            values[name + " false sharing rate"] = hits / loads;
        }
        for (const char port : std::string_view("01234567"))
            values[std::string("Port") + port + " usage ratio"] = n(std::string("*_PORT_") + port) / n("*_PORT_?");
        if (group_.name != "CYCLE_STALLS" || n("MEMORY_STALLS_*") == 0) return;
        for (const auto& [cause, waits] : {std::pair<std::string, double>{"memory loads", n("MEMORY_STALLS_*")},
                                           {"L1D misses", n("MEMORY_STALLS_*") - n("MEMORY_STALLS_L1")},
                                           {"L2 misses", n("MEMORY_STALLS_L3 MEMORY_STALLS_MEM")}}) {
            values["Stalls caused by " + cause + " [%]"] = 100 * waits / n("*_STALLS_TOTAL");
            values["Stalls caused by " + cause + " rate [%]"] = 100 * waits / cycles();
        }
    }

    void arithmetic() {
        const double per_microsecond = 1e-6 / seconds_;
        for (const auto& [name, type, bits] :
             {std::tuple<std::string, std::string, double>{"DP", "DOUBLE", 64}, {"SP", "SINGLE", 32}}) {
            const double widest = 512 / bits * n("*512B*" + type), wide = widest + 256 / bits * n("*256B*" + type);
            const double all = wide + 128 / bits * n("*128B*" + type) + n("*SCALAR_" + type + " *_FLOPS_ALL") +
                               n("*_FLOPS_ALL_" + name + "_*") + n(bits == 64 ? "*_FP64" : "*_FP32");
            values[name + " [MFLOP/s]"] = all * per_microsecond;
            values["AVX " + name + " [MFLOP/s]"] = wide * per_microsecond;
            values["AVX512 " + name + " [MFLOP/s]"] = widest * per_microsecond;
            values["Packed " + name + " [MFLOP/s]"] = (wide + 256 / bits * n("AVX_INSTS_CALC")) * per_microsecond;
            if (group_.name.ends_with(name)) values["Operational intensity"] = all / (64 * memory_lines());
        }
        values["Packed [MUOPS/s]"] = n("*_PACKED_*") * per_microsecond;
        values["Scalar [MUOPS/s]"] = n("*_SCALAR_*") * per_microsecond;
        values["Vectorization ratio"] = 100 * n("*_PACKED_*") / n("FP_ARITH_*");
        values["Vectorization ratio of performance cores"] = values["Vectorization ratio"];
        values["BF16 [MFLOP/s]"] = n("*_BF16") * per_microsecond;
        const double divisions = n("*_DIVIDER_COUNT DIV_OP_COUNT *_DIVIDER_UOPS ARITH_*:EDGEDETECT");
        values["Number of divide ops"] = divisions;
        values["Avg. divide unit usage duration"] =
            n("ARITH*_DIV*_ACTIVE *_DIVIDER_CYCLES DIV_BUSY_CYCLES") / divisions;
        for (const auto& [name, stem] : {std::pair<std::string, std::string>{"FP", "*_FPDIV_"}, {"INT", "*_IDIV_"}}) {
            values["Number of " + name + " divide ops"] = n(stem + "COUNT");
            values["Avg. " + name + " divide unit usage duration"] = n(stem + "ACTIVE") / n(stem + "COUNT");
        }
    }

    /// The weights are those of Intel's metric for FLOPs per cycle.
    void half_precision() {
        if (!group_.name.ends_with("_HP")) return;
        const double scalar = n("*2_SCALAR"), complex = n("*_COMPLEX_*"), packed = n("*_PACKED_HALF");
        double all = (scalar - complex) + 2 * complex;
        for (const int bits : {128, 256, 512}) {
            const double flops = bits / 16.0 * n("*_" + std::to_string(bits) + "B_*");
            values[std::to_string(bits) + "B HP [MFLOP/s]"] = flops / 1e6 / seconds_;
            all += flops;
        }
        values["HP [MFLOP/s]"] = all / 1e6 / seconds_;
        values["AVX HP [MFLOP/s]"] = values["256B HP [MFLOP/s]"] + values["512B HP [MFLOP/s]"];
        values["Scalar [MUOPS/s]"] = scalar / 1e6 / seconds_;
        values["Vectorization ratio"] = 100 * packed / (packed + scalar);
        values["Operational intensity"] = all / (64 * memory_lines());
    }

    /// Efficiency cores count operations in all, and instructions by width.
    void efficiency_arithmetic() {
        if (n("FP_INST_RETIRED_*") == 0) return;
        const double wide_dp = n("*_FP64") / (1 + (n("*_64B_DP") / 4 + n("*_128B_DP") / 2) / n("*_256B_DP"));
        const double wide_sp = n("*_256B_SP") > 0
                                   ? n("*_FP32") / (1 + (n("*_32B_SP") / 8 + n("*_128B_SP") / 2) / n("*_256B_SP"))
                                   : n("*_FP32") - n("*_32B_SP") - 4 * n("*_128B_SP");
        values["AVX DP [MFLOP/s]"] = values["Packed DP [MFLOP/s]"] = wide_dp / 1e6 / seconds_;
        values["AVX SP [MFLOP/s]"] = values["Packed SP [MFLOP/s]"] = wide_sp / 1e6 / seconds_;
        const double packed = n("*_128B_?P *_256B_?P") + (node_.family->name == "srf" ? wide_sp / 8 : 0),
                     scalar = n("*_64B_DP *_32B_SP");
        values["Packed [MUOPS/s]"] = packed / 1e6 / seconds_;
        values["Scalar [MUOPS/s]"] = scalar / 1e6 / seconds_;
        values["Vectorization ratio"] = 100 * packed / (packed + scalar);
    }

    void topdown() {
        const double width = node_.family->name == "zen5" ? 8 : node_.family->name == "zen4" ? 6 : 4;
        const double slots = n("TOPDOWN_SLOTS") > 0 ? n("TOPDOWN_SLOTS") : width * cycles();
        const double retired = n("UOPS_RETIRED_RETIRE_SLOTS RETIRED_UOPS"), starved = n("IDQ_UOPS_* *_FROM_FRONTEND");
        const double recovery = 4 * n("INT_MISC_RECOVERY_CYCLES");
        const double shares = n("RETIRING BAD_SPECULATION FRONTEND_BOUND BACKEND_BOUND");
        const auto share = [&](std::string_view event) { return shares > 0 ? n(event) / shares : 0; };
        const double dropped = n("*_UOP_DROPPING") / slots, cleared = 5 * n("*_CLEARS_COUNT") / slots;
        const double front = share("FRONTEND_BOUND") - dropped + starved / slots;
        const double retiring = share("RETIRING") + retired / slots, latency = share("FETCH_LATENCY") - dropped;
        const double wasted = shares > 0 ? std::max(share("BAD_SPECULATION") + dropped - cleared, 0.0)
                                         : (n("UOPS_ISSUED_ANY DE_SRC_*") - retired + recovery) / slots;
        const double rest = 1 - front - retiring - wasted;
        const double back = recovery > 0 ? rest : share("BACKEND_BOUND") + cleared + n("*_BACKEND_STALLS") / slots;
        values.insert({
            {"Total Slots", slots},
            {"Total slots", slots},
            {"Slots Retired", retired},
            {"Fetch Bubbles", starved},
            {"Recovery Bubbles", recovery},
            {"Front End [%]", 100 * front},
            {"Speculation [%]", 100 * wasted},
            {"Retiring [%]", 100 * retiring},
            {"Back End [%]", 100 * back},
            {"SMT Contention [%]", 100 * (rest - back)},
            {"Fetch Latency [%]", 100 * latency},
            {"Fetch Bandwidth [%]", 100 * (front - latency)},
            {"Branch Mispredicts [%]", 100 * share("BR_MISPREDICT")},
            {"Machine Clears [%]", 100 * (wasted - share("BR_MISPREDICT"))},
            {"Heavy Operations [%]", 100 * share("HEAVY_OPS")},
            {"Light Operations [%]", 100 * (retiring - share("HEAVY_OPS"))},
            {"Memory Bound [%]", 100 * share("MEM_BOUND")},
            {"Core Bound [%]", 100 * (back - share("MEM_BOUND"))},
        });
        if (n("TOPDOWN_BAD_*") == 0) return;
        const std::map<std::string, double> levels{
            {"Front End [%]", n("TOPDOWN_FE_* IDQ_BUBBLES_CORE")},
            {"Speculation [%]", n("TOPDOWN_BAD_*")},
            {"Retiring [%]", n("TOPDOWN_RETIRING_* UOPS_RETIRED_SLOTS")},
            {"Back End [%]", n("TOPDOWN_BE_* TOPDOWN_BACKEND_*")},
        };
        double all = 0;
        for (const auto& level : levels) all += level.second;
        if (node_.family->name == "srf") all = 6 * cycles();
        values["Total slots"] = values["Total Slots"] = all;
        for (const auto& [name, count] : levels) values[name] = 100 * count / all;
    }

    void caches() {
        const double l1_in = n("L1D_*REPLACEMENT L2_REQUEST_DEMAND_* REQUESTS_TO_L2_*"),
                     l1_out = n("L1D_M_EVICT L2_TRANS_L1D_WB DL1_*");
        lines("L2D load", l1_in);
        lines("L2D evict", l1_out);
        lines("L2", l1_in + l1_out + n("ICACHE_*MISS*"));
        lines("Prefetch", n("L2_PF_HIT_IN_L2"));
        lines("L2 to L1 load", l1_in);
        lines("L1 to L2 evict", l1_out);
        lines("L1 to/from L2", l1_in + l1_out);

        const double l2_in = n("L2_LINES_IN_* L2_REQUEST_MISS L2_PF_*_L3 L2_CACHE_MISS_* L3_ACCESS");
        const double kept = n("*_WB_UPGRADE *_OUT_NON_SILENT"), l2_out = n("*_L2_WB") > 0 ? n("*_L2_WB") : kept;
        lines("L3 load", l2_in);
        lines("L3 access", l2_in);
        lines("L3 evict", kept > 0 ? kept : l2_out);
        lines("L3|MEM evict", l2_out);
        lines("Dropped CLs", n("*_WB_DOWNGRADE *_OUT_SILENT"));
        lines("L3", l2_in + l2_out);
        lines("L3 to L2 load", l2_in);
        lines("L2 to L3 evict", l2_out);
        lines("L2 to/from L3", l2_in + l2_out);
        lines("System to L3", n("LLC_LOOKUP_*"));
        lines("L3 to system", n("LLC_VICTIMS_*"));
        lines("L3 to/from system", n("LLC_*"));
        values["LLC misses per instruction"] = n("LLC_LOOKUP_ANY:STATE=0x1") / instructions();
        values["LLC data written to MEM [MBytes]"] = n("LLC_VICTIMS_M") * 64 / 1e6;

        const double requests = n("L2_TRANS_ALL_REQUESTS L2_RQSTS_REFERENCES L2_REQUEST_* REQUESTS_TO_L2_* L2_PF_*");
        const double hits = n("L2_PF_HIT_IN_L2 *_REQUESTS_HITS");
        misses("L2", requests, hits > 0 ? requests - hits : n("L2_R*_MISS"), instructions());
        values.insert({{"L2 accesses", requests}, {"L2 hits", hits}, {"L2 misses", requests - hits}});

        const double l3_misses = n("MEM_LOAD_*_L3_MISS LONGEST_*_MISS L3_*MISS"), uops = n("UOPS_RETIRED_*");
        const double l3_requests = n("MEM_LOAD_*_L3_* *_REFERENCE L3_ACCESS L3_CACHE_REQ L3_*_ALL_TYPES");
        misses("L3", l3_requests, l3_misses, uops > 0 ? uops : instructions());
        values["L3 access rate [%]"] = 100 * values["L3 request rate"];
        values["L3 miss rate [%]"] = 100 * values["L3 miss rate"];
        values["L3 miss ratio [%]"] = 100 * values["L3 miss ratio"];

        const double fetches = n("ICACHE_FETCHES IC*_ACCESSES");
        values["L1I stalls"] = n("ICACHE_*_STALL");
        values["L1I stall rate"] = n("ICACHE_*_STALL") / instructions();
        misses("L1I", fetches > 0 ? fetches : n("ICACHE_*HIT ICACHE_*MISS*"),
               n("ICACHE_*MISS* ICACHE_*_REFILLS IC_TAG_*_CACHE_MISS"), instructions());
        values["data cache requests"] = n("DATA_CACHE_ACCESSES LS_DISPATCH_ALL");
        values["data cache misses"] = n("*FILLS_ALL");
        misses("data cache", values["data cache requests"], values["data cache misses"], instructions());
    }

    void translation() {
        const double accesses = n("DATA_CACHE_ACCESSES LS_DISPATCH_ALL");
        misses("L1 DTLB", accesses, n("L1_DTLB_*"), instructions());
        misses("L2 DTLB", n("L1_DTLB_*"), n("L1_DTLB_*_L2_MISS"), instructions());
        misses("L2 ITLB", n("L1_ITLB_*"), n("L1_ITLB_*_MISS_ANY"), instructions());
        for (const auto& [name, stem] : {std::pair<std::string, std::string>{"L1 DTLB load", "DTLB_LOAD_MISSES_"},
                                         {"L1 DTLB store", "DTLB_STORE_MISSES_"},
                                         {"L1 ITLB", "ITLB_MISSES_"}}) {
            const double walks = n(stem + "CAUSES_A_WALK") + n(stem + "WALK_COMPLETED");
            values[name + " misses"] = walks;
            values[name + " miss rate"] = walks / instructions();
            values[name + " miss duration [Cyc]"] = n(stem + "WALK_[ADP]*") / walks;
        }
        values["L1 ITLB miss rate"] += n("L1_ITLB_*") / instructions();
    }

    void socket() {
        lines("Memory", memory_lines());
        lines("Memory read", lines_read());
        lines("Memory write", lines_written());
        lines("DDR", n("CAS_*"));
        lines("DDR read", n("CAS_*_RD"));
        lines("DDR write", n("CAS_*_WR"));
        lines("SpecI2M", n("TOR_INSERTS_*ITOM"));
        values["SpecI2M ratio"] = 100 * n("TOR_INSERTS_*ITOM") / lines_written();
        lines("HBM", n("HBM_*") / 2);
        lines("HBM read", n("HBM_*_RD") / 2);
        lines("HBM write", n("HBM_*_WR") / 2);
        lines("Memory", n("DRAM_CHANNEL_[0-3]"), " (channels 0-3)");
        lines("Memory", n("DRAM_CHANNEL_[4-7]"), " (channels 4-7)");
        lines("PMM", n("PMM_*"));
        lines("PMM read", n("PMM_*_RD"));
        lines("PMM write", n("PMM_*_WR"));
        lines("Local", n("*_LOCAL*"));
        lines("Remote", n("*_REMOTE*"));
        lines("Total", n("*_LOCAL* *_REMOTE*"));
        const auto link = [&](const std::string& rate, const std::string& volume, double bytes) {
            values[rate + " bandwidth [MByte/s]"] = bytes / 1e6 / seconds_;
            values[volume + " volume [GByte]"] = bytes / 1e9;
        };
        for (const auto& [name, events] :
             {std::pair{"Received data", "RXL_*"}, {"Sent data", "TXL_*"}, {"Total data", "?XL_*"}})
            link(name, name, n(events) / 9 * 64);
        for (const auto& [name, events] : {std::pair{"QPI send data", "TXL_*_G0_DATA"},
                                           {"QPI send link", "TXL_*"},
                                           {"QPI receive data", "RXL_*_G0_DATA RXL_*_DRS_DATA RXL_*_NCB_DATA"},
                                           {"QPI receive link", "RXL_*"}})
            link(name, name, 8 * n(events));
        link("Ring transfer", "Ring transfer data", 32 * n("RING_BL_*"));
        link("Local", "Local data", 64 * n("*_LOCAL"));
        link("Remote", "Remote data", 64 * n("*_REMOTE"));
        if (group_.name == "NUMA") link("Total", "Total data", 64 * n("REQUESTS_*"));
        link("QPI total", "QPI total transfer", 8 * n("?XL_*"));
        for (const std::string domain : {"", " PKG", " PP0", " PP1", " DRAM", " PLATFORM", " Core"}) {
            const double joules = n("*_" + (domain.empty() ? "PKG" : upper(domain.substr(1))) + "_ENERGY");
            values["Energy" + domain + " [J]"] = joules;
            values["Power" + domain + " [W]"] = joules / seconds_;
        }
        values["Temperature [C]"] = n("TEMP_CORE");
        values["Uncore Clock [MHz]"] = n("UNCORE_CLOCK*") / 1e6 / seconds_;
    }

    const groups::Group& group_;
    const Node& node_;
    std::span<const double> counts_;
    double seconds_;
};

}  // namespace

std::map<std::string, double> expected_metrics(const groups::Group& group, const Node& node,
                                               std::span<const double> counts, double seconds) {
    return Expectations(group, node, counts, seconds).values;
}

}  // namespace pmugate::test
