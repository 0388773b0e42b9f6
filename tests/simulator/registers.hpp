// The registers of a simulated node, and the counters behind them. A counter holds its value at some amount of work
// and its rate since then; a write to any register that it depends on settles the first and works out the second.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/base/files.hpp"
#include "common/hardware/discovery/discovery.hpp"
#include "tests/simulator/shared.hpp"

namespace pmugate::sim {

/// A register of the description.
struct Register {
    std::string name;
    Scope scope = Scope::thread;
    int domain = 0;
    bool wide = true;              ///< 8 bytes, where that is a choice
    bool is_count = false;         ///< else it holds what was written
    std::uint64_t boot = 0;        ///< what it holds at first
    std::uint64_t unreadable = 0;  ///< bits that keep their effect but read as 0
    std::uint64_t freeze = 0,
                  unfreeze = 0;  ///< of a socket's freeze control; with `unfreeze`, only that bit ends a freeze
    std::vector<std::size_t> dependents;  ///< the counters that it controls or shows
    std::size_t index = 0;
};

class Registers {
public:
    /// Lays out all that `found` lists, in the same order in every process, behind the head of `file`.
    Registers(const hardware::Discovery& found, const Descriptor& file, Shared& shared);
    Registers(const Registers&) = delete;
    ~Registers();

    /// Null where the description has none.
    const Register* find(const Cpu& cpu, std::uint32_t msr) const;
    const Register* find(const hardware::Device& device, std::uint32_t address) const;

    std::uint64_t read(const Register& target) const;
    /// Changes the bits in `mask`.
    void write(const Register& target, std::uint64_t value, std::uint64_t mask = UINT64_MAX);

    std::uint64_t rate(const Unit& unit, std::uint64_t encoding, std::size_t box) const;
    void set_rate(std::string_view unit, std::uint64_t encoding, std::uint64_t rate);
    /// The rate of a counter with this control value and, for an offcore event, this response register.
    std::uint64_t rate_for(const Unit& unit, std::size_t counter, std::size_t box, int domain, std::uint64_t control,
                           std::uint64_t response, bool merged = true) const;
    /// All the work that a domain has seen.
    std::uint64_t work_in(Scope scope, int domain) const;

    /// One line for each control register that does not hold what it held at boot.
    std::vector<std::string> changed() const;

private:
    static constexpr std::size_t none = SIZE_MAX;

    struct Circuit {
        const Unit* unit = nullptr;
        std::size_t index = 0, box = 0;
        int domain = 0;
        std::size_t control = none, global = none, box_control = none, socket_freeze = none;
        std::array<std::size_t, max_filters> filters{none, none};
    };
    struct Tally {
        std::uint64_t value, work, rate;
        bool any_thread;
    };
    /// The registers of one MSR. They are listed side by side, so that a lookup costs a large node as little as a
    /// small.
    struct Msr {
        Scope scope = Scope::thread;
        std::vector<std::size_t> by_domain;  ///< indices into `registers_`, or `none`
    };

    void wire(const Node& node, const hardware::BoxInstance& instance);
    Register& declare(const hardware::Device* device, Scope scope, int domain, std::uint32_t address,
                      std::string_view role);
    void boot();

    std::uint64_t work(const Circuit& counter) const;
    /// Its CPU's work and, with AnyThread, that of the core's other threads.
    std::uint64_t work_seen(std::size_t counter) const;
    std::uint64_t control_of(const Circuit& counter) const;
    bool merged(std::size_t counter) const;
    bool enabled(const Circuit& counter) const;
    std::uint64_t rate_now(std::size_t counter) const;
    std::uint64_t value_at(std::size_t counter, std::uint64_t work) const;
    std::uint64_t shown(const Register& target) const;
    void retune(std::size_t counter);

    const Family& family_;
    Shared& shared_;
    std::vector<Register> registers_;
    std::vector<Circuit> counters_;
    std::unordered_map<std::uint32_t, Msr> msrs_;
    std::unordered_map<const hardware::Device*, std::unordered_map<std::uint32_t, std::size_t>> by_device_;
    std::size_t mapped_bytes_ = 0;
    void* mapping_ = nullptr;
    std::uint64_t* values_ = nullptr;
    Tally* tallies_ = nullptr;
};

/// Maps the first `bytes` of the register file, which grows to that size.
void* map_register_file(const Descriptor& file, std::size_t bytes);

}  // namespace pmugate::sim
