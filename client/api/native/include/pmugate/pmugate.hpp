// pmugate for C++17 and later. Only C types cross into the library, so it works with any compiler and standard library.
// The reference is cpp-api.md in pmugate's manual.
#ifndef PMUGATE_HPP
#define PMUGATE_HPP

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "pmugate.h"

namespace pmugate {
inline namespace v1 {

/// Where a region counts: on its thread's CPU, or, around threaded code that has no markers, on all measured CPUs.
enum class Cpus { own, all };

/// A tag that is looked up once. It is for a static variable beside a region that runs very often.
class RegionHandle {
public:
    explicit RegionHandle(std::string_view tag) noexcept
        : handle_(pmugate_region_handle(tag.empty() ? "" : tag.data(), tag.size())) {}
    const pmugate_region* get() const noexcept { return handle_; }

private:
    const pmugate_region* handle_;
};

/// Measures from here to the end of the scope. Does nothing unless the program runs under `pmugate stat -m` or with
/// PMUGATE_GROUP set, and never throws.
class Region {
public:
    /// `tag` must outlive the region, as a literal does.
    explicit Region(std::string_view tag, Cpus cpus = Cpus::own) noexcept : tag_(tag) { start(cpus); }
    explicit Region(const char* tag, Cpus cpus = Cpus::own) noexcept : Region(std::string_view(tag), cpus) {}
    /// Takes ownership of a temporary string as the tag.
    explicit Region(std::string&& tag, Cpus cpus = Cpus::own) noexcept : kept_(std::move(tag)), tag_(kept_) {
        start(cpus);
    }
    explicit Region(RegionHandle region, Cpus cpus = Cpus::own) noexcept {
        if ((cpus == Cpus::all ? pmugate_region_enter_all_cpus : pmugate_region_enter)(region.get()) == 0)
            entered_ = region.get();
    }
    ~Region() {
        if (entered_ != nullptr) pmugate_region_leave(entered_);
        if (started_) pmugate_region_stop(tag_.data(), tag_.size());
    }
    Region(const Region&) = delete;
    Region& operator=(const Region&) = delete;

private:
    void start(Cpus cpus) noexcept {
        started_ =
            (cpus == Cpus::all ? pmugate_region_start_all_cpus : pmugate_region_start)(tag_.data(), tag_.size()) == 0;
    }

    std::string kept_;
    std::string_view tag_;
    const pmugate_region* entered_ = nullptr;
    bool started_ = false;
};

/// What a failed call throws. Its text names the cause and the fix.
class Error : public std::runtime_error {
public:
    Error(int code, const char* text) : std::runtime_error(text), code_(code) {}
    /// A positive errno value: ENOENT for no daemon or no such name, EBUSY if the counters are taken.
    int code() const noexcept { return code_; }

private:
    int code_;
};

struct Options {
    std::string cpus;       ///< a CPU expression, such as "0-3" or "S0"; by default all of the process's
    bool yielding = false;  ///< for monitors: take only free counters, and give them up to anyone who asks
    bool force = false;     ///< reclaim counters that were left running by no known owner
};

/// One group on some CPUs. For one thread at a time; calls throw `Error`.
class Measurement {
public:
    /// A view of the measurement's latest results. It must not outlive the measurement.
    class Results {
    public:
        /// Returns a metric (named with or without its unit), an event or a counter over all CPUs; NaN if missing.
        double operator[](const std::string& name) const { return at(name, PMUGATE_ALL_CPUS); }
        /// Returns a metric, event or counter for one CPU, given by its OS number.
        double at(const std::string& name, int cpu) const {
            double value = 0;
            check(pmugate_value(handle_, period_, name.c_str(), cpu, &value));
            return value;
        }
        double seconds() const { return pmugate_seconds(handle_, period_); }

    private:
        friend Measurement;
        Results(const pmugate_measurement* handle, pmugate_period period) : handle_(handle), period_(period) {}

        const pmugate_measurement* handle_;
        pmugate_period period_;
    };

    /// `events` is a group's name or an event string.
    explicit Measurement(const std::string& events, const Options& options = {}) {
        const unsigned flags = (options.yielding ? PMUGATE_YIELDING : 0) | (options.force ? PMUGATE_FORCE : 0);
        pmugate_measurement* opened = nullptr;
        check(pmugate_open(&opened, events.c_str(), options.cpus.c_str(), flags));
        handle_.reset(opened);
    }

    /// The counters are held from `start` to `stop`, which can be repeated.
    void start() { check(pmugate_start(handle_.get())); }
    /// Ends one interval and begins the next.
    void read() { check(pmugate_read(handle_.get())); }
    void stop() { check(pmugate_stop(handle_.get())); }

    /// All intervals so far.
    Results total() const& { return {handle_.get(), PMUGATE_TOTAL}; }
    /// The interval that the latest `read` or `stop` ended.
    Results last() const& { return {handle_.get(), PMUGATE_LAST}; }
    Results total() const&& = delete;
    Results last() const&& = delete;

    std::vector<int> cpus() const {
        std::vector<int> all;
        for (int cpu = 0; (cpu = pmugate_cpu(handle_.get(), all.size())) >= 0;) all.push_back(cpu);
        return all;
    }
    std::vector<std::string> events() const { return entries(PMUGATE_EVENTS); }
    std::vector<std::string> metrics() const { return entries(PMUGATE_METRICS); }
    /// Why results are NaN or approximate.
    std::vector<std::string> problems() const { return entries(PMUGATE_PROBLEMS); }
    bool simulated() const { return pmugate_is_simulated(handle_.get()) != 0; }

    /// The totals as `pmugate stat` prints them.
    std::string report() const {
        const std::unique_ptr<char, Free> text(pmugate_report(handle_.get()));
        if (!text) throw std::bad_alloc();
        return text.get();
    }

private:
    struct Free {
        void operator()(char* text) const { std::free(text); }
        void operator()(pmugate_measurement* handle) const { pmugate_close(handle); }
    };

    static void check(int status) {
        if (status < 0) throw Error(-status, pmugate_last_error());
    }

    std::vector<std::string> entries(pmugate_list list) const {
        std::vector<std::string> all;
        while (const char* entry = pmugate_entry(handle_.get(), list, all.size())) all.emplace_back(entry);
        return all;
    }

    std::unique_ptr<pmugate_measurement, Free> handle_;
};

}  // namespace v1
}  // namespace pmugate

#endif
