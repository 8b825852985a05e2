// Reads a JetStream stream through a temporary push consumer that needs no acknowledgements, since
// the position is kept in the log. Delivered messages are queued, and leave the queue as they are
// added to a batch.
//
// Sequences are shared by all subjects of a stream, so a skipped sequence is usually no loss. Each
// time one is skipped, the stream's state is read to see whether retention may have removed it.
// The consumer numbers its deliveries, which shows whether a message was dropped on the way.

#include "flags/values.hpp"
#include "nats/message.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <span>

namespace feedlog::bridge::nats {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_batch_messages = 10'000;
constexpr std::size_t max_batch_bytes = std::size_t{4} << 20;

/// The most messages to fetch one by one. Each takes a round trip and cannot be interrupted.
constexpr std::size_t fetched_messages = 100;

/// With more subjects at their limit than this, a gap is assumed without asking about each one.
constexpr std::size_t checked_subjects = 100;

/// A busy stream is given a moment for its next message, so that commits do not get small.
constexpr Duration busy_wait = 2ms;
constexpr Duration idle_wait = 1s;

/// A position in a stream. The time distinguishes the stream from a later one of the same name.
struct StreamPosition {
    std::uint64_t sequence = 0;
    std::uint64_t time_ns = 0; ///< A time at which the stream existed.
    bool is_message = false;   ///< Whether that is the time of the message at `sequence`.

    static StreamPosition parse(const std::string& text) {
        const std::size_t at = text.find_first_of("@~");
        return {tools::parse_count(text.substr(0, at)), tools::parse_count(text.substr(at + 1)),
                text.find('@') != std::string::npos};
    }

    std::string text() const {
        return fmt::format("{}{}{}", sequence, is_message ? '@' : '~', time_ns);
    }
};

/// The stored subjects that hold what was published to `subject`. They include `subject`, since a
/// transform leaves alone the messages that do not match it and those that are older than it.
std::vector<std::string> wanted_subjects(const Connection& connection,
                                         const std::optional<Transform>& transform) {
    const std::string& subject = connection.subject();
    const auto stored = transform ? transform->apply(subject) : std::nullopt;
    if (!stored) {
        return {subject};
    }
    tools::require_usage(
        stored->is_exact,
        fmt::format("the stream's subject transform stores {} as {}, along with other "
                    "subjects: read all of {}",
                    quote(subject), quote(stored->filter), quote(transform->source)));
    const StreamInfo info = connection.info();
    const std::span accepted{info->Config->Subjects,
                             static_cast<std::size_t>(info->Config->SubjectsLen)};
    const auto overlaps = [&](const char* filter) { return matches(filter, stored->filter); };
    if (std::ranges::any_of(accepted, overlaps) && !covers(transform->source, stored->filter) &&
        !covers(subject, stored->filter)) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("the stream's subject transform stores {0} as {1}, along with what "
                                "is published there directly: read all of {1}",
                                quote(subject), quote(stored->filter))};
    }
    return {subject, stored->filter};
}

/// The server leaves one where the last message of a subject has expired.
bool is_delete_marker(const Message& message) {
    return body_of(message).empty() && !header_of(message, "Nats-Marker-Reason").empty();
}

class NatsSource final : public Source {
public:
    NatsSource(Cluster& cluster, const Job& job)
        : job_{job}, connection_{cluster}, transform_{connection_.transform()},
          wanted_{wanted_subjects(connection_, transform_)}, current_filters_{wanted_.size()} {}

    std::string stream_id() const override {
        return "jetstream:" + connection_.stream() + '/' + connection_.subject();
    }

    void resume(const std::string& position) override {
        const StreamInfo info = connection_.info();
        last_at_start_ = info->State.LastSeq;
        is_first_run_ = position.empty();
        if (!is_first_run_) {
            restore(position);
        } else {
            // What was removed before the first run is no loss.
            const std::uint64_t first = job_.after.empty() ? info->State.FirstSeq : 0;
            position_ = {first > 0 ? first - 1 : 0, static_cast<std::uint64_t>(info->Created)};
        }
        check_stream(*info);
        if (const std::uint64_t floor = job_.after.empty() ? 0 : tools::parse_count(job_.after);
            floor > position_.sequence) {
            tools::require_usage(
                floor <= info->State.LastSeq,
                fmt::format("--after is past the stream's last sequence, {}", info->State.LastSeq));
            position_ = {floor, static_cast<std::uint64_t>(info->Created)};
        }
        oldest_ = info->State.FirstSeq;
        for (const std::string& filter : wanted_) {
            if (const Message last = connection_.last_on(filter)) {
                end_ = std::max(end_, natsMsg_GetSequence(last.get()));
            }
        }
    }

    ReceivedBatch receive() override {
        if (broken_ && queue_.empty()) {
            fetch_missed();
        } else if (!connection_.subscription() && queue_.empty()) {
            // This is not done in `resume`, so that a failure is retried even under `--once`: a
            // cluster may put the consumer on a server that has just died.
            subscribe();
        }
        ReceivedBatch batch{.events = Drafts{{.max_event_bytes = job_.max_event_bytes}}};
        const bool has_nothing_to_wait_for = !started_ && position_.sequence >= end_;
        if (queue_.empty() && !has_nothing_to_wait_for) {
            collect();
        }
        if (const auto subject = std::exchange(overflowed_, std::nullopt)) {
            batch.loss = {fmt::format("the stream {} may have removed messages after sequence {} "
                                      "unread, since {} has reached max_msgs_per_subject",
                                      quote(connection_.stream()), position_.sequence,
                                      quote(*subject))};
        }
        if (queue_.empty()) {
            note_loss_before(has_nothing_to_wait_for ? oldest_ : next_sequence_when_idle(), batch);
        } else {
            note_loss_before(queue_.front().position.sequence, batch);
            take_queued(batch);
        }
        started_ = true;
        batch.position = position_text();
        batch.caught_up = position_.sequence >= end_;
        return batch;
    }

private:
    struct QueuedMessage {
        Message message;
        StreamPosition position;
    };

    /// The stream position, and then the filters that unread messages are stored under besides the
    /// subject itself. A stream keeps no record of its earlier transforms, so the position has to.
    std::string position_text() const {
        const auto renamed = filters_at(position_.sequence + 1).subspan(1);
        return fmt::format("{}{}{}", position_.text(), renamed.empty() ? "" : " ",
                           fmt::join(renamed, " "));
    }

    void restore(const std::string& position) {
        const std::vector<std::string> words = tools::split(position, ' ');
        position_ = StreamPosition::parse(words.front());
        for (const std::string& filter : std::span{words}.subspan(1)) {
            if (std::ranges::count(wanted_, filter) == 0) {
                wanted_.push_back(filter);
            }
        }
    }

    /// The filters of earlier transforms apply only to messages that are older than this
    /// connection.
    std::span<const std::string> filters_at(std::uint64_t sequence) const {
        return {wanted_.data(), sequence <= last_at_start_ ? wanted_.size() : current_filters_};
    }

    /// Throws if this is not the stream that was read before. A stream is addressed only by name,
    /// so this is checked after each new subscription or direct fetch.
    void check_stream(const jsStreamInfo& info) const {
        const std::string stream = "the stream " + quote(connection_.stream());
        tools::require_usage(info.Config->Retention == js_LimitsPolicy,
                             stream +
                                 " removes messages as they are read, so a crash would lose some: "
                                 "use one whose retention is `limits`");
        const std::string remedy = ". If it was created anew, give another --name to start over";
        // A leader that was just elected may still be catching up.
        if (info.State.LastSeq < position_.sequence) {
            throw Error{ErrorCode::unavailable,
                        fmt::format("{} ends at sequence {}, but {} was read from it{}", stream,
                                    info.State.LastSeq, position_.sequence, remedy)};
        }
        const Message held =
            position_.is_message ? connection_.message_at(position_.sequence) : nullptr;
        if (!held && position_.sequence > 0 &&
            static_cast<std::uint64_t>(info.Created) > position_.time_ns) {
            throw Error{ErrorCode::conflict,
                        fmt::format("{} is newer than the one that was read to sequence {}{}",
                                    stream, position_.sequence, remedy)};
        }
        if (held && static_cast<std::uint64_t>(natsMsg_GetTime(held.get())) != position_.time_ns) {
            throw Error{ErrorCode::conflict,
                        fmt::format("{} holds another message at sequence {} than the one that was "
                                    "read from it{}",
                                    stream, position_.sequence, remedy)};
        }
    }

    /// nats.c 3.4 supports one filter for a consumer, so with more the bridge does the filtering.
    std::string server_filter() const { return wanted_.size() == 1 ? wanted_.front() : ">"; }

    bool is_wanted(const Message& message, std::uint64_t sequence) const {
        const auto holds_it = [&](const std::string& filter) {
            return matches(filter, natsMsg_GetSubject(message.get()));
        };
        return !is_delete_marker(message) &&
               (wanted_.size() == 1 || std::ranges::any_of(filters_at(sequence), holds_it));
    }

    /// A new transform may have renamed the messages that the bridge waits for or passes over.
    void check_transform() const {
        if (connection_.transform() != transform_) {
            throw StreamChanged{"the stream's subject transform has changed"};
        }
    }

    void subscribe() {
        connection_.consume(server_filter(), position_.sequence + 1);
        delivered_ = 0;
        known_sent_ = 0;
        check_stream(*connection_.info());
    }

    void collect() {
        std::size_t bytes = 0;
        bool jumps = false;
        for (Duration wait = idle_wait;
             queue_.size() < max_batch_messages && bytes < max_batch_bytes;) {
            Message message = next_delivered(wait);
            if (!message) {
                break;
            }
            jsMsgMetaData* made = nullptr;
            connection_.check(natsMsg_GetMetaData(&made, message.get()),
                              "read a message's sequence");
            const Owned<jsMsgMetaData, jsMsgMetaData_Destroy> data{made};
            const std::uint64_t before =
                (queue_.empty() ? position_ : queue_.back().position).sequence;
            if (data->Sequence.Consumer != ++delivered_ || data->Sequence.Stream <= before) {
                note_missed();
                break;
            }
            jumps = jumps || data->Sequence.Stream > before + 1 ||
                    !is_wanted(message, data->Sequence.Stream);
            wait = data->NumPending > 0 ? busy_wait : Duration{};
            bytes += body_of(message).size();
            queue_.push_back(
                {std::move(message),
                 {data->Sequence.Stream, static_cast<std::uint64_t>(data->Timestamp), true}});
        }
        if (jumps) {
            check_transform();
            note_removals(*connection_.info());
        }
    }

    /// Learns what the stream may have removed from among the sequences that `waiting_` skips.
    /// `max_msgs_per_subject` removes a subject's oldest message, wherever that lies in the stream.
    /// So a skipped sequence may have been lost if a full subject has no message before it.
    void note_removals(const jsStreamInfo& info) {
        oldest_ = info.State.FirstSeq;
        std::uint64_t skipped = position_.sequence + 1;
        for (const QueuedMessage& queued : queue_) {
            skipped += queued.position.sequence == skipped ? 1 : 0;
        }
        const std::int64_t limit = info.Config->MaxMsgsPerSubject;
        if (limit <= 0 || !has_holes(info.State) || skipped > queue_.back().position.sequence ||
            (is_first_run_ && queue_.front().position.sequence <= last_at_start_)) {
            return;
        }
        for (const std::string& filter : wanted_) {
            const auto full = connection_.subjects_holding(limit, filter);
            for (const std::string& subject : full) {
                if (full.size() > checked_subjects ||
                    connection_.sequence_after(0, subject) > skipped) {
                    overflowed_ = subject;
                    return;
                }
            }
        }
    }

    Message next_delivered(Duration wait) {
        try {
            return connection_.next(wait, job_.stop);
        } catch (const Error& failure) {
            if (failure.code() != ErrorCode::unavailable) {
                throw;
            }
            broken_ = failure;
            return nullptr;
        }
    }

    void note_missed() {
        broken_.emplace(ErrorCode::unavailable, "a message went missing on its way");
    }

    /// nats.c takes some stored messages with no body for the server's own signals, and drops them
    /// or fails. Asking the stream for them one by one gets past that, up to the next with a body.
    void fetch_missed() {
        std::uint64_t sequence = position_.sequence;
        while (queue_.empty() ||
               (body_of(queue_.back().message).empty() && queue_.size() < fetched_messages)) {
            Message message =
                connection_.message_at(connection_.sequence_after(sequence, server_filter()));
            if (!message) {
                break;
            }
            sequence = natsMsg_GetSequence(message.get());
            const auto time_ns = static_cast<std::uint64_t>(natsMsg_GetTime(message.get()));
            queue_.push_back({std::move(message), {sequence, time_ns, true}});
        }
        const StreamInfo info = connection_.info();
        check_stream(*info);
        check_transform();
        if (queue_.empty()) {
            throw Error{*broken_};
        }
        note_removals(*info);
        connection_.unsubscribe();
        broken_.reset();
    }

    /// Called when nothing was delivered. Checks that the consumer still exists, and returns the
    /// next sequence that it may deliver, which moves on as it skips other subjects.
    std::uint64_t next_sequence_when_idle() {
        if (broken_) {
            return position_.sequence + 1;
        }
        const ConsumerInfo info = connection_.consumer_info();
        check_transform();
        if (std::exchange(known_sent_, info->Delivered.Consumer) > delivered_) {
            note_missed();
        }
        if (info->Delivered.Consumer != delivered_ ||
            info->Delivered.Stream <= position_.sequence) {
            return position_.sequence + 1;
        }
        oldest_ = connection_.info()->State.FirstSeq;
        return info->Delivered.Stream + 1;
    }

    bool is_lost_before(std::uint64_t next) const {
        return std::min(next, oldest_) > position_.sequence + 1;
    }

    /// Reports what retention removed before `next`, and moves the position to just before it.
    void note_loss_before(std::uint64_t next, ReceivedBatch& batch) {
        if (is_lost_before(next)) {
            batch.loss = {fmt::format("the stream {} has removed sequences {} to {} unread",
                                      quote(connection_.stream()), position_.sequence + 1,
                                      std::min(next, oldest_) - 1)};
        }
        if (next > position_.sequence + 1) {
            position_ = {next - 1, position_.time_ns};
        }
    }

    /// The messages are destroyed together, since each one alone would wake a thread of nats.c.
    void take_queued(ReceivedBatch& batch) {
        auto next = queue_.begin();
        for (; next != queue_.end(); ++next) {
            const auto add = [&](Drafts& drafts) {
                add_event_of(parts_of(next->message), job_.wrap_type, drafts);
            };
            const auto name = [&] {
                return fmt::format("the message at sequence {}", next->position.sequence);
            };
            if (is_lost_before(next->position.sequence) ||
                (is_wanted(next->message, next->position.sequence) &&
                 !add_message(batch, job_, add, name))) {
                break;
            }
            position_ = next->position;
        }
        queue_.erase(queue_.begin(), next);
    }

    const Job& job_;
    Connection connection_;
    std::optional<Transform> transform_;
    std::vector<std::string>
        wanted_; ///< The current filters, and then those of earlier transforms.
    std::size_t current_filters_;
    std::optional<std::string>
        overflowed_;              ///< A subject whose limit may have cost unread messages.
    std::optional<Error> broken_; ///< Why nothing more is taken from the subscription.
    std::deque<QueuedMessage> queue_;
    StreamPosition position_;
    std::uint64_t oldest_ = 0;        ///< The stream's first sequence, when that was last asked.
    std::uint64_t end_ = 0;           ///< The subject's last sequence, at the start.
    std::uint64_t last_at_start_ = 0; ///< The stream's last sequence, at the start.
    std::uint64_t delivered_ = 0;
    std::uint64_t known_sent_ = 0;
    bool is_first_run_ = false;
    bool started_ = false;
};

} // namespace

std::unique_ptr<Source> make_source(Cluster& cluster, const Log& /*log*/, const Feed& /*feed*/,
                                    const Job& job) {
    return std::make_unique<NatsSource>(cluster, job);
}

} // namespace feedlog::bridge::nats
