#include "scheduling/delivery.hpp"

#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/schedule_table.hpp"

#include <feedlog/text.hpp>

#include <set>

namespace feedlog {

namespace {

using namespace std::chrono_literals;

/// These bound the time for which a commit holds up appends, and the pages that it dirties.
constexpr std::size_t requests_per_step = 512;
constexpr std::size_t bytes_per_step = std::size_t{1} << 20;

/// Covers a clock that jumps, and a writer that died between its commit and its signal. It is also
/// the pause before what has failed is tried again.
constexpr Duration longest_sleep = 1s;

/// An entry in the table of due feeds.
struct Due {
    std::string key;
    bool sound = true;

    /// The time of a damaged entry cannot be trusted, so it comes up at once.
    Time time() const { return sound ? to_time(keys::number_in(key, 0)) : Time{}; }
    std::string feed() const { return std::string{keys::feed_in_due(key)}; }
};

/// Moves the first request of the entry's feed into that feed, and returns its size.
std::size_t deliver_first(WriteContext& write, const Due& due, Time now) {
    const auto marker = due.sound ? write.find(due.feed()) : std::nullopt;
    const auto record =
        marker ? write.transaction().first_in(keys::requests(marker->number)) : std::nullopt;
    if (!record) {
        throw damaged_record(due.key);
    }
    // Reading a large request takes long, and one that has no room is tried every second.
    write.space().admit(0, record->value.size());
    const ScheduledRequest request = decode_request(*record, *marker);
    const Slot slot = keys::slot_in_request(record->key);
    if (keys::due(slot, marker->name) != due.key || slot != marker->first_slot) {
        throw damaged_record(due.key);
    }
    const std::string key{keys::key_in_request(record->key)};
    const Drafts drafts = request.drafts();
    append_drafts(write, {marker->name, request.encoded_source(), now}, drafts, {});
    ScheduleTable{write, marker->name}.remove(key, {slot, drafts.size()});
    return request.events.size();
}

/// Whether other feeds may fare better.
bool is_trouble_of_one_feed(const Error& error) {
    return error.code() == ErrorCode::no_space || error.code() == ErrorCode::damaged ||
           error.code() == ErrorCode::invalid_event || error.code() == ErrorCode::too_large;
}

/// Delivers in the order of slots, across all feeds, and passes over a feed once it has failed.
class Deliverer {
public:
    explicit Deliverer(const OpenLog& log) : log_{log} {}

    /// Starts again from the earliest request, and returns when that is due.
    std::optional<Time> rewind() {
        from_ = keys::due_table;
        const auto due = first(log_.read());
        return due ? std::optional{due->time()} : std::nullopt;
    }

    /// Tries one commit, of requests that are due by `horizon`. Returns false if none is.
    bool step(Time horizon) {
        const Time now = log_.now();
        horizon = std::min(horizon, now);
        if (const auto due = first(log_.read()); !due || due->time() > horizon) {
            return false;
        }
        std::optional<Due> tried;
        try {
            log_.write([&](WriteContext& write) { deliver(write, horizon, now, tried); },
                       bytes_per_step);
            step_requests_ = std::min(2 * step_requests_, requests_per_step);
        } catch (const Error& error) {
            if (!tried || !is_trouble_of_one_feed(error)) {
                throw;
            }
            // Only a request that fails in a commit of its own is known to be the cause.
            if (std::exchange(step_requests_, 1) == 1) {
                hold_up(*tried, error);
            }
        }
        return true;
    }

    /// Why the first feed that is passed over has failed.
    const std::optional<Error>& failure() const { return failure_; }

    /// Gives the feeds that have failed another chance.
    void forgive() {
        held_up_.clear();
        failure_.reset();
    }

private:
    std::optional<Due> first(const Txn& transaction) {
        std::optional<Due> found;
        transaction.walk(std::string{from_}, [&](Record record) {
            if (!record.key.starts_with(keys::due_table)) {
                return false;
            }
            const bool sound = unseal(record).has_value();
            if (!held_up_.contains(record.key)) {
                found = {std::string{record.key}, sound};
            } else if (sound) {
                from_ = record.key;
            }
            return !found;
        });
        return found;
    }

    void deliver(WriteContext& write, Time horizon, Time now, std::optional<Due>& tried) {
        for (std::size_t requests = 0, bytes = 0;
             requests < step_requests_ && bytes < bytes_per_step; ++requests) {
            const auto due = first(write.transaction());
            if (!due || due->time() > horizon) {
                return;
            }
            tried = due;
            bytes += deliver_first(write, *due, now);
        }
    }

    void hold_up(const Due& due, const Error& error) {
        held_up_.insert(due.key);
        if (!failure_) {
            failure_.emplace(error.code(), "scheduled events cannot enter the feed " +
                                               quote(due.feed()) + " yet: " + error.what());
        }
    }

    const OpenLog& log_;
    std::size_t step_requests_ = requests_per_step;
    std::set<std::string, std::less<>> held_up_; ///< Keys in the table of due feeds.
    std::string from_{keys::due_table};          ///< Spares each step the walk past those.
    std::optional<Error> failure_;
};

/// The state of the delivery thread between its sleeps.
class Rounds {
public:
    explicit Rounds(const OpenLog& log) : log_{log}, deliverer_{log} {}

    /// Delivers what is due, and returns how long to sleep.
    Duration run(const std::stop_token& stop) try {
        if (const auto now = std::chrono::steady_clock::now(); now >= retry_at_) {
            deliverer_.forgive();
            retry_at_ = now + longest_sleep;
        }
        deliverer_.rewind();
        // The round ends even if requests keep falling due, so that failed feeds get their turn.
        for (const Time horizon = log_.now(); !stop.stop_requested() && deliverer_.step(horizon);) {
        }
        report(deliverer_.failure());
        const auto due = deliverer_.rewind();
        return due ? std::clamp(*due - log_.now(), Duration{}, longest_sleep) : longest_sleep;
    } catch (const Error& error) {
        report(error);
        return longest_sleep;
    } catch (const std::exception& error) {
        report(Error{ErrorCode::io, error.what()});
        return longest_sleep;
    }

private:
    /// A failure that lasts is reported once, and not at every try.
    void report(const std::optional<Error>& failure) {
        const std::string message = failure ? failure->what() : "";
        if (std::exchange(reported_, message) != message && failure &&
            log_.options().on_upkeep_error) {
            log_.options().on_upkeep_error(*failure);
        }
    }

    const OpenLog& log_;
    Deliverer deliverer_;
    std::chrono::steady_clock::time_point retry_at_;
    std::string reported_;
};

} // namespace

std::optional<Time> deliver_due(const OpenLog& log) {
    // A log that may not be changed says so even if nothing is due.
    log.commits();
    Deliverer deliverer{log};
    for (const Time horizon = log.now(); deliverer.step(horizon);) {
    }
    if (deliverer.failure()) {
        throw Error{*deliverer.failure()};
    }
    return deliverer.rewind();
}

void deliver_first_step(const OpenLog& log) try {
    Deliverer{log}.step(Time::max());
} catch (const Error&) {
    return;
}

void keep_delivering(const OpenLog& log, const std::stop_token& stop) {
    Signal& work_due = log.store().environment().signals().work_due;
    const std::stop_callback wake{stop, [&] { work_due.raise(); }};
    Rounds rounds{log};
    for (auto seen = work_due.count(); !stop.stop_requested(); seen = work_due.count()) {
        work_due.wait(seen, rounds.run(stop));
    }
}

} // namespace feedlog
