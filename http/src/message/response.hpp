#pragma once

#include <feedlog/event.hpp>

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace feedlog::http {

/// Header names and the content type are literals, and no header holds a user's text.
struct Response {
    int status = 200;
    std::string_view content_type = "application/json"; ///< Empty if there is no content.
    std::variant<std::string, Batch> content{};         ///< A batch is sent without a copy.
    std::string cache_control = "no-store";
    std::vector<std::pair<std::string_view, std::string>> headers{};
    std::string cause{}; ///< Of a failure, for the operator.

    std::string_view body() const;

    /// Calls `visit(name, value)` for each header but those that frame the message.
    template <class Visit>
    void for_each_header(Visit visit) const {
        if (!content_type.empty()) {
            visit("Content-Type", content_type);
        }
        visit("Cache-Control", cache_control);
        for (const auto& [name, value] : headers) {
            visit(name, value);
        }
    }
};

std::string_view reason_phrase(int status);

/// The status line and the headers, as they go on the wire.
std::string format_head(const Response& response);

} // namespace feedlog::http
