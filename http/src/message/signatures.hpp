#pragma once

// The signatures of webhooks. Each scheme has an HMAC-SHA256 of the body as it was sent, behind a
// prefix of its own. These functions hold no state.

#include "wire/request.hpp"

#include <feedlog/settings.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// The keys in the value of a variable, which has secrets with commas between them. Throws
/// `invalid_argument`, with nothing of the value, if there is none or one is malformed.
std::vector<std::string> signing_keys(WebhookScheme scheme, std::string_view secrets);

enum class Signed {
    wrongly,      ///< Or not at all.
    too_long_ago, ///< Rightly, but with a timestamp that is over five minutes from now.
    rightly,
};

/// The time that it takes tells nothing of the right signature.
Signed check_signature(WebhookScheme scheme, const Request& request,
                       const std::vector<std::string>& keys, Time now);

/// The headers of Standard Webhooks, with a signature for each key.
Pairs standard_signature(std::string_view id, Time now, std::string_view body,
                         const std::vector<std::string>& keys);

} // namespace feedlog::http
