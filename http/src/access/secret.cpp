#include "access/secret.hpp"

#include "internal/base64.hpp"
#include "message/json.hpp"
#include "wire/request.hpp"

#include <feedlog/http/tokens.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>

namespace feedlog::http {
namespace {

/// Empty if the text is not base64 or holds no password.
std::string password_in(std::string_view base64) {
    const std::string pair = from_base64(base64).value_or("");
    const std::size_t colon = pair.find(':');
    return colon == std::string::npos ? "" : pair.substr(colon + 1);
}

/// The prefix lets a person, or a scanner for leaked secrets, tell what this is.
std::string new_secret() {
    std::array<unsigned char, 32> bytes{};
    if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
        throw Error{ErrorCode::io, "the system gave no random bytes for a token"};
    }
    return fmt::format("feedlog_{:02x}", fmt::join(bytes, ""));
}

} // namespace

Digest digest_of(std::string_view secret) {
    // Looking the algorithm up takes longer than running it.
    static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
    Digest digest{};
    if (EVP_Digest(secret.data(), secret.size(), digest.data(), nullptr, sha256, nullptr) != 1) {
        throw Error{ErrorCode::io, "OpenSSL cannot compute a SHA-256"};
    }
    return digest;
}

bool fits_in_header(std::string_view secret) {
    return !secret.empty() &&
           std::ranges::all_of(secret, [](char c) { return c > ' ' && c <= '~'; });
}

std::string secret_in(std::string_view authorization) {
    const std::string scheme = lower_case(authorization.substr(0, authorization.find(' ')));
    const std::string_view rest = authorization.substr(
        std::min(authorization.find_first_not_of(' ', scheme.size()), authorization.size()));
    std::string secret = scheme == "basic" ? password_in(rest) : std::string{rest};
    if ((scheme != "bearer" && scheme != "basic") || !fits_in_header(secret)) {
        throw invalid_token(
            "Authorization must be Bearer and a token, or Basic with a token as the password");
    }
    return secret;
}

std::string to_json(const IssuedToken& issued) {
    return json::serialize(json::object{{"id", issued.id}, {"token", issued.secret}});
}

IssuedToken issue_token(const Log& log, const Token& token) {
    if (token.expires_at && *token.expires_at <= log.now()) {
        throw Error{ErrorCode::invalid_argument, "a new token's expiry must be in the future"};
    }
    std::string secret = new_secret();
    std::string id = log.tokens().add(digest_of(secret), token).id;
    return {.id = std::move(id), .secret = std::move(secret)};
}

} // namespace feedlog::http
