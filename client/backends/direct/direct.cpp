#include "client/backends/direct/direct.hpp"

#include <pthread.h>

#include <algorithm>

#include "client/backends/direct/local_gate.hpp"
#include "client/backends/refusal_text.hpp"
#include "client/base/private_descriptor.hpp"

namespace pmugate::backends {
namespace {

// These three wrap the engine's own objects. They refuse a forked child, obey the site lock, and add words to reasons.
class DirectBatch final : public Batch {
public:
    DirectBatch(LocalGate& gate, std::unique_ptr<Batch> batch, bool for_markers)
        : gate_(gate), batch_(std::move(batch)), for_markers_(for_markers) {}

    std::span<const std::uint64_t> read() override {
        gate_.check_usable();
        if (!for_markers_) LocalGate::check_site_lock();
        return batch_->read();
    }
    std::span<const std::uint64_t> read_cheaply() override {
        gate_.check_usable();
        return batch_->read_cheaply();
    }
    std::uint64_t read_at() const override { return batch_->read_at(); }
    CounterWatch watch() override {
        gate_.check_usable();
        return batch_->watch();
    }

private:
    LocalGate& gate_;
    std::unique_ptr<Batch> batch_;
    bool for_markers_;
};

class DirectThreadReader final : public ThreadReader {
public:
    DirectThreadReader(LocalGate& gate, Lease& lease) : gate_(gate), reader_(lease.open_thread_reader()) {}

    std::unique_ptr<Batch> prepare(int cpu, std::span<const SlotIndex> slots) override {
        gate_.check_usable();
        return std::make_unique<DirectBatch>(gate_, reader_->prepare(cpu, slots), true);
    }
    std::vector<MissingReason> missing_reasons() override {
        gate_.check_usable();
        return with_text(reader_->missing_reasons(), gate_.node());
    }

private:
    LocalGate& gate_;
    std::unique_ptr<ThreadReader> reader_;
};

class DirectLease final : public Lease {
public:
    DirectLease(LocalGate& gate, const LeaseRequest& request) : gate_(gate), lease_(gate.acquire(request)) {}
    ~DirectLease() override { gate_.release(lease_); }

    std::unique_ptr<Batch> prepare(std::span<const SlotIndex> slots) override {
        gate_.check_usable();
        return std::make_unique<DirectBatch>(gate_, lease_->prepare(slots), false);
    }
    std::unique_ptr<ThreadReader> open_thread_reader() override {
        return std::make_unique<DirectThreadReader>(gate_, *lease_);
    }
    std::vector<MissingReason> missing_reasons() override {
        gate_.check_usable();
        return with_text(lease_->missing_reasons(), gate_.node());
    }
    bool is_complete() const override { return lease_->is_complete(); }

private:
    LocalGate& gate_;
    std::shared_ptr<Lease> lease_;
};

struct DirectBackend final : Backend {
    DirectBackend(hardware::Machine& machine, const DirectPaths& paths) : local(hardware::discover(machine), paths) {}
    explicit DirectBackend(std::unique_ptr<hardware::Machine> machine)
        : devices(std::move(machine)), local(hardware::discover(*devices), {}) {}

    Mode mode() const override { return Mode::direct; }
    const Node& node() const override { return local.node(); }
    std::unique_ptr<Lease> acquire(const LeaseRequest& request) override {
        return std::make_unique<DirectLease>(local, request);
    }

    /// Null if the caller keeps the machine.
    std::unique_ptr<hardware::Machine> devices;
    LocalGate local;
};

/// The gate on this machine. It is never destroyed, as exit handlers may still measure.
struct ProcessGate {
    std::mutex mutex;
    std::weak_ptr<DirectBackend> backend;
};
std::atomic<ProcessGate*> process_gate{nullptr};

void leave_gate_to_parent() {
    if (const ProcessGate* parents = process_gate.exchange(nullptr))
        if (const auto backend = parents->backend.lock()) backend->local.leave_to_parent();
}

/// Restores the registers. It runs after exit handlers and static destructors, and when the library is unloaded.
[[gnu::destructor(101)]] void restore_at_exit() {
    ProcessGate* process = process_gate;
    if (process == nullptr) return;
    const std::scoped_lock lock(process->mutex);
    if (const auto backend = process->backend.lock()) backend->local.shut_down();
}

}  // namespace

std::shared_ptr<Backend> open_direct() {
    [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, leave_gate_to_parent);
    ProcessGate* process = process_gate;
    if (process == nullptr) {
        auto fresh = std::make_unique<ProcessGate>();
        if (process_gate.compare_exchange_strong(process, fresh.get())) process = fresh.release();
    }
    const std::scoped_lock lock(process->mutex);
    if (auto open = process->backend.lock()) return open;

    // The gate opens a descriptor per CPU, and at most as many again for PCI devices.
    make_room_above(2 * static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN)));
    // A forked child must not take the gate apart: that would restore the parent's registers.
    std::shared_ptr<DirectBackend> backend(new DirectBackend(hardware::linux_machine()), [](const DirectBackend* last) {
        if (!last->local.has_lost_descriptors()) delete last;
    });
    process->backend = backend;
    return backend;
}

std::shared_ptr<Backend> open_direct(hardware::Machine& machine, const DirectPaths& paths) {
    return std::make_shared<DirectBackend>(machine, paths);
}

}  // namespace pmugate::backends
