#include "tables/tip_marker.hpp"

#include "base/invariant.hpp"
#include "storage/keys.hpp"
#include "tables/lookup.hpp"

#include <feedlog/text.hpp>

#include <set>

namespace feedlog {

namespace {

/// A lost write leaves an older marker, which is sound and would hide the newest events.
void check_is_newest(const Txn& transaction, const TipMarker& marker) {
    const auto& stored = transaction.tree().stored();
    if (!stored || marker.tip == greatest_id) {
        return;
    }
    stored->check_once(marker.number, [&] {
        const auto beyond = first_readable_key(Txn{Tree{*stored}}, keys::segments(marker.number),
                                               keys::segment(marker.number, successor(marker.tip)));
        const auto record = beyond ? find_unchecked(transaction, *beyond) : std::nullopt;
        if (record && unseal(*record)) {
            const std::string message = "the tip marker of feed " + quote(marker.name) +
                                        " is damaged, and older than its events: " + salvage_advice;
            note_damage({message, marker.name});
            throw Error{ErrorCode::damaged, message};
        }
    });
}

/// The numbers of all feeds, dropped ones included. Nothing if damage hides one.
std::optional<std::set<std::uint64_t>> feed_numbers(const Txn& transaction) {
    return nothing_if_damaged([&] {
        std::set<std::uint64_t> numbers;
        walk_prefix(transaction, keys::garbage_table, keys::garbage_table, [&](Record record) {
            decode<NoFields>(record);
            numbers.insert(keys::number_in(record.key, 0));
            return true;
        });
        walk_prefix(transaction, keys::marker_table, keys::marker_table, [&](Record record) {
            numbers.insert(TipMarker::decode(record).number);
            return true;
        });
        return std::optional{std::move(numbers)};
    });
}

} // namespace

void check_no_feed_is_hidden(const Txn& transaction) {
    FilePages* const pages = transaction.tree().pages();
    if (pages == nullptr || pages->feeds_are_complete()) {
        return;
    }
    const Txn stored{Tree{transaction.tree().stored().value()}};
    const auto numbers = feed_numbers(stored);
    for (std::optional<std::uint64_t> number = 0; numbers && number;) {
        walk_readable(stored, keys::segment_table, keys::segments(*std::exchange(number, {})),
                      [&](Record record) {
                          const std::uint64_t found = keys::number_in(record.key, 0);
                          if (numbers->contains(found) && belongs_to_key(record)) {
                              number = found + 1;
                          } else if (unseal(record)) {
                              throw noted_damage(
                                  std::string{"the list of feeds is damaged, and lacks one: "} +
                                  salvage_advice);
                          }
                          return !number;
                      });
    }
    pages->feeds_are_complete() = true;
}

TipMarker TipMarker::decode(Record record) {
    auto marker = feedlog::decode<TipMarker>(record);
    marker.name = record.key.substr(keys::marker_table.size());
    return marker;
}

std::optional<TipMarker> TipMarker::find(const Txn& transaction, std::string_view name) {
    const std::string key = keys::marker(name);
    const auto record = find_record(transaction, key);
    auto marker = record ? std::optional{decode(*record)} : std::nullopt;
    // The commit that put a marker in the journal has made these checks.
    if (transaction.overlay().find(key) == nullptr) {
        if (!marker || marker->count == 0) {
            check_no_feed_is_hidden(transaction);
        }
        if (marker) {
            check_is_newest(transaction, *marker);
        }
    }
    return marker;
}

TipMarker TipMarker::read(const Txn& transaction, std::string_view name) {
    auto marker = find(transaction, name);
    if (!marker) {
        throw no_such_feed(name);
    }
    return std::move(*marker);
}

TipMarker TipMarker::same_feed(const std::optional<TipMarker>& current) const {
    if (!current || current->number != number) {
        throw no_such_feed(name);
    }
    return *current;
}

FeedInfo TipMarker::info(Time now) const {
    FeedInfo info{.name = name,
                  .count = count,
                  .bytes = bytes,
                  .appended = appended,
                  .tip = tip,
                  .scheduled = scheduled,
                  .settings = settings};
    const std::uint64_t saved = compression.saved_bytes;
    info.stored_bytes = saved == 0 ? bytes : std::min(bytes, bytes + hidden_bytes - saved);
    if (count > 0) {
        info.first_id = first;
    }
    if (horizon != Id{}) {
        info.trimmed_through = horizon;
    }
    if (tombstones_expired_through != Id{}) {
        info.tombstones_expired_through = tombstones_expired_through;
    }
    if (last_append_ms) {
        info.last_append_at = to_time(*last_append_ms);
    }
    if (settings.stale_after) {
        info.fresh = info.last_append_at &&
                     std::chrono::abs(now - *info.last_append_at) < *settings.stale_after;
    }
    if (is_ahead(tip.ms, now)) {
        info.ids_ahead = to_time(tip.ms) - now;
    }
    return info;
}

void TipMarker::assert_consistent() const {
    FEEDLOG_ASSERT(base <= tip && horizon <= tip);
    FEEDLOG_ASSERT(count == 0 ? first == Id{} : std::max(base, horizon) < first && first <= tip);
    FEEDLOG_ASSERT((count == 0) == (bytes == 0) && (hidden_count == 0) == (hidden_bytes == 0));
}

Error no_such_feed(std::string_view name) {
    return {ErrorCode::not_found, "the feed " + quote(name) + " does not exist"};
}

} // namespace feedlog
