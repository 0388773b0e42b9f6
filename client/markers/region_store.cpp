#include "client/markers/region_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstring>
#include <new>

#include "common/base/error.hpp"

namespace pmugate::markers {
namespace {

enum RecordKind : unsigned {
    single_record,
    region_record,
    parent_record,
    group_record,
    accumulator_record,
    lease_record,
    thread_record,
    calls_record,
    session_record,
    problem_record,
    rank_record,
};

constexpr std::size_t max_tag_size = 1 << 16, max_problems = 256;

struct ProblemBody {
    RegionProblem::Kind kind;
    std::atomic<std::uint8_t> said;
};

/// A session's number in the upper half, and its process in the lower; 0 if the record is free.
using SessionWord = std::atomic<std::uint64_t>;

template <typename Key>
std::string_view bytes_of(const Key& key) {
    static_assert(std::has_unique_object_representations_v<Key>);
    return {reinterpret_cast<const char*>(&key), sizeof key};
}

template <typename Key>
std::optional<Key> key_of(const SharedTable::Record& record) {
    if (record.key.size() != sizeof(Key)) return std::nullopt;
    Key key;
    std::memcpy(&key, record.key.data(), sizeof key);
    return key;
}

template <typename Body>
void construct(std::byte* body) {
    new (body) Body{};
}

template <typename Body>
Body& body_of(const SharedTable::Record& record) {
    if (auto* body = record.as<Body>()) return *body;
    throw Error(EIO, "the program has overwritten the regions' memory");
}

/// This process's own id does not count: a record that has it is from before an exec or a Close.
bool is_another_live_process(pid_t process) {
    return process > 0 && process != ::getpid() && (::kill(process, 0) == 0 || errno == EPERM);
}

}  // namespace

RegionStore::RegionStore(const Descriptor& file)
    : table_(file), run_(table_.insert(single_record, "run", sizeof(Run)).as<Run>()) {}

std::string RegionStore::address_of(const Descriptor& file) {
    return fmt::format("/proc/{}/fd/{}", ::getpid(), file.get());
}

Offset RegionStore::region(std::string_view tag) {
    if (tag.size() > max_tag_size) throw Error(E2BIG, "a region's tag may be at most {} bytes long", max_tag_size);
    return table_.insert(region_record, tag, sizeof(RegionFlags)).offset;
}

std::optional<std::string_view> RegionStore::tag(Offset region) const {
    const auto record = table_.at(region_record, region);
    return record.as<RegionFlags>() != nullptr && record.key.size() <= max_tag_size ? std::optional(record.key)
                                                                                    : std::nullopt;
}

RegionFlags* RegionStore::flags(Offset region) const { return table_.at(region_record, region).as<RegionFlags>(); }

void RegionStore::add_parent(Offset region, Offset parent) {
    table_.insert(parent_record, bytes_of(std::array{region, parent}), 0);
}

std::vector<std::array<Offset, 2>> RegionStore::parents() const {
    std::vector<std::array<Offset, 2>> pairs;
    for (const auto& record : table_.all(parent_record))
        if (const auto pair = key_of<std::array<Offset, 2>>(record)) pairs.push_back(*pair);
    return pairs;
}

Offset RegionStore::group(const GroupLayout& layout) {
    const auto copy = [&](std::byte* body) { new (body) GroupLayout(layout); };
    return table_.insert(group_record, bytes_of(layout.signature), sizeof layout, copy).offset;
}

Offset RegionStore::key(std::uint64_t signature) { return table_.insert(group_record, bytes_of(signature), 0).offset; }

const GroupLayout& RegionStore::layout(Offset group) const {
    const auto* layout = table_.at(group_record, group).as<GroupLayout>();
    const bool sound = layout != nullptr && std::ranges::is_sorted(layout->first) && layout->size() <= max_events;
    return body_of<GroupLayout>(sound ? table_.at(group_record, group) : SharedTable::Record{});
}

RegionStore::KnownGroup RegionStore::find_group(std::uint64_t signature) const {
    const auto record = table_.find(group_record, bytes_of(signature));
    const auto* layout = record.as<GroupLayout>();
    return layout != nullptr ? KnownGroup{record.offset, layout->substitution} : KnownGroup{};
}

Accumulator& RegionStore::accumulator(const AccumulatorKey& key, std::size_t slots) {
    return body_of<Accumulator>(table_.insert(accumulator_record, bytes_of(key), Accumulator::size_for(slots)));
}

Accumulator* RegionStore::find_accumulator(const AccumulatorKey& key) const {
    return table_.find(accumulator_record, bytes_of(key)).as<Accumulator>();
}

std::vector<RegionStore::Listed> RegionStore::accumulators() const {
    std::vector<Listed> listed;
    for (const auto& record : table_.all(accumulator_record)) {
        const auto key = key_of<AccumulatorKey>(record);
        auto* sums = record.as<Accumulator>();
        if (key && sums != nullptr && key->level < level_count && key->part <= RegionPart::node)
            listed.push_back({*key, sums, (record.body.size() - sizeof(Accumulator)) / sizeof(Accumulator::Slot)});
    }
    return listed;
}

Offset RegionStore::add_lease() {
    return table_.append(lease_record, sizeof(SharedLease), construct<SharedLease>).offset;
}

SharedLease& RegionStore::lease(Offset offset) const { return body_of<SharedLease>(table_.at(lease_record, offset)); }

SharedThread& RegionStore::take_thread(Offset lease) {
    // The record of a thread that died inside a region stays as it is, for whoever reports the run.
    for (SharedThread* shared : threads()) {
        if (shared->depth != 0 || !shared->life.try_lock()) continue;
        if (shared->depth == 0) {
            shared->call.clear();
            shared->lease = lease;
            return *shared;
        }
        shared->life.unlock();
    }
    return body_of<SharedThread>(table_.append(thread_record, sizeof(SharedThread), [&](std::byte* body) {
        auto* shared = new (body) SharedThread{};
        shared->lease = lease;
        shared->life.lock();
    }));
}

std::vector<SharedThread*> RegionStore::threads() const {
    std::vector<SharedThread*> all;
    for (const auto& record : table_.all(thread_record))
        if (auto* shared = record.as<SharedThread>()) all.push_back(shared);
    return all;
}

std::span<SharedThread::Call> RegionStore::calls_of(SharedThread& shared, std::size_t wanted) {
    auto room = table_.at(calls_record, shared.calls);
    if (room.body.size() < wanted * sizeof(SharedThread::Call)) {
        const auto larger = table_.append(calls_record, std::bit_ceil(wanted + 4) * sizeof(SharedThread::Call));
        std::ranges::copy(room.body, larger.body.begin());
        shared.calls = (room = larger).offset;
    }
    return {room.as<SharedThread::Call>(), room.body.size() / sizeof(SharedThread::Call)};
}

RegionStore::Session RegionStore::begin_session() {
    Session session{++run_->sessions, {}};
    const std::uint64_t own = std::uint64_t{session.number} << 32 | static_cast<std::uint32_t>(::getpid());
    bool placed = false;
    for (const auto& record : table_.all(session_record)) {
        auto& word = body_of<SessionWord>(record);
        std::uint64_t seen = word;
        if (is_another_live_process(static_cast<pid_t>(seen)))
            session.others.push_back(static_cast<std::uint32_t>(seen >> 32));
        else if (!placed)
            placed = word.compare_exchange_strong(seen, own);
    }
    if (!placed) table_.append(session_record, sizeof own, [&](std::byte* body) { new (body) SessionWord(own); });
    return session;
}

void RegionStore::end_session(std::uint32_t number) {
    ++run_->closed_sessions;
    for (const auto& record : table_.all(session_record))
        if (auto& word = body_of<SessionWord>(record); word >> 32 == number) word = 0;
}

std::span<std::atomic<std::uint64_t>> RegionStore::occupants(std::size_t cpus) {
    return {table_.insert(single_record, "occupants", cpus * sizeof(std::uint64_t)).as<std::atomic<std::uint64_t>>(),
            cpus};
}

void RegionStore::add_problem(const RegionProblem& problem) noexcept {
    if (problem.kind == RegionProblem::Kind::dropped) run_->has_dropped = 1;
    try {
        if (auto* known = table_.find(problem_record, problem.text).as<ProblemBody>()) {
            if (problem.said) known->said = 1;
            return;
        }
        if (run_->problems++ >= max_problems) return;
        table_.insert(problem_record, problem.text, sizeof(ProblemBody), [&](std::byte* body) {
            new (body) ProblemBody{problem.kind, problem.said};
        });
    } catch (const std::exception&) {
        run_->problems += max_problems;
    }
}

std::vector<RegionProblem> RegionStore::problems() const {
    std::vector<RegionProblem> all;
    for (const auto& record : table_.all(problem_record))
        if (const auto* body = record.as<ProblemBody>(); body != nullptr && all.size() < max_problems)
            all.push_back({std::string(record.key.substr(0, 2 * max_tag_size)), body->kind, body->said != 0});
    if (run_->problems > max_problems)
        all.push_back({"the program met more problems than there is room for; see its standard error",
                       run_->has_dropped != 0 ? RegionProblem::Kind::dropped : RegionProblem::Kind::note});
    return all;
}

void RegionStore::add_rank(int rank) {
    auto& holder = body_of<std::atomic<pid_t>>(table_.insert(rank_record, bytes_of(rank), sizeof(pid_t)));
    if (is_another_live_process(holder.exchange(::getpid()))) run_->has_two_jobs = 1;
}

}  // namespace pmugate::markers
