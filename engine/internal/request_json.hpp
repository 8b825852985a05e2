#pragma once

// The JSON of requests to the HTTP API and the C API, other than appends and groups. Each reader
// throws `invalid_argument` for an unknown member or a bad value.

#include <feedlog/consumer.hpp>
#include <feedlog/feed.hpp>
#include <feedlog/range.hpp>
#include <feedlog/worker.hpp>

#include <string_view>

namespace feedlog {

TrimOptions parse_trim(std::string_view json);
EraseOptions parse_erase(std::string_view json);
ScheduleOptions parse_schedule_options(std::string_view json);

/// Whether a request to compact asks for that whatever the feed's settings say.
bool parse_by_subject(std::string_view json);

/// Reads `{"position": ID}`, where null is the oldest.
Position parse_cursor_position(std::string_view json);

/// Reads `after` and `limit`.
ListOptions parse_list_options(std::string_view json);

struct RangeRequest {
    Range range;
    bool follow = false;
};
RangeRequest parse_range(std::string_view json);

struct ConsumerRequest {
    ConsumerOptions options;
    bool chunks = false; ///< Whether the cursor is saved for each batch, and not for each event.
};
ConsumerRequest parse_consumer_options(std::string_view json);

WorkerOptions parse_worker_options(std::string_view json);

} // namespace feedlog
