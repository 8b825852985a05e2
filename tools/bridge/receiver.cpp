// Fills a feed from a `Source`. Each batch of events is committed together with the stream position
// after it, under a version check on the cursor, so a crash or a second bridge repeats nothing.
//
// While there is a backlog, one batch commits on another thread as the next is received. At most
// one commit is in progress, and only that commit touches the cursor and the count until it is
// awaited.

#include "retry_loop.hpp"
#include "transfer.hpp"

#include <future>

namespace feedlog::bridge {
namespace {

/// Receives while the previous batch commits. If both fail, the commit's error is thrown, since the
/// other may suggest an `--after` that would skip the uncommitted events.
ReceivedBatch receive_during_commit(std::future<void>& committing, Source& source) {
    try {
        return source.receive();
    } catch (const Error&) {
        if (committing.valid()) {
            committing.get();
        }
        throw;
    }
}

class Receiver {
public:
    Receiver(const Log& log, const Feed& feed, const Job& job)
        : log_{log}, feed_{feed}, job_{job}, retries_{job} {}

    std::uint64_t run(Transport& transport) {
        retries_.run([&] { receive_all(*transport.source(log_, feed_)); });
        return count_;
    }

private:
    void receive_all(Source& source) {
        const FeedKey stream{source.stream_id(), feed_.name()};
        Cursor cursor = log_.cursors().load(stream, job_.name).value_or(Cursor{});
        // The cursor survives a drop of the feed, but a dropped feed is filled from the start.
        if (!feed_.exists()) {
            cursor.position = {};
        }
        source.resume(to_string(cursor.position));
        retries_.note_connection();
        std::future<void> committing;
        std::uint64_t version = cursor.version;
        const auto finish_commit = [&](bool caught_up) {
            if (committing.valid()) {
                committing.get();
                source.after_commit(caught_up);
                if (std::exchange(version, cursor.version) != cursor.version || caught_up) {
                    retries_.note_progress();
                }
            }
        };
        for (bool over = false; !over && !job_.stop.stop_requested();) {
            ReceivedBatch batch = receive_during_commit(committing, source);
            const bool caught_up = batch.caught_up;
            over = job_.once && caught_up;
            finish_commit(false);
            const bool waits = caught_up || source.removes_messages();
            committing = std::async(
                waits ? std::launch::deferred : std::launch::async,
                [&, part = std::move(batch)]() mutable { commit(stream, cursor, part); });
            if (waits) {
                finish_commit(caught_up);
            }
        }
        finish_commit(false);
    }

    void commit(const FeedKey& stream, Cursor& cursor, ReceivedBatch& batch) {
        const Position position = Position::from_text(batch.position);
        if (position == cursor.position && batch.events.empty() && !batch.loss && feed_.exists()) {
            return;
        }
        Transaction transaction;
        if (batch.loss) {
            if (!batch.loss->description.empty()) {
                job_.gap.report(batch.loss->description);
            }
            transaction.mark_gap(feed_, batch.loss->through);
        }
        transaction.advance(stream, job_.name, position, cursor.version);
        transaction.append(feed_, std::move(batch.events));
        const auto committed = commit_when_room(transaction);
        if (!committed) {
            throw Error{ErrorCode::unavailable, "another bridge brings this stream into this feed"};
        }
        cursor = committed->cursors.front();
        count_ += committed->appends.front().appended();
    }

    /// Keeps the batch while the file is full. Fetching it again and again would use up a queue's
    /// limit on deliveries.
    std::optional<Committed> commit_when_room(const Transaction& transaction) const {
        for (Backoff backoff = first_backoff();;) {
            try {
                return log_.commit(transaction);
            } catch (const Error& failure) {
                if (job_.once || failure.code() != ErrorCode::no_space) {
                    throw;
                }
                backoff.pause_after(failure, job_.stop);
            }
        }
    }

    const Log& log_;
    const Feed& feed_;
    const Job& job_;
    RetryLoop retries_;
    std::uint64_t count_ = 0;
};

} // namespace

std::uint64_t receive_feed(const Log& log, const Feed& feed, Transport& transport, const Job& job) {
    return Receiver{log, feed, job}.run(transport);
}

} // namespace feedlog::bridge
