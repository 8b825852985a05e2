#pragma once

#include "message/problem.hpp"

#include <feedlog/tokens.hpp>

#include <string>
#include <string_view>

namespace feedlog::http {

Digest digest_of(std::string_view secret);

/// Whether the text can travel as a bearer token: it is visible ASCII, and not empty.
bool fits_in_header(std::string_view secret);

/// The bearer token or the Basic password in an `Authorization` header. Throws an `HttpError`,
/// which repeats nothing of the header, if there is neither.
std::string secret_in(std::string_view authorization);

inline HttpError no_token(const std::string& detail) {
    return {401, "no_token", detail};
}

inline HttpError invalid_token(const std::string& detail) {
    return {401, "invalid_token", detail};
}

} // namespace feedlog::http
