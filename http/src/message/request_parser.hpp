#pragma once

#include "wire/request.hpp"

#include <cstddef>
#include <memory>
#include <string_view>

namespace feedlog::http {

/// Reads one request after another from bytes that arrive in pieces of any size.
class RequestParser {
public:
    enum class Stage { idle, head, body, done };

    explicit RequestParser(std::size_t max_body_bytes);
    RequestParser(const RequestParser&) = delete;
    RequestParser& operator=(const RequestParser&) = delete;
    ~RequestParser();

    /// Parses up to the end of one request, and returns how many bytes it consumed. The caller
    /// passes the rest again, followed by new input. After a throw, the parser cannot continue.
    std::size_t put(std::string_view input);

    Stage stage() const noexcept;

    /// As much of the request as was read.
    const Request& request() const noexcept;

    /// Hands over the request, and starts on the next.
    Request take();

private:
    class Message;
    std::size_t max_body_bytes_;
    std::unique_ptr<Message> message_; ///< Absent between requests, so idle clients cost little.
};

} // namespace feedlog::http
