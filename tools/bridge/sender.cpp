// Sends a feed to a `Sink`. The broker is the authority on what has been sent: each connection asks
// it where to resume, and the cursor is the fallback where it cannot tell. The cursor moves only
// after the broker has acknowledged, and under a version check, so that a second bridge for the
// same feed is noticed. All of this runs on one thread.

#include "console/output.hpp"
#include "flags/values.hpp"
#include "retry_loop.hpp"
#include "transfer.hpp"

namespace feedlog::bridge {
namespace {

/// The cursor is committed after each batch.
constexpr std::size_t batch_events = 2000;
constexpr std::size_t batch_bytes = std::size_t{2} << 20;

/// How often an idle bridge asks for the broker's position, in order to resend what the broker has
/// lost in a restart.
constexpr Duration idle_check = std::chrono::seconds{30};

class Sender {
public:
    Sender(const Log& log, const Feed& feed, const Job& job)
        : cursors_{log.cursors()}, feed_{feed}, job_{job}, retries_{job}, end_{feed.tip()},
          clock_id_{static_cast<std::uint64_t>(log.now().time_since_epoch().count()), 0},
          floor_{job.after.empty() ? std::nullopt : std::optional{Id::parse(job.after)}} {}

    std::uint64_t run(Transport& transport) {
        tools::require_usage(floor_ <= std::max(end_, clock_id_),
                             "--after lies in the future: the feed's tip is " + to_string(end_));
        // Creating the cursor before connecting makes `keepUnconsumed` keep the unsent events.
        is_new_ = cursors_.save(feed_.key(), job_.name, {}, 0).has_value();
        try {
            retries_.run([&] {
                const auto sink = transport.sink(feed_);
                do {
                    resume(*sink);
                } while (send_until_idle(*sink));
            });
        } catch (const Error&) {
            // The cursor of a mistyped URL must not block retention forever.
            if (is_new_ && !retries_.has_connected()) {
                cursors_.remove(feed_.key(), job_.name);
            }
            throw;
        }
        return count_;
    }

private:
    void resume(Sink& sink) {
        do {
            cursor_ = cursors_.load(feed_.key(), job_.name).value_or(Cursor{});
            // A new cursor says nothing about the tombstones that the broker has missed.
            if (!is_new_) {
                tombstones_ = std::max(tombstones_, cursor_.tombstones_expired_through);
            }
            const Position sent = sink.resume(at_least_floor(cursor_.position), cursor_.updated_at);
            note_stored(at_least_floor(within_history(sent)));
            sending_ = {};
            retries_.note_connection();
            report_resend(cursor_.position);
        } while (!save());
    }

    /// Goes back to the last id that the feed still has, if a restore has discarded `sent`.
    Position within_history(const Position& sent) {
        const auto shared = feed_.read({.after = sent, .limit = 1}).rewound();
        if (shared && discarded_ != sent) {
            job_.gap.rewind_handler()(*shared, *sent.id());
            discarded_ = sent;
        }
        return shared ? *shared : sent;
    }

    /// Whether the feed is importing again the events that a restore discarded, which the broker
    /// has.
    bool is_getting_back_discarded() const {
        return stored_.id() < discarded_.id() &&
               !feed_.read({.after = discarded_, .limit = 1}).rewound();
    }

    void report_resend(const Position& saved) const {
        // A read from the oldest event would show no gap.
        if (stored_.is_oldest() && !saved.is_oldest()) {
            const Batch next =
                feed_.read({.after = saved, .limit = 1, .tombstones_expired_through = tombstones_});
            if (const auto gap = next.gap()) {
                job_.gap.handler()(saved, *gap);
            }
        }
        if (stored_.id() < saved.id() && !feed_.read({.after = stored_, .limit = 1}).empty()) {
            tools::warn("the broker lacks events through " + to_string(saved) +
                        ", where the cursor stood, so they are sent again");
        }
    }

    Position at_least_floor(const Position& position) const {
        return position.id() < floor_ ? Position{*floor_} : position;
    }

    /// Returns true if the caller must resume and call again, and false if the work is over.
    bool send_until_idle(Sink& sink) {
        while (!job_.stop.stop_requested() && !(job_.once && stored_.id() >= end_)) {
            const Position after = stored_;
            const Batch batch = feed_.read({.after = after,
                                            .limit = batch_events,
                                            .max_bytes = batch_bytes,
                                            .wait = job_.once ? Duration{} : idle_check,
                                            .stop = job_.stop,
                                            .tombstones_expired_through = tombstones_});
            if (!batch.empty() && is_getting_back_discarded()) {
                stored_ = std::exchange(discarded_, {});
                save();
            } else if (!batch.empty() && sink.resumes_each_batch()) {
                resume(sink);
            }
            if (stored_ != after) {
                continue;
            }
            if (const auto gap = batch.gap()) {
                job_.gap.handler()(stored_, *gap);
            } else if (batch.empty()) {
                retries_.note_progress();
                return !job_.once && !job_.stop.stop_requested();
            }
            tombstones_ = batch.tombstones_expired_through();
            // Saving a cursor at the oldest event records which tombstones have expired so far.
            const bool is_outdated =
                stored_.is_oldest() && tombstones_ > cursor_.tombstones_expired_through;
            if ((is_outdated && !save_position({})) || !send(sink, batch)) {
                return !job_.stop.stop_requested();
            }
        }
        return false;
    }

    /// Returns what `save` does.
    bool send(Sink& sink, const Batch& batch) {
        sending_ = batch;
        Position reached = stored_;
        try {
            if (!sending_.empty()) {
                sink.store(sending_, reached);
            }
        } catch (const Error&) {
            note_stored(reached);
            save();
            throw;
        }
        const bool is_whole =
            sending_.empty() || reached.id() == sending_[sending_.size() - 1].id();
        note_stored(is_whole ? sending_.position() : reached);
        sending_ = {};
        return save();
    }

    void note_stored(const Position& position) {
        for (const Event& event : sending_) {
            count_ += stored_.id() < event.id() && event.id() <= position.id() ? 1U : 0U;
        }
        stored_ = position;
    }

    /// Saves `stored_`. Returns false if someone else has moved the cursor since it was loaded.
    bool save() {
        // A broker is ahead of the tip if the file was restored from a backup.
        const Position position = stored_.id() > feed_.tip() ? Position{feed_.tip()} : stored_;
        if (position.id() > furthest_) {
            furthest_ = position.id();
            retries_.note_progress();
        }
        return position == cursor_.position || save_position(position);
    }

    bool save_position(const Position& position) {
        const auto saved = cursors_.save(feed_.key(), job_.name, position, cursor_.version);
        cursor_ = saved.value_or(cursor_);
        return saved.has_value();
    }

    Cursors cursors_;
    const Feed& feed_;
    const Job& job_;
    RetryLoop retries_;
    Id end_;
    Id clock_id_; ///< The id for the time of the start. No later append gets a lower one.
    std::optional<Id> floor_;
    Batch sending_; ///< Kept after a failure, to count how much of it the broker stored.
    Position stored_;
    Position discarded_;         ///< The position that `within_history` has reported.
    Cursor cursor_;              ///< As it was last loaded or saved.
    bool is_new_ = false;        ///< Whether this run created the cursor.
    Id tombstones_;              ///< For `ReadOptions::tombstones_expired_through`.
    std::optional<Id> furthest_; ///< The greatest id stored. Resending does not count as progress.
    std::uint64_t count_ = 0;
};

} // namespace

std::uint64_t send_feed(const Log& log, const Feed& feed, Transport& transport, const Job& job) {
    return Sender{log, feed, job}.run(transport);
}

} // namespace feedlog::bridge
