// Failures travel as `Error` inside the product. The C APIs and the daemon's sessions turn them into values.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace pmugate::inline base {

enum class ErrorKind : std::uint8_t {
    refused,    ///< The request was understood, but is denied, invalid or has to wait. The caller may go on.
    malformed,  ///< A message breaks the protocol. Its sender loses the connection.
    fault,      ///< A device, a file or the system failed.
};

/// One reason to refuse a request. The daemon sends its code and a few numbers, and the client words them, which keeps
/// advice to users out of the trusted code. common/model/refusals.hpp lists all reasons.
struct RefusalReason {
    std::uint16_t code;
    int errno_value;
    /// The form for the daemon's log: a name, and a field for each number, as in "outside_cpuset cpu={}".
    std::string_view log_format;
};

using RefusalNumbers = std::array<std::uint64_t, 4>;

class Error : public std::runtime_error {
public:
    /// An error in words, which name the cause and, where there is one, the fix. Its kind follows from `code`.
    template <typename... Args>
    Error(int code, fmt::format_string<Args...> text, Args&&... args)
        : Error(kind_of(code), code, fmt::format(text, std::forward<Args>(args)...)) {}

    Error(ErrorKind kind, int code, const std::string& text) : std::runtime_error(text), kind_(kind), code_(code) {}

    /// Makes a refusal by reason code. `what()` is the reason's `log_format`, with the numbers filled in.
    template <typename... Numbers>
    explicit Error(const RefusalReason& reason, Numbers... numbers)
        : Error(reason, RefusalNumbers{static_cast<std::uint64_t>(numbers)...}) {}
    /// The same with a `subject`, such as the name of a unit, which is appended to `what()`.
    Error(const RefusalReason& reason, const RefusalNumbers& numbers, std::string_view subject = {});

    ErrorKind kind() const noexcept { return kind_; }
    /// A positive errno value.
    int code() const noexcept { return code_; }
    /// The code of its `RefusalReason`, or 0 for an error in words.
    std::uint16_t reason() const noexcept { return reason_; }
    const RefusalNumbers& numbers() const noexcept { return numbers_; }
    /// The `subject` of a refusal by code, or the whole text of an error in words.
    const char* subject() const noexcept { return what() + subject_at_; }

private:
    static ErrorKind kind_of(int code) noexcept;

    ErrorKind kind_;
    int code_;
    std::uint16_t reason_ = 0;
    RefusalNumbers numbers_{};
    std::size_t subject_at_ = 0;
};

std::string errno_text(int code);

/// Throws the fault "`what`: <errno's text>".
[[noreturn]] void throw_errno(std::string_view what);

}  // namespace pmugate::inline base
