// pmugate-export, which `pmugate export` executes. It is a program of its own so that no other command loads a web
// server.
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <csignal>
#include <future>
#include <utility>

#include "client/base/escape.hpp"
#include "client/base/log.hpp"
#include "client/launch/command_line.hpp"
#include "client/measure/environment.hpp"
#include "client/monitor/exported_totals.hpp"
#include "client/monitor/node_sampler.hpp"
#include "client/tools/exporter/metrics_server.hpp"

namespace pmugate::tools {
namespace {

/// Gives Prometheus the node's metrics. Each scrape ends an interval, so nothing runs between scrapes. Intervals have a
/// least length, because anyone can scrape, and fine-grained power gives away what others compute.
class NodeCollector {
public:
    NodeCollector(const monitor::NodeSampler::Target& target, std::chrono::nanoseconds resolution, bool shows_group)
        : resolution_(resolution), sampler_(target), totals_(shows_group) {
        try {
            sampler_.start();
        } catch (const Error& error) {
            // A missing daemon or busy counters are retried later. A wrong group or a refusal is fatal.
            if (sampler_.connected() && error.code() != EBUSY) throw;
            tell(fmt::format("not measuring: {}", error.what()));
        }
    }

    std::shared_ptr<const std::string> page() {
        if (const auto now = std::chrono::steady_clock::now(); now >= next_sample_) {
            next_sample_ = now + resolution_;
            sample();
            page_ = std::make_shared<std::string>(prometheus::TextSerializer().Serialize(families()));
        }
        return page_;
    }

private:
    std::vector<prometheus::MetricFamily> families() {
        std::vector<prometheus::MetricFamily> families;
        for (monitor::ExportedMetric& metric : totals_.metrics()) {
            const auto type = metric.is_counter ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
            families.push_back({std::string(metric.name), std::string(metric.help), type});
            families.back().metric.reserve(metric.series.size());
            for (monitor::ExportedMetric::Series& series : metric.series) {
                prometheus::ClientMetric& point = families.back().metric.emplace_back();
                for (auto& [name, value] : series.labels) point.label.push_back({std::move(name), std::move(value)});
                point.counter.value = point.gauge.value = series.value;
            }
        }
        return families;
    }

    void sample() {
        // Waits only 3 s for a sample. Prometheus gives up after 10 s, and would not learn that the daemon hangs. A
        // late sample serves a later scrape.
        constexpr std::chrono::seconds timeout(3);
        const bool overdue = sampling_.valid();
        if (!overdue) sampling_ = std::async(std::launch::async, [this] { return sampler_.sample(); });
        if (sampling_.wait_for(overdue ? std::chrono::seconds(0) : timeout) != std::future_status::ready) {
            tell("not measuring: pmugated does not answer");
            return totals_.add(std::nullopt);
        }
        const std::optional<results::Run> interval = sampling_.get();
        if (interval) {
            tell("measuring");
        } else if (!sampler_.problem().empty()) {
            tell("not measuring: " + sampler_.problem());
        }
        totals_.add(interval, slurm_.end_interval());
    }

    /// Logs the state if it has changed.
    void tell(const std::string& state) {
        if (std::exchange(state_, state) != state) warn(printable(state));
    }

    std::chrono::nanoseconds resolution_;
    std::shared_ptr<const std::string> page_;
    std::chrono::steady_clock::time_point next_sample_;
    monitor::NodeSampler sampler_;
    std::future<std::optional<results::Run>> sampling_;  ///< has `sampler_` to itself while it is valid
    monitor::ExportedTotals totals_;
    results::SlurmWatch slurm_;
    std::string state_ = "measuring";
};

/// Returns the host of HOST:PORT. It is required, so that nobody serves every interface by mistake.
std::string listening_host(const std::string& address) {
    const std::size_t colon = address.rfind(':');
    if (colon == 0 || colon == std::string::npos || address.find_first_of(", +") != std::string::npos ||
        !parse_number<std::uint16_t>(std::string_view(address).substr(colon + 1))) {
        throw Error(EINVAL, "--listen takes HOST:PORT, such as 127.0.0.1:9763 or [::1]:9763, not '{}'",
                    printable(address));
    }
    return address.substr(0, colon);
}

int serve_metrics(launch::Arguments arguments) {
    monitor::NodeSampler::Target target{.mode = measure::mode_from_environment().value_or(backends::Mode::daemon),
                                        .perf = measure::lease_options_from_environment().perf,
                                        .cpu_options = measure::cpu_options_from_environment()};
    std::optional<std::string> group;
    std::string address = "127.0.0.1:9763";
    std::chrono::nanoseconds resolution = std::chrono::seconds(1);
    launch::CommandLine line("pmugate export", "Serve this node's counters to Prometheus, giving way to jobs.");
    line.option("--listen", "HOST:PORT", address, "Where to serve /metrics; 127.0.0.1:9763 unless given");
    line.option("-c,--cpus", "CPUS", target.cpus, "Measure these CPUs, not all");
    line.option("-g,--group", "GROUP", group, "Measure this group, not SUMMARY, and serve each of its metrics too");
    line.option("--resolution", "TIME", resolution, "Read the counters at most this often; 1s unless given");
    line.example("pmugate export", "Serve a Prometheus on this node");
    line.example("pmugate export --listen 10.1.0.17:9763", "Serve the management network");
    line.parse(arguments);
    if (group) target.group = *group;
    const std::string host = listening_host(address);

    sigset_t endings;
    ::sigemptyset(&endings);
    for (const int signal : {SIGINT, SIGTERM}) ::sigaddset(&endings, signal);
    ::sigprocmask(SIG_BLOCK, &endings, nullptr);
    std::signal(SIGPIPE, SIG_IGN);

    NodeCollector collector(target, resolution, group.has_value());
    serve_metrics_page(host, address.substr(host.size() + 1), [&] { return collector.page(); });
    return 0;
}

}  // namespace
}  // namespace pmugate::tools

int main(int argc, char** argv) { return pmugate::launch::run_command(argc, argv, pmugate::tools::serve_metrics); }
