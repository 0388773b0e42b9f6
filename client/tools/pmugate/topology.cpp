#include <algorithm>

#include "client/base/escape.hpp"
#include "client/formats/grid.hpp"
#include "client/launch/environment.hpp"
#include "client/measure/environment.hpp"
#include "client/tools/pmugate/command.hpp"
#include "common/base/cpus.hpp"
#include "common/base/files.hpp"

namespace pmugate::tools {
namespace {

std::string sorted_list(std::vector<int> cpus) {
    std::ranges::sort(cpus);
    return cpus.empty() ? "none" : format_cpu_list(cpus);
}

void print_caches(int cpu) {
    for (int index = 0;; ++index) {
        const auto attribute = [&](std::string_view name) {
            return read_attribute(fmt::format("/sys/devices/system/cpu/cpu{}/cache/index{}/{}", cpu, index, name));
        };
        const auto level = attribute("level"), type = attribute("type"), size = attribute("size");
        const auto sharers = attribute("shared_cpu_list");
        if (!level || !type || !size || !sharers) return;
        const std::string name = fmt::format("L{}{}", *level, type == "Data" ? "d" : type == "Instruction" ? "i" : "");
        fmt::print("{:10}{}iB, shared by CPU {}\n", name, *size, *sharers);
    }
}

void print_node(const Node& node, const std::vector<int>& allowed) {
    fmt::print("{:10}{}{}\n", "CPU", printable(node.brand), node.simulated ? " (simulated)" : "");
    fmt::print("{:10}{} ({}), {:.2f} GHz\n", "Family", node.family->title, node.family->name, node.nominal_hz / 1e9);
    fmt::print("{:10}sockets: {}, cores: {}, CPUs: {}\n", "Size", node.count(&Cpu::socket), node.count(&Cpu::core),
               node.cpus.size());
    for (const CoreKindNames& each : std::span(core_kinds).subspan(1)) {
        std::vector<int> cpus;
        for (const Cpu& cpu : node.cpus)
            if (cpu.kind == each.kind) cpus.push_back(cpu.id);
        if (!cpus.empty()) fmt::print("{:10}{}\n", each.label, sorted_list(cpus));
    }
    fmt::print("{:10}{}\n", "Allowed", sorted_list(allowed));
    if (!node.simulated && !allowed.empty()) print_caches(allowed.front());
}

std::string domain_meaning(char letter) {
    if (letter == 'N') return "node";
    if (letter == 'S') return "socket";
    if (letter == 'D') return "die";
    return letter == 'C' ? "last-level cache" : "NUMA node";
}

formats::Grid domain_grid(const Node& node, const std::vector<int>& allowed) {
    formats::Grid grid(3);
    grid.add_heading({"Domain", "Kind", "Allowed CPUs", "Cores"});
    for (const measure::AffinityDomain& domain : measure::affinity_domains(node, allowed))
        grid.add({{{domain.tag},
                   {domain_meaning(domain.tag[0])},
                   {sorted_list(domain.cpus)},
                   {std::to_string(domain.cores)}}});
    return grid;
}

formats::Grid cpu_grid(const Node& node, const std::vector<int>& cpus) {
    formats::Grid grid(0);
    grid.add_heading({"CPU", "Core", "Cache", "Die", "NUMA", "Socket"});
    for (const int id : cpus) {
        const Cpu& cpu = node.cpu(id);
        formats::Grid::Row row;
        for (const int number : {cpu.id, cpu.core, cpu.l3, cpu.die, cpu.numa, cpu.socket})
            row.cells.push_back({std::to_string(number)});
        if (cpu.kind != CoreKind::any) row.remark = names_of(cpu.kind).label;
        grid.add(std::move(row));
    }
    return grid;
}

}  // namespace

int topology_command(launch::Arguments arguments) {
    std::optional<std::string> expression;
    bool per_cpu = false;
    launch::CommandLine line("pmugate topology", "Show the node's CPUs and domains, or what a CPU expression selects.");
    line.positional("CPUS", expression, "An expression as -c and -C take it");
    line.flag("--per-cpu", per_cpu, "Show the core, cache, die, NUMA node and socket of each CPU");
    line.example("pmugate topology", "The domains that expressions can name");
    line.example("pmugate topology --per-cpu S:scatter:8", "Where eight threads would go if spread over the sockets");
    line.parse(arguments);

    const Node node = backends::node_for_listing();
    const auto options = measure::cpu_options_from_environment();
    const auto allowed = measure::allowed_cpus(node, options);
    const auto cpus = expression ? measure::parse_cpu_expression(*expression, node, allowed, options) : allowed;
    const formats::Style style = formats::style_for(STDOUT_FILENO);
    if (!expression) {
        print_node(node, allowed);
        fmt::print("\n{}{}", domain_grid(node, allowed).format(style), per_cpu ? "\n" : "");
    }
    if (per_cpu) fmt::print("{}", cpu_grid(node, cpus).format(style));
    if (expression && !per_cpu) fmt::print("{}\n", launch::comma_list(cpus));
    return 0;
}

}  // namespace pmugate::tools
