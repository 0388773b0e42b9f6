#include <sys/stat.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <cerrno>

#include "common/base/error.hpp"
#include "common/base/token_bucket.hpp"
#include "tests/unit/staged_files.hpp"

using namespace pmugate;
using namespace std::chrono_literals;

TEST_CASE("a refusal by reason code carries its numbers, and shows them as fields") {
    constexpr RefusalReason reason{7, EPERM, "bad_bit cpu={} register={:#x}"};
    const Error error(reason, 3, 0x186U);
    CHECK(error.kind() == ErrorKind::refused);
    CHECK(error.code() == EPERM);
    CHECK(error.reason() == 7);
    CHECK(error.numbers() == RefusalNumbers{3, 0x186, 0, 0});
    CHECK(error.what() == std::string("bad_bit cpu=3 register=0x186"));
}

TEST_CASE("a failed system call is a fault, whatever its errno value") {
    CHECK(Error(EACCES, "denied").kind() == ErrorKind::refused);
    CHECK(Error(EIO, "broken").kind() == ErrorKind::fault);
    errno = EACCES;
    CHECK_THROWS_MATCHES(throw_errno("open"), Error, Catch::Predicate<Error>([](const Error& error) {
                             return error.kind() == ErrorKind::fault && error.code() == EACCES;
                         }));
}

TEST_CASE("a token bucket allows a burst, then its rate, and makes a large request wait afterwards") {
    const TokenBucket::Clock::time_point start(1h);
    TokenBucket bucket;
    const auto drain = [&](auto later) {
        int taken = 0;
        while (taken < 1000 && bucket.take(1, 5, 50, start + later)) ++taken;
        return taken;
    };
    CHECK(drain(0s) == 50);
    CHECK(drain(2s) == 10);
    CHECK(bucket.take(100, 5, 50, start + 60s));
    CHECK(drain(70s) == 0);
    CHECK(drain(71s) == 5);
}

TEST_CASE("a file that is replaced keeps its group and permissions, whatever the umask") {
    const StagedFiles files;
    const auto wanted = std::filesystem::perms(GENERATE(0664U, 0600U));
    files.put("/result", "old");
    std::filesystem::permissions(files.root + "/result", wanted);
    const gid_t group = ::geteuid() == 0 ? 4242 : ::getegid();
    REQUIRE(::chown((files.root + "/result").c_str(), ::geteuid(), group) == 0);
    const mode_t before = ::umask(022);
    files.put("/result", "new");
    ::umask(before);
    CHECK(std::filesystem::status(files.root + "/result").permissions() == wanted);
    struct stat replaced {};
    REQUIRE(::stat((files.root + "/result").c_str(), &replaced) == 0);
    CHECK(replaced.st_gid == group);
}
