#include "client/response_parser.hpp"
#include "target.hpp"

namespace feedlog::fuzz {
namespace {

constexpr std::size_t max_response_bytes = 500;

std::optional<http::ClientResponse> receive(const std::vector<std::vector<char>>& pieces) {
    return unless_refused({ErrorCode::bad_response, ErrorCode::unavailable}, [&] {
        http::ResponseParser parser{max_response_bytes, {}};
        for (auto piece = pieces.begin(); piece != pieces.end() && !parser.done(); ++piece) {
            parser.put({piece->data(), piece->size()});
        }
        if (!parser.done()) {
            parser.put({});
        }
        return parser.take();
    });
}

} // namespace

/// The bytes that a server sends before it closes the connection.
void answers(std::string_view input) {
    const auto whole = receive({{input.begin(), input.end()}});
    const auto split = receive(pieces_of(input));
    require(whole.has_value() == split.has_value(), "any split gives the same verdict");
    if (!whole) {
        return;
    }
    require(whole->status == split->status && whole->headers == split->headers &&
                whole->body == split->body,
            "any split gives the same answer");
    require(whole->body.size() <= max_response_bytes, "a body keeps to its limit");
    const Error failure = whole->failure();
    require(printable(failure.what()) == failure.what(), "a message is printable");
    require(failure.retry_after().value_or(std::chrono::milliseconds{}).count() >= 0,
            "no wait is negative");
}

} // namespace feedlog::fuzz
