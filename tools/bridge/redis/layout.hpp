#pragma once

// An event as the fields of a stream entry, in the layout of utopia-php/feed.

#include "redis/connection.hpp"

#include <array>
#include <string>
#include <string_view>

namespace feedlog::bridge::redis {

/// The last field is feedlog's addition, and is written only for an event with binary data.
inline constexpr auto field_names =
    std::to_array<std::string_view>({"type", "source", "subject", "datacontenttype", "dataschema",
                                     "time", "data", "extensions", "data_base64"});

/// The value for each of `field_names`.
using Fields = std::array<std::string, field_names.size()>;

Fields fields_of(const Event& event);

/// Adds the event that an entry holds, with the entry's id. With a `wrap_type`, any other entry
/// becomes the data of an event.
void add_event_of(const redisReply& entry, const std::string& wrap_type, Drafts& drafts);

/// Whether the entry has the event's type and data.
bool holds_event(const redisReply& entry, const Event& event);

} // namespace feedlog::bridge::redis
