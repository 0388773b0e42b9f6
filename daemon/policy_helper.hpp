// The daemon's side of pmugate-policy, a program that holds no device. It reads the policy, looks up names and gives
// the socket its file. A look-up may load any NSS module and call any server, which must not happen beside open MSRs.
//
// The helper's standard input is a packet socket to the daemon, and its standard output is the socket for clients. At
// its start it answers with the policy. At the first request it publishes the socket and drops its privileges. Each
// later request makes it load the policy again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/helper_process.hpp"
#include "daemon/policy.hpp"
#include "daemon/privileges.hpp"

namespace pmugate::daemon {

/// The positions in an answer, which is an array of 32-bit words. If `failed` is 1, an error's text follows it.
/// Otherwise the other fields do, then the ids of the yielding users, and then pairs of an id and its classes, first
/// for users and then for groups.
struct AnswerWord {
    enum : std::size_t {
        failed,
        uid,
        gid,
        everyone,
        most_connections,
        most_accesses,
        engine,
        yielding_count,
        user_count,
        first_id
    };
};

struct HelperOptions {
    std::string program;               ///< its path
    std::string socket, config, user;  ///< empty if not given; with no socket it only checks the policy

    std::vector<std::string> command() const;
};

class PolicyHelper {
public:
    /// Starts the helper, which ends when this process does.
    PolicyHelper(const HelperOptions& options, int listener);

    struct Answer {
        std::optional<ServiceUser> user;  ///< whom to become; nothing unless this process is root
        Policy policy;
    };
    /// Asks the helper to publish the socket (the first time) or to reload the policy, and does not wait for the
    /// answer. Returns false if the helper has ended.
    bool request() const;
    /// Waits for the next answer, and throws if that is an error. Its code is EPIPE if the helper has ended.
    Answer receive() const;
    int descriptor() const { return channel_.get(); }

private:
    Descriptor channel_;
};

}  // namespace pmugate::daemon
