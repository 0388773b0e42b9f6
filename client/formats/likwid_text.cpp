// LIKWID's tables, CSV and timeline rows.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "client/base/escape.hpp"
#include "client/formats/likwid_formats.hpp"

namespace pmugate::formats {
namespace {

/// One table of the output. Its names are raw text, and its numbers are ready to print.
struct Block {
    struct Line {
        std::vector<std::string> names, numbers;
    };
    std::string_view kind;  ///< "Raw STAT"; empty for a region's time and calls
    std::vector<Line> lines;
};

std::string with_precision(double value, std::chars_format form, int precision) {
    std::array<char, 400> digits;
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, form, precision).ptr};
}

std::string likwid_number(double value, double absent) {
    if (std::isnan(value)) return std::isnan(absent) ? "-" : "0";
    if (std::abs(value) < 0x1p63 && value == std::floor(value)) return std::to_string(static_cast<std::int64_t>(value));
    const std::string fixed = with_precision(value, std::chars_format::fixed, 4);
    const bool fits = fixed.size() < 12 && std::abs(value) >= 0.00005;
    return fits ? fixed : with_precision(value, std::chars_format::scientific, 6);
}

Block::Line heading(std::vector<std::string> names, const std::vector<int>& cpus) {
    for (const int cpu : cpus) names.push_back("HWThread " + std::to_string(cpu));
    return {std::move(names)};
}

Block region_block(const LikwidSection& section) {
    Block block{"", {heading({"Region Info"}, section.cpus), {{section.seconds.name}}, {{section.calls.name}}}};
    for (std::size_t at = 0; at < section.cpus.size(); ++at) {
        block.lines[1].numbers.push_back(with_precision(section.seconds.values[at], std::chars_format::fixed, 6));
        block.lines[2].numbers.push_back(likwid_number(section.calls.values[at], section.absent));
    }
    return block;
}

void add_blocks(std::vector<Block>& blocks, const LikwidSection& section, bool raw) {
    const auto titles = raw ? std::vector<std::string>{"Event", "Counter"} : std::vector<std::string>{"Metric"};
    Block values{raw ? "Raw" : "Metric", {heading(titles, section.cpus)}};
    Block statistics{raw ? "Raw STAT" : "Metric STAT", {{titles}}};
    for (const char* name : LikwidSection::statistic_names) statistics.lines[0].names.emplace_back(name);

    for (const LikwidSection::Row& row : raw ? section.events : section.metrics) {
        const bool is_time = raw && section.metrics.empty() && values.lines.size() == 1;
        Block::Line line{{row.name}}, summed{{row.name + " STAT"}};
        if (raw) {
            line.names.push_back(row.counter);
            summed.names.push_back(row.counter);
        }
        for (const double value : row.values) {
            line.numbers.push_back(is_time ? with_precision(value, std::chars_format::scientific, 6)
                                           : likwid_number(value, section.absent));
        }
        for (const double value : row.statistics()) summed.numbers.push_back(likwid_number(value, section.absent));
        values.lines.push_back(std::move(line));
        statistics.lines.push_back(std::move(summed));
    }
    blocks.push_back(std::move(values));
    if (section.statistics) blocks.push_back(std::move(statistics));
}

std::vector<Block> blocks_of(const LikwidSection& section) {
    std::vector<Block> blocks;
    if (section.region) blocks.push_back(region_block(section));
    add_blocks(blocks, section, true);
    if (!section.metrics.empty()) add_blocks(blocks, section, false);
    return blocks;
}

void append_boxed(std::string& out, Block block) {
    std::vector<std::size_t> widths(block.lines.front().names.size());
    for (Block::Line& line : block.lines) {
        for (std::string& name : line.names) name = printable(name);
        std::size_t at = 0;
        for (const auto* cells : {&line.names, &line.numbers}) {
            for (const std::string& cell : *cells) {
                widths[at] = std::max(widths[at], display_width(cell));
                ++at;
            }
        }
    }
    std::string rule = "+";
    for (const std::size_t width : widths) rule.append(width + 2, '-') += '+';
    rule += '\n';

    out += rule;
    for (const Block::Line& line : block.lines) {
        std::size_t at = 0;
        const auto append = [&](const std::string& cell, bool centred) {
            const std::size_t padding = widths[at++] - display_width(cell), after = centred ? padding / 2 : 0;
            out.append("| ").append(padding - after, ' ').append(cell).append(after + 1, ' ');
        };
        for (const std::string& name : line.names) append(name, true);
        for (const std::string& number : line.numbers) append(number, number == "-" || number.ends_with("inf"));
        out += "|\n";
        if (&line == &block.lines.front()) out += rule;
    }
    out += rule + '\n';
}

void append_padded(std::string& out, const Block::Line& line, std::size_t width) {
    for (const std::string& name : line.names) out.append(csv_field(name)) += ',';
    for (const std::string& number : line.numbers) out.append(number) += ',';
    out.append(width - std::min(width, line.names.size() + line.numbers.size()), ',');
    out.back() = '\n';
}

}  // namespace

std::string likwid_rule() { return std::string(80, '-') + '\n'; }

std::string likwid_banner(const results::Run& run) {
    return fmt::format("{}CPU name:\t{}\nCPU type:\t{}\nCPU clock:\t{:.2f} GHz\n", likwid_rule(),
                       printable(likwid_cpu_name(run)), printable(run.family_title), run.nominal_hz / 1e9);
}

std::string format_likwid_tables(const results::Run& run, const Style& style) {
    std::string out;
    for (const results::Run::Table& table : run.tables) {
        const LikwidSection section(run, table.group, table.counts, table.region, style);
        if (section.region) out += fmt::format("Region {}, ", printable(*section.region));
        out += fmt::format("Group {}: {}\n", section.number, printable(section.group));
        for (Block& block : blocks_of(section)) append_boxed(out, std::move(block));
    }
    return out;
}

std::string format_likwid_csv(const results::Run& run, const Style& style) {
    std::string out;
    for (const results::Run::Table& table : run.tables) {
        const LikwidSection section(run, table.group, table.counts, table.region, style);
        const std::size_t least_width = style.statistics || run.cpus.size() > 1 ? 6 : 3;
        const std::size_t width = std::max(least_width, section.cpus.size() + 2);
        append_padded(out, {{"STRUCT", "Info", "3"}}, width);
        append_padded(out, {{"CPU name:", likwid_cpu_name(run)}}, width);
        append_padded(out, {{"CPU type:", run.family_title}}, width);
        append_padded(out, {{"CPU clock:", fmt::format("{} GHz", run.nominal_hz / 1e9)}}, width);

        // A region's time and calls stand inside its first table.
        std::vector<Block::Line> pending;
        for (Block& block : blocks_of(section)) {
            if (block.kind.empty()) {
                pending = std::move(block.lines);
                continue;
            }
            Block::Line title{{"TABLE", fmt::format("Group {} {}", section.number, block.kind), section.group},
                              {std::to_string(block.lines.size() - 1)}};
            if (section.region) title.names.insert(title.names.begin() + 1, "Region " + *section.region);
            append_padded(out, title, width);
            for (const Block::Line& line : std::exchange(pending, {})) append_padded(out, line, width);
            for (const Block::Line& line : block.lines) append_padded(out, line, width);
        }
    }
    return out;
}

std::string likwid_timeline_head(const results::Run& run, const Style& style, char separator) {
    std::string out = style.prefix + "# HWThreads";
    for (const Cpu& cpu : run.cpus) {
        const bool after_colon = separator == '|' && &cpu == &run.cpus.front();
        out += (after_colon ? ": " : std::string(1, separator)) + std::to_string(cpu.id);
    }
    out += '\n';
    for (const groups::Group& group : run.groups) {
        std::vector<std::string> names = {group.metrics.empty() ? "EventCount" : "MetricsCount", "CpuCount",
                                          "Total runtime [s]"};
        for (const groups::Metric& metric : group.metrics) names.push_back(metric.likwid_name());
        if (group.metrics.empty()) {
            for (const events::Column& column : group.columns) names.push_back(column.event);
        }
        out += style.prefix + "# GID";
        for (const std::string& name : names) out += separator + (separator == ',' ? csv_field(name) : printable(name));
        out += '\n';
    }
    if (run.simulated) out += style.prefix + "# simulated node\n";
    return out;
}

std::string likwid_timeline_row(const results::Run& run, const results::Run::Interval& interval, const Style& style,
                                char separator) {
    const groups::Group& group = run.groups[static_cast<std::size_t>(interval.group)];
    const std::size_t count = group.metrics.empty() ? group.columns.size() : group.metrics.size();
    std::string out = fmt::format("{}{}{}{}{}{}{}{}", style.prefix, interval.group + 1, separator, count, separator,
                                  run.cpus.size(), separator, interval.end);
    for (std::size_t index = 0; index < count; ++index) {
        for (std::size_t row = 0; row < run.cpus.size(); ++row) {
            const double value = group.metrics.empty() ? interval.counts.of(row)[index]
                                                       : measure::likwid_value(group, index, interval.counts, row);
            append_number(out += separator, value, style.zeros ? "0" : "-");
        }
    }
    return out + '\n';
}

}  // namespace pmugate::formats
