#pragma once

#include "tables/write_context.hpp"

#include <feedlog/cursors.hpp>

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace feedlog {

/// The `FeedKey::place` of a pull's cursor.
inline constexpr std::string_view place_of_pulls = "urn:feedlog:pull";

/// The cursors of one feed within a file.
class CursorTable {
public:
    /// `own_place` is the `FeedKey::place` of the feeds in this file. Any other place is a foreign
    /// feed.
    CursorTable(const FeedKey& feed, std::string_view own_place);

    /// The feed's name, if it is one of the file's own.
    const std::optional<std::string>& own_feed() const { return own_feed_; }

    std::optional<Cursor> find(const Txn& transaction, std::string_view name) const;

    /// One page of the cursors, with no lags.
    std::vector<Cursor> list(const Txn& transaction, const ListOptions& options) const;

    /// Whether a `save` with this condition would happen. Throws what it would throw.
    bool accepts(WriteContext& write, std::string_view name, const Position& position,
                 std::optional<std::uint64_t> if_version) const;

    /// Saves a position that `accepts` has approved. The stored `tombstones_expired_through` rises
    /// to the last argument, if that is higher.
    Cursor save(WriteContext& write, std::string_view name, const Position& position, Time now,
                Id tombstones_expired_through = {}) const;

    bool remove(WriteContext& write, std::string_view name, Time now) const;

private:
    Cursor decode_cursor(Record record) const;

    std::optional<std::string> own_feed_;
    std::string other_feed_; ///< The full key of a foreign feed, to detect hash collisions.
    std::string prefix_;
};

/// Resets the cursors for feeds elsewhere that were saved at `since` or later, except those of
/// pulls. Returns their names.
std::set<std::string> reset_foreign_cursors(WriteContext& write, Time since, Time now);

/// Sets the marker's `consumed_through` from the feed's cursors, groups and settings.
void update_consumed(const Txn& transaction, TipMarker& marker);

/// Call after a cursor or a group has moved. If the feed exists and has `keep_unconsumed`, this
/// updates what retention may remove. `moved_to` is a cursor's new position.
void follow_consumers(WriteContext& write, const std::string& feed, Time now,
                      Id moved_to = greatest_id);

} // namespace feedlog
