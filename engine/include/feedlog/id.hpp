#pragma once

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace feedlog {

/// An event's place in its feed, written `<ms>-<seq>`. Ids compare as numbers: `5-9` < `5-10`.
/// The default, `0-0`, lies before every event.
struct Id {
    std::uint64_t ms = 0;  ///< The append time, in milliseconds since 1970.
    std::uint64_t seq = 0; ///< Orders the ids of one millisecond.

    /// Reads two decimal numbers joined by `-`. Throws `invalid_argument` for anything else.
    static Id parse(std::string_view text);
    static std::optional<Id> try_parse(std::string_view text) noexcept;

    friend auto operator<=>(const Id&, const Id&) = default;
};

std::string to_string(Id id);
std::ostream& operator<<(std::ostream& out, Id id);

/// Where a reader stands: it has seen everything up to here.
class Position {
public:
    /// No position yet: a read starts at the oldest event, and what was trimmed is no gap.
    Position() = default;
    Position(Id id) : value_{id} {}

    /// The feed's tip at the moment of a read, so that only later events are read.
    static Position tip();

    /// The reverse of `to_string`. Text that is not an `Id` as feedlog writes it is kept as it is,
    /// since another server's feed may use any text for its ids.
    static Position from_text(std::string_view text);

    bool is_oldest() const noexcept { return std::holds_alternative<std::monostate>(value_); }
    bool is_tip() const noexcept;

    /// The position as an id, if it is one.
    std::optional<Id> id() const noexcept;

    /// The value for `lastEventId`: empty for the oldest, `$` for the tip, else the id.
    friend std::string to_string(const Position& position);
    friend bool operator==(const Position&, const Position&) = default;

private:
    std::variant<std::monostate, Id, std::string> value_;
};

std::ostream& operator<<(std::ostream& out, const Position& position);

} // namespace feedlog
