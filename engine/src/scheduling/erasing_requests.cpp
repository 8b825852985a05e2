#include "scheduling/erasing_requests.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"
#include "tables/schedule_table.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// What one commit of an erasure looks through, so that it holds up appends only briefly.
constexpr std::size_t bytes_per_erase_step = std::size_t{256} << 10;

/// Removes the matching events from one request, and returns how many. The request is read again
/// here, since it may have been delivered, replaced or changed by another erasure after the scan.
std::uint64_t erase_from_request(WriteContext& write, const TipMarker& marker,
                                 const std::string& record_key, const Filter& filter) {
    const auto record = find_record(write.transaction(), record_key);
    if (!record) {
        return 0;
    }
    const ScheduledRequest request = decode_request(*record, marker);
    const Slot slot = keys::slot_in_request(record_key);
    const ScheduledRequest rest =
        request.without(slot.due_ms, [&](auto json) { return filter.matches(json); });
    const auto key = keys::key_in_request(record_key);
    ScheduleTable schedule_table{write, marker.name};
    schedule_table.remove(key, {slot, request.count()});
    if (!rest.events.empty()) {
        schedule_table.add(key, slot, rest);
    }
    return request.count() - rest.count();
}

void erase_from_requests(const OpenLog& log, const TipMarker& start,
                         std::span<const std::string> record_keys, const Filter& filter,
                         ErasedRequests& erased) try {
    if (record_keys.empty()) {
        return;
    }
    erased.events += log.write([&](WriteContext& write) {
        const TipMarker marker = start.same_feed(write.find(start.name));
        std::uint64_t removed = 0;
        for (const std::string& key : record_keys) {
            removed += erase_from_request(write, marker, key, filter);
        }
        ScrubRecord::request(write.transaction());
        return removed;
    });
} catch (const Error& error) {
    if (error.code() != ErrorCode::no_space) {
        throw;
    }
    // A full file may still have room for a smaller commit.
    if (const std::size_t half = record_keys.size() / 2; half > 0) {
        erase_from_requests(log, start, record_keys.first(half), filter, erased);
        erase_from_requests(log, start, record_keys.subspan(half), filter, erased);
    } else if (!erased.failure) {
        erased.failure.emplace(
            error.code(), fmt::format("the scheduled request {} cannot be cut, so cancel it: {}",
                                      quote(keys::key_in_request(record_keys[0])), error.what()));
    }
}

std::uint64_t count_matches(Record record, const TipMarker& marker, const Filter& filter,
                            ErasedRequests& erased) try {
    const ScheduledRequest request = decode_request(record, marker);
    const std::uint64_t due_ms = keys::slot_in_request(record.key).due_ms;
    return request.count() -
           request.without(due_ms, [&](auto json) { return filter.matches(json); }).count();
} catch (const Error& damage) {
    erased.failure = erased.failure.value_or(damage);
    return 0;
}

} // namespace

ErasedRequests erase_scheduled(const OpenLog& log, const TipMarker& marker, const Filter& filter,
                               const ProgressReporter& progress, bool dry_run) {
    const std::string prefix = keys::requests(marker.number);
    ErasedRequests erased;
    for (std::optional<std::string> from = prefix; from;) {
        std::vector<std::string> hit;
        std::size_t bytes = 0;
        walk_readable(log.read(), prefix, *std::exchange(from, std::nullopt), [&](Record record) {
            const std::uint64_t matches = count_matches(record, marker, filter, erased);
            if (dry_run) {
                erased.events += matches;
            } else if (matches > 0) {
                hit.emplace_back(record.key);
            }
            if (bytes += record.value.size(); bytes >= bytes_per_erase_step) {
                from = keys::just_after(record.key);
            }
            return !from;
        });
        progress.advance(0);
        erase_from_requests(log, marker, hit, filter, erased);
    }
    try {
        check_none_is_hidden(log.read(), prefix, prefix);
    } catch (const Error& damage) {
        erased.failure = erased.failure.value_or(damage);
    }
    return erased;
}

} // namespace feedlog
