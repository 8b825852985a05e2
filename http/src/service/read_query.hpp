#pragma once

#include "service/quota.hpp"
#include "wire/target.hpp"

#include <feedlog/feed.hpp>

#include <cstddef>

namespace feedlog::http {

/// The longest that a request waits for events.
inline constexpr Duration max_timeout{30'000};

/// The parameters of a feed read.
struct ReadQuery {
    /// Throws for a malformed or misspelled parameter. Unrelated ones are ignored, since clients
    /// add their own to bypass caches.
    static ReadQuery parse(const Query& query);

    ReadOptions options; ///< Its `wait` is zero: the long poll waits for `timeout` instead.
    Duration timeout{};
    bool gap_is_error = false;
};

/// Holds a filter's share of the server's regex quota.
class RegexShare {
public:
    /// Throws an `HttpError` if there are too many.
    RegexShare(Quota& regexes, const Filter& filter);

private:
    Quota::Share share_;
};

/// Parses the position at which a read starts. `name` is the parameter's, for the error message.
Position parse_position(std::string_view name, std::string_view text);

/// A time in a query. The `+` of an offset is seldom escaped, and so arrives as a space.
Time parse_query_time(std::string text);

/// The `limit` of a batch or of a list.
std::size_t page_limit(const Query& query);

} // namespace feedlog::http
