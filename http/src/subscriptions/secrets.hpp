#pragma once

#include "wire/request.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace feedlog::http {

/// A URL with no user, password, query or fragment.
std::string without_credentials(std::string_view url);

/// What a subscription sends that must never be shown, even if the other side repeats it.
class Secrets {
public:
    /// Any value in a query may be a secret, so all count as one.
    Secrets(std::string_view url, const Pairs& headers);

    /// The message with `***` for each secret. A part of one goes too, since an answer is cut short
    /// and escaped on its way into a message.
    std::string redact(std::string_view message) const;

private:
    void add(std::string_view encoded);

    std::string address_; ///< As messages start with it. It is no secret, whatever it shares.
    std::vector<std::string> secrets_;
};

} // namespace feedlog::http
