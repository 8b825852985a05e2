#pragma once

#include "message/target.hpp"

#include <feedlog/feed.hpp>

#include <cstddef>

namespace feedlog::http {

/// The parameters of a feed read.
struct ReadQuery {
    /// Throws for a parameter that, if ignored, would give the client events it did not ask for.
    /// Other unknown ones pass, since clients add their own to get past caches.
    static ReadQuery parse(const Query& query);

    ReadOptions options; ///< Never with a `wait`.
    Duration timeout{};
    bool gap_is_error = false;
};

/// The `limit` of a batch or of a list.
std::size_t page_limit(const Query& query);

} // namespace feedlog::http
