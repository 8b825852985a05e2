#include "scheduling/delivery.hpp"

#include "base/errors.hpp"
#include "storage/keys.hpp"
#include "tables/lookup.hpp"
#include "tables/schedule_table.hpp"

#include <feedlog/text.hpp>

#include <set>

namespace feedlog {

namespace {

using namespace std::chrono_literals;

/// These bound the time for which a commit holds up appends, and the pages that it dirties.
constexpr std::size_t requests_per_step = 512;
constexpr std::size_t bytes_per_step = std::size_t{1} << 20;

/// The thread checks again this often, in case the clock jumps or a writer died between its commit
/// and its signal. It is also the delay before a failed delivery is retried.
constexpr Duration longest_sleep = 1s;

/// An entry in the table of due feeds.
struct Due {
    std::string key;
    bool sound = true;

    /// The time of a damaged entry cannot be trusted, so it counts as due at once.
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
    // Check for space before decoding, which is slow for a large request and would be repeated
    // every second on a full file.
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

/// Whether the failure is specific to one feed's request, so that other feeds can go on.
bool affects_one_feed(const Error& error) {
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

    /// Attempts one commit of requests that are due by `due_by`. Returns false if none is.
    bool step(Time due_by) {
        const Time now = log_.now();
        due_by = std::min(due_by, now);
        if (const auto due = first(log_.read()); !due || due->time() > due_by) {
            return false;
        }
        std::optional<Due> tried;
        try {
            log_.write([&](WriteContext& write) { deliver(write, due_by, now, tried); },
                       bytes_per_step);
            step_requests_ = std::min(2 * step_requests_, requests_per_step);
        } catch (const Error& error) {
            if (!tried || !affects_one_feed(error)) {
                throw;
            }
            // Only a request that fails in a commit of its own is known to be the cause.
            if (std::exchange(step_requests_, 1) == 1) {
                block_feed(*tried, error);
            }
        }
        return true;
    }

    /// The error of the first blocked feed.
    const std::optional<Error>& failure() const { return failure_; }

    /// Lets the blocked feeds be tried again.
    void unblock_feeds() {
        blocked_.clear();
        failure_.reset();
    }

private:
    std::optional<Due> first(const Txn& transaction) {
        std::optional<Due> found;
        walk_prefix(transaction, keys::due_table, std::string{from_}, [&](Record record) {
            const bool sound = unseal(record).has_value();
            if (!blocked_.contains(record.key)) {
                found = {std::string{record.key}, sound};
            } else if (sound) {
                from_ = record.key;
            }
            return !found;
        });
        return found;
    }

    void deliver(WriteContext& write, Time due_by, Time now, std::optional<Due>& tried) {
        for (std::size_t requests = 0, bytes = 0;
             requests < step_requests_ && bytes < bytes_per_step; ++requests) {
            const auto due = first(write.transaction());
            if (!due || due->time() > due_by) {
                return;
            }
            tried = due;
            bytes += deliver_first(write, *due, now);
        }
    }

    void block_feed(const Due& due, const Error& error) {
        blocked_.insert(due.key);
        if (!failure_) {
            failure_.emplace(error.code(), "scheduled events cannot enter the feed " +
                                               quote(due.feed()) + " yet: " + error.what());
        }
    }

    const OpenLog& log_;
    std::size_t step_requests_ = requests_per_step;
    std::set<std::string, std::less<>> blocked_; ///< Keys in the table of due feeds.
    std::string from_{keys::due_table};          ///< Where a step starts, past the blocked feeds.
    std::optional<Error> failure_;
};

/// The state of the delivery thread between its sleeps.
class DeliveryLoop {
public:
    explicit DeliveryLoop(const OpenLog& log) : log_{log}, deliverer_{log} {}

    /// Delivers what is due, and returns how long to sleep.
    Duration run(const std::stop_token& stop) try {
        if (const auto now = std::chrono::steady_clock::now(); now >= retry_at_) {
            deliverer_.unblock_feeds();
            retry_at_ = now + longest_sleep;
        }
        deliverer_.rewind();
        // The deadline is fixed so that the loop ends even if requests keep falling due, and
        // blocked feeds get retried.
        for (const Time due_by = log_.now(); !stop.stop_requested() && deliverer_.step(due_by);) {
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
    // A read-only log throws here, even if nothing is due.
    log.commits();
    Deliverer deliverer{log};
    for (const Time due_by = log.now(); deliverer.step(due_by);) {
    }
    if (deliverer.failure()) {
        throw Error{*deliverer.failure()};
    }
    return deliverer.rewind();
}

void deliver_first_step(const OpenLog& log) {
    ignore_failure<Error>([&] { Deliverer{log}.step(Time::max()); });
}

void keep_delivering(const OpenLog& log, const std::stop_token& stop) {
    Signal& work_due = log.store().environment().signals().work_due;
    const std::stop_callback wake{stop, [&] { work_due.raise(); }};
    DeliveryLoop loop{log};
    for (auto seen = work_due.count(); !stop.stop_requested(); seen = work_due.count()) {
        work_due.wait(seen, loop.run(stop));
    }
}

} // namespace feedlog
