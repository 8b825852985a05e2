#include "routes/event_body.hpp"

#include "message/problem.hpp"
#include "wire/binary_mode.hpp"

#include <feedlog/text.hpp>

namespace feedlog::http {
namespace {

/// Validating this much takes under a millisecond, which other connections can wait for.
constexpr std::size_t max_inline_bytes = std::size_t{256} << 10;

bool is_structured(const Request& request) {
    const std::string media = media_type(request.header("content-type").value_or(""));
    if (!media.starts_with("application/cloudevents")) {
        return false;
    }
    if (const std::size_t plus = media.find('+');
        plus != std::string::npos && media.substr(plus) != "+json") {
        throw HttpError{415, "unsupported_media_type",
                        quote(media) + " is not supported; use application/cloudevents+json"};
    }
    return true;
}

} // namespace

Drafts read_drafts(const Call& call) {
    const Request& request = call.request;
    const DraftOptions options{.keep_ids = call.query.flag("keepIds"),
                               .max_event_bytes = call.service.options.max_event_bytes};
    const bool structured = is_structured(request);
    const bool binary =
        !structured && (request.header("ce-type") || request.header("ce-specversion"));
    const auto type = call.query.get("type");
    const auto subject = call.query.get("subject");

    if (type && (structured || binary)) {
        throw bad_request("the type parameter is for plain data, but this request is a CloudEvent");
    }
    if (subject && !type) {
        throw bad_request("the subject parameter needs the type parameter");
    }
    if (subject && request.header("ce-subject")) {
        throw bad_request("give the subject parameter or the ce-subject header, not both");
    }
    if (binary) {
        return draft_with_body(attributes_from_headers(request), request, options);
    }
    if (type) {
        NewEvent event = attributes_from_headers(request);
        event.type = *type;
        if (subject) {
            event.subject = *subject;
        }
        return draft_with_body(std::move(event), request, options);
    }
    if (request.body.empty()) {
        throw Error{ErrorCode::invalid_event,
                    R"(the body is empty; send an event such as {"type":"greeting"})"};
    }
    return Drafts::parse(request.body, options);
}

Pool pool_for_body(const Call& call) {
    return call.request.body.size() > max_inline_bytes ? Pool::compute : Pool::socket;
}

} // namespace feedlog::http
