#pragma once

// Taking apart the JSON of events, for clients and bridges.

#include <feedlog/event.hpp>

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedlog {

/// Reads the JSON array that an HTTP Feeds server answers with. Each event becomes one line, with
/// every value spelled as it was. Attributes are made valid where that loses nothing: names are
/// folded to lower case, `trace_id` becomes `traceid`, and a number that is no 32-bit integer
/// becomes a string. Those that are absent, or repeated with the same value, are dropped. Any other
/// stays as it is, so the event is not valid to append.
///
/// The position is the last event's. An entry with no id cuts the batch before it. Throws
/// `bad_response` if that entry is the first, or if the text is not a JSON array.
Batch decode_batch(std::string_view json);

/// The attribute that lists the subscriptions that have copied an event, so that a loop shows.
inline constexpr std::string_view via_attribute = "feedlogvia";

/// A member of a JSON object, as it is spelled there.
struct JsonMember {
    std::string_view name; ///< Without its quotes.
    std::string_view value;

    /// A string with its escapes undone, and any other value as it is spelled.
    std::string text() const;
};

/// The members of an event, or of any other JSON object, in order. They are views of `json`.
/// Throws `invalid_event` if it is anything but one object.
std::vector<JsonMember> members_of(std::string_view json);

/// The object `json` with `members` at its end, in place of any that had their names. A member with
/// an empty value is only removed.
std::string with_members(std::string_view json, std::initializer_list<JsonMember> members);

/// An event taken apart, as the binary mode of a protocol carries it.
struct EventParts {
    /// `event_json` is one event, such as `Event::json()`.
    static EventParts of(std::string_view event_json);

    /// Names and values as text, less `datacontenttype`.
    std::vector<std::pair<std::string, std::string>> attributes{};

    /// The event's `datacontenttype`, or what its data implies. Empty if it has neither.
    std::string content_type{};

    /// JSON text under a JSON content type, and otherwise the text or the bytes themselves.
    std::string body{};

    /// Whether a receiver would read the parts as another event: the data is empty, or is bytes
    /// under a JSON content type, or an attribute has a name or a value that no header can carry.
    bool is_ambiguous = false;
};

} // namespace feedlog
