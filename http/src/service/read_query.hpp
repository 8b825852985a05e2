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
    /// Throws for a parameter that, if ignored, would give the client events it did not ask for.
    /// Other unknown ones pass, since clients add their own to get past caches.
    static ReadQuery parse(const Query& query);

    ReadOptions options; ///< Never with a `wait`.
    Duration timeout{};
    bool gap_is_error = false;
};

/// Counts a filter's regexes among those of all reads under way, for as long as it lives.
class RegexShare {
public:
    /// Throws a `HttpError` if there are too many.
    RegexShare(Quota& regexes, const Filter& filter);

private:
    Quota::Share share_;
};

/// Where a read starts. `name` is what the client calls it.
Position parse_position(std::string_view name, std::string_view text);

/// A time in a query. The `+` of an offset is seldom escaped, and so arrives as a space.
Time parse_query_time(std::string text);

/// The `limit` of a batch or of a list.
std::size_t page_limit(const Query& query);

} // namespace feedlog::http
