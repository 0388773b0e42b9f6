#include <catch2/catch.hpp>
#include <set>

#include "client/backends/perf/catalog.hpp"
#include "client/events/event_catalog.hpp"
#include "common/base/error.hpp"
#include "tests/unit/modes/staged_perf.hpp"

using namespace pmugate;
using Catch::Contains;
using test::StagedPerf;

namespace {

/// "PMU config [config1] modes @cpu" for each open event.
std::string opened(StagedPerf& perf) {
    std::string text;
    for (const auto* event : perf.live()) {
        const perf_event_attr& is = event->attributes;
        text += fmt::format("{}{} {:#x}{} {}{} @{}", text.empty() ? "" : "; ", perf.pmu_of(*event), is.config,
                            is.config1 != 0 ? fmt::format(" {:#x}", is.config1) : "", is.exclude_user != 0 ? "" : "u",
                            is.exclude_kernel != 0 ? "" : "k", event->place.cpu);
    }
    return text;
}

}  // namespace

TEST_CASE("events become the kernel's encodings") {
    struct Row {
        const char *family, *events;
        int cpu;
        const char* expected;
    };
    const Row row = GENERATE(values<Row>({
        {"hsx", "BR_INST_RETIRED.ALL_BRANCHES:PMC0:KERNEL", 1, "cpu 0xc4 uk @1"},
        {"hsx", "CAS_COUNT_RD:MBOX7C0", 3, "uncore_imc_7 0x304 uk @2"},
        {"bdx", "GENERIC_EVENT:QBOX1C0:CONFIG=0x101:UMASK=0x2", 1, "uncore_qpi_1 0x200201 uk @0"},
        {"skl", "GENERIC_EVENT:MBOX0C1,GENERIC_EVENT:MBOX0C2", 0, "uncore_imc 0x1 uk @0; uncore_imc 0x2 uk @0"},
        {"skl", "GENERIC_EVENT:UBOXFIX", 0, "uncore_cbox_0 0xff uk @0"},
        {"skx", "r01c7:EDGEDETECT:INVERT:THRESHOLD=0x2", 0, "cpu 0x28401c7 u @0"},
        {"skx", "GENERIC_EVENT:PMC0:CONFIG=0xB7:UMASK=1:MATCH0=0x1:MATCH1=0x4", 0, "cpu 0x1b7 0x40001 u @0"},
        {"skx", "GENERIC_EVENT:CBOX1C0:CONFIG=0x35:UMASK=0x21:OPCODE=0x202", 0,
         "uncore_cha_1 0x2135 0x4043300000000 uk @0"},
        {"skx", "GENERIC_EVENT:WBOX1FIX", 1, "cstate_core 0x2 uk @1"},
        {"skx", "GENERIC_EVENT:WBOX3FIX", 1, "cstate_pkg 0x2 uk @0"},
        {"clx", "INSTR_RETIRED_ANY,CPU_CLK_UNHALTED_CORE:KERNEL,CPU_CLK_UNHALTED_REF", 2,
         "cpu 0xc0 u @2; cpu 0x3c uk @2; cpu 0x300 u @2"},
        {"clx", "CPU_CLK_UNHALTED_CORE:FIXC1:ANYTHREAD,r00c4:ANYTHREAD", 0, "cpu 0x20003c u @0; cpu 0x2000c4 u @0"},
        {"clx", "GENERIC_EVENT:MBOX5FIX", 0, "uncore_imc_5 0xff uk @0"},
        {"clx", "GENERIC_EVENT:WBOX0:CONFIG=0x80:OCCUPANCY=1", 0, "uncore_pcu 0x4080 uk @0"},
        {"clx", "PWR_DRAM_ENERGY", 3, "power 0x3 uk @2"},
        {"clx", "APERF,MPERF", 3, "msr 0x1 uk @3; msr 0x2 uk @3"},
        {"icx", "CAS_COUNT_WR:MBOX2C0", 0, "uncore_imc_3 0x3004 uk @0"},
        {"icx", "CAS_COUNT_WR:MBOX8C0", 0, "uncore_imc_2 0x3004 uk @0"},
        {"icx", "GENERIC_EVENT:MDEV3C1", 0, "uncore_imc_free_running_3 0x21ff uk @0"},
        {"icx", "INSTR_RETIRED_ANY,BACKEND_BOUND,RETIRING", 0,
         "cpu 0x400 u @0; cpu 0x8300 u @0; cpu 0x8000 u @0; cpu 0xc0 u @0"},
        {"spr", "MEM_BOUND", 0, "cpu 0x400 u @0; cpu 0x8700 u @0"},
        {"spr", "GENERIC_EVENT:HBM31C0:CONFIG=0x5:UMASK=0xCF", 0, "uncore_type_14_31 0xcf05 uk @0"},
        {"emr", "GENERIC_EVENT:CBOX0C0:CONFIG=0x35:UMASK=0xC817FE01", 2, "uncore_cha_0 0xc817fe00000135 uk @2"},
        {"clx", "M2M_CLOCKTICKS:M2M1C0", 0, "uncore_m2m_1 0x0 uk @0"},
        {"icx", "GENERIC_EVENT:M2M3C0:CONFIG=0x37:UMASK=0x4:MATCH0=0x7", 0, "uncore_m2m_3 0x700000437 uk @0"},
        {"spr", "M2M_CLOCKTICKS:M2M3C3", 0, "uncore_m2m_3 0x1 uk @0"},
        {"srf", "GENERIC_EVENT:M2M11C0:CONFIG=0x24:UMASK=0x104", 0, "uncore_b2cmi_11 0x100000424 uk @0"},
        {"cwf", "TOPDOWN_FE_BOUND_ALL:FIXC5", 0, "cpu 0x19c u @0"},
        {"gnr", "GENERIC_EVENT:MBOX11C0:CONFIG=0x6:UMASK=0xCF", 0, "uncore_imc_11 0xcf06 uk @0"},
        {"adl", "INSTR_RETIRED_ANY,r00c4", 1, "cpu_core 0xc0 u @1; cpu_core 0xc4 u @1"},
        {"adl", "INSTR_RETIRED_ANY,r00c4", 2, "cpu_atom 0xc0 u @2; cpu_atom 0xc4 u @2"},
        {"adl", "DRAM_READS:MBOX1C1", 0, "uncore_imc_free_running_1 0x20ff uk @0"},
        {"rkl", "DRAM_WRITES:MBOX0C2,UNCORE_CLOCK", 0, "uncore_imc 0x2 uk @0; uncore_clock 0xff uk @0"},
        {"mtl", "UNCORE_CLOCK", 2, "uncore_cncu 0xff uk @0"},
        {"arl", "INSTR_RETIRED_ANY,r00c4", 2, "cpu_atom 0xc0 u @2; cpu_atom 0xc4 u @2"},
        {"arl", "INSTR_RETIRED_ANY,r00c4", 3, "cpu_lowpower 0xc0 u @3; cpu_lowpower 0xc4 u @3"},
        {"lnl", "GENERIC_EVENT:PMC9:CONFIG=0xC4:UMASK=0x151", 0, "cpu_core 0x100000051c4 u @0"},
        {"zen2", "GENERIC_EVENT:CPMC0:CONFIG=0x1:UMASK=0x80", 1, "amd_l3 0xff0f000000008001 uk @0"},
        {"zen3", "GENERIC_EVENT:CPMC0:CONFIG=0x4:UMASK=0xFF", 3, "amd_l3 0x300c0000000ff04 uk @2"},
        {"zen3", "GENERIC_EVENT:DFC0:CONFIG=0x1C7:UMASK=0x38", 0, "amd_df 0x1000038c7 uk @0"},
        {"zen3", "GENERIC_EVENT:PMC0:CONFIG=0x3:UMASK=0xFF,MERGE:PMC1", 0, "cpu 0xff03 u @0"},
        {"zen3", "GENERIC_EVENT:FIXC0,GENERIC_EVENT:FIXC1", 0, "cpu 0xc0 uk @0; msr 0x1 uk @0"},
        {"zen4", "GENERIC_EVENT:UMC11C0:CONFIG=0xA:UMASK=0x2", 2, "amd_umc_23 0x20a uk @2"},
        {"zen5", "CAS_CMD_RD:UMC1C0", 1, "amd_umc_1 0x10a uk @0"},
        {"zen5", "GENERIC_EVENT:PMC0:CONFIG=0x1A0:UMASK=0x1", 0, "cpu 0x1000001a0 u @0"},
        {"intel", "LONGEST_LAT_CACHE.MISS", 0, "cpu 0x412e u @0"},
        {"amd", "r00c0", 0, "cpu 0xc0 u @0"},
        {"generic", "GENERIC_EVENT:SW0:CONFIG=0x2", 1, "software 0x2 uk @1"},
    }));
    INFO(row.family << " " << row.events);
    StagedPerf perf(row.family);
    const auto measurement = perf.measure(row.events, {row.cpu});
    CHECK(opened(perf) == row.expected);
    CHECK(measurement->problems().empty());
}

TEST_CASE("every built-in event of a unit that the kernel has is translated") {
    for (const Family* family : families()) {
        StagedPerf perf(family->name);
        const backends::PerfCatalog catalog(perf.node, perf.devices.path, {true, true});
        std::size_t translated = 0;
        for (const events::Event& event :
             events::EventCatalog(catalog.node()).list(events::EventCatalog::Extent::built_in)) {
            const events::Column column = events::encode_events(event.name, catalog.node()).front();
            if (column.request.empty()) continue;
            const CoreKind kind = family->units[column.request.front().unit].core_kind;
            INFO(family->name << " " << event.name);
            CHECK_THAT(catalog.translate(column.request, kind).problem, Catch::Equals(""));
            ++translated;
        }
        CHECK(translated >= 4);
    }
}

TEST_CASE("CPUs of one domain share an uncore event, and its dies add up") {
    StagedPerf perf("clx");
    const auto per_socket = perf.measure("PWR_PKG_ENERGY", {1, 0, 3});
    CHECK(opened(perf) == "power 0x2 uk @0; power 0x2 uk @2");
    per_socket->release();

    for (Cpu& cpu : perf.node.cpus) cpu.socket = 0;
    const auto per_die = perf.measure("PWR_PKG_ENERGY", {1});
    per_die->start();
    perf.live().at(0)->count = 1ULL << 32;
    perf.live().at(1)->count = 1ULL << 31;
    per_die->stop();
    CHECK(per_die->total(0).of(0)[0] == 1.5);
}

TEST_CASE("each socket has its own memory controllers, however many") {
    StagedPerf perf("zen4");
    for (int number = 8; number < 12; ++number) perf.devices.write(fmt::format("amd_umc_{}/cpumask", number), "2");
    for (int number = 20; number < 24; ++number) perf.devices.remove(fmt::format("amd_umc_{}", number));
    const auto measurement = perf.measure("CAS_CMD_RD:UMC0C0,CAS_CMD_RD:UMC11C0", {0, 3});
    CHECK(opened(perf) == "amd_umc_0 0x10a uk @0; amd_umc_8 0x10a uk @2; amd_umc_19 0x10a uk @2");
    measurement->start();
    for (auto* event : perf.live()) event->count = 5;
    measurement->stop();
    CHECK(measurement->total(0).values == std::vector<double>{5, 0, 5, 5});
    CHECK(measurement->problems().empty());
}

TEST_CASE("the fabric stands in for memory controllers that the kernel does not drive") {
    StagedPerf perf("zen4");
    for (int number = 0; number < 24; ++number) perf.devices.remove(fmt::format("amd_umc_{}", number));
    SECTION("with the local and remote beats of that channel") {
        const auto measurement = perf.measure("CAS_CMD_RD:UMC1C0,CAS_CMD_WR:UMC11C1", {3});
        CHECK(opened(perf) ==
              "amd_df 0x700fe5f uk @2; amd_df 0xb00fe5f uk @2; amd_df 0x20700ffdf uk @2; amd_df 0x20b00ffdf uk @2");
        measurement->start();
        for (auto* event : perf.live()) event->count = 5;
        measurement->stop();
        CHECK(measurement->total(0).values == std::vector<double>{10, 10});
        CHECK_THAT(measurement->problems().at(0), Contains("data beats"));
    }
    SECTION("in groups that fit its counters") {
        perf.free_counters = 2;
        const auto measurement = perf.measure("CAS_CMD_RD:UMC0C0,CAS_CMD_WR:UMC0C1");
        CHECK(std::ranges::count_if(perf.live(), [](const auto* event) { return event->leader == event; }) == 2);
    }
    SECTION("unless its module is missing too") {
        perf.devices.remove("amd_df");
        CHECK_THAT(perf.measure("r00c4,CAS_CMD_RD:UMC0C0")->problems().at(0), Contains("modprobe amd_uncore"));
    }
}

TEST_CASE("a hybrid CPU without a description, or with one kind of core, finds its PMUs") {
    StagedPerf undescribed("adl");
    undescribed.node.family = find_family("intel");
    const auto both = undescribed.measure("r00c4", {0, 3});
    CHECK(opened(undescribed) == "cpu_core 0xc4 u @0; cpu_atom 0xc4 u @3");
    both->release();

    StagedPerf uniform("intel");
    uniform.node.family = find_family("adl");
    for (Cpu& cpu : uniform.node.cpus) cpu.kind = CoreKind::efficiency;
    const auto one = uniform.measure("r00c4");
    CHECK(opened(uniform) == "cpu 0xc4 u @0");
}

TEST_CASE("what the kernel lacks or forbids is absent, with the reason, and the other columns stay") {
    StagedPerf perf("clx");
    const auto problem = [&](const std::string& event) {
        const auto measurement = perf.measure("r00c4," + event);
        // Once for each thread where CPUs cannot be counted, and ThreadSanitizer has a thread of its own.
        std::set<std::uint64_t> counted;
        for (const auto* each : perf.live()) counted.insert(each->attributes.config);
        CHECK(counted == std::set<std::uint64_t>{0xc4});
        return measurement->problems().at(0);
    };
    CHECK_THAT(problem("TEMP_CORE"), Contains("needs pmugated"));
    CHECK_THAT(problem("PWR_PP0_ENERGY"), Contains("PWR1"));
    perf.devices.remove("cpu/format/inv");
    CHECK_THAT(problem("r00c5:INVERT"), Contains("no field for bit 23"));
    perf.devices.remove("uncore_pcu");
    CHECK_THAT(problem("GENERIC_EVENT:WBOX0:CONFIG=1"), Contains("'uncore_pcu' is missing"));
    perf.paranoid = 1;
    CHECK_THAT(problem("PWR_PKG_ENERGY"), Contains("perf_event_paranoid=0"));
    perf.paranoid = 2;
    CHECK_THAT(problem("r00c5:KERNEL"), Contains("perf_event_paranoid=1"));
    CHECK_THAT(problem("APERF"), Contains("perf_event_paranoid=1"));
    CHECK_THROWS_WITH(perf.measure("r00c4", {0}, Subject::node), Contains("whole CPUs"));
    perf.paranoid = 3;
    CHECK_THROWS_WITH(perf.measure("r00c4"), Contains("perf_event_paranoid=2"));
}
