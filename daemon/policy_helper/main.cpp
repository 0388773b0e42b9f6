// pmugate-policy SOCKET CONFIG USER OWNERSHIP, which only pmugated starts; see daemon/policy_helper.hpp.
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>
#include <vector>

#include "common/base/descriptor_table.hpp"
#include "common/base/error.hpp"
#include "daemon/listener.hpp"
#include "daemon/log.hpp"
#include "daemon/policy_helper.hpp"
#include "daemon/policy_helper/policy_file.hpp"
#include "daemon/policy_helper/socket_file.hpp"

namespace pmugate::daemon {
namespace {

using AnswerWords = std::vector<std::uint32_t>;

struct HelperArguments {
    std::string socket;
    std::optional<std::string> config;
    std::string user;
    Ownership ownership;
};

/// Finds the user to change to, or nothing unless the process is root. Throws if that is root or out of reach.
std::optional<ServiceUser> choose_service_user(const HelperArguments& given) {
    const bool root = ::geteuid() == 0, named = !given.user.empty();
    if (!root && !named) return std::nullopt;
    const passwd* user = ::getpwnam(named ? given.user.c_str() : "pmugate");
    if (!user && !named) {
        if (!given.socket.empty())
            log_service("there is no user pmugate, so running as nobody; systemd-sysusers creates it");
        user = ::getpwnam("nobody");
    }
    if (!user) throw Error(ENOENT, "there is no user '{}'; name another with --user", named ? given.user : "nobody");
    if (user->pw_uid == 0) throw Error(EPERM, "refusing to serve as root; name an unprivileged user with --user");
    if (root) return ServiceUser{user->pw_uid, user->pw_gid};
    if (user->pw_uid != ::geteuid()) throw Error(EPERM, "only root can change to the user '{}'", user->pw_name);
    return std::nullopt;
}

/// Loads the policy, and logs it if that takes long. The daemon serves on meanwhile, so nothing else would show it.
Policy load_watched(const HelperArguments& given) {
    struct Alarm {
        Alarm() { ::alarm(10); }
        ~Alarm() { ::alarm(0); }
    };
    std::signal(SIGALRM, [](int) {
        constexpr char line[] = "pmugated: reading the policy takes over 10 s; is the name service down?\n";
        [[maybe_unused]] const auto written = ::write(STDERR_FILENO, line, sizeof line - 1);
    });
    const Alarm alarm;
    try {
        return load_policy(given.config, given.ownership);
    } catch (const Error& error) {
        if (error.code() != EACCES) throw;
        throw Error(EACCES, "{}; the service runs as uid {}, which must be able to read it", error.what(), ::geteuid());
    }
}

/// Reads the policy as a reload would: root reads it as the service's user.
void check_policy(const HelperArguments& given) {
    const auto service_user = choose_service_user(given);
    load_watched(given);
    if (!service_user) return;
    drop_privileges(service_user);
    // Read it again as the service's user, unless it is in a private folder: the service will not read a draft there.
    const auto folder = std::filesystem::absolute(given.config.value_or("/")).parent_path();
    if (::access(folder.c_str(), X_OK) == 0)
        load_watched(given);
    else
        log_service(fmt::format("the policy is valid, but uid {} cannot reload it from {}", service_user->uid,
                                folder.string()));
}

AnswerWords pack(const std::optional<ServiceUser>& service_user, const Policy& policy) {
    AnswerWords words(AnswerWord::first_id);
    words[AnswerWord::uid] = service_user.value_or(ServiceUser{}).uid;
    words[AnswerWord::gid] = service_user.value_or(ServiceUser{}).gid;
    words[AnswerWord::everyone] = policy.everyone;
    words[AnswerWord::most_connections] = policy.limits.connections_per_user;
    words[AnswerWord::most_accesses] = policy.limits.remote_accesses_per_second;
    words[AnswerWord::user_count] = static_cast<std::uint32_t>(policy.users.size());
    words[AnswerWord::engine] = static_cast<std::uint32_t>(policy.engine);
    words[AnswerWord::yielding_count] = static_cast<std::uint32_t>(policy.yielding.size());
    words.insert(words.end(), policy.yielding.begin(), policy.yielding.end());
    for (const auto* grants : {&policy.users, &policy.groups})
        for (const auto& [id, classes] : *grants) words.insert(words.end(), {id, classes});
    return words;
}

/// Sends the result of `job`, or its error. Returns whether it succeeded.
template <typename Job>
bool answer_with(Job job) {
    AnswerWords words;
    try {
        words = job();
    } catch (const std::exception& failure) {
        const auto text = std::string_view(failure.what()).substr(0, 2000);
        words.resize(2 + text.size() / sizeof words[0]);
        words[AnswerWord::failed] = 1;
        std::memcpy(&words[AnswerWord::failed + 1], text.data(), text.size());
    }
    ::send(STDIN_FILENO, words.data(), words.size() * sizeof words[0], MSG_NOSIGNAL);
    return words[AnswerWord::failed] == 0;
}

/// Waits for the daemon's next request. Returns false once the daemon is gone.
bool await_request() {
    char request = 0;
    return TEMP_FAILURE_RETRY(::recv(STDIN_FILENO, &request, sizeof request, 0)) > 0;
}

/// Takes the listening socket, passed as standard output, and points that at standard error. Closes other descriptors.
Descriptor take_socket() {
    close_descriptors(STDERR_FILENO + 1);
    Descriptor socket(STDOUT_FILENO);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
    return socket;
}

void serve_daemon(const HelperArguments& given) {
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
    Descriptor socket = take_socket();
    std::optional<ServiceUser> service_user;
    const auto load = [&] { return pack(service_user, load_watched(given)); };
    const auto start = [&] {
        if (has_socket_from_systemd(::getppid())) check_socket_from_systemd(std::exchange(socket, {}).get());
        service_user = choose_service_user(given);
        AnswerWords answer = load();
        if (socket) remove_dead_socket(given.socket);
        return answer;
    };
    const auto confine = [&] {
        if (socket) publish_socket(std::move(socket), given.socket);
        drop_privileges(service_user);
        return pack(service_user, {});
    };
    if (!answer_with(start) || !await_request() || !answer_with(confine)) return;
    while (await_request()) answer_with(load);
}

}  // namespace
}  // namespace pmugate::daemon

int main(int argc, char** argv) {
    using namespace pmugate;
    using namespace pmugate::daemon;
    try {
        // Forbid tracing first. Until now only the capabilities, which are dropped next, have kept tracers away.
        ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        if (::geteuid() != 0) drop_privileges(std::nullopt);
        if (argc != 5)
            throw Error(EINVAL, "only pmugated starts pmugate-policy; to check a policy, run pmugated --check");
        const HelperArguments given{argv[1], *argv[2] != 0 ? std::optional<std::string>(argv[2]) : std::nullopt,
                                    argv[3], *argv[4] != 0 ? Ownership::root : Ownership::any};
        if (given.socket.empty())
            check_policy(given);
        else
            serve_daemon(given);
        return 0;
    } catch (const std::exception& failure) {
        log_service(failure.what());
        return 1;
    }
}
