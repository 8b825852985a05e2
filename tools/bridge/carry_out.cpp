#include "attempts.hpp"
#include "carrying.hpp"
#include "console/output.hpp"
#include "flags/values.hpp"

namespace feedlog::bridge {
namespace {

/// The cursor is committed after each batch.
constexpr std::size_t batch_events = 2000;
constexpr std::size_t batch_bytes = std::size_t{2} << 20;

/// An idle bridge also asks the broker where it stands, this often, and so sends again what the
/// broker lost in a restart.
constexpr Duration idle_check = std::chrono::seconds{30};

class Sender {
public:
    Sender(const Log& log, const Feed& feed, const Job& job)
        : cursors_{log.cursors()}, feed_{feed}, job_{job}, attempts_{job}, end_{feed.tip()},
          clock_id_{static_cast<std::uint64_t>(log.now().time_since_epoch().count()), 0},
          floor_{job.after.empty() ? std::nullopt : std::optional{Id::parse(job.after)}} {}

    std::uint64_t run(Transport& transport) {
        tools::require_usage(floor_ <= std::max(end_, clock_id_),
                             "--after lies in the future: the feed's tip is " + to_string(end_));
        // From now on, `keepUnconsumed` spares what the broker does not have.
        const bool is_new = cursors_.save(feed_.key(), job_.name, {}, 0).has_value();
        try {
            attempts_.run([&] {
                const auto outlet = transport.outlet(feed_);
                do {
                    resume(*outlet);
                } while (send_until_idle(*outlet));
            });
        } catch (const Error&) {
            // A mistyped URL must not hold retention back for good.
            if (is_new && !attempts_.has_connected()) {
                cursors_.remove(feed_.key(), job_.name);
            }
            throw;
        }
        return count_;
    }

private:
    void resume(Sink& outlet) {
        const auto cursor = cursors_.load(feed_.key(), job_.name);
        saved_ = cursor ? cursor->position : Position{};
        note_stored(raised(outlet.resume(raised(saved_))));
        sending_ = {};
        attempts_.note_connection();
        // A read from the oldest event would show no gap.
        if (stored_.is_oldest() && !saved_.is_oldest()) {
            if (const auto gap = feed_.read({.after = saved_, .limit = 1}).gap()) {
                job_.on_gap(saved_, *gap);
            }
        }
        if (stored_.id() < saved_.id() && !feed_.read({.after = stored_, .limit = 1}).empty()) {
            tools::warn("the broker lacks events through " + to_string(saved_) +
                        ", where the cursor stood, so they are sent again");
        }
        save();
    }

    Position raised(const Position& position) const {
        return position.id() < floor_ ? Position{*floor_} : position;
    }

    /// Returns false if the work is over.
    bool send_until_idle(Sink& outlet) {
        while (!job_.stop.stop_requested() && !(job_.once && stored_.id() >= end_)) {
            sending_ = feed_.read({.after = stored_,
                                   .limit = batch_events,
                                   .max_bytes = batch_bytes,
                                   .wait = job_.once ? Duration{} : idle_check,
                                   .stop = job_.stop});
            if (sending_.gap()) {
                job_.on_gap(stored_, *sending_.gap());
            } else if (sending_.empty()) {
                attempts_.note_progress();
                return !job_.once && !job_.stop.stop_requested();
            }
            send(outlet);
        }
        return false;
    }

    void send(Sink& outlet) {
        Position reached = stored_;
        try {
            if (!sending_.empty()) {
                outlet.store(sending_, reached);
            }
        } catch (const Error&) {
            note_stored(reached);
            save();
            throw;
        }
        const bool is_whole =
            sending_.empty() || reached.id() == sending_[sending_.size() - 1].id();
        note_stored(is_whole ? sending_.position() : reached);
        save();
    }

    void note_stored(const Position& position) {
        for (const Event& event : sending_) {
            count_ += stored_.id() < event.id() && event.id() <= position.id() ? 1U : 0U;
        }
        stored_ = position;
    }

    /// A broker is ahead of the tip if the file was restored from a backup.
    void save() {
        const Position position = stored_.id() > feed_.tip() ? Position{feed_.tip()} : stored_;
        if (position != saved_) {
            cursors_.save(feed_.key(), job_.name, position, std::nullopt);
            saved_ = position;
        }
        if (position.id() > furthest_) {
            furthest_ = position.id();
            attempts_.note_progress();
        }
    }

    Cursors cursors_;
    const Feed& feed_;
    const Job& job_;
    Attempts attempts_;
    Id end_;
    Id clock_id_; ///< No later append gets a lower id.
    std::optional<Id> floor_;
    Batch sending_; ///< After a failure, the next connection tells how far it got.
    Position stored_;
    Position saved_;
    std::optional<Id> furthest_; ///< Going over the same ground again is no progress.
    std::uint64_t count_ = 0;
};

} // namespace

std::uint64_t carry_out(const Log& log, const Feed& feed, Transport& transport, const Job& job) {
    return Sender{log, feed, job}.run(transport);
}

} // namespace feedlog::bridge
