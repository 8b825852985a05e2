#pragma once

#include "wire/request.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// A URL with no user, password, query or fragment.
std::string without_credentials(std::string_view url);

/// The credentials that a subscription sends. They are removed from messages, since the other side
/// may echo them in a response.
class Secrets {
public:
    /// Any value in a query may be a secret, so all count as one.
    Secrets(std::string_view url, const Pairs& headers);

    /// The message with `***` for each secret. Parts of secrets are replaced too, since a response
    /// is truncated and escaped before it goes into a message.
    std::string redact(std::string_view message) const;

private:
    void add(std::string_view encoded);

    std::string address_; ///< The URL that starts a message. It is never redacted.
    std::vector<std::string> secrets_;
};

} // namespace feedlog::http
