// pmugate doctor: what stands between this user and the counters, and the command that removes it.
#include <grp.h>
#include <unistd.h>

#include <algorithm>

#include "client/backends/daemon/remote.hpp"
#include "client/backends/rdpmc/kernel_setting.hpp"
#include "client/backends/refusal_text.hpp"
#include "client/base/environment.hpp"
#include "client/tools/pmugate/command.hpp"
#include "common/base/cpus.hpp"
#include "common/base/files.hpp"
#include "common/hardware/discovery/discovery.hpp"

namespace pmugate::tools {
namespace {

class Doctor {
public:
    /// Returns whether counters can be had from the daemon.
    bool examine() {
        // Connects before the other checks, as that starts the service, which loads the msr module.
        try {
            daemon_ = backends::connect_to_daemon();
        } catch (const Error& error) {
            refusal_ = error;
        }
        check_module();
        check_service();
        check_group();
        if (daemon_) check_engine();
        check_lockdown();
        check_watchdog();
        check_paranoid();
        check_rdpmc();
        check_hypervisor();
        check_cpu();
        if (daemon_) check_counting();
        return healthy_;
    }

private:
    static void report(std::string_view verdict, std::string_view topic, std::string_view finding,
                       std::string_view fix) {
        fmt::print("{:5} {:11} {}\n", verdict, topic, finding);
        if (!fix.empty()) fmt::print("{:17} fix: {}\n", "", fix);
    }
    static void pass(std::string_view topic, std::string_view finding) { report("ok", topic, finding, {}); }
    static void warn(std::string_view topic, std::string_view finding, std::string_view fix = {}) {
        report("note", topic, finding, fix);
    }
    void fail(std::string_view topic, std::string_view finding, std::string_view fix) {
        healthy_ = false;
        report("FAIL", topic, finding, fix);
    }

    bool refused_with(int code) const { return refusal_ && refusal_->code() == code; }
    bool daemon_answers() const {
        return daemon_ || refused_with(EACCES) || refused_with(ENOLCK) || refused_with(EDQUOT);
    }
    bool simulated() const { return daemon_ && daemon_->node().simulated; }
    bool by_perf() const { return daemon_ && daemon_->node().engine == EngineKind::perf; }

    void check_module() {
        if (::access("/dev/cpu/0/msr", F_OK) == 0) return pass("module", "the msr driver is loaded");
        if (simulated()) return pass("module", "the simulator needs no msr driver");
        if (by_perf()) return pass("module", "the engine perf needs no msr driver");
        if (daemon_answers()) return pass("module", "the daemon has the msr driver, which is not visible here");
        fail("module", "the msr driver is not loaded", "sudo modprobe msr");
    }

    void check_service() {
        if (refused_with(ENOLCK)) return fail("service", refusal_->what(), "sudo rm /var/run/likwid.lock");
        if (refused_with(EDQUOT)) return fail("service", refusal_->what(), "end some of your measurements");
        if (daemon_answers()) return pass("service", "pmugated answers on " + backends::socket_path());
        if (refusal_ && !refused_with(ENOENT))
            return fail("service", refusal_->what(),
                        "sudo journalctl -u pmugate -n 20, then sudo systemctl restart pmugate.socket");
        fail("service", "no pmugated listens on " + backends::socket_path(),
             !chosen_socket().empty() ? "unset PMUGATE_SOCKET, or start pmugated with that --socket"
                                      : "sudo systemctl enable --now pmugate.socket");
    }

    void check_group() {
        const std::string name = user_name(::geteuid());
        if (daemon_) return check_classes(name);
        if (refused_with(ENOLCK) || refused_with(EDQUOT)) return pass("group", "the policy admits " + name);

        const group* members = ::getgrnam("pmugate");
        if (::geteuid() == 0 || (members && ::group_member(members->gr_gid)) ||
            (members && ::getegid() == members->gr_gid)) {
            if (!refused_with(EACCES)) return pass("group", "the default policy admits " + name);
            return fail("group", refusal_->what(),
                        "sudoedit /etc/pmugate/policy.toml && sudo systemctl reload pmugate");
        }
        const std::string join = fmt::format("sudo usermod -aG pmugate {}, then log in again", name);
        if (!members) return fail("group", "there is no group pmugate", "sudo systemd-sysusers && " + join);
        for (char** member = members->gr_mem; *member; ++member)
            if (name == *member)
                return fail("group", name + " joined the group pmugate after this session began",
                            "newgrp pmugate, or log in again");
        fail("group", name + " is not in the group pmugate", join);
    }

    void check_classes(const std::string& user) {
        const std::string granted = backends::class_names(daemon_->classes());
        if (daemon_->classes() == all_classes)
            return pass("group", fmt::format("user {} may measure {}", user, granted));
        warn("group", fmt::format("user {} may measure only {}", user, granted),
             fmt::format("sudo usermod -aG pmugate {}, then log in again", user));
    }

    void check_engine() {
        const Node& node = daemon_->node();
        std::string others;
        for (std::size_t unit = 0; unit < node.units.size(); ++unit)
            if (node.units[unit].counters != 0 && node.units[unit].by_perf != by_perf())
                others.append(others.empty() ? "" : ", ").append(node.family->units[unit].name);
        if (by_perf())
            pass("engine", "perf: the kernel programs the counters" +
                               (others.empty() ? "" : "; registers are read for " + others));
        else
            pass("engine", fmt::format("{}: pmugated programs the counters{}", engine_name(node),
                                       others.empty() ? "" : "; the kernel counts " + others));
    }

    void check_lockdown() {
        const auto state = read_attribute("/sys/kernel/security/lockdown");
        const bool locked = state && state->find("[none]") == std::string::npos;
        if (!locked && read_attribute("/sys/module/msr/parameters/allow_writes") != "off")
            return pass("lockdown", state ? "off" : "the kernel reports none");
        const std::string finding = locked ? "the kernel is locked down" : "msr.allow_writes is off";
        if (!daemon_ || by_perf()) return pass("lockdown", finding + ", which is no matter to the engine perf");
        fail("lockdown", finding + ", so the engine registers can program no counter",
             "set engine = \"auto\" in /etc/pmugate/policy.toml, then sudo systemctl restart pmugate");
    }

    static void check_watchdog() {
        if (read_attribute("/proc/sys/kernel/nmi_watchdog").value_or("0") == "0") return pass("watchdog", "off");
        warn("watchdog", "the NMI watchdog keeps one counter of each CPU; the fullest groups will lack an event",
             "sudo sysctl kernel.nmi_watchdog=0");
    }

    static void check_paranoid() {
        const auto level = parse_number<int>(read_attribute("/proc/sys/kernel/perf_event_paranoid").value_or(""));
        if (!level) return warn("paranoid", "this kernel has no perf_event, which only LIKWID_MODE=-1 needs");
        const std::string finding = fmt::format("perf_event_paranoid is {}", *level);
        if (*level <= 0) return pass("paranoid", finding);
        warn("paranoid",
             fmt::format("{}: no matter to the daemon, but LIKWID_MODE=-1 can count {}", finding,
                         *level > 2 ? "nothing" : "only your own processes"),
             "sudo sysctl kernel.perf_event_paranoid=0, only if you need that mode");
    }

    /// It does not open the setting itself, as that makes running programs give up RDPMC.
    void check_rdpmc() const {
        if (backends::rdpmc_folders().empty())
            return warn("rdpmc", "the kernel has no such setting, as it drives no PMU");
        const auto setting = daemon_ ? daemon_->rdpmc_setting() : std::nullopt;
        const std::string finding =
            setting ? fmt::format("rdpmc is {}", *setting) : "only root and pmugated can read the setting";
        if (setting == 2 || backends::map_disabled_event())
            return pass("rdpmc", finding + "; the kernel lets you use --rdpmc");
        warn("rdpmc", finding + "; the kernel does not let you use --rdpmc, so markers ask the daemon",
             fmt::format("echo 1 | sudo tee {}/rdpmc && sudo sysctl kernel.perf_event_paranoid=2, only if you need it",
                         backends::rdpmc_folders().front()));
    }

    void check_hypervisor() {
        const auto flags = read_attribute("/proc/cpuinfo").value_or("");
        if (flags.find(" hypervisor") == std::string::npos) return pass("hypervisor", "none");
        warn("hypervisor", "this is a virtual machine: it has core counters only if its host passes them on",
             "on the host, start the guest with qemu -cpu host,pmu=on, or use a bare-metal node");
    }

    void check_cpu() {
        const Node node = daemon_ ? daemon_->node() : hardware::identify(*hardware::linux_machine());
        const std::string title = fmt::format("{}{}", node.family->title, node.simulated ? " (simulated)" : "");
        if (node.family->models.empty())
            warn("cpu",
                 fmt::format("{} (family {:#x}, model {:#x}) has no description of its own, and counts as {}",
                             node.brand, node.identity.family, node.identity.model, title),
                 "export LIKWID_MODE=-1 for the events that the kernel knows, or upgrade pmugate");
        else
            pass("cpu", title);
        for (std::size_t index = 0; daemon_ && index < node.units.size(); ++index) {
            const Unit& unit = node.family->units[index];
            // Many models of a hybrid family lack one of its kinds of core.
            if (unit.core_kind != CoreKind::any && std::ranges::count(node.cpus, unit.core_kind, &Cpu::kind) == 0)
                continue;
            if (node.units[index].counters == 0 && unit.space != Space::software)
                warn("cpu", fmt::format("no {} counters: {}", unit.name, node.units[index].absence));
        }
    }

    /// Tries to lease one counter. The lease is a yielding one, so it disturbs no measurement.
    void check_counting() {
        const Node& node = daemon_->node();
        EventRequest event;
        for (std::size_t index = 0; index < node.units.size(); ++index)
            if (const Unit& unit = node.family->units[index]; unit.name == "core" && node.units[index].counters != 0)
                event.push_back({static_cast<std::uint16_t>(index), 0, node.units[index].counters,
                                 unit.control.preset | retired_instructions});
        if (event.empty()) return fail("counting", "the node has no core counters", "see the notes above");
        if ((daemon_->classes() & class_core) == 0) return;
        const int cpu = simulated() ? 0 : affinity().at(0);
        try {
            const auto missing_reasons =
                daemon_->acquire({.events = {event}, .cpus = {cpu}, .yielding = true})->missing_reasons();
            if (missing_reasons.empty())
                return pass("counting", fmt::format("a counter of CPU {} was lent and programmed", cpu));
            if (missing_reasons.front().cause.code == MissingCode::yielded)
                return warn("counting", fmt::format("all counters of CPU {} are lent", cpu), "pmugate status");
            fail("counting", missing_reasons.front().reason, {});
        } catch (const Error& error) {
            fail("counting", error.what(), {});
        }
    }

    /// The event code of retired instructions, which is the same on Intel and AMD.
    static constexpr std::uint64_t retired_instructions = 0xC0;

    std::shared_ptr<backends::DaemonBackend> daemon_;
    std::optional<Error> refusal_;
    bool healthy_ = true;
};

}  // namespace

int doctor_command(launch::Arguments arguments) {
    launch::CommandLine line("pmugate doctor",
                             "Check why counters are not available, and print the command that fixes it.");
    line.example("pmugate doctor", "Exits with 1 if something stops you from measuring through the daemon");
    line.parse(arguments);
    return Doctor().examine() ? 0 : 1;
}

}  // namespace pmugate::tools
