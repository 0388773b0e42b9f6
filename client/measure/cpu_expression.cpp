#include "client/measure/cpu_expression.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "client/base/log.hpp"
#include "common/base/cpus.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace pmugate::measure {
namespace {

using Fields = std::span<const std::string_view>;

void check_length(std::size_t length) {
    if (length > max_cpus) throw Error(E2BIG, "it selects more than {} CPUs", max_cpus);
}

std::size_t expression_number(std::string_view text, std::size_t least) {
    const auto number = parse_number<std::size_t>(trim(text));
    if (!number || *number < least || *number > max_cpus)
        throw Error(EINVAL, "'{}' is not a number from {} to {}", trim(text), least, max_cpus);
    return *number;
}

/// Parses a list such as "0,2-4,7-5". Unlike the kernel's lists, a range may run backwards.
std::vector<int> expression_numbers(std::string_view text) {
    std::vector<int> numbers;
    for (const auto range : split(text, ',')) {
        const auto ends = split(range, '-');
        if (ends.size() > 2) throw Error(EINVAL, "'{}' is not a range", range);
        const int last = static_cast<int>(expression_number(ends.back(), 0));
        numbers.push_back(static_cast<int>(expression_number(ends.front(), 0)));
        while (numbers.back() != last) numbers.push_back(numbers.back() + (numbers.back() < last ? 1 : -1));
        check_length(numbers.size());
    }
    return numbers;
}

class CpuSelector {
public:
    CpuSelector(const Node& node, std::span<const int> allowed, bool silent)
        : node_(node), allowed_(allowed), domains_(affinity_domains(node, allowed)), silent_(silent) {}

    std::vector<int> select(std::string_view term) const {
        auto pieces = split(term, ':');
        std::ranges::transform(pieces, pieces.begin(), trim);
        Fields fields = pieces;
        if (term.find_first_of(":NSDCM") == std::string_view::npos) return by_number(term);
        if (fields[0] == "E" && fields.size() > 1) return by_stride(domain(fields[1]), fields.subspan(2));
        if (fields.size() > 1 && (fields[1] == "SCATTER" || fields[1] == "BALANCED" || fields[1] == "CBALANCED"))
            return spread(fields);
        if (fields[0] == "L" && fields.size() > 1) {
            fields = fields.subspan(1);
            if (fields.size() == 1 && fields[0].find_first_of("0123456789") == 0)
                return by_index(domain("N"), fields[0]);
        }
        if (fields.size() > 2) throw Error(EINVAL, "expected DOMAIN:LIST, such as S0:0-3");
        return fields.size() == 1 ? cores_first(domain(fields[0]).cpus) : by_index(domain(fields[0]), fields[1]);
    }

private:
    const AffinityDomain& domain(std::string_view tag) const {
        const auto found = std::ranges::find(domains_, tag, &AffinityDomain::tag);
        if (found == domains_.end()) throw Error(EINVAL, "there is no domain '{}'; 'pmugate topology' lists them", tag);
        if (found->cpus.empty())
            throw Error(EINVAL, "domain {} has none of the allowed CPUs ({})", tag, format_cpu_list(allowed_));
        return *found;
    }

    /// Orders CPUs so that one of each core comes first, then the second of each, and so on.
    std::vector<int> cores_first(std::span<const int> cpus) const {
        std::map<int, int> seen;
        std::multimap<int, int> by_rank;
        for (const int cpu : cpus) by_rank.emplace(seen[node_.cpu(cpu).core]++, cpu);
        std::vector<int> sorted;
        for (const auto& entry : by_rank) sorted.push_back(entry.second);
        return sorted;
    }

    std::vector<int> by_number(std::string_view list) const {
        if (allowed_.size() < node_.cpus.size()) {
            auto cpus = by_index(domain("N"), list);
            if (!silent_ && cpus != expression_numbers(list))
                warn_once(fmt::format("only CPUs {} are allowed here, so '{}' counts within them: CPUs {}",
                                      format_cpu_list(allowed_), list, format_cpu_list(cpus)));
            return cpus;
        }
        std::vector<int> cpus, unknown;
        for (const int cpu : expression_numbers(list)) (node_.find_cpu(cpu) != nullptr ? cpus : unknown).push_back(cpu);
        if (cpus.empty()) node_.cpu(unknown.front());
        if (!unknown.empty())
            warn_once(fmt::format("leaving out CPUs that do not exist or are offline: {}", format_cpu_list(unknown)));
        return cpus;
    }

    std::vector<int> by_index(const AffinityDomain& within, std::string_view list) const {
        const auto sorted = cores_first(within.cpus);
        auto cpus = expression_numbers(list);
        for (int& entry : cpus) entry = sorted[static_cast<std::size_t>(entry) % sorted.size()];
        return cpus;
    }

    static std::vector<int> by_stride(const AffinityDomain& within, Fields fields) {
        if (fields.size() == 2 || fields.size() > 4)
            throw Error(EINVAL, "expected E:DOMAIN:COUNT[:CHUNK:STRIDE[:OFFSET]], such as E:N:4:1:2");
        const auto field = [&](std::size_t i, std::size_t least, std::size_t absent) {
            return i < fields.size() ? expression_number(fields[i], least) : absent;
        };
        const std::size_t chunk = field(1, 1, 1), stride = field(2, 1, 1), offset = field(3, 0, 0);
        const std::size_t size = within.cpus.size(), count = field(0, 1, size);
        if (offset >= size) throw Error(EINVAL, "the offset must be below {}, the size of {}", size, within.tag);
        std::vector<int> cpus;
        for (std::size_t first = offset; cpus.size() < count; first = first + stride < size ? first + stride : offset)
            for (std::size_t at = first; at < std::min(first + chunk, size) && cpus.size() < count; ++at)
                cpus.push_back(within.cpus[at]);
        return cpus;
    }

    /// Selects by KIND:METHOD[:COUNT]. Each method spreads the count evenly; they differ in the CPUs and their order.
    std::vector<int> spread(Fields fields) const {
        if (fields.size() > 3) throw Error(EINVAL, "expected KIND:METHOD[:COUNT], such as S:scatter:8");
        std::vector<std::vector<int>> pools;
        std::size_t available = 0;
        for (const AffinityDomain& each : domains_) {
            if (each.cpus.empty() || (each.tag != fields[0] && each.tag.substr(0, 1) != fields[0])) continue;
            pools.push_back(fields[1] == "BALANCED" ? each.cpus : cores_first(each.cpus));
            available += each.cpus.size();
        }
        if (pools.empty()) domain(fields[0]);
        const std::size_t count = fields.size() == 3 ? expression_number(fields[2], 1) : available;

        std::vector<std::pair<std::size_t, int>> dealt;
        for (std::size_t round = 0; dealt.size() < std::min(count, available); ++round)
            for (std::size_t pool = 0; pool < pools.size() && dealt.size() < count; ++pool)
                if (round < pools[pool].size()) dealt.emplace_back(pool, pools[pool][round]);
        const auto in_blocks = [this](const std::pair<std::size_t, int>& entry) {
            return std::tuple(entry.first, node_.cpu(entry.second).core, entry.second);
        };
        if (fields[1] != "SCATTER") std::ranges::sort(dealt, {}, in_blocks);
        std::vector<int> cpus(count);
        for (std::size_t i = 0; i < count; ++i) cpus[i] = dealt[i % dealt.size()].second;
        return cpus;
    }

    const Node& node_;
    std::span<const int> allowed_;
    std::vector<AffinityDomain> domains_;
    bool silent_;
};

}  // namespace

std::vector<int> allowed_cpus(const Node& node, CpuOptions options, const CpuMask& affinity) {
    std::vector<int> cpus;
    for (const Cpu& cpu : node.cpus)
        if (options.ignore_cpuset || affinity.has(cpu.id)) cpus.push_back(cpu.id);
    return cpus;
}

std::vector<AffinityDomain> affinity_domains(const Node& node, std::span<const int> allowed) {
    std::vector<const Cpu*> ordered;
    for (const int id : allowed) ordered.push_back(&node.cpu(id));
    std::ranges::sort(ordered, {}, [](const Cpu* cpu) { return std::tuple(cpu->socket, cpu->core, cpu->id); });

    std::vector<AffinityDomain> domains;
    const auto add = [&](char letter, int Cpu::*kind) {
        const std::size_t first = domains.size();
        if (kind == nullptr) domains.push_back({.tag = {letter}});
        for (int i = 0, count = kind == nullptr ? 0 : node.count(kind); i < count; ++i)
            domains.push_back({.tag = fmt::format("{}{}", letter, i)});
        for (const Cpu* cpu : ordered) {
            AffinityDomain& domain = domains[first + static_cast<std::size_t>(kind == nullptr ? 0 : cpu->*kind)];
            if (domain.cpus.empty() || node.cpu(domain.cpus.back()).core != cpu->core) ++domain.cores;
            domain.cpus.push_back(cpu->id);
        }
    };
    add('N', nullptr);
    add('S', &Cpu::socket);
    add('D', &Cpu::die);
    add('C', &Cpu::l3);
    add('M', &Cpu::numa);
    return domains;
}

std::vector<int> parse_cpu_expression(std::string_view text, const Node& node, std::span<const int> allowed,
                                      CpuOptions options) {
    constexpr std::size_t longest_quote = 80;
    const CpuSelector selector(node, allowed, options.silent);
    const std::string folded = upper(text);
    std::vector<int> cpus;
    const auto add = [&](std::string_view term) {
        std::ranges::copy(selector.select(trim(term)), std::back_inserter(cpus));
        check_length(cpus.size());
    };
    for (const auto term : split(folded, '@'))
        in_context([&] { add(term); }, "CPU expression '{}'", text.substr(0, longest_quote));
    return cpus;
}

std::vector<int> without_repeats(std::vector<int> cpus) {
    std::set<int> seen;
    std::erase_if(cpus, [&](int cpu) { return !seen.insert(cpu).second; });
    return cpus;
}

}  // namespace pmugate::measure
