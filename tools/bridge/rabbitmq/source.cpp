// Empties a queue as its only consumer, and acknowledges each batch once it has committed. What was
// not acknowledged comes again, and is left out if it has the message id and the content of a
// message that was stored.

#include "console/output.hpp"
#include "formats/broker_message.hpp"
#include "rabbitmq/connection.hpp"
#include "rabbitmq/recent_messages.hpp"

#include <feedlog/text.hpp>
#include <feedlog/units.hpp>

#include <fmt/format.h>

#include <span>

namespace feedlog::bridge::rabbitmq {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t full_prefetch = 500;
constexpr std::size_t batch_bytes = std::size_t{2} << 20;
constexpr std::string_view consumer_tag = "feedlog-bridge";

struct Delivery {
    Delivery() = default;
    Delivery(const Delivery&) = delete;
    Delivery& operator=(const Delivery&) = delete;
    ~Delivery() { amqp_destroy_message(&message); }

    /// A property that is text, or empty text if the message has none.
    std::string_view property(amqp_flags_t flag,
                              amqp_bytes_t amqp_basic_properties_t::* value) const {
        return (message.properties._flags & flag) != 0 ? text_of(message.properties.*value) : "";
    }

    std::span<const amqp_table_entry_t> headers() const {
        const amqp_table_t& table = (message.properties._flags & AMQP_BASIC_HEADERS_FLAG) != 0
                                        ? message.properties.headers
                                        : amqp_empty_table;
        return {table.entries, static_cast<std::size_t>(table.num_entries)};
    }

    std::uint64_t tag = 0;
    bool is_redelivery = false;
    std::string routing_key;
    amqp_message_t message{};
};

/// Nothing for a value that no attribute can have, such as a table.
std::optional<std::string> text_in(const amqp_field_value_t& field) {
    const auto& value = field.value;
    switch (field.kind) {
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
        return std::string{text_of(value.bytes)};
    case AMQP_FIELD_KIND_BOOLEAN:
        return value.boolean != 0 ? "true" : "false";
    case AMQP_FIELD_KIND_I8:
        return std::to_string(value.i8);
    case AMQP_FIELD_KIND_U8:
        return std::to_string(value.u8);
    case AMQP_FIELD_KIND_I16:
        return std::to_string(value.i16);
    case AMQP_FIELD_KIND_U16:
        return std::to_string(value.u16);
    case AMQP_FIELD_KIND_I32:
        return std::to_string(value.i32);
    case AMQP_FIELD_KIND_U32:
        return std::to_string(value.u32);
    case AMQP_FIELD_KIND_I64:
        return std::to_string(value.i64);
    case AMQP_FIELD_KIND_TIMESTAMP:
        // It counts seconds, and RFC 3339 ends with the year 9999.
        if (value.u64 < 253'402'300'800) {
            return format_time(Time{std::chrono::seconds{value.u64}});
        }
        return std::nullopt;
    default:
        return std::nullopt;
    }
}

/// With `may_wrap`, a message whose headers are no attributes is given without them.
BrokerMessage parts_of(const Delivery& delivery, bool may_wrap) {
    BrokerMessage parts{
        .body = text_of(delivery.message.body),
        .id = delivery.property(AMQP_BASIC_MESSAGE_ID_FLAG, &amqp_basic_properties_t::message_id),
        .subject = delivery.routing_key};
    parts.add_plain_header(
        "content-type",
        delivery.property(AMQP_BASIC_CONTENT_TYPE_FLAG, &amqp_basic_properties_t::content_type));
    for (const amqp_table_entry_t& header : delivery.headers()) {
        const std::string_view name = text_of(header.key);
        if (!is_attribute_header(name) || header.value.kind == AMQP_FIELD_KIND_VOID) {
            continue;
        }
        if (const auto value = text_in(header.value)) {
            parts.add_plain_header(name, *value);
        } else if (may_wrap) {
            parts.headers.resize(1);
            break;
        } else {
            throw Error{ErrorCode::invalid_event,
                        "the header " + quote(name) +
                            " is not text, an integer, a boolean or a time"};
        }
    }
    return parts;
}

class RabbitSource final : public Source {
public:
    RabbitSource(const Server& server, const Log& log, const Feed& feed, const Job& job)
        : log_{log}, feed_{feed}, job_{job}, connection_{server, job} {}

    std::string stream_id() const override {
        return fmt::format("amqp:{}/{}", printable(job_.address.vhost),
                           printable(job_.address.topic));
    }

    bool removes_messages() const override { return true; }

    void resume(const std::string& position) override {
        recent_.emplace(log_.cursors(), FeedKey{stream_id(), feed_.name()}, job_.name, position);
        recent_->turn_page();
        count_ready();
    }

    ReceivedBatch receive() override {
        if (prefetch_ == 0) {
            consume(1);
            left_ = count_ready() + 1;
        }
        ReceivedBatch batch{.events = Drafts{{.max_event_bytes = job_.max_event_bytes}}};
        const bool has_any = fetch(left_ > 0 ? 100ms : 1s) || await_first();
        for (bool more = has_any; more && take(batch);) {
            more = !recent_->is_page_full() && batch.events.bytes() < batch_bytes && fetch(0ms);
        }
        batch.position = recent_->position();
        batch.caught_up = left_ == 0;
        return batch;
    }

    void after_commit(bool /*caught_up*/) override {
        if (taken_ == 0) {
            return;
        }
        if (prefetch_ < full_prefetch) {
            amqp_basic_cancel(connection_.handle(), channel, bytes_of(consumer_tag));
            connection_.check_reply();
        }
        constexpr amqp_boolean_t and_all_before = 1;
        connection_.check(amqp_basic_ack(connection_.handle(), channel, std::exchange(taken_, 0),
                                         and_all_before));
        recent_->turn_page();
        if (prefetch_ < full_prefetch) {
            consume(full_prefetch);
        }
    }

private:
    /// The bridge takes one message until it has stored one. A quorum queue drops a message that is
    /// delivered too often, and that must not befall those behind one that ends the bridge.
    void consume(std::uint16_t prefetch) {
        amqp_basic_qos(connection_.handle(), channel, 0, prefetch, 0);
        connection_.check_reply();
        constexpr amqp_boolean_t exclusive = 1;
        amqp_basic_consume(connection_.handle(), channel, bytes_of(job_.address.topic),
                           bytes_of(consumer_tag), 0, 0, exclusive, amqp_empty_table);
        connection_.check_reply();
        prefetch_ = prefetch;
    }

    /// The messages in the queue that no consumer holds.
    std::uint64_t count_ready() {
        constexpr amqp_boolean_t passive = 1;
        const auto* const state =
            amqp_queue_declare(connection_.handle(), channel, bytes_of(job_.address.topic), passive,
                               0, 0, 0, amqp_empty_table);
        connection_.check_reply();
        return state->message_count;
    }

    /// Waits for a message if some are left from the start, which may have expired since.
    bool await_first() {
        if (left_ == 0) {
            return false;
        }
        if (fetch(count_ready() == 0 ? Duration{} : broker_timeout)) {
            return true;
        }
        if (count_ready() > 0 && !fetch(0ms)) {
            throw Error{ErrorCode::unavailable,
                        "the queue delivers nothing: it has another consumer, or is a stream"};
        }
        left_ = 0;
        return next_.has_value();
    }

    /// Returns whether `next_` holds a message.
    bool fetch(Duration longest) {
        if (next_) {
            return true;
        }
        connection_.release_buffers();
        const auto method = connection_.next_method(longest);
        if (method && method->id == AMQP_BASIC_CANCEL_METHOD) {
            throw Error{ErrorCode::unavailable, "the queue was deleted, or its node has failed"};
        }
        if (!method || method->id != AMQP_BASIC_DELIVER_METHOD) {
            return false;
        }
        const auto& deliver = *static_cast<const amqp_basic_deliver_t*>(method->decoded);
        next_.emplace();
        next_->tag = deliver.delivery_tag;
        next_->is_redelivery = deliver.redelivered != 0;
        next_->routing_key = text_of(deliver.routing_key);
        read_content();
        return true;
    }

    void read_content() {
        const auto reply = amqp_read_message(connection_.handle(), channel, &next_->message, 0);
        if (reply.reply_type != AMQP_RESPONSE_NORMAL) {
            // The library has freed it.
            next_->message = {};
        }
        connection_.check(reply);
        for (const amqp_table_entry_t& header : next_->headers()) {
            if (text_of(header.key) == "x-stream-offset") {
                throw Error{ErrorCode::conflict, "the queue is a stream, in which the bridge would "
                                                 "keep no position: use a classic or quorum queue"};
            }
            if (const auto count = text_in(header.value).value_or("0");
                text_of(header.key) == "x-delivery-count" && prefetch_ == 1 && count != "0") {
                tools::warn("the queue's first message has come back " + printable(count) +
                            " times. Past its delivery-limit, 20 by default in RabbitMQ 4, the "
                            "queue drops it");
            }
        }
    }

    /// Returns false if the message must wait for the next batch.
    bool take(ReceivedBatch& batch) {
        const auto add = [&](Drafts& drafts) { add_unless_stored(*next_, drafts); };
        const auto name = [] { return std::string{"the queue's first message"}; };
        // Those before it may all have been redeliveries, which leave the batch empty.
        try {
            if (!add_message(batch, job_, add, name, "take it off the queue")) {
                return false;
            }
        } catch (const Error&) {
            if (taken_ == 0) {
                throw;
            }
            return false;
        }
        taken_ = next_->tag;
        left_ -= left_ > 0 ? 1 : 0;
        next_.reset();
        return true;
    }

    /// Other publishers may use one id for several messages, so a first delivery is a repeat only
    /// if a bridge has sent it.
    void add_unless_stored(const Delivery& delivery, Drafts& drafts) {
        const BrokerMessage parts = parts_of(delivery, !job_.wrap_type.empty());
        Drafts event{drafts.options()};
        add_event_of(parts, job_.wrap_type, event);
        if (!parts.id.empty()) {
            const std::string digest = digest_of(fmt::format("{}\n{}", parts.id, event[0].members));
            const bool may_repeat =
                delivery.is_redelivery ||
                delivery.property(AMQP_BASIC_APP_ID_FLAG, &amqp_basic_properties_t::app_id) ==
                    application;
            if (may_repeat && recent_->contains(digest)) {
                return;
            }
            recent_->add(digest);
        }
        drafts.add_all(event);
    }

    const Log& log_;
    const Feed& feed_;
    const Job& job_;
    Connection connection_;
    std::optional<RecentMessages> recent_;
    std::optional<Delivery> next_;
    std::uint16_t prefetch_ = 0; ///< 0 until the bridge consumes.
    std::uint64_t taken_ = 0;    ///< The tag of the batch's last message, or 0.
    std::uint64_t left_ = 0;     ///< At most this many messages are left from the start.
};

} // namespace

std::unique_ptr<Source> make_source(const Server& server, const Log& log, const Feed& feed,
                                    const Job& job) {
    return std::make_unique<RabbitSource>(server, log, feed, job);
}

} // namespace feedlog::bridge::rabbitmq
