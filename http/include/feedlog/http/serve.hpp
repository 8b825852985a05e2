#pragma once

#include <feedlog/feed.hpp>

#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace feedlog::http {

/// An HTTP response, for another web server to send.
struct FeedResponse {
    int status = 200;
    std::vector<std::pair<std::string, std::string>> headers{};
    std::string body{};
};

/// Handles one `GET` of a feed as `Server` would, for a program that has a web server of its own.
/// `query` is the part of the URL after `?`, still percent-encoded. The call blocks for up to the
/// query's `timeout` and as long as a filter takes to scan, or until `stop` is requested, which
/// gives 503 in the middle of a scan. Failures are returned as responses, not thrown.
FeedResponse serve(const Feed& feed, std::string_view query, const std::stop_token& stop = {});

} // namespace feedlog::http
