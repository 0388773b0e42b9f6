// `pmugate events import`: adds vendors' event lists to the node's table.
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "client/base/escape.hpp"
#include "client/base/log.hpp"
#include "client/events/import.hpp"
#include "client/events/table.hpp"
#include "client/tools/pmugate/command.hpp"

namespace pmugate::tools {
namespace {

events::Import import_file(const std::string& path, const Family& family, CoreKind kind) {
    const std::string text = events::read_vendor_file(path);
    try {
        return events::import_events(text, family, kind);
    } catch (const Error& cause) {
        throw Error(cause.code(), "cannot import {}: {}", path, printable(cause.what()));
    }
}

void print_import(const std::string& path, const events::Import& import) {
    fmt::print("{}: {} events, {} left out\n", printable(path), import.events.size(), import.left_out.size());
    std::map<std::string_view, std::vector<std::string_view>> names_by_reason;
    for (const events::Import::LeftOut& event : import.left_out) names_by_reason[event.reason].emplace_back(event.name);
    for (const auto& [reason, names] : names_by_reason) {
        fmt::print("  Left out, as {}:\n", printable(reason));
        for (const std::string_view name : names) fmt::print("    {}\n", printable(name));
    }
}

}  // namespace

int import_events_command(launch::Arguments arguments) {
    std::vector<std::string> files;
    std::string cpu, core;
    bool system = false;
    launch::CommandLine line("pmugate events import", "Add the events of Intel's or Linux perf's JSON files.");
    line.positional("FILE", files, "Event lists, plain or compressed with gzip").required = true;
    line.choice("--cpu", "NAME", cpu, family_names(), "A CPU family in place of this node's");
    std::vector<std::string> kinds;
    for (const CoreKindNames& each : std::span(core_kinds).subspan(1)) kinds.emplace_back(each.name);
    line.choice("--core", "KIND", core, kinds, "The cores of a hybrid CPU that Intel's file is for");
    line.flag("--system", system, "Import for all users of this installation");
    line.example("pmugate events import graniterapids_core.json graniterapids_uncore.json", "From Intel's perfmon");
    line.example("pmugate events import --cpu zen5 amdzen5/*.json", "From Linux, on another machine than the node");
    line.parse(arguments);

    const Node node = node_of_cpu_option(cpu);
    if (node.family->models.empty() && !cpu.empty())
        throw Error(EINVAL, "'{}' stands for many CPUs; import on the node itself, without --cpu", cpu);
    const std::string path = events::imported_path(node, system ? events::Audience::system : events::Audience::user);
    if (path.empty()) throw Error(ENOENT, "there is no place for the table; set HOME or XDG_DATA_HOME");
    const CoreKind kind =
        core.empty() ? CoreKind::any : std::ranges::find(core_kinds, core, &CoreKindNames::name)->kind;

    std::map<std::pair<std::string, CoreKind>, events::Event> merged;
    const auto merge = [&](std::vector<events::Event> events) {
        for (events::Event& event : events) {
            events::Event& held = merged[{event.vendor_name, event.core_kind}];
            if (!held.name.empty() && (held.code != event.code || held.umask != event.umask))
                warn(printable(event.vendor_name) + " had another code or umask in an earlier import");
            held = std::move(event);
        }
    };
    merge(events::TableFile(path, *node.family).table().all());
    std::size_t added = 0;
    for (const std::string& file : files) {
        events::Import import = import_file(file, *node.family, kind);
        print_import(file, import);
        added += import.events.size();
        merge(std::move(import.events));
    }
    if (added == 0)
        throw Error(ENOENT, "found no event that {} can count, so nothing was imported", node.family->title);

    std::vector<events::Event> events;
    events.reserve(merged.size());
    for (auto& entry : merged) events.push_back(std::move(entry.second));
    if (system) ::umask(022);
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    std::error_code failure;
    std::filesystem::create_directories(folder, failure);
    if (failure) throw Error(failure.value(), "cannot create {}: {}", folder.string(), failure.message());
    events::write_table_file(path, events, *node.family);
    fmt::print("{} now holds {} events of {}\n", printable(path), events.size(), node.family->title);
    return 0;
}

}  // namespace pmugate::tools
