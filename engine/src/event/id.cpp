#include "event/feed_id.hpp"

#include <feedlog/error.hpp>
#include <feedlog/id.hpp>
#include <feedlog/text.hpp>

#include <fmt/compile.h>

#include <charconv>
#include <ostream>

namespace feedlog {

std::optional<Id> Id::try_parse(std::string_view text) noexcept {
    Id id;
    const char* const end = text.data() + text.size();
    const auto ms = std::from_chars(text.data(), text.data() + text.size(), id.ms);
    if (ms.ec != std::errc{} || ms.ptr == end || *ms.ptr != '-') {
        return std::nullopt;
    }
    const auto seq = std::from_chars(ms.ptr + 1, end, id.seq);
    if (seq.ec != std::errc{} || seq.ptr != end) {
        return std::nullopt;
    }
    return id;
}

Id Id::parse(std::string_view text) {
    if (const auto id = try_parse(text)) {
        return *id;
    }
    throw Error{ErrorCode::invalid_argument,
                quote(text) + " is not an id: write two 64-bit numbers, as in 1766656800123-0"};
}

std::string to_string(Id id) {
    return fmt::format(FMT_COMPILE("{}-{}"), id.ms, id.seq);
}

std::ostream& operator<<(std::ostream& out, Id id) {
    return out << to_string(id);
}

Position Position::tip() {
    return from_text("$");
}

Position Position::from_text(std::string_view text) {
    Position position;
    // Only the canonical spelling becomes an `Id`. Another server's `2026-01` must be sent back
    // with its zero.
    if (const auto id = read_feed_id(text)) {
        position.value_ = *id;
    } else if (!text.empty()) {
        position.value_ = std::string{text};
    }
    return position;
}

bool Position::is_tip() const noexcept {
    const auto* text = std::get_if<std::string>(&value_);
    return text != nullptr && *text == "$";
}

std::optional<Id> Position::id() const noexcept {
    const auto* id = std::get_if<Id>(&value_);
    return id ? std::optional{*id} : std::nullopt;
}

std::string to_string(const Position& position) {
    if (const auto id = position.id()) {
        return to_string(*id);
    }
    return position.is_oldest() ? "" : std::get<std::string>(position.value_);
}

std::ostream& operator<<(std::ostream& out, const Position& position) {
    return out << to_string(position);
}

} // namespace feedlog
