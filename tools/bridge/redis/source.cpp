// Reads a Redis stream a page at a time, and keeps the entries' ids. Each page is read in one
// transaction with the stream's state. Ids are not consecutive, so a gap is found by comparing the
// number of entries that Redis has removed with the number that the bridge has read.

#include "flags/values.hpp"
#include "internal/id_order.hpp"
#include "redis/cursors.hpp"
#include "redis/layout.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::bridge::redis {
namespace {

using Steady = std::chrono::steady_clock;

/// Redis limits a read by count only, so the count follows the size of the entries.
constexpr std::size_t first_count = 16;
constexpr std::size_t max_count = 4096;
constexpr std::size_t wanted_bytes = std::size_t{2} << 20;

/// Finding cursors scans every key, so it takes a twentieth of the time at most.
constexpr std::chrono::seconds least_copy_interval{2};
constexpr int copy_interval_factor = 20;

/// A position in a stream. The count shows whether a trim has gone past it.
struct StreamPosition {
    Id id{};

    /// The entries ever added, through this one. Deleted entries can make it too low, which never
    /// hides a loss, until the bridge has caught up.
    std::uint64_t added = 0;

    static StreamPosition parse(const std::string& text) {
        const std::size_t at = text.find('#');
        return text.empty() ? StreamPosition{}
                            : StreamPosition{Id::parse(text.substr(0, at)),
                                             tools::parse_count(text.substr(at + 1))};
    }

    std::string text() const { return fmt::format("{}#{}", to_string(id), added); }
};

class RedisSource final : public Source {
public:
    RedisSource(const Server& server, const Log& log, const Feed& feed, const Job& job)
        : log_{log}, feed_{feed}, job_{job}, key_{job.address.topic}, connection_{server, job.stop},
          copier_{server, job, stream_id()} {}

    std::string stream_id() const override {
        return fmt::format("redis:{}/{}", job_.address.database, printable(job_.address.topic));
    }

    void resume(const std::string& position) override {
        is_new_ = position.empty();
        position_ = StreamPosition::parse(position);
        floor_ = job_.after.empty() ? Id{} : Id::parse(job_.after);
        request(position_.id);
        take_page();
        end_ = state_.top;
        tools::require_usage(floor_ <= end_,
                             "--after is past the stream's last id, " + to_string(end_));
    }

    ReceivedBatch receive() override {
        if (!page_) {
            take_page();
        }
        if (entries_.empty() && started_) {
            connection_.call(
                {"XREAD", "COUNT", "1", "BLOCK", "1000", "STREAMS", key_, to_string(position_.id)});
            take_page();
        }
        ReceivedBatch batch{
            .events = Drafts{{.keep_ids = true, .max_event_bytes = job_.max_event_bytes}}};
        note_loss(batch);
        started_ = true;
        take_entries(batch);
        batch.position = position_.text();
        batch.caught_up = position_.id >= end_;
        return batch;
    }

    void after_commit(bool caught_up) override {
        if (std::exchange(is_new_, false)) {
            copier_.forget_copies(log_, feed_);
        }
        const auto start = Steady::now();
        if (caught_up && start >= next_copy_) {
            copier_.copy_all(log_, feed_);
            const auto end = Steady::now();
            next_copy_ = end + std::max<Steady::duration>(least_copy_interval,
                                                          (end - start) * copy_interval_factor);
        }
    }

private:
    /// The state and the entries are read in one transaction, so that no trim can come between
    /// them.
    void request(Id after) {
        connection_.send({"MULTI"});
        connection_.send({"XINFO", "STREAM", key_});
        connection_.send(
            {"XREAD", "COUNT", std::to_string(count_), "STREAMS", key_, to_string(after)});
        connection_.send({"EXEC"});
        is_requested_ = true;
    }

    void take_page() {
        if (!is_requested_) {
            request(position_.id);
        }
        is_requested_ = false;
        for (int queued = 0; queued < 3; ++queued) {
            text_of(*connection_.receive());
        }
        page_ = connection_.receive();
        read_state();
        const redisReply& streams = item_of(*page_, 1);
        entries_ = items_of(streams).empty() ? decltype(entries_){}
                                             : items_of(item_of(item_of(streams, 0), 1));
        is_last_page_ = entries_.size() < count_;
        // Redis reads the next page while this one is checked and committed.
        if (!is_last_page_) {
            count_ = std::clamp<std::size_t>(wanted_bytes / mean_entry_bytes(), 1,
                                             std::min(count_ * 4, max_count));
            request(id_of(item_of(*entries_.back(), 0)));
        }
    }

    void read_state() {
        const auto state = StreamState::of(item_of(*page_, 0));
        if (!state) {
            throw Error{ErrorCode::unavailable, "there is no stream with the key " + quote(key_)};
        }
        if (state->top < position_.id) {
            throw Error{ErrorCode::unavailable,
                        fmt::format("the stream ends at {}, but {} was read from it. If Redis has "
                                    "lost its last entries, this passes with the next one",
                                    to_string(state->top), to_string(position_.id))};
        }
        state_ = *state;
    }

    std::size_t mean_entry_bytes() const {
        std::size_t bytes = 0;
        for (const redisReply* const entry : entries_) {
            for (const redisReply* const field : items_of(item_of(*entry, 1))) {
                bytes += field->len;
            }
        }
        return bytes / entries_.size() + 1;
    }

    /// Once the last entry read is gone, only counting shows whether a trim took unread ones too.
    /// Redis 7 counts the entries that were removed, and names the last that `XDEL` took. Whatever
    /// these do not explain is reported, since it may have been trimmed.
    void note_loss(ReceivedBatch& batch) {
        const Id through =
            state_.first_entry ? predecessor(id_of(item_of(*state_.first_entry, 0))) : state_.top;
        const std::uint64_t removed = state_.added.value_or(state_.length) - state_.length;
        const std::uint64_t deleted_unread = state_.last_deleted > position_.id ? 1 : 0;
        if (through <= position_.id ||
            (state_.added && removed == position_.added + deleted_unread)) {
            return;
        }
        const bool matters = (started_ || !is_new_) && through > floor_;
        const bool is_certain =
            state_.added && state_.last_deleted == Id{} && removed > position_.added;
        batch.loss = {matters
                          ? fmt::format("Redis {} removed entries after {} unread",
                                        is_certain ? "has" : "may have", to_string(position_.id))
                          : "",
                      through};
        // `removed` also counts what was deleted further on.
        position_ = {through, state_.last_deleted > through ? position_.added : removed};
    }

    void take_entries(ReceivedBatch& batch) {
        for (; !entries_.empty(); entries_ = entries_.subspan(1)) {
            const redisReply& entry = *entries_.front();
            const Id id = id_of(item_of(entry, 0));
            const auto add = [&](Drafts& drafts) { add_event_of(entry, job_.wrap_type, drafts); };
            const auto name = [&] { return "the entry " + to_string(id); };
            if (id > floor_ && !add_message(batch, job_, add, name)) {
                return;
            }
            const bool passes_deleted =
                position_.id < state_.last_deleted && state_.last_deleted < id;
            position_ = {id, position_.added + (passes_deleted ? 2 : 1)};
        }
        // This passes over what was deleted, and corrects the count for it.
        if (is_last_page_) {
            position_ = {state_.top, state_.added.value_or(0)};
        }
        page_.reset();
    }

    const Log& log_;
    const Feed& feed_;
    const Job& job_;
    const std::string& key_;
    Connection connection_;
    CursorCopier copier_;
    StreamPosition position_;
    Id floor_;
    Id end_; ///< The stream's top at the start.
    bool is_new_ = false;
    bool started_ = false;
    Steady::time_point next_copy_;

    std::size_t count_ = first_count;
    bool is_requested_ = false;
    Reply page_;
    StreamState state_;
    std::span<redisReply* const> entries_; ///< The page's entries that are not yet in a batch.
    bool is_last_page_ = false;
};

} // namespace

std::unique_ptr<Source> make_source(const Server& server, const Log& log, const Feed& feed,
                                    const Job& job) {
    return std::make_unique<RedisSource>(server, log, feed, job);
}

} // namespace feedlog::bridge::redis
