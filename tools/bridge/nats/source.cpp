#include "flags/values.hpp"
#include "nats/message.hpp"

#include <feedlog/text.hpp>

#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <span>

namespace feedlog::bridge::nats {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t arrival_messages = 10'000;
constexpr std::size_t arrival_bytes = std::size_t{4} << 20;

/// Each of these takes a round trip, during which the bridge cannot be stopped.
constexpr std::size_t fetched_messages = 100;

/// With more subjects at their limit than this, a gap is assumed without asking about each one.
constexpr std::size_t checked_subjects = 100;

/// A busy stream is given a moment for its next message, so that commits do not get small.
constexpr Duration busy_wait = 2ms;
constexpr Duration idle_wait = 1s;

/// A place in a stream. The time tells the stream from one that was created anew.
struct Mark {
    std::uint64_t sequence = 0;
    std::uint64_t time_ns = 0; ///< A time at which the stream existed.
    bool is_message = false;   ///< Whether that is the time of the message at `sequence`.

    static Mark parse(const std::string& text) {
        const std::size_t at = text.find_first_of("@~");
        return {tools::parse_count(text.substr(0, at)), tools::parse_count(text.substr(at + 1)),
                text.find('@') != std::string::npos};
    }

    std::string text() const {
        return fmt::format("{}{}{}", sequence, is_message ? '@' : '~', time_ns);
    }
};

/// The stored subjects that hold what was published to `subject`. It is among them itself, since a
/// transform leaves alone the messages that do not match it and those that are older than it.
std::vector<std::string> wanted_subjects(const Connection& connection,
                                         const std::optional<Transform>& transform) {
    const std::string& subject = connection.subject();
    const auto stored = transform ? transform->apply(subject) : std::nullopt;
    if (!stored) {
        return {subject};
    }
    if (!stored->is_exact) {
        throw Error{ErrorCode::invalid_argument,
                    fmt::format("the stream's subject transform stores {} as {}, along with other "
                                "subjects: read all of {}",
                                quote(subject), quote(stored->filter), quote(transform->source))};
    }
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

/// Reads through a consumer of its own that nobody acknowledges: the position is in the log.
class NatsSource final : public Source {
public:
    NatsSource(Cluster& cluster, const Job& job)
        : job_{job}, connection_{cluster}, transform_{connection_.transform()},
          wanted_{wanted_subjects(connection_, transform_)}, current_filters_{wanted_.size()} {}

    std::string place() const override {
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
            mark_ = {first > 0 ? first - 1 : 0, static_cast<std::uint64_t>(info->Created)};
        }
        check_stream(*info);
        if (const std::uint64_t floor = job_.after.empty() ? 0 : tools::parse_count(job_.after);
            floor > mark_.sequence) {
            tools::require_usage(
                floor <= info->State.LastSeq,
                fmt::format("--after is past the stream's last sequence, {}", info->State.LastSeq));
            mark_ = {floor, static_cast<std::uint64_t>(info->Created)};
        }
        oldest_ = info->State.FirstSeq;
        for (const std::string& filter : wanted_) {
            if (const Message last = connection_.last_on(filter)) {
                end_ = std::max(end_, natsMsg_GetSequence(last.get()));
            }
        }
    }

    Arrival receive() override {
        if (broken_ && waiting_.empty()) {
            fetch_missed();
        } else if (!connection_.subscription() && waiting_.empty()) {
            // A cluster may place the consumer on a server that has just died, which is worth a
            // retry.
            subscribe();
        }
        Arrival arrival{.events = Drafts{{.max_event_bytes = job_.max_event_bytes}}};
        const bool has_nothing_to_wait_for = !started_ && mark_.sequence >= end_;
        if (waiting_.empty() && !has_nothing_to_wait_for) {
            collect();
        }
        if (const auto subject = std::exchange(overflowed_, std::nullopt)) {
            arrival.loss = {fmt::format("the stream {} may have removed messages after sequence {} "
                                        "unread, since {} has reached max_msgs_per_subject",
                                        quote(connection_.stream()), mark_.sequence,
                                        quote(*subject))};
        }
        if (waiting_.empty()) {
            note_loss_before(has_nothing_to_wait_for ? oldest_ : sequence_to_come(), arrival);
        } else {
            note_loss_before(waiting_.front().mark.sequence, arrival);
            take_waiting(arrival);
        }
        started_ = true;
        arrival.position = position();
        arrival.caught_up = mark_.sequence >= end_;
        return arrival;
    }

private:
    struct Waiting {
        Message message;
        Mark mark;
    };

    /// The mark, and then the filters that unread messages are stored under besides the subject
    /// itself. A stream keeps no record of its earlier transforms, so the position has to.
    std::string position() const {
        const auto renamed = filters_at(mark_.sequence + 1).subspan(1);
        return fmt::format("{}{}{}", mark_.text(), renamed.empty() ? "" : " ",
                           fmt::join(renamed, " "));
    }

    void restore(const std::string& position) {
        std::vector<std::string> words;
        boost::split(words, position, [](char c) { return c == ' '; });
        mark_ = Mark::parse(words.front());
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

    /// A stream is found by its name, so this follows each new way of reading it.
    void check_stream(const jsStreamInfo& info) const {
        const std::string stream = "the stream " + quote(connection_.stream());
        if (info.Config->Retention != js_LimitsPolicy) {
            throw Error{ErrorCode::invalid_argument,
                        stream + " removes messages as they are read, so a crash would lose some: "
                                 "use one whose retention is `limits`"};
        }
        const std::string remedy = ". If it was created anew, give another --name to start over";
        // A leader that was just elected may still be catching up.
        if (info.State.LastSeq < mark_.sequence) {
            throw Error{ErrorCode::unavailable,
                        fmt::format("{} ends at sequence {}, but {} was read from it{}", stream,
                                    info.State.LastSeq, mark_.sequence, remedy)};
        }
        const Message held = mark_.is_message ? connection_.message_at(mark_.sequence) : nullptr;
        if (!held && mark_.sequence > 0 &&
            static_cast<std::uint64_t>(info.Created) > mark_.time_ns) {
            throw Error{ErrorCode::conflict,
                        fmt::format("{} is newer than the one that was read to sequence {}{}",
                                    stream, mark_.sequence, remedy)};
        }
        if (held && static_cast<std::uint64_t>(natsMsg_GetTime(held.get())) != mark_.time_ns) {
            throw Error{ErrorCode::conflict,
                        fmt::format("{} holds another message at sequence {} than the one that was "
                                    "read from it{}",
                                    stream, mark_.sequence, remedy)};
        }
    }

    /// nats.c 3.4 knows one filter for a consumer, so with more the bridge does the filtering.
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
        connection_.consume(server_filter(), mark_.sequence + 1);
        delivered_ = 0;
        known_sent_ = 0;
        check_stream(*connection_.info());
    }

    void collect() {
        std::size_t bytes = 0;
        bool jumps = false;
        for (Duration wait = idle_wait;
             waiting_.size() < arrival_messages && bytes < arrival_bytes;) {
            Message message = next_delivered(wait);
            if (!message) {
                break;
            }
            jsMsgMetaData* made = nullptr;
            connection_.check(natsMsg_GetMetaData(&made, message.get()),
                              "read a message's sequence");
            const Owned<jsMsgMetaData, jsMsgMetaData_Destroy> data{made};
            const std::uint64_t before = (waiting_.empty() ? mark_ : waiting_.back().mark).sequence;
            if (data->Sequence.Consumer != ++delivered_ || data->Sequence.Stream <= before) {
                note_missed();
                break;
            }
            jumps = jumps || data->Sequence.Stream > before + 1 ||
                    !is_wanted(message, data->Sequence.Stream);
            wait = data->NumPending > 0 ? busy_wait : Duration{};
            bytes += body_of(message).size();
            waiting_.push_back(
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
        std::uint64_t skipped = mark_.sequence + 1;
        for (const Waiting& waiting : waiting_) {
            skipped += waiting.mark.sequence == skipped ? 1 : 0;
        }
        const std::int64_t limit = info.Config->MaxMsgsPerSubject;
        if (limit <= 0 || !has_holes(info.State) || skipped > waiting_.back().mark.sequence ||
            (is_first_run_ && waiting_.front().mark.sequence <= last_at_start_)) {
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
        std::uint64_t sequence = mark_.sequence;
        while (waiting_.empty() ||
               (body_of(waiting_.back().message).empty() && waiting_.size() < fetched_messages)) {
            Message message =
                connection_.message_at(connection_.sequence_after(sequence, server_filter()));
            if (!message) {
                break;
            }
            sequence = natsMsg_GetSequence(message.get());
            const auto time_ns = static_cast<std::uint64_t>(natsMsg_GetTime(message.get()));
            waiting_.push_back({std::move(message), {sequence, time_ns, true}});
        }
        const StreamInfo info = connection_.info();
        check_stream(*info);
        check_transform();
        if (waiting_.empty()) {
            throw Error{*broken_};
        }
        note_removals(*info);
        connection_.unsubscribe();
        broken_.reset();
    }

    /// Checks that the silent consumer lives, and learns how far it has passed over other subjects.
    std::uint64_t sequence_to_come() {
        if (broken_) {
            return mark_.sequence + 1;
        }
        const ConsumerInfo info = connection_.consumer_info();
        check_transform();
        if (std::exchange(known_sent_, info->Delivered.Consumer) > delivered_) {
            note_missed();
        }
        if (info->Delivered.Consumer != delivered_ || info->Delivered.Stream <= mark_.sequence) {
            return mark_.sequence + 1;
        }
        oldest_ = connection_.info()->State.FirstSeq;
        return info->Delivered.Stream + 1;
    }

    bool is_lost_before(std::uint64_t next) const {
        return std::min(next, oldest_) > mark_.sequence + 1;
    }

    /// Moves on to just before `next`.
    void note_loss_before(std::uint64_t next, Arrival& arrival) {
        if (is_lost_before(next)) {
            arrival.loss = {fmt::format("the stream {} has removed sequences {} to {} unread",
                                        quote(connection_.stream()), mark_.sequence + 1,
                                        std::min(next, oldest_) - 1)};
        }
        if (next > mark_.sequence + 1) {
            mark_ = {next - 1, mark_.time_ns};
        }
    }

    /// The messages are destroyed together, since each one alone would wake a thread of nats.c.
    void take_waiting(Arrival& arrival) {
        auto next = waiting_.begin();
        for (; next != waiting_.end(); ++next) {
            const auto add = [&](Drafts& drafts) {
                add_event_of(next->message, job_.wrap_type, drafts);
            };
            const auto name = [&] {
                return fmt::format("the message at sequence {}", next->mark.sequence);
            };
            if (is_lost_before(next->mark.sequence) ||
                (is_wanted(next->message, next->mark.sequence) &&
                 !add_message(arrival, job_, add, name))) {
                break;
            }
            mark_ = next->mark;
        }
        waiting_.erase(waiting_.begin(), next);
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
    std::deque<Waiting> waiting_;
    Mark mark_;
    std::uint64_t oldest_ = 0;        ///< The stream's first sequence, when that was last asked.
    std::uint64_t end_ = 0;           ///< The subject's last sequence, at the start.
    std::uint64_t last_at_start_ = 0; ///< The stream's last sequence, at the start.
    std::uint64_t delivered_ = 0;
    std::uint64_t known_sent_ = 0;
    bool is_first_run_ = false;
    bool started_ = false;
};

} // namespace

std::unique_ptr<Source> make_inlet(Cluster& cluster, const Job& job) {
    return std::make_unique<NatsSource>(cluster, job);
}

} // namespace feedlog::bridge::nats
