#pragma once

// This folder turns bytes into requests, and responses and errors into bytes. It uses no sockets
// and no locks: each object belongs to one thread at a time.

#include <feedlog/event.hpp>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace feedlog::http {

/// A body too large to hold in memory. It is sent a part at a time.
class Download {
public:
    virtual ~Download() = default;

    virtual std::uint64_t size() const = 0;

    /// The current part, which is empty before the first `advance`.
    virtual std::string_view part() const = 0;

    /// Moves to the next part, or returns false at the end. It may throw.
    virtual bool advance() = 0;
};

/// Header names and the content type must be string literals. Header values are not escaped, so
/// none may hold text from a user.
struct Response {
    int status = 200;
    std::string_view content_type = "application/json"; ///< Empty if there is no content.
    std::variant<std::string, Batch, std::shared_ptr<Download>>
        content{}; ///< A batch is sent without a copy.
    std::string cache_control = "no-store";
    std::vector<std::pair<std::string_view, std::string>> headers{};
    std::string cause{}; ///< A failure's cause, for the operator's log.
    std::string problem_code{};

    /// For a download, this is the current part.
    std::string_view body() const;

    /// Null unless the content is a download.
    Download* download() const;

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

/// How a client knows where the body ends.
enum class Framing { length, close };

/// The status line and the headers, as they go on the wire.
std::string format_head(const Response& response, Framing framing = Framing::length);

} // namespace feedlog::http
