#include "subscriptions/secrets.hpp"

#include "client/resource.hpp"

#include <boost/url/parse.hpp>

#include <algorithm>
#include <cctype>

namespace feedlog::http {
namespace {

/// A shorter part of a secret tells little, and would match ordinary words.
constexpr std::size_t min_part_bytes = 6;

bool is_word_character(std::string_view text, std::size_t index) {
    return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
}

void mark_parts(std::string_view text, std::string_view secret, std::vector<bool>& hidden) {
    const std::size_t size = std::min(secret.size(), min_part_bytes);
    for (std::size_t start = 0; size > 0 && start + size <= text.size(); ++start) {
        const bool stands_alone = (start == 0 || !is_word_character(text, start - 1)) &&
                                  !is_word_character(text, start + size);
        if ((size == min_part_bytes || stands_alone) &&
            secret.find(text.substr(start, size)) != std::string_view::npos) {
            std::fill_n(hidden.begin() + static_cast<std::ptrdiff_t>(start), size, true);
        }
    }
}

} // namespace

std::string without_credentials(std::string_view url) {
    const auto parts = boost::urls::parse_uri(url);
    if (!parts) {
        return "(a malformed URL)";
    }
    return std::string{parts->scheme()} + "://" + std::string{parts->encoded_host_and_port()} +
           std::string{parts->encoded_path()};
}

Secrets::Secrets(std::string_view url, const Pairs& headers) : address_{without_credentials(url)} {
    for (const auto& [name, value] : headers) {
        secrets_.push_back(value);
        // What follows a scheme such as `Bearer` may be too short to count as a part.
        secrets_.push_back(value.substr(value.rfind(' ') + 1));
    }
    const auto parts = boost::urls::parse_uri(url);
    if (!parts) {
        return;
    }
    if (parts->has_userinfo()) {
        add(parts->encoded_user());
        add(parts->encoded_password());
        secrets_.push_back(basic_credentials(parts->user(), parts->password()));
    }
    for (const auto parameter : parts->encoded_params()) {
        // A value such as the 0 of `debug=0` is no secret, and would blot out parts of ids.
        if (const auto text = parameter.has_value ? parameter.value : parameter.key;
            text.size() > 3) {
            add(text);
        }
    }
}

void Secrets::add(std::string_view encoded) {
    secrets_.emplace_back(encoded);
    secrets_.push_back(boost::urls::pct_string_view{encoded}.decode());
}

std::string Secrets::redact(std::string_view message) const {
    std::string shown = message.starts_with(address_) ? address_ : "";
    message.remove_prefix(shown.size());
    std::vector<bool> hidden(message.size());
    for (const std::string& secret : secrets_) {
        mark_parts(message, secret, hidden);
    }
    for (std::size_t index = 0; index < message.size(); ++index) {
        if (!hidden[index]) {
            shown += message[index];
        } else if (index == 0 || !hidden[index - 1]) {
            shown += "***";
        }
    }
    return shown;
}

} // namespace feedlog::http
