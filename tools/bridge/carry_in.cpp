#include "attempts.hpp"
#include "carrying.hpp"

#include <future>

namespace feedlog::bridge {
namespace {

/// The commit's failure comes first: the other may advise passing over what is not stored.
Arrival receive_beside(std::future<void>& committing, Source& inlet) {
    try {
        return inlet.receive();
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
        : log_{log}, feed_{feed}, job_{job}, attempts_{job} {}

    std::uint64_t run(Transport& transport) {
        attempts_.run([&] { receive_all(*transport.inlet()); });
        return count_;
    }

private:
    void receive_all(Source& inlet) {
        const FeedKey source{inlet.place(), feed_.name()};
        Cursor cursor = log_.cursors().load(source, job_.name).value_or(Cursor{});
        // The cursor outlasts a drop of the feed, which asks for a new start.
        if (!feed_.exists()) {
            cursor.position = {};
        }
        inlet.resume(to_string(cursor.position));
        attempts_.note_connection();
        // A backlog is read on while its last part commits.
        std::future<void> committing;
        const auto settle = [&](bool caught_up) {
            if (committing.valid()) {
                committing.get();
                inlet.follow_up(log_, feed_, caught_up);
                attempts_.note_progress();
            }
        };
        for (bool over = false; !over && !job_.stop.stop_requested();) {
            Arrival arrival = receive_beside(committing, inlet);
            const bool caught_up = arrival.caught_up;
            over = job_.once && caught_up;
            settle(false);
            committing = std::async(
                caught_up ? std::launch::deferred : std::launch::async,
                [&, part = std::move(arrival)]() mutable { commit(source, cursor, part); });
            if (caught_up) {
                settle(true);
            }
        }
        settle(false);
    }

    void commit(const FeedKey& source, Cursor& cursor, Arrival& arrival) {
        const Position position = Position::from_text(arrival.position);
        if (position == cursor.position && !arrival.loss && feed_.exists()) {
            return;
        }
        Transaction transaction;
        if (arrival.loss) {
            if (!arrival.loss->description.empty()) {
                job_.report_loss(arrival.loss->description);
            }
            transaction.mark_gap(feed_, arrival.loss->through);
        }
        transaction.advance(source, job_.name, position, cursor.version);
        transaction.append(feed_, std::move(arrival.events));
        const auto committed = log_.commit(transaction);
        if (!committed) {
            throw Error{ErrorCode::unavailable, "another bridge brings this stream into this feed"};
        }
        cursor = committed->cursors.front();
        count_ += committed->appends.front().appended();
    }

    const Log& log_;
    const Feed& feed_;
    const Job& job_;
    Attempts attempts_;
    std::uint64_t count_ = 0;
};

} // namespace

std::uint64_t carry_in(const Log& log, const Feed& feed, Transport& transport, const Job& job) {
    return Receiver{log, feed, job}.run(transport);
}

} // namespace feedlog::bridge
