#include "tests/unit/modes/staged_perf.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::test {
namespace {

bool is_any(std::string_view family, std::string_view list) {
    return std::ranges::count(split(list, ' '), family) != 0;
}

const std::string selects = "event=config:0-7 umask=config:8-15 edge=config:18 inv=config:23 ";
const std::string darkmont_slots =
    "topdown-bad-spec=event=0x73,umask=0x0 topdown-fe-bound=event=0x9c,umask=0x01 "
    "topdown-retiring=event=0xc2,umask=0x02";
const std::string box = selects + "thresh=config:24-31 ";

}  // namespace

ScratchFolder::ScratchFolder() {
    if (::mkdtemp(path.data()) == nullptr) throw_errno("cannot make a folder");
}

ScratchFolder::~ScratchFolder() { remove(""); }

void ScratchFolder::write(const std::string& name, const std::string& text) const {
    const std::filesystem::path file = path + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    const Descriptor out(::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
    if (::write(out.get(), (text + "\n").c_str(), text.size() + 1) < 0) throw_errno("cannot write " + name);
}

void ScratchFolder::remove(const std::string& name) const { std::filesystem::remove_all(path + "/" + name); }

StagedPerf::StagedPerf(std::string_view family) : node(described_node(*find_family(family))) {
    const bool hybrid = has_kind(*node.family, CoreKind::performance);
    node.cpus.clear();
    for (int id = 0; id < 4; ++id) {
        const int socket = hybrid ? 0 : id / 2;
        node.cpus.push_back({id, id, socket, socket, socket, socket});
    }
    pmu_names_ = {"hardware"};
    add_pmu("software", "");
    if (node.family->vendor == Vendor::intel) add_intel(family);
    if (node.family->vendor == Vendor::amd) add_amd(family);
}

void StagedPerf::add_pmu(const std::string& name, const std::string& formats, const std::string& named,
                         const std::string& cpumask) {
    devices.write(name + "/type", std::to_string(pmu_names_.size()));
    pmu_names_.push_back(name);
    for (const auto& [folder, files] : {std::pair{"format", formats}, std::pair{"events", named}})
        for (const std::string_view file : split(files, ' '))
            if (const auto at = file.find('='); at != std::string_view::npos)
                devices.write(fmt::format("{}/{}/{}", name, folder, file.substr(0, at)),
                              std::string(file.substr(at + 1)));
    if (!cpumask.empty()) devices.write(name + (name.starts_with("cpu_") ? "/cpus" : "/cpumask"), cpumask);
}

void StagedPerf::add_boxes(const std::string& name, int count, const std::string& formats, const std::string& named) {
    for (int n = 0; n < count; ++n) add_pmu(count == 1 ? name : fmt::format("{}_{}", name, n), formats, named, "0,2");
}

void StagedPerf::add_intel(std::string_view family) {
    const std::string core = selects + "cmask=config:24-31 pc=config:19 offcore_rsp=config1:0-63 ldlat=config1:0-15 ";
    const std::string fixed = "instructions=event=0xc0 cpu-cycles=event=0x3c ref-cycles=event=0x00,umask=0x03 ";
    std::string topdown = "slots=event=0x00,umask=0x4 ";
    const auto metrics = split("retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound", ' ');
    for (std::size_t n = 0; n < (is_any(family, "icx icl tgl rkl") ? 4 : 8); ++n)
        topdown += fmt::format("topdown-{}=event=0x00,umask={:#x} ", metrics[n], 0x80 + n);
    const std::string second_umask = is_any(family, "lnl arl cwf") ? "umask=config:8-15,40-47 eq=config:36 " : "";
    if (is_any(family, "adl mtl lnl arl")) {
        add_pmu("cpu_core", core + second_umask, fixed + topdown, "0-1");
        add_pmu("cpu_atom", core, fixed, family == "arl" ? "2" : "2-3");
        if (family == "arl") add_pmu("cpu_lowpower", core, fixed, "3");
    } else {
        add_pmu("cpu",
                core + second_umask + "in_tx=config:32 in_tx_cp=config:33" +
                    (is_any(family, "hsx bdx skl skx clx") ? " any=config:21" : ""),
                fixed + (is_any(family, "icx icl tgl rkl spr emr gnr") ? topdown : "") +
                    (family == "cwf" ? darkmont_slots : ""));
    }
    add_pmu("msr", "event=config:0-63", "tsc=event=0x00 aperf=event=0x01 mperf=event=0x02 pperf=event=0x03");
    add_pmu("power", "event=config:0-7",
            "energy-pkg=event=0x02 energy-pkg.scale=2.3283064365386962890625e-10 "
            "energy-ram=event=0x03 energy-ram.scale=2.3283064365386962890625e-10",
            "0,2");
    add_pmu("cstate_core", "event=config:0-63", "c3-residency=event=0x01 c6-residency=event=0x02", "0-3");
    add_pmu("cstate_pkg", "event=config:0-63",
            "c2-residency=event=0x00 c3-residency=event=0x01 c6-residency=event=0x02", "0,2");
    add_intel_uncore(family);
}

void StagedPerf::add_intel_uncore(std::string_view family) {
    const std::string bands =
        "filter_band0=config1:0-7 filter_band1=config1:8-15 filter_band2=config1:16-23 "
        "filter_band3=config1:24-31";
    const std::string wide = "event=config:0-7 edge=config:18 inv=config:23 thresh=config:24-31 umask=config:8-15,";
    if (is_any(family, "hsx bdx skx clx icx")) {
        add_boxes("uncore_pcu", 1, box + bands);
        add_boxes("uncore_ubox", 1, selects + "thresh=config:24-28");
    }
    if (is_any(family, "hsx bdx")) {
        add_boxes("uncore_imc", 8, box);
        add_boxes("uncore_ha", 2, box);
        add_boxes("uncore_sbox", 4, box);
        add_boxes("uncore_qpi", 3, box + "event=config:0-7,21");
        add_boxes("uncore_cbox", 2,
                  "event=config:0-7 umask=config:8-15 edge=config:18 thresh=config:24-31 "
                  "filter_state=config1:17-23 filter_nid=config1:32-47 filter_opc=config1:52-60 filter_nc=config1:62 "
                  "filter_isoc=config1:63");
    } else if (is_any(family, "skx clx")) {
        add_boxes("uncore_imc", 6, box);
        add_boxes("uncore_m2m", 2, box);
        add_boxes("uncore_upi", 3, wide + "32-43,45-55");
        add_boxes(
            "uncore_cha", 2,
            box +
                "filter_state=config1:17-26 filter_rem=config1:32 filter_loc=config1:33 "
                "filter_all_op=config1:35 filter_nm=config1:36 filter_not_nm=config1:37 filter_opc0=config1:41-50 "
                "filter_opc1=config1:51-60 filter_nc=config1:62 filter_isoc=config1:63");
    } else if (family == "icx") {
        add_boxes("uncore_imc", 12, box);
        add_boxes("uncore_imc_free_running", 4, "event=config:0-7 umask=config:8-15",
                  "dclk=event=0xff,umask=0x10 read=event=0xff,umask=0x20 read.scale=6.103515625e-5 "
                  "write=event=0xff,umask=0x21 write.scale=6.103515625e-5");
        add_boxes("uncore_upi", 3, wide + "32-55");
        add_boxes("uncore_m2m", 4, wide + "32-39");
        add_boxes("uncore_cha", 2, wide + "32-57 filter_tid=config1:0-9");
    } else if (const bool granite = is_any(family, "gnr srf cwf"); granite || is_any(family, "spr emr")) {
        add_boxes("uncore_imc", granite ? 12 : 8, wide + "32-55");
        add_boxes(granite ? "uncore_b2cmi" : "uncore_m2m", granite ? 12 : 4, wide + "32-55");
        if (granite) add_boxes("uncore_ubox", 1, box);
        if (family == "spr") add_boxes("uncore_type_14", 32, box);
        add_boxes("uncore_upi", 4, wide + "32-55");
        add_boxes("uncore_cha", 2, wide + "32-63 filter_tid=config1:0-9");
        add_boxes("uncore_pcu", granite ? 5 : 1, box);
    } else if (is_any(family, "tgl adl mtl lnl arl")) {
        add_boxes("uncore_imc_free_running", 2, "event=config:0-7 umask=config:8-15",
                  "data_total=event=0xff,umask=0x10 data_read=event=0xff,umask=0x20 data_read.scale=6.103515625e-5 "
                  "data_write=event=0xff,umask=0x30 data_write.scale=6.103515625e-5");
    } else if (is_any(family, "skl icl rkl")) {
        add_boxes("uncore_imc", 1, "event=config:0-7",
                  "data_reads=event=0x01 data_writes=event=0x02 io_requests=event=0x05");
        add_boxes("uncore_cbox", 2, selects + "cmask=config:24-28");
    }
    if (is_any(family, "icl tgl rkl adl")) add_boxes("uncore_clock", 1, "event=config:0-7");
    if (is_any(family, "mtl arl")) add_boxes("uncore_cncu", 1, "event=config:0-7");
}

void StagedPerf::add_amd(std::string_view family) {
    const bool v2 = is_any(family, "zen4 zen5");
    add_pmu("cpu", selects + "event=config:0-7,32-35 cmask=config:24-31");
    add_pmu("msr", "event=config:0-63", "tsc=event=0x00 aperf=event=0x01 mperf=event=0x02 irperf=event=0x06");
    add_boxes("power", 1, "event=config:0-7", "energy-pkg=event=0x02 energy-pkg.scale=2.3283064365386962890625e-10");
    add_boxes("amd_df", 1,
              v2 ? "event=config:0-7,32-37 umask=config:8-15,24-27" : "event=config:0-7,32-35,59-60 umask=config:8-15");
    add_boxes(
        "amd_l3", 1,
        std::string("event=config:0-7 umask=config:8-15 ") +
            (family == "zen2" ? "slicemask=config:48-51 threadmask=config:56-63"
                              : "coreid=config:42-44 enallslices=config:46 enallcores=config:47 sliceid=config:48-50 "
                                "threadmask=config:56-57"));
    for (int n = 0; v2 && n < 24; ++n)
        add_pmu(fmt::format("amd_umc_{}", n), "event=config:0-7 rdwrmask=config:8-9", {}, n < 12 ? "0" : "2");
    node.identity.family = family == "zen5" ? 0x1A : 0x19;
    node.identity.model = 0x11;
}

std::unique_ptr<measure::Measurement> StagedPerf::measure(std::string_view text, std::vector<int> cpus,
                                                          Subject subject) {
    const auto backend = backends::open_perf(node, devices.path, *this);
    auto measurement = std::make_unique<measure::Measurement>(backend, std::move(cpus));
    groups::Group group;
    group.columns = events::encode_events(text, backend->node());
    measurement->set_up(measurement->add(std::move(group), {.subject = subject, .perf = settings}));
    return measurement;
}

std::vector<StagedEvent*> StagedPerf::live() {
    std::vector<StagedEvent*> found;
    for (StagedEvent& event : events) {
        const bool dummy = pmu_of(event) == "software" && event.attributes.config == PERF_COUNT_SW_DUMMY;
        if (!dummy && ::fcntl(event.descriptor, F_GETFD) >= 0) found.push_back(&event);
    }
    return found;
}

StagedEvent& StagedPerf::find(int descriptor) {
    return *std::ranges::find(events, descriptor, &StagedEvent::descriptor);
}

std::vector<StagedEvent*> StagedPerf::group_of(const StagedEvent& leader) {
    std::vector<StagedEvent*> members;
    for (StagedEvent& event : events)
        if (event.leader == &leader) members.push_back(&event);
    return members;
}

std::unique_ptr<perf::EventFile> StagedPerf::open(const perf_event_attr& attributes, const perf::PerfPlace& place,
                                                  int leader) {
    errno = EACCES;
    if (paranoid > 2 || (paranoid > 1 && attributes.exclude_kernel == 0) || (paranoid > 0 && place.pid < 0)) return {};
    errno = EINVAL;
    if (leader >= 0 && group_of(find(leader)).size() >= counters) return {};
    auto event = keep(Descriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC)));
    for (StagedEvent& closed : events)
        if (closed.descriptor == event->get()) closed.descriptor = -1;
    events.push_back({attributes, place, event->get(), nullptr});
    events.back().leader = leader >= 0 ? &find(leader) : &events.back();
    return event;
}

ssize_t StagedPerf::read(int event, std::span<std::uint64_t> words) noexcept {
    if (bool& torn = find(event).torn; torn || (torn_groups > 0 && find(event).attributes.inherit)) {
        torn_groups -= std::exchange(torn, true) ? 0 : 1;
        errno = ECHILD;
        return -1;
    }
    ++reads;
    const StagedEvent& leader = find(event);
    const auto members = group_of(leader);
    const bool fits = members.size() <= free_counters;
    if (!fits && leader.attributes.pinned != 0) return 0;
    std::vector<std::uint64_t> result{leader.count, leader.running};
    if ((leader.attributes.read_format & PERF_FORMAT_GROUP) != 0) {
        result = {members.size(), leader.enabled, fits ? leader.running : 0};
        for (const StagedEvent* member : members) result.push_back(member->count);
    }
    if (result.size() > words.size()) return -1;
    std::ranges::copy(result, words.begin());
    return static_cast<ssize_t>(result.size() * sizeof(std::uint64_t));
}

perf::PerfPages StagedPerf::map(int event, std::size_t ring_pages, bool /*drained*/) {
    const std::size_t size = (1 + ring_pages) * perf::perf_page_size;
    auto* page = static_cast<perf_event_mmap_page*>(
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    page->cap_user_rdpmc = allows_rdpmc;
    page->pmc_width = 48;
    find(event).page = page;
    return {page, [size](void* first) { ::munmap(first, size); }};
}

}  // namespace pmugate::test
