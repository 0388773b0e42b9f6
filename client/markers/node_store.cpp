#include "client/markers/node_store.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "client/base/write_file.hpp"
#include "common/base/text.hpp"

namespace pmugate::markers {
namespace {

// Locks on the list's bytes, which the kernel drops when a launcher dies.
constexpr off_t editing = 0;     ///< held alone, to read or change the list
constexpr off_t membership = 1;  ///< shared by all launchers that are listed

bool lock(const Descriptor& list, off_t byte, short type) {
    flock range{.l_type = type, .l_start = byte, .l_len = 1};
    return TEMP_FAILURE_RETRY(::fcntl(list.get(), F_OFD_SETLKW, &range)) == 0;
}

bool has_other_members(const Descriptor& list) {
    flock range{.l_type = F_WRLCK, .l_start = membership, .l_len = 1};
    return ::fcntl(list.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

/// Opens the list of launchers, and locks it for editing. Returns nothing if it is not this user's private file.
Descriptor open_list(const std::string& path) {
    for (;;) {
        Descriptor list(::open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
        struct stat status {};
        if (::fstat(list.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != ::geteuid() ||
            (status.st_mode & 077) != 0 || !lock(list, editing, F_WRLCK))
            return {};
        // The last member may have removed it meanwhile.
        if (::fstat(list.get(), &status) != 0 || status.st_nlink != 0) return list;
    }
}

}  // namespace

NodeStore::NodeStore(std::string path, Descriptor list, Descriptor memory)
    : path_(std::move(path)),
      list_(std::move(list)),
      memory_(std::move(memory)),
      store_(std::make_shared<RegionStore>(memory_)) {}

std::unique_ptr<NodeStore> NodeStore::join(const std::string& job, int rank) {
    auto path = fmt::format("/dev/shm/pmugate-{}-{:016x}", ::geteuid(), std::hash<std::string>{}(job));
    Descriptor list = open_list(path), memory;
    if (!list) return nullptr;
    try {
        if (has_other_members(list)) {
            const std::string addresses = read_file(list, path, 1 << 24);
            for (const auto address : split(addresses, '\n'))
                if (!memory) memory = SharedTable::open_file(std::string(address).c_str());
            // The other launchers are out of reach, as in containers with process numbers of their own.
            if (!memory) return nullptr;
        } else {
            if (::ftruncate(list.get(), 0) != 0) return nullptr;
            memory = SharedTable::create_file();
        }
        write_all(list.get(), RegionStore::address_of(memory) + "\n", path);
    } catch (const Error&) {
        return nullptr;
    }
    lock(list, membership, F_RDLCK);
    lock(list, editing, F_UNLCK);
    std::unique_ptr<NodeStore> joined(new NodeStore(std::move(path), std::move(list), std::move(memory)));
    joined->store_->add_rank(rank);
    return joined;
}

NodeStore::~NodeStore() {
    // The list is closed before the store's descriptor, so that whoever finds this launcher still a member can open it.
    if (lock(list_, editing, F_WRLCK) && !has_other_members(list_)) ::unlink(path_.c_str());
    list_ = {};
}

}  // namespace pmugate::markers
