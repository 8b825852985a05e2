#pragma once

#include <feedlog/id.hpp>

#include <optional>
#include <string_view>

namespace feedlog {

/// The id, if it is spelled as a feed writes it. Another server's `2026-01` is not `2026-1`.
inline std::optional<Id> read_feed_id(std::string_view text) {
    const auto id = Id::try_parse(text);
    if (!id) {
        return std::nullopt;
    }
    const auto is_padded = [](std::string_view digits) {
        return digits.size() > 1 && digits[0] == '0';
    };
    const std::size_t dash = text.find('-');
    return is_padded(text.substr(0, dash)) || is_padded(text.substr(dash + 1)) ? std::nullopt : id;
}

} // namespace feedlog
