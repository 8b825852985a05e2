#include "message/signatures.hpp"

#include "internal/base64.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

namespace feedlog::http {
namespace {

constexpr std::chrono::seconds signature_tolerance{300};

/// The parts that are not empty, without the white space around them.
std::vector<std::string_view> trimmed_parts(std::string_view text, char separator) {
    constexpr std::string_view space = " \t\r\n";
    std::vector<std::string_view> parts;
    for (const auto range : std::views::split(text, separator)) {
        const std::string_view part{range.begin(), range.end()};
        if (const std::size_t first = part.find_first_not_of(space);
            first != std::string_view::npos) {
            parts.push_back(part.substr(first, part.find_last_not_of(space) + 1 - first));
        }
    }
    return parts;
}

/// The signature as its scheme spells it.
std::string sign(WebhookScheme scheme, std::string_view key, std::string_view text) {
    std::array<unsigned char, 32> mac{};
    if (EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA256", nullptr, key.data(), key.size(),
                  reinterpret_cast<const unsigned char*>(text.data()), text.size(), mac.data(),
                  mac.size(), nullptr) == nullptr) {
        throw Error{ErrorCode::io, "OpenSSL cannot compute an HMAC"};
    }
    return scheme == WebhookScheme::standard
               ? to_base64({reinterpret_cast<const char*>(mac.data()), mac.size()})
               : fmt::format("{:02x}", fmt::join(mac, ""));
}

/// What a request's headers say.
struct SignatureHeaders {
    std::string prefix{};         ///< What is signed before the body.
    std::string_view timestamp{}; ///< In seconds. GitHub has none.
    std::vector<std::string_view> signatures{};
};

/// What follows `label` in each of the header's parts that starts with it.
std::vector<std::string_view> values_in(std::string_view header, char separator,
                                        std::string_view label) {
    std::vector<std::string_view> values;
    for (const std::string_view part : trimmed_parts(header, separator)) {
        if (part.starts_with(label)) {
            values.push_back(part.substr(label.size()));
        }
    }
    return values;
}

/// A header that is repeated counts as missing.
std::string_view sole_header(const Request& request, std::string_view name) {
    return std::ranges::count(request.headers, name, &Request::Header::name) == 1
               ? request.header(name).value()
               : "";
}

SignatureHeaders signature_headers(WebhookScheme scheme, const Request& request) {
    if (scheme == WebhookScheme::github) {
        return {.signatures =
                    values_in(sole_header(request, "x-hub-signature-256"), ',', "sha256=")};
    }
    if (scheme == WebhookScheme::stripe) {
        const std::string_view header = sole_header(request, "stripe-signature");
        const auto times = values_in(header, ',', "t=");
        return times.size() != 1 ? SignatureHeaders{}
                                 : SignatureHeaders{fmt::format("{}.", times[0]), times[0],
                                                    values_in(header, ',', "v1=")};
    }
    const std::string_view id = sole_header(request, "webhook-id");
    const std::string_view time = sole_header(request, "webhook-timestamp");
    return id.empty()
               ? SignatureHeaders{}
               : SignatureHeaders{fmt::format("{}.{}.", id, time), time,
                                  values_in(sole_header(request, "webhook-signature"), ' ', "v1,")};
}

bool is_recent(std::string_view timestamp, Time now) {
    std::int64_t seconds = 0;
    const auto [end, error] = std::from_chars(timestamp.begin(), timestamp.end(), seconds);
    const auto present = std::chrono::floor<std::chrono::seconds>(now).time_since_epoch();
    return error == std::errc{} && end == timestamp.end() &&
           seconds >= (present - signature_tolerance).count() &&
           seconds <= (present + signature_tolerance).count();
}

} // namespace

std::vector<std::string> signing_keys(WebhookScheme scheme, std::string_view secrets) {
    constexpr std::string_view prefix = "whsec_";
    std::vector<std::string> keys;
    for (const std::string_view secret : trimmed_parts(secrets, ',')) {
        // Stripe's secrets have the same prefix, and are used as they are.
        keys.push_back(
            scheme == WebhookScheme::standard
                ? from_base64(secret.substr(secret.starts_with(prefix) ? prefix.size() : 0))
                      .value_or("")
                : std::string{secret});
        if (keys.back().empty()) {
            throw Error{ErrorCode::invalid_argument,
                        "a secret of Standard Webhooks is whsec_ and base64"};
        }
    }
    if (keys.empty()) {
        throw Error{ErrorCode::invalid_argument, "it is not set, or is empty"};
    }
    return keys;
}

Signed check_signature(WebhookScheme scheme, const Request& request,
                       const std::vector<std::string>& keys, Time now) {
    const auto [prefix, timestamp, signatures] = signature_headers(scheme, request);
    if (signatures.empty()) {
        return Signed::wrongly;
    }
    const std::string text = prefix + request.body;
    bool matches = false;
    for (const std::string& key : keys) {
        const std::string right = sign(scheme, key, text);
        for (const std::string_view given : signatures) {
            matches |= given.size() == right.size() &&
                       CRYPTO_memcmp(given.data(), right.data(), right.size()) == 0;
        }
    }
    if (!matches) {
        return Signed::wrongly;
    }
    return scheme == WebhookScheme::github || is_recent(timestamp, now) ? Signed::rightly
                                                                        : Signed::too_long_ago;
}

Pairs standard_signature(std::string_view id, Time now, std::string_view body,
                         const std::vector<std::string>& keys) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count();
    const std::string text = fmt::format("{}.{}.{}", id, seconds, body);
    std::string signatures;
    for (const std::string& key : keys) {
        signatures +=
            (signatures.empty() ? "v1," : " v1,") + sign(WebhookScheme::standard, key, text);
    }
    return {{"webhook-id", std::string{id}},
            {"webhook-timestamp", std::to_string(seconds)},
            {"webhook-signature", signatures}};
}

} // namespace feedlog::http
