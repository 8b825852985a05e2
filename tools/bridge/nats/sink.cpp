// Stores events in JetStream one at a time. The next is sent only once the server has acknowledged
// the last with a sequence above zero, which keeps the order. Two things keep an event from being
// stored twice: its message id, for the stream's duplicate window, and a condition on the last
// sequence, which a late or repeated message no longer meets. Where that condition cannot be used,
// the bridge looks for the feed's last message before each batch, and keeps its batches short.
//
// `Nats-Expected-Last-Msg-Id` must not be used. Each replica checks it against what it remembers,
// so one that was away drops messages that the others have stored.

#include "console/output.hpp"
#include "flags/values.hpp"
#include "nats/connection.hpp"

#include <feedlog/text.hpp>
#include <feedlog/transit.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace feedlog::bridge::nats {
namespace {

constexpr const char* message_id_header = "Nats-Msg-Id";

/// An upper bound on the headers and metadata that a stream stores with a message's body.
constexpr std::int64_t header_bytes = 512;

/// How long a batch may go on without a condition, if the duplicate window allows that long.
constexpr std::chrono::nanoseconds longest_unchecked = std::chrono::seconds{1};

// Error codes that are newer than nats.c 3.4.
constexpr std::uint64_t message_id_in_process = 10158;
constexpr std::uint64_t subject_in_process = 10164;

/// A header with which the server stores a message only if a last sequence is as expected.
struct Condition {
    const char* header;
    std::uint64_t sequence;
};

/// The server's reply to a publish that it did not refuse.
struct Ack {
    /// Where the message is stored. It is 0 if the server knows the id but stored nothing under it.
    std::uint64_t sequence = 0;
    bool is_duplicate = false;
};

/// Message ids include the subject, since JetStream deduplicates across a whole stream and one feed
/// may be sent to two of its subjects.
Origin message_ids_of(const Feed& feed, const std::string& subject) {
    return Origin{{feed.key().place + ' ' + subject, feed.name()}};
}

/// Where reading removes messages, replicas can disagree on a subject's last sequence. A message
/// that is republished keeps its headers, so the condition would fail in a stream that takes it.
bool suits_subject_condition(const jsStreamConfig& config) {
    return config.Retention == js_LimitsPolicy && config.RePublish == nullptr;
}

/// Throws if the reply is a refusal.
Ack parse_ack(const Message& reply, Id id) {
    const ApiResponse response{reply};
    const std::uint64_t error = response.number("/error/err_code");
    const std::string cause = response.text("/error/description");
    if (error == message_id_in_process) {
        return {};
    }
    if (error == JSStreamWrongLastSequenceErr || error == subject_in_process) {
        throw StreamChanged{"the stream has another publisher: " + cause};
    }
    if (response.number("/error/code") != 0) {
        const ErrorCode code = code_of(response.error());
        const bool too_large = code == ErrorCode::too_large;
        throw Error{
            code,
            fmt::format("the event {} is {}: {}{}", to_string(id),
                        too_large ? "too large for the stream" : "refused", cause,
                        too_large ? ". Raise its limit, or pass over the event with --after" : "")};
    }
    if (response.text("/stream").empty()) {
        throw Error{ErrorCode::unavailable,
                    "something other than a stream answers on the subject: " +
                        quote(body_of(reply))};
    }
    return {response.number("/seq"), response.find("/duplicate") != nullptr};
}

class NatsSink final : public Sink {
public:
    NatsSink(Cluster& cluster, const Feed& feed, const Job& job)
        : job_{job}, feed_{feed}, connection_{cluster}, origin_{feed.key()},
          message_ids_{message_ids_of(feed, connection_.subject())} {
        natsSubscription* made = nullptr;
        connection_.check(
            natsConnection_SubscribeSync(&made, connection_.handle(), (inbox_ + '*').c_str()),
            "subscribe to acknowledgements");
        connection_.adopt(made);
    }

    Position resume(const Position& known, Time saved_at) override {
        const auto transform = connection_.transform();
        const auto renamed = transform ? transform->apply(connection_.subject()) : std::nullopt;
        std::string filter = renamed ? renamed->filter : connection_.subject();
        Message last = connection_.last_on(filter);
        const StreamInfo info = connection_.info();
        check_keeps_messages(*info->Config, filter);
        if (!last && renamed) {
            filter = connection_.subject();
            last = connection_.last_on(filter);
        }
        const jsStreamState& state = info->State;
        if (std::exchange(created_, info->Created) != info->Created ||
            state.LastSeq < subject_sequence_) {
            searches_.clear();
        }
        max_stream_bytes_ = info->Config->MaxBytes;
        batch_time_ =
            std::min(longest_unchecked, std::chrono::nanoseconds{info->Config->Duplicates / 2});
        subject_sequence_ = last ? natsMsg_GetSequence(last.get()) : 0;
        // NATS 2.10 cannot check a subject that it renames, and another publisher on the subject
        // would make the check fail again and again.
        checks_subject_ = suits_subject_condition(*info->Config) && !renamed &&
                          (!last || event_in(last).has_value());

        // The stream's last message may be under a name that an earlier transform gave it.
        const auto top = event_in(connection_.message_at(state.LastSeq));
        auto id = std::max(top, event_in(last));
        if (!id) {
            id = search_back(filter, subject_sequence_);
        }
        if (id < known.id()) {
            // Events are missing. They are sent again, unless the stream may have removed them.
            const bool has_removed = state.Msgs != state.LastSeq;
            if (has_removed && !top &&
                (!id || has_holes(state) || info->Config->Retention != js_LimitsPolicy)) {
                report_if_newer(known, saved_at);
                return known;
            }
            id = std::max(id, search_back(">", state.LastSeq));
        }
        if (id) {
            check_skips_nothing(feed_, known, *id, "subject");
        }
        return id ? Position{*id} : Position{};
    }

    /// An empty subject is not checked: a replica may still hold what the leader has expired.
    bool is_conditional() const { return checks_subject_ && subject_sequence_ > 0; }

    bool resumes_each_batch() const override { return !is_conditional(); }

    void store(const Batch& batch, Position& stored) override {
        const auto deadline = std::chrono::steady_clock::now() + batch_time_;
        for (const Event& event : batch) {
            if (job_.stop.stop_requested()) {
                return;
            }
            const Ack ack = store_event(event);
            if (!ack.is_duplicate && ack.sequence <= subject_sequence_) {
                // The stream has lost messages since `resume`, which must now find out how many.
                tools::warn("the stream's sequence went back, so the event " +
                            to_string(event.id()) + " is stored out of order");
                misplaced_ = {ack.sequence, event.id()};
                checks_subject_ = false;
                searches_.clear();
                return;
            }
            subject_sequence_ = std::max(subject_sequence_, ack.sequence);
            stored = event.id();
            if (!is_conditional() && std::chrono::steady_clock::now() > deadline) {
                return;
            }
        }
    }

private:
    /// What `search_back` has learned about one filter.
    struct Search {
        std::uint64_t through = 0; ///< The last sequence that was searched.
        std::uint64_t found = 0;   ///< The sequence of the feed's last message up to there, or 0.
    };

    void check_keeps_messages(const jsStreamConfig& config, const std::string& subject) const {
        const std::string stream = "the stream " + quote(connection_.stream());
        tools::require_usage(!config.NoAck,
                             stream +
                                 " is set to acknowledge nothing, so events could be lost unseen");
        if (config.Retention == js_InterestPolicy && !connection_.has_consumer_of(subject)) {
            throw Error{ErrorCode::unavailable,
                        stream + " has `interest` retention and no consumer of " + quote(subject) +
                            ", so it would discard the events: create a consumer"};
        }
    }

    /// The event of this feed that a stored message holds, if it holds one.
    std::optional<Id> event_in(const Message& message) const {
        const std::string_view message_id = message ? header_of(message, message_id_header) : "";
        const auto id = message_ids_.read(message_id.substr(0, message_id.find('#')));
        const bool is_misplaced =
            id == misplaced_.second && natsMsg_GetSequence(message.get()) == misplaced_.first;
        return is_misplaced ? std::nullopt : id;
    }

    /// The feed's last event among the messages that match the filter, up to sequence `last`.
    /// JetStream can only step forward, so this reads ever longer ranges, from the end backwards.
    std::optional<Id> search_back(const std::string& filter, std::uint64_t last) {
        Search& search = searches_[filter];
        std::uint64_t found = 0;
        for (std::uint64_t end = last, length = 1; found == 0 && end > search.through;
             length *= 2) {
            const std::uint64_t start = end - std::min(length, end - search.through);
            for (std::uint64_t next = connection_.sequence_after(start, filter);
                 next > 0 && next <= end; next = connection_.sequence_after(next, filter)) {
                if (job_.stop.stop_requested()) {
                    throw Error{ErrorCode::cancelled, "stopped while searching the stream"};
                }
                found = event_in(connection_.message_at(next)) ? next : found;
            }
            end = start;
        }
        search = {std::max(search.through, last), std::max(search.found, found)};
        return event_in(connection_.message_at(search.found));
    }

    /// A stream that is newer than the cursor may never have had the events. That is no proof, and
    /// so no reason to send them again: the two times come from different clocks, and a server can
    /// report a later creation time after a restart.
    void report_if_newer(const Position& known, Time saved_at) {
        const auto created = std::chrono::floor<Duration>(std::chrono::nanoseconds{created_});
        if (created > saved_at.time_since_epoch() && !std::exchange(reported_newer_, true)) {
            job_.gap.report(fmt::format(
                "the stream {} is newer than the cursor {} and may never have had the events "
                "through {} (`feedlog cursor reset` sends them again)",
                quote(connection_.stream()), quote(job_.name), to_string(known)));
        }
    }

    /// Returns an acknowledgement with a sequence above zero.
    ///
    /// A NATS 2.10 cluster remembers the id of a message that it has refused, and answers a retry
    /// as a duplicate at sequence 0. The event then goes out as `ID#1`, `ID#2` and so on, until one
    /// of these is new to the server or turns out to be stored.
    Ack store_event(const Event& event) {
        std::optional<Condition> condition;
        if (is_conditional()) {
            condition = {"Nats-Expected-Last-Subject-Sequence", subject_sequence_};
        }
        const std::string id = message_ids_.id_of(event);
        for (std::size_t retry = 0;;) {
            const std::string message_id = retry == 0 ? id : fmt::format("{}#{}", id, retry);
            if (const Ack ack = publish(event, message_id, condition); ack.sequence > 0) {
                return ack;
            }
            // The same response is given while a message is still being replicated, so another id
            // is safe only under a condition. The first id is tried once more after the condition
            // is set, since it may have been stored just before.
            if (condition) {
                ++retry;
            } else {
                condition = {"Nats-Expected-Last-Sequence", connection_.info()->State.LastSeq};
            }
        }
    }

    Ack publish(const Event& event, const std::string& message_id,
                const std::optional<Condition>& condition) {
        const std::string body = origin_.mark(event);
        const std::string reply = inbox_ + std::to_string(++published_);
        natsMsg* made = nullptr;
        connection_.check(natsMsg_Create(&made, connection_.subject().c_str(), reply.c_str(),
                                         body.data(), static_cast<int>(body.size())),
                          "make a message");
        const Message message{made};
        const auto set = [&](const char* name, const std::string& value) {
            connection_.check(natsMsgHeader_Set(made, name, value.c_str()), "set a header");
        };
        set("Content-Type", "application/cloudevents+json");
        set(message_id_header, message_id);
        if (condition) {
            set(condition->header, std::to_string(condition->sequence));
        }
        const bool fits =
            max_stream_bytes_ <= 0 || std::ssize(body) + header_bytes <= max_stream_bytes_;
        const natsStatus status =
            fits ? natsConnection_PublishMsg(connection_.handle(), made) : NATS_MAX_PAYLOAD;
        if (status == NATS_MAX_PAYLOAD) {
            throw Error{ErrorCode::too_large,
                        fmt::format("the event {} is too large for the stream's max_bytes or for "
                                    "the server's max_payload of {} bytes. Raise that, or pass "
                                    "over the event with --after",
                                    to_string(event.id()),
                                    natsConnection_GetMaxPayload(connection_.handle()))};
        }
        connection_.check(status, "publish");
        return parse_ack(await_reply(reply), event.id());
    }

    /// An earlier message may get a second reply, from a client that subscribes to the subject.
    Message await_reply(const std::string& subject) const {
        while (true) {
            Message reply = connection_.next(broker_timeout, job_.abandon);
            connection_.check(reply ? NATS_OK : NATS_TIMEOUT, "get an acknowledgement");
            if (natsMsg_GetSubject(reply.get()) == subject) {
                return reply;
            }
        }
    }

    const Job& job_;
    const Feed& feed_;
    Connection connection_;
    Origin origin_;
    Origin message_ids_;
    std::string inbox_ = new_inbox() + '.';
    std::uint64_t published_ = 0;
    std::int64_t max_stream_bytes_ = 0;
    std::uint64_t subject_sequence_ = 0; ///< The subject's last sequence, or 0 if it is empty.
    bool checks_subject_ = false;        ///< Whether each message expects `subject_sequence_`.
    std::int64_t created_ = 0;           ///< The stream's creation time, in nanoseconds.
    std::chrono::nanoseconds batch_time_{};
    std::map<std::string, Search> searches_;
    bool reported_newer_ = false;

    /// The sequence and id of an event that was stored ahead of lost ones. `resume` ignores it.
    std::pair<std::uint64_t, Id> misplaced_;
};

} // namespace

std::unique_ptr<Sink> make_sink(Cluster& cluster, const Feed& feed, const Job& job) {
    return std::make_unique<NatsSink>(cluster, feed, job);
}

} // namespace feedlog::bridge::nats
