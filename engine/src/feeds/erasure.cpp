// Erasing and dropping: the removals after which no byte of the events may stay in the file.

#include "feeds/erasure.hpp"

#include "base/errors.hpp"
#include "feeds/event_remover.hpp"
#include "scheduling/erasing_requests.hpp"
#include "store/indexing.hpp"
#include "store/scrubbing.hpp"
#include "tables/erasure_list.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog {

namespace {

EventRemover::Hook note_erasure(const OpenLog& log) {
    return [now = log.now()](WriteContext& write, TipMarker& marker, std::span<const Id> ids) {
        list_erased(write, marker, ids, now);
        ScrubRecord::request(write.transaction());
    };
}

/// Events that were trimmed or compacted away may be among those that the caller means. So even an
/// erasure that finds none clears what is left of them.
void request_scrub(const EventRemover& remover) {
    remover.remove_trimmed();
    remover.update([](WriteContext& write, FeedEditor& editor) {
        // The scrub reports a bad page.
        ignore_failure<DamagedPage>(
            [&] { forget_responses(write.transaction(), editor.marker().name); });
        ScrubRecord::request(write.transaction());
    });
}

/// Lists ids that the feed did not hold, since a mirror still may.
void list_absent(const OpenLog& log, const EventRemover& remover, std::span<const Id> ids) {
    const std::vector<Id> rest = unlisted(log.read(), remover.marker().name, ids);
    constexpr std::size_t ids_per_commit = 1000;
    for (std::size_t at = 0; at < rest.size(); at += ids_per_commit) {
        const auto part = std::span{rest}.subspan(at, std::min(ids_per_commit, rest.size() - at));
        remover.update([&, hook = note_erasure(log)](WriteContext& write, FeedEditor& editor) {
            hook(write, editor.marker(), part);
        });
    }
}

ErasedRequests erase_matches(const OpenLog& log, const std::string& feed, const Filter& filter,
                             const Control& control, bool dry_run,
                             std::vector<DamagedRange>& skipped) {
    // Scheduled events go first and the tip is read again afterwards, so that an event that is
    // delivered meanwhile is not missed.
    const EventRemover start{log, feed, control, dry_run};
    ErasedRequests erased = erase_scheduled(log, start.marker(), filter, start.progress(), dry_run);
    EventRemover remover{log, feed, control, dry_run};
    remover.skip_damage(skipped);
    start.marker().same_feed(remover.marker());
    remover.progress().expect(remover.marker().count);
    erased.events += remover.run(
        {}, remover.marker().tip, SubjectSet{filter.subjects()},
        [&](Id, std::string_view json) { return filter.matches(json); }, note_erasure(log));
    request_scrub(remover);
    return erased;
}

ErasedRequests remove_chosen(const OpenLog& log, const std::string& feed,
                             const EraseOptions& options, const Control& control,
                             std::vector<DamagedRange>& skipped) try {
    if (options.ids) {
        return {erase_ids(log, feed, *options.ids, Listing::once_held, control, options.dry_run,
                          &skipped)};
    }
    const Filter filter =
        options.subject ? Filter::any_of("subject", {*options.subject}) : options.filter;
    return erase_matches(log, feed, filter, control, options.dry_run, skipped);
} catch (const Error& error) {
    if (error.code() != ErrorCode::no_space) {
        throw;
    }
    throw Error{error.code(),
                std::string{"the erasure is unfinished, and events remain: "} + error.what()};
}

/// `done` says what has happened whether or not this fails.
void finish_scrub(const OpenLog& log, const std::string& done, const std::stop_token& stop) {
    const auto unfinished = [&](ErrorCode code, std::string_view cause) {
        return Error{code,
                     fmt::format("{}, but the erasure is unfinished: {}{}", done, cause,
                                 code == ErrorCode::damaged
                                     ? ""
                                     : ". Upkeep clears the bytes from the file when it can")};
    };
    try {
        if (scrub(log, usual_scrub_patience, stop)) {
            return;
        }
    } catch (const Error& error) {
        throw unfinished(error.code(), error.what());
    }
    throw unfinished(ErrorCode::busy, "a long read, such as a backup, still needs the old pages");
}

Error unread_ranges(const std::string& feed, std::uint64_t erased,
                    const std::vector<DamagedRange>& skipped) {
    constexpr std::size_t most_named = 10;
    std::string ranges;
    for (const DamagedRange& range :
         std::span{skipped}.first(std::min(skipped.size(), most_named))) {
        ranges += fmt::format("{}after {} and through {}", ranges.empty() ? "" : ", ",
                              to_string(range.after()), to_string(range.through()));
    }
    return {ErrorCode::damaged,
            fmt::format(
                "the erasure found {} events, but the feed {} is damaged, and those {}{} "
                "cannot be read. Repair or salvage the file with `feedlog verify`, and erase again",
                erased, quote(feed), ranges, skipped.size() > most_named ? ", and more," : "")};
}

} // namespace

std::uint64_t erase_ids(const OpenLog& log, const std::string& feed, std::vector<Id> ids,
                        Listing listing, const Control& control, bool dry_run,
                        std::vector<DamagedRange>* skipped) {
    std::ranges::sort(ids);
    ids.erase(std::ranges::unique(ids).begin(), ids.end());
    EventRemover remover{log, feed, control, dry_run};
    if (skipped != nullptr) {
        remover.skip_damage(*skipped);
    }
    remover.progress().expect(ids.size());
    const std::uint64_t removed = remover.remove_ids(ids, note_erasure(log));
    if (removed < ids.size()) {
        const TipMarker& marker = remover.marker();
        // A repair leaves out the listed events.
        const Id unread = skipped == nullptr || skipped->empty() ? Id{} : skipped->back().through();
        const Id newest = listing == Listing::every_id
                              ? greatest_id
                              : std::max({marker.horizon, marker.removed_through, unread});
        list_absent(log, remover, {ids.begin(), std::ranges::upper_bound(ids, newest)});
    }
    request_scrub(remover);
    return removed;
}

std::uint64_t Feed::erase(const EraseOptions& options, const Control& control) const {
    require((options.subject ? 1 : 0) + (options.ids ? 1 : 0) + (options.filter.empty() ? 0 : 1) ==
                1,
            "an erasure takes exactly one of subject, ids and a filter that is not empty");
    std::vector<DamagedRange> skipped;
    const ErasedRequests erased = remove_chosen(*log_, name_, options, control, skipped);
    if (!options.dry_run) {
        finish_index(*log_, name_, control.stop);
        try {
            finish_scrub(*log_,
                         fmt::format("readers no longer get the events ({} found)", erased.events),
                         control.stop);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::damaged || skipped.empty()) {
                throw;
            }
        }
    }
    if (!skipped.empty()) {
        throw unread_ranges(name_, erased.events, skipped);
    }
    if (erased.failure) {
        throw Error{*erased.failure};
    }
    return erased.events;
}

ErasurePage Feed::erasures(std::uint64_t after) const {
    return read_erasures(log_->read(), name_, after);
}

bool Feed::drop() const {
    const Time now = log_->now();
    const bool existed = log_->write([&](WriteContext& write) {
        const bool dropped = write.drop(name_, now);
        if (dropped) {
            follow_drop(write, name_, log_->place(), now);
        }
        return dropped;
    });
    // A second call finishes what the first one could not.
    finish_scrub(*log_, "the feed " + quote(name_) + " is gone", {});
    return existed;
}

} // namespace feedlog
