// The words for the reason codes of common/model/refusals.hpp, and for those by which an engine says why a total is
// missing.
#pragma once

#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/model/missing_reason.hpp"
#include "common/model/node.hpp"
#include "maps/description.hpp"

namespace pmugate::backends {

/// Names the cause of a refusal and, where there is one, the fix.
std::string refusal_text(std::uint16_t reason, const RefusalNumbers& numbers, std::string_view subject = {});

/// Returns the same error with its reason code put into words. One that is in words already stays as it is.
Error in_words(const Error& error);

/// Makes a call into code that refuses by reason code, and puts what it throws into words.
template <typename Call>
auto with_refusals_in_words(Call call) {
    try {
        return call();
    } catch (const Error& refusal) {
        throw in_words(refusal);
    }
}

/// Lists classes as the policy spells them: "core, uncore".
std::string class_names(Classes classes);

/// What to tell a user who lacks one of these classes.
std::string class_refusal(Classes lacking);

/// Names the cause of a missing total and, where there is one, the fix.
std::string missing_text(const MissingCause& cause, const Node& node);

/// Fills in each `MissingReason::reason`.
std::vector<MissingReason> with_text(std::vector<MissingReason> reasons, const Node& node);

/// Why a register cannot be read or written, given the errno value.
std::string device_text(int code);

std::string held_in_direct_mode_text(std::string_view counter);

}  // namespace pmugate::backends
