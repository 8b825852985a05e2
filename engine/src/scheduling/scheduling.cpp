// Scheduled events. `Feed::schedule` stores a batch as a request with a due time
// (tables/schedule_table.hpp), and delivery.hpp appends it once it is due. All state is in the file
// and every change is a commit, so any thread of any process may schedule, cancel or deliver.

#include "base/errors.hpp"
#include "storage/keys.hpp"
#include "store/open_log.hpp"
#include "tables/lookup.hpp"
#include "tables/schedule_table.hpp"

#include <feedlog/text.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace feedlog {

namespace {

using namespace std::chrono_literals;

/// RFC 3339 has four digits for the year.
constexpr Time end_of_time = std::chrono::sys_days{10'000y / 1 / 1};

/// A request counts its bytes in 32 bits, and none of its events may be too large for a segment.
constexpr std::size_t max_request_bytes = std::size_t{512} << 20;

void check_within_time(const ScheduleOptions& options, Time now) {
    require(options.at ? *options.at < end_of_time : *options.in < end_of_time - now,
            "events cannot be scheduled past the year 9999");
}

void check_batch(const Drafts& drafts) {
    require(!drafts.empty(), "there is no event to schedule");
    require(!drafts.options().keep_ids,
            "scheduled events get their ids when they fall due, so they cannot keep any");
    if (drafts.bytes() > max_request_bytes) {
        throw Error{ErrorCode::too_large, "a log cannot schedule over 512 MiB in one request"};
    }
}

/// One call of `Feed::schedule`, checked and ready for a commit.
class ScheduleOperation {
public:
    ScheduleOperation(AppendContext context, const Drafts& drafts, const ScheduleOptions& options)
        : feed_{std::move(context.feed)}, now_{context.now}, key_{options.key},
          count_{drafts.size()} {
        options.check();
        check_batch(drafts);
        check_within_time(options, now_);
        at_ = std::max(options.at ? *options.at : now_ + *options.in, Time{});
        request_ = ScheduledRequest::of(drafts, std::move(context.source));
    }

    std::size_t bytes() const { return request_.source.size() + request_.events.size(); }

    Scheduled apply(WriteContext& write) const {
        write.check_not_mirror(feed_);
        const auto marker = write.find(feed_);
        const auto replaced = marker && key_
                                  ? find_request_index_entry(write.transaction(), *marker, *key_)
                                  : std::nullopt;
        if (marker) {
            check_limit(*marker, replaced ? replaced->count : 0);
        }
        // A request is deleted only when its events are appended. Keeping space free for the
        // largest delivery stops requests from filling the file so that none can be delivered, with
        // nothing to trim.
        const std::uint64_t headroom = std::max(write.delivery_bytes(), delivery_bytes());
        write.space().admit(stored_bytes(), headroom);

        const TipMarker& feed = write.edit_or_create(feed_).marker();
        write.set_delivery_bytes(headroom);
        ScheduleTable schedule_table{write, feed_};
        if (replaced) {
            schedule_table.remove(*key_, *replaced);
        }
        Slot slot{.due_ms = to_ms(at_)};
        std::string key;
        // Generated keys rise, which keeps a feed's index entries adjacent, so that a commit
        // dirties few pages.
        do {
            slot.serial = write.next_version(now_);
            key = key_.value_or(fmt::format("{:x}", slot.serial));
        } while (!key_ && find_request_index_entry(write.transaction(), feed, key));
        schedule_table.add(key, slot, request_);
        return {std::move(key), at_, count_};
    }

private:
    void check_limit(const TipMarker& marker, std::uint64_t replaced) const {
        const auto limit = marker.settings.max_scheduled;
        if (limit && count_ > replaced &&
            std::cmp_greater(marker.scheduled - replaced + count_, *limit)) {
            throw Error{ErrorCode::conflict,
                        fmt::format("the feed {} has {} scheduled, and {} more would pass its "
                                    "maxScheduled of {}: cancel some, or raise the setting",
                                    quote(feed_), marker.scheduled, count_ - replaced, *limit)};
        }
    }

    std::uint64_t stored_bytes() const {
        constexpr std::size_t keys_and_index_entry = 128;
        return bytes() + keys_and_index_entry + (key_ ? 2 * key_->size() : 0);
    }

    /// An upper bound on the space that appending the events will ask for.
    std::uint64_t delivery_bytes() const {
        constexpr std::size_t stamp_and_origin = 160;
        constexpr std::size_t split_pages = std::size_t{32} << 10;
        const std::uint64_t claimed =
            request_.events.size() + count_ * (stamp_and_origin + request_.source.size());
        return claimed + claimed / 8 + split_pages;
    }

    std::string feed_;
    Time now_;
    std::optional<std::string> key_;
    std::uint64_t count_;
    Time at_;
    ScheduledRequest request_;
};

/// A page's `next` is a slot and not a key, so that paging works even if that request is gone by
/// then.
std::string first_key_after(const TipMarker& marker, const std::string& after) {
    if (after.empty()) {
        return keys::requests(marker.number);
    }
    const auto place = Id::try_parse(after);
    if (!place) {
        throw Error{ErrorCode::invalid_argument,
                    quote(after) + " is not the `next` of a page of scheduled requests"};
    }
    const Id following = successor(*place);
    return keys::request(marker.number, {following.ms, following.seq}, "");
}

Scheduled describe(const Txn& transaction, const TipMarker& marker, std::string_view request_key) {
    const auto key = keys::key_in_request(request_key);
    const auto index_entry = find_request_index_entry(transaction, marker, key);
    if (!index_entry || index_entry->slot != keys::slot_in_request(request_key)) {
        throw damaged_record(request_key);
    }
    return {std::string{key}, to_time(index_entry->slot.due_ms), index_entry->count};
}

} // namespace

void ScheduleOptions::check() const {
    require(at.has_value() != in.has_value(), "scheduling takes exactly one of at and in");
    require(!in || *in >= Duration{}, "a delay cannot be below zero");
    check_within_time(*this, Time{});
    if (key) {
        check_name("key", *key);
    }
}

std::string to_json(const Scheduled& scheduled) {
    return boost::json::serialize(boost::json::object{
        {"key", scheduled.key}, {"at", format_time(scheduled.at)}, {"count", scheduled.count}});
}

Scheduled Feed::schedule(const Drafts& drafts, const ScheduleOptions& options) const {
    const ScheduleOperation operation{log_->append_context(name_), drafts, options};
    return log_->write([&](WriteContext& write) { return operation.apply(write); },
                       operation.bytes());
}

Scheduled Feed::schedule(const NewEvent& event, const ScheduleOptions& options) const {
    Drafts drafts;
    drafts.add(event);
    return schedule(drafts, options);
}

void Feed::schedule_async(const Drafts& drafts, const ScheduleOptions& options,
                          ScheduleCallback done) const {
    struct Pending {
        ScheduleOperation operation;
        ScheduleCallback done;
        Scheduled result{};
    };
    const auto pending = std::make_shared<Pending>(
        Pending{{log_->append_context(name_), drafts, options}, std::move(done)});
    const auto apply = [&job = *pending](WriteContext& write) {
        job.result = job.operation.apply(write);
    };
    log_->commits().submit({.apply = apply, .bytes = pending->operation.bytes()},
                           [pending](const std::exception_ptr& failure) {
                               pending->done(failure ? Scheduled{} : std::move(pending->result),
                                             failure);
                           });
}

SchedulePage Feed::scheduled(const ListOptions& options) const {
    const Txn transaction = log_->read();
    const TipMarker marker = TipMarker::read(transaction, name_);
    const std::string prefix = keys::requests(marker.number);
    SchedulePage page;
    std::optional<Slot> last;
    walk_all(transaction, prefix, first_key_after(marker, options.after), [&](Record record) {
        if (page.requests.size() == options.limit) {
            page.next = last ? to_string(Id{last->due_ms, last->serial}) : options.after;
            return false;
        }
        page.requests.push_back(describe(transaction, marker, record.key));
        last = keys::slot_in_request(record.key);
        return true;
    });
    return page;
}

bool Feed::cancel(std::string_view key) const {
    check_name("key", key);
    return log_->write([&](WriteContext& write) {
        const auto marker = write.find(name_);
        const auto index_entry =
            marker ? find_request_index_entry(write.transaction(), *marker, key) : std::nullopt;
        if (index_entry) {
            ScheduleTable{write, name_}.remove(key, *index_entry);
            // The request may have held up others that are due.
            write.note_due_sooner();
        }
        return index_entry.has_value();
    });
}

} // namespace feedlog
