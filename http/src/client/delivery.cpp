#include "access/secret.hpp"
#include "client/resource.hpp"
#include "internal/decoding.hpp"
#include "message/signatures.hpp"
#include "wire/request.hpp"

#include <feedlog/http/delivery.hpp>
#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <boost/url/encode.hpp>
#include <boost/url/grammar/lut_chars.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace feedlog::http {
namespace {

constexpr auto own_headers = std::to_array<std::string_view>(
    {"content-type", "content-length", "transfer-encoding", "connection", "expect", "upgrade"});

/// The characters that the CloudEvents HTTP binding allows unescaped in a `ce-` header.
constexpr boost::urls::grammar::lut_chars literal_characters{
    [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '%'; }};

/// Many servers take no more than 8 KiB of headers.
constexpr std::size_t max_attribute_bytes = 7000;

struct Message {
    Pairs headers;
    std::string body;
};

Message structured(const std::string& event) {
    return {{{"Content-Type", "application/cloudevents+json"}}, event};
}

Message batch(std::span<const std::string> events) {
    return {{{"Content-Type", "application/cloudevents-batch+json"}},
            fmt::format("[{}]", fmt::join(events, ","))};
}

Message binary(const std::string& event) {
    EventParts parts = EventParts::of(event);
    // With a CloudEvents content type, the receiver would mistake the data for the event.
    if (media_type(parts.content_type).starts_with("application/cloudevents") ||
        parts.is_ambiguous) {
        return structured(event);
    }
    Message message{{}, std::move(parts.body)};
    std::size_t header_bytes = 0;
    for (const auto& [name, value] : parts.attributes) {
        message.headers.emplace_back("ce-" + name, boost::urls::encode(value, literal_characters));
        header_bytes += name.size() + message.headers.back().second.size();
    }
    if (header_bytes > max_attribute_bytes) {
        return structured(event);
    }
    if (!parts.content_type.empty()) {
        message.headers.emplace_back("Content-Type", std::move(parts.content_type));
    }
    return message;
}

Message compose(ContentMode mode, std::span<const std::string> events) {
    if (mode == ContentMode::batch) {
        return batch(events);
    }
    if (events.size() != 1) {
        throw Error{ErrorCode::invalid_argument, "this mode delivers one event at a time"};
    }
    return mode == ContentMode::binary ? binary(events.front()) : structured(events.front());
}

/// The endpoint need not be a feedlog server, so a body of another shape is not an error.
Unstored unstored_in(const ClientResponse& response, std::size_t events) {
    boost::system::error_code ignored;
    json::value body = json::parse(response.body, ignored);
    json::object* const receipt = body.if_object();
    if (receipt == nullptr || !receipt->contains("ids")) {
        return {};
    }
    const auto count = [&](std::string_view name, std::size_t most) {
        return std::min((*receipt)[name].to_number<std::size_t>(ignored), most);
    };
    const std::size_t skipped = count("skipped", events);
    return {skipped, count("duplicates", events - skipped)};
}

/// It is the same on each attempt, and for an event's dead letter, so that the endpoint can tell a
/// repeat.
std::string webhook_id_of(std::span<const std::string> events) {
    std::string identity;
    for (const Event& event : decode_batch(batch(events).body)) {
        identity += json_string(event.attribute("originid").value_or(to_string(event.position())));
        for (const char* const name : {"source", "type", "subject", "time", "data_base64"}) {
            identity += json_string(event.attribute(name).value_or(""));
        }
        identity += event.data();
    }
    const Digest digest = digest_of(identity);
    return fmt::format("msg_{:02x}", fmt::join(std::span{digest}.first(16), ""));
}

Resource locate(std::string_view url, const DeliveryOptions& options) {
    Resource resource{url, options.remote};
    if (options.feed.empty()) {
        return resource;
    }
    check_name("feed", options.feed);
    return resource / "feeds" / options.feed;
}

} // namespace

HttpReceiver::HttpReceiver(std::string_view url, DeliveryOptions options)
    : options_{std::move(options)},
      resource_{std::make_shared<const Resource>(locate(url, options_))} {
    if (options_.signing_secret) {
        try {
            signing_keys_ = signing_keys(WebhookScheme::standard, *options_.signing_secret);
        } catch (const Error& error) {
            throw Error{error.code(),
                        std::string{"the secret to sign with is of no use: "} + error.what()};
        }
    }
    for (const auto& [name, value] : options_.headers) {
        check_header(name, value);
        const std::string folded = lower_case(name);
        if (folded.starts_with("ce-") || std::ranges::count(own_headers, folded) != 0 ||
            (options_.signing_secret && folded.starts_with("webhook-"))) {
            throw Error{ErrorCode::invalid_argument,
                        "the header " + name + " cannot be given, since it is part of a delivery"};
        }
    }
}

Unstored HttpReceiver::deliver_as(const std::optional<Producer>& producer,
                                  std::span<const std::string> events,
                                  const std::stop_token& stop) const {
    Message message = compose(options_.mode, events);
    message.headers.insert(message.headers.end(), options_.headers.begin(), options_.headers.end());
    if (!signing_keys_.empty()) {
        std::ranges::move(
            standard_signature(webhook_id_of(events), system_time(), message.body, signing_keys_),
            std::back_inserter(message.headers));
    }
    // An import is safe to retry as it is.
    add_producer(message.headers, options_.keep_ids ? std::nullopt : producer);
    const ClientResponse response =
        resource_->send({.method = "POST",
                         .parameters = options_.keep_ids ? Pairs{{"keepIds", "true"}} : Pairs{},
                         .headers = std::move(message.headers),
                         .body = message.body,
                         .stop = stop});
    if (response.is_retryable()) {
        // Retry by status and not by error code, since even a full disk may get space again.
        const Error failure = response.failure();
        throw Error{ErrorCode::unavailable, failure.what(), {}, failure.retry_after()};
    }
    if (!response.ok()) {
        throw Refused{response.failure(), response.status};
    }
    return unstored_in(response, events.size());
}

std::optional<std::uint64_t> HttpReceiver::sequence_of(const Producer& producer,
                                                       const std::stop_token& stop) const {
    const auto state =
        producer_at(*resource_, producer, {.headers = options_.headers, .stop = stop});
    return state ? std::optional{state->sequence} : std::nullopt;
}

Unstored FeedReceiver::deliver_as(const std::optional<Producer>& producer,
                                  std::span<const std::string> events,
                                  const std::stop_token& /*stop*/) const {
    // The feed that they come from may have had a higher limit than the default.
    Drafts drafts{{.keep_ids = keep_ids_, .max_event_bytes = SIZE_MAX}};
    for (const std::string& event : events) {
        drafts.add_json(event);
    }
    const AppendResult result =
        feed_->append(drafts, {.producer = keep_ids_ ? std::nullopt : producer});
    return {result.skipped, result.duplicates};
}

} // namespace feedlog::http
