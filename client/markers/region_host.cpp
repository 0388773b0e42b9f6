#include "client/markers/region_host.hpp"

#include "client/base/log.hpp"

namespace pmugate::markers {

RegionHost::RegionHost(measure::Measurement& measurement, const NodeStore* node)
    : context_{
          {std::shared_ptr<void>(), &measurement}, 0, DomainMap(measurement), std::make_shared<RegionStore>(file_)} {
    RegionStore::Run& run = context_.store->run();
    if (node != nullptr) {
        context_.node_store = node->store();
        node->address().copy(run.node_store.data(), run.node_store.size() - 1);
    }
    measurement.release();
    if (measurement.backend().mode() != backends::Mode::daemon) return;
    // The lease's warnings are dropped here, as the programs print the same ones.
    const ScopedSilence silence;
    context_.lease = context_.store->add_lease();
    lease_.emplace(context_).take(0);
    run.launchers_cpus = hash_of_cpus(measurement.cpus());
    run.launchers_lease = context_.lease;
}

CollectedRegions RegionHost::finish() {
    try {
        // The lock is not taken: the program may have overwritten it, and whatever it left running is too late.
        if (lease_) lease_->review(true);
    } catch (const Error& error) {
        context_.store->add_problem({error.what(), RegionProblem::Kind::dropped});
    }
    context_.measurement->release();
    lease_.reset();
    return collect_regions(context_, std::nullopt);
}

}  // namespace pmugate::markers
