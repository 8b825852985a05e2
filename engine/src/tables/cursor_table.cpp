#include "tables/cursor_table.hpp"

#include "base/errors.hpp"
#include "internal/id_order.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "tables/group_retention.hpp"
#include "tables/lookup.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

constexpr std::size_t max_text_bytes = 4096;

/// With more cursors than this, a move leaves it to upkeep to find the slowest.
constexpr std::uint64_t most_cursors_scanned = 32;

struct CursorRecord {
    std::uint64_t version = 0;
    std::uint64_t updated_ms = 0;
    std::string position;
    std::string other_feed;
    Id tombstones_expired_through;

    static void fields(auto& self, auto& visit) {
        visit(self.version, self.updated_ms, self.position, self.other_feed);
        visit.tail(self.tombstones_expired_through);
    }
};

/// Validates a position in one of this file's feeds, and replaces `$` with the tip.
Position resolve(const Position& position, const std::optional<TipMarker>& marker,
                 const std::string& feed) {
    const Id tip = marker ? marker->tip : Id{};
    if (position.is_oldest() || position.is_tip()) {
        return position.is_tip() ? tip : position;
    }
    const Id id = Id::parse(to_string(position));
    if (!marker && id != Id{}) {
        throw no_such_feed(feed);
    }
    // A reader that was told of a drop stands just above the earlier tip.
    if (id > tip && (marker->earlier_tip == Id{} || id != successor(marker->earlier_tip))) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the position {} is past the tip {} of the feed {}", to_string(id),
                                to_string(tip), quote(feed))};
    }
    return id;
}

} // namespace

CursorTable::CursorTable(const FeedKey& feed, std::string_view own_place) {
    if (feed.place == own_place) {
        check_name("feed", feed.name);
        own_feed_ = feed.name;
        prefix_ = keys::cursors(feed.name);
        return;
    }
    require(!feed.place.empty() && feed.place.size() + feed.name.size() <= max_text_bytes,
            "a feed's key needs a place, and at most 4 KiB: take it from the feed's key()");
    other_feed_ = fmt::format("{}:{}{}", feed.place.size(), feed.place, feed.name);
    prefix_ = keys::foreign_cursors(other_feed_);
}

Cursor CursorTable::decode_cursor(Record record) const {
    const auto stored = decode<CursorRecord>(record);
    if (stored.other_feed != other_feed_) {
        throw Error{ErrorCode::conflict,
                    "the keys of two feeds have the same hash: keep their cursors in two files"};
    }
    return {.name = std::string{record.key.substr(prefix_.size())},
            .position = Position::from_text(stored.position),
            .version = stored.version,
            .updated_at = to_time(stored.updated_ms),
            .tombstones_expired_through = stored.tombstones_expired_through};
}

std::optional<Cursor> CursorTable::find(const Txn& transaction, std::string_view name) const {
    check_name("consumer", name);
    const auto record = find_record(transaction, prefix_ + std::string{name});
    return record ? std::optional{decode_cursor(*record)} : std::nullopt;
}

std::vector<Cursor> CursorTable::list(const Txn& transaction, const ListOptions& options) const {
    if (!options.after.empty()) {
        check_name("consumer", options.after);
    }
    std::vector<Cursor> cursors;
    walk_all(transaction, prefix_, keys::just_after(prefix_ + options.after), [&](Record record) {
        if (cursors.size() < options.limit) {
            cursors.push_back(decode_cursor(record));
        }
        return cursors.size() < options.limit;
    });
    return cursors;
}

bool CursorTable::accepts(WriteContext& write, std::string_view name, const Position& position,
                          std::optional<std::uint64_t> if_version) const {
    const auto current = find(write.transaction(), name);
    if (if_version && *if_version != (current ? current->version : 0)) {
        return false;
    }
    const std::string text = to_string(position);
    if (own_feed_) {
        resolve(position, write.find(*own_feed_), *own_feed_);
    } else if (position.is_tip() || text.size() > max_text_bytes || !is_utf8(text)) {
        throw Error{ErrorCode::invalid_argument,
                    "the position " + quote(text) +
                        " cannot be stored: it must be an id of that feed, of at most 4 KiB"};
    }
    if (!current) {
        write.space().admit_to_reserve(2 * (prefix_.size() + name.size() + sizeof(CursorRecord)));
    }
    return true;
}

Cursor CursorTable::save(WriteContext& write, std::string_view name, const Position& position,
                         Time now, Id tombstones_expired_through) const {
    Cursor cursor{.name = std::string{name}, .position = position, .updated_at = now};
    const auto marker = own_feed_ ? write.find(*own_feed_) : std::nullopt;
    if (own_feed_) {
        cursor.position = resolve(position, marker, *own_feed_);
    }
    if (!position.is_oldest()) {
        const Cursor before = find(write.transaction(), name).value_or(Cursor{});
        cursor.tombstones_expired_through =
            std::max(before.tombstones_expired_through, tombstones_expired_through);
    } else if (marker) {
        cursor.tombstones_expired_through = marker->tombstones_expired_through;
    }
    cursor.version = write.next_version(now);
    feedlog::save(write.transaction(), prefix_ + cursor.name,
                  CursorRecord{cursor.version, to_ms(now), to_string(cursor.position), other_feed_,
                               cursor.tombstones_expired_through});
    if (own_feed_) {
        follow_consumers(write, *own_feed_, now, cursor.position.id().value_or(Id{}));
    }
    return cursor;
}

bool CursorTable::remove(WriteContext& write, std::string_view name, Time now) const {
    check_name("consumer", name);
    // A damaged cursor can be removed too, so it is not decoded.
    const std::string key = prefix_ + std::string{name};
    if (!find_record(write.transaction(), key)) {
        return false;
    }
    write.transaction().erase(key);
    if (own_feed_) {
        follow_consumers(write, *own_feed_, now);
    }
    return true;
}

std::set<std::string> reset_foreign_cursors(WriteContext& write, Time since, Time now) {
    std::set<std::string> names;
    Txn& transaction = write.transaction();
    std::string key{keys::foreign_cursor_table};
    while (const auto record =
               transaction.first_from(keys::just_after(key), keys::foreign_cursor_table)) {
        key = record->key;
        const auto cursor = decode<CursorRecord>(*record);
        const std::string_view feed = cursor.other_feed;
        if (cursor.updated_ms >= to_ms(since) &&
            !feed.substr(feed.find(':') + 1).starts_with(place_of_pulls)) {
            save(transaction, key,
                 CursorRecord{write.next_version(now), to_ms(now), "", cursor.other_feed, {}});
            names.insert(key.substr(keys::foreign_cursors(feed).size()));
        }
    }
    return names;
}

void follow_consumers(WriteContext& write, const std::string& feed, Time now, Id moved_to) {
    const auto found = write.find(feed);
    if (!found || !found->settings.keep_unconsumed) {
        return;
    }
    const Txn& transaction = write.transaction();
    FeedEditor& editor = write.edit(feed);
    TipMarker& marker = editor.marker();
    if (count_keys(transaction, keys::cursors(feed), most_cursors_scanned + 1) <=
        most_cursors_scanned) {
        update_consumed(transaction, marker);
    } else {
        // A bound that is too low only keeps events for a moment longer.
        marker.consumed_through =
            std::min({marker.consumed_through, moved_to, acked_through(transaction, marker)});
        editor.request_upkeep(now);
    }
    editor.retain_on_save(now);
}

void update_consumed(const Txn& transaction, TipMarker& marker) {
    marker.consumed_through = greatest_id;
    if (!marker.settings.keep_unconsumed) {
        return;
    }
    marker.consumed_through = acked_through(transaction, marker);
    const std::string prefix = keys::cursors(marker.name);
    walk_all(transaction, prefix, prefix, [&](Record record) {
        const Id position = Id::try_parse(decode<CursorRecord>(record).position).value_or(Id{});
        marker.consumed_through = std::min(marker.consumed_through, position);
        return true;
    });
}

} // namespace feedlog
