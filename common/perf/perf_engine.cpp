#include "common/perf/perf_engine.hpp"

#include <bit>
#include <deque>
#include <set>
#include <thread>

#include "common/model/request_check.hpp"
#include "common/perf/problem_text.hpp"

namespace pmugate::perf {
namespace {

SharedGroup& group_of(const PerfSlot::Term& term) { return *static_cast<const GroupView&>(*term.source).group; }

/// One event in one domain. The lease's slots for that event on all CPUs of the domain point to it.
struct DomainSlot : PerfSlot {
    std::uint64_t epoch = 0;  ///< is added to its totals, so that none is subtracted from one of an earlier group
    std::uint64_t zero = 0;   ///< its count when it got its groups
};

/// The perf events that a lease holds. It never changes; `renew` replaces it when the lease has lost events.
struct LeasedEvents {
    std::deque<DomainSlot> distinct;
    std::vector<const DomainSlot*> slots;  ///< by `SlotIndex`; null for those that are the gate's
    SharedGroups groups;
};

}  // namespace

class PerfEngine::EngineLease final : public Lease {
public:
    EngineLease(PerfEngine& engine, LeaseRequest request, std::vector<bool> by_perf)
        : engine_(engine), request_(std::move(request)), by_perf_(std::move(by_perf)) {
        if (std::ranges::count(by_perf_, false) != 0) gate_part_ = engine_.gate_.acquire(request_);
    }
    ~EngineLease() override { end({MissingCode::released}); }

    // These two need the engine's lock.
    void grant();
    void list_counters(std::vector<LeaseInfo>& list) const;

    std::unique_ptr<Batch> prepare(std::span<const SlotIndex> slots) override;
    std::unique_ptr<ThreadReader> open_thread_reader() override;
    std::vector<MissingReason> missing_reasons() override;
    bool is_complete() const override {
        return !gate_part_ && std::ranges::all_of(leased()->distinct, &std::string::empty, &PerfSlot::missing_reason);
    }
    bool takes_turns() const override { return takes_turns_; }
    std::vector<std::string> caveats() override;
    void end(const MissingCause& cause) override;

private:
    friend EngineBatch;

    std::shared_ptr<const LeasedEvents> leased() const {
        const std::scoped_lock lock(leased_mutex_);
        return leased_;
    }
    void renew();
    void release(const SharedGroups& groups);
    void note_causes();

    PerfEngine& engine_;
    const LeaseRequest request_;
    const std::vector<bool> by_perf_;   ///< by event
    std::unique_ptr<Lease> gate_part_;  ///< the gate's lease, with the same slot numbers; null if it has no part
    std::atomic<bool> takes_turns_{false}, ended_{false};
    std::atomic<unsigned> grants_{0};
    std::atomic<std::uint64_t> granted_at_{0}, changes_at_grant_{0};

    mutable std::mutex leased_mutex_;  ///< guards the next two, which change only under the engine's lock too
    std::shared_ptr<const LeasedEvents> leased_ = std::make_shared<LeasedEvents>();
    std::set<std::string> caveats_;

    // The engine's lock guards the rest.
    MissingCause end_cause_;
    std::map<std::tuple<std::uint16_t, MissingCause, std::string>, std::set<int>> cpus_by_cause_;  ///< so far
};

class PerfEngine::EngineBatch final : public Batch {
public:
    /// `prepare_gate_part` prepares the slots that are the gate's.
    template <typename Prepare>
    EngineBatch(EngineLease& lease, std::span<const SlotIndex> slots, bool for_markers, Prepare prepare_gate_part)
        : lease_(lease), slots_(slots.begin(), slots.end()), for_markers_(for_markers) {
        const auto leased = lease.leased();
        std::vector<SlotIndex> gate_slots;
        for (std::size_t place = 0; place < slots.size(); ++place) {
            if (slots[place] >= leased->slots.size()) throw Error(EINVAL, "the lease has no slot {}", slots[place]);
            if (leased->slots[slots[place]] != nullptr) continue;
            gate_slots.push_back(slots[place]);
            gate_places_.push_back(place);
        }
        if (!gate_slots.empty()) gate_part_ = prepare_gate_part(gate_slots);
        // A group that takes turns has no total until its first. Waiting here, under no lock, holds up no other client.
        const std::uint64_t deadline = lease.granted_at_ + 200'000'000;
        for (const auto& group : leased->groups)
            for (bool again = false; group->failure(0, again) == ReadProblem::starved && monotonic_now() < deadline;
                 again = true)
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
        bind();
    }

    std::span<const std::uint64_t> read() override { return gather(&Batch::read); }
    std::span<const std::uint64_t> read_cheaply() override { return gather(&Batch::read_cheaply); }
    CounterWatch watch() override {
        return gate_part_ && gate_places_.size() == slots_.size() ? gate_part_->watch() : CounterWatch{};
    }

private:
    void bind() {
        grants_ = lease_.grants_;
        const auto leased = lease_.leased();
        const DomainSlot no_terms;
        reader_ = {};
        offsets_.clear();
        for (std::size_t place = 0; place < slots_.size(); ++place) {
            const DomainSlot* slot = leased->slots[slots_[place]] != nullptr ? leased->slots[slots_[place]] : &no_terms;
            reader_.add(*slot, true);
            if (const std::uint64_t offset = slot->epoch | (for_markers_ ? 0 : -slot->zero & count_mask))
                offsets_.emplace_back(place, offset);
        }
    }

    std::span<const std::uint64_t> gather(std::span<const std::uint64_t> (Batch::*read_gate_part)()) {
        auto totals = reader_.read();
        if (std::find(totals.begin(), totals.end(), missing) != totals.end()) lease_.renew();
        if (grants_ != lease_.grants_) {
            bind();
            totals = reader_.read();
        }
        for (const auto& [place, offset] : offsets_) totals[place] = sum_of_totals(totals[place], offset);
        if (auto place = gate_places_.begin(); gate_part_)
            for (const std::uint64_t total : (*gate_part_.*read_gate_part)()) totals[*place++] = total;
        // Test for the lease's end after the read, as other leases may go on using a group that this one has lost.
        if (lease_.ended_) std::ranges::fill(totals, missing);
        return totals;
    }

    EngineLease& lease_;
    const std::vector<SlotIndex> slots_;
    const bool for_markers_;
    unsigned grants_ = 0;  ///< the lease's `grants_` when `bind` made the next two
    SlotReader reader_;
    std::vector<std::pair<std::size_t, std::uint64_t>> offsets_;
    std::unique_ptr<Batch> gate_part_;
    std::vector<std::size_t> gate_places_;
};

void PerfEngine::EngineLease::grant() {
    const Node& node = engine_.node_;
    const std::size_t events = request_.events.size();
    const auto made = std::make_shared<LeasedEvents>();
    auto& [distinct, slots, groups] = *made;
    SharingOpener opener(engine_.kernel_, *node.family, engine_.table_, request_, groups);
    std::set<std::string> substitutes;
    slots.resize(events * request_.cpus.size());
    for (std::size_t event = 0; event < events; ++event) {
        const Scope scope = node.family->units[request_.events[event].front().unit].scope;
        std::map<CoreKind, PmuTable::Translation> translations;
        std::map<int, const DomainSlot*> by_domain;
        for (std::size_t row = 0; row < request_.cpus.size() && by_perf_[event]; ++row) {
            const Cpu& cpu = node.cpu(request_.cpus[row]);
            const auto [translation, is_new] = translations.try_emplace(cpu.kind);
            if (is_new) translation->second = engine_.pmus_.translate(request_.events[event], cpu.kind);
            if (is_new && !translation->second.substitute.empty()) substitutes.insert(translation->second.substitute);
            const DomainSlot*& slot = by_domain[cpu.domain(scope)];
            if (slot == nullptr)
                engine_.pmus_.count_in_domain(translation->second, cpu, scope, opener, distinct.emplace_back());
            slots[row * events + event] = slot = slot != nullptr ? slot : &distinct.back();
        }
    }
    granted_at_ = monotonic_now();
    try {
        takes_turns_ = opener.grant();
    } catch (...) {
        release(groups);
        throw;
    }

    SlotReader reader;
    for (const DomainSlot& slot : distinct) reader.add(slot, false);
    const auto totals = reader.read();
    for (std::size_t n = 0; n < distinct.size(); ++n) {
        const DomainSlot* earlier = grants_ == 0 ? nullptr : &leased_->distinct[n];
        const auto group = [](const PerfSlot::Term& term) { return &group_of(term); };
        const bool goes_on =
            earlier != nullptr && std::ranges::equal(earlier->terms, distinct[n].terms, {}, group, group);
        // New groups get a new epoch. An odd step makes epochs repeat late; 17 exceeds a group's usual interruptions.
        if (earlier != nullptr) distinct[n].epoch = earlier->epoch + (goes_on ? 0 : std::uint64_t{17} << count_bits);
        distinct[n].zero = goes_on ? earlier->zero : totals[n] == missing ? 0 : totals[n];
    }
    caveats();  // notes the caveats of the old groups before they are released
    release(leased_->groups);
    changes_at_grant_ = engine_.table_.changes.load();
    const std::scoped_lock lock(leased_mutex_);
    caveats_.merge(substitutes);
    leased_ = made;
    ++grants_;
}

// Tries to get back what a lease has yielded, or lost with an offline CPU: when a lease has ended or a group has been
// closed, and else once a second.
void PerfEngine::EngineLease::renew() {
    const auto is_due = [&] {
        return changes_at_grant_ != engine_.table_.changes || monotonic_now() > granted_at_ + 1'000'000'000;
    };
    const auto is_dead = [](const auto& group) { return group->problems->has(ReadProblem::unreadable); };
    if (ended_ || !is_due() || !(request_.yielding || grants_ > 1 || std::ranges::any_of(leased()->groups, is_dead)))
        return;
    const std::scoped_lock lock(engine_.mutex_);
    if (ended_ || !is_due()) return;
    note_causes();
    try {
        grant();
    } catch (const Error&) {
        changes_at_grant_ = engine_.table_.changes.load();  // it keeps what it has
    }
}

// Lets go of groups, and closes those that nobody holds. The next grant on their PMU and CPU drops them from the table.
void PerfEngine::EngineLease::release(const SharedGroups& groups) {
    for (const auto& group : groups) {
        group->holders.erase(std::ranges::find(group->holders, &request_));
        if (std::ranges::count(group->holders, group->opened_for) == 0) group->opened_for = nullptr;
        if (group->holders.empty()) engine_.table_.close(*group);
    }
}

std::unique_ptr<Batch> PerfEngine::EngineLease::prepare(std::span<const SlotIndex> slots) {
    return std::make_unique<EngineBatch>(*this, slots, false,
                                         [&](const auto& theirs) { return gate_part_->prepare(theirs); });
}

std::unique_ptr<ThreadReader> PerfEngine::EngineLease::open_thread_reader() {
    struct EngineThreadReader final : ThreadReader {
        explicit EngineThreadReader(EngineLease& of)
            : lease(of), gate_part(of.gate_part_ ? of.gate_part_->open_thread_reader() : nullptr) {}
        std::unique_ptr<Batch> prepare(int cpu, std::span<const SlotIndex> slots) override {
            return std::make_unique<EngineBatch>(lease, slots, true,
                                                 [&](const auto& theirs) { return gate_part->prepare(cpu, theirs); });
        }
        std::vector<MissingReason> missing_reasons() override { return lease.missing_reasons(); }

        EngineLease& lease;
        const std::unique_ptr<ThreadReader> gate_part;
    };
    return std::make_unique<EngineThreadReader>(*this);
}

void PerfEngine::EngineLease::note_causes() {
    for (std::size_t number = 0; number < leased_->slots.size(); ++number) {
        const DomainSlot* slot = leased_->slots[number];
        if (slot == nullptr) continue;
        const auto event = static_cast<std::uint16_t>(number % request_.events.size());
        const EventEncoding& first = request_.events[event].front();
        MissingCause cause = end_cause_;
        std::string text = slot->missing_reason;
        if (!text.empty())
            cause = {slot->missing_code,
                     {first.unit, first.box, static_cast<unsigned>(std::countr_zero(first.counters))}};
        for (const PerfSlot::Term& term : slot->terms) {
            const auto failure = group_of(term).failure(term.index);
            if (cause.code != MissingCode::none || failure == ReadProblem::none) continue;
            cause.code = failure ? MissingCode::in_words : MissingCode::preempted;
            if (failure) text = problem_text(*failure);
        }
        if (cause.code != MissingCode::none)
            cpus_by_cause_[{event, cause, text}].insert(request_.cpus[number / request_.events.size()]);
    }
}

std::vector<MissingReason> PerfEngine::EngineLease::missing_reasons() {
    const std::scoped_lock lock(engine_.mutex_);
    std::vector<MissingReason> found = gate_part_ ? gate_part_->missing_reasons() : std::vector<MissingReason>{};
    std::erase_if(found, [&](const MissingReason& each) { return by_perf_[each.event]; });
    note_causes();
    for (const auto& [key, cpus] : cpus_by_cause_)
        found.push_back(
            {.event = get<0>(key), .cpus = {cpus.begin(), cpus.end()}, .cause = get<1>(key), .reason = get<2>(key)});
    return found;
}

std::vector<std::string> PerfEngine::EngineLease::caveats() {
    const std::scoped_lock lock(leased_mutex_);
    for (const ReadProblem problem : all_read_problems)
        if (std::ranges::any_of(leased_->groups, [&](const auto& group) { return group->problems->has(problem); }))
            caveats_.insert(problem_text(problem));
    return {caveats_.begin(), caveats_.end()};
}

void PerfEngine::EngineLease::end(const MissingCause& cause) {
    const std::scoped_lock lock(engine_.mutex_);
    if (ended_.exchange(true)) return;
    end_cause_ = cause;
    if (gate_part_) gate_part_->end(cause);
    release(leased_->groups);
    ++engine_.table_.changes;
    std::erase(engine_.leases_, this);
}

void PerfEngine::EngineLease::list_counters(std::vector<LeaseInfo>& list) const {
    std::map<std::pair<std::string, std::uint64_t>, std::set<int>> cpus_by_event;
    for (std::size_t number = 0; number < leased_->slots.size(); ++number) {
        if (leased_->slots[number] == nullptr) continue;
        for (const PerfSlot::Term& term : leased_->slots[number]->terms)
            if (const PerfEvent& event = group_of(term).events[term.index]; group_of(term).is_open())
                cpus_by_event[{event.pmu->name, event.config}].insert(request_.cpus[number / request_.events.size()]);
    }
    const auto& [uid, pid] = request_.owner;
    for (const auto& [event, cpus] : cpus_by_event)
        list.push_back({uid, pid, request_.yielding, event.first, event.second, {cpus.begin(), cpus.end()}});
}

std::unique_ptr<Lease> PerfEngine::acquire(const LeaseRequest& request) {
    check_request(request, node_);
    // The first encoding whose unit is present decides who counts an event.
    std::vector<bool> by_perf;
    for (const EventRequest& event : request.events) {
        const auto first =
            std::ranges::find_if(event, [&](const auto& each) { return node_.units[each.unit].counters != 0; });
        by_perf.push_back(first != event.end() && node_.units[first->unit].by_perf);
    }
    if (std::ranges::count(by_perf, true) == 0) return gate_.acquire(request);
    auto lease = std::make_unique<EngineLease>(*this, request, std::move(by_perf));
    const std::scoped_lock lock(mutex_);
    lease->grant();
    leases_.push_back(lease.get());
    return lease;
}

std::vector<LeaseInfo> PerfEngine::holdings() {
    std::vector<LeaseInfo> list = gate_.holdings();
    const std::scoped_lock lock(mutex_);
    for (const EngineLease* lease : leases_) lease->list_counters(list);
    return list;
}

}  // namespace pmugate::perf
