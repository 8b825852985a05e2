#include "store/open_log.hpp"
#include "tables/cursor_table.hpp"
#include "tables/lags.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/cursors.hpp>

#include <boost/json/serialize.hpp>

namespace feedlog {

namespace {

Cursor& mark_if_push(const Txn& transaction, const CursorTable& table, Cursor& cursor) {
    cursor.is_push = subscription_of(transaction, table, cursor.name) == Direction::push;
    return cursor;
}

/// Fills in what `Cursors::inspect` reports beyond the stored record.
void add_details(const Txn& transaction, const CursorTable& table, std::span<Cursor> cursors) {
    for (Cursor& cursor : cursors) {
        mark_if_push(transaction, table, cursor);
    }
    if (const auto& feed = table.own_feed()) {
        count_lags(transaction, TipMarker::find(transaction, *feed).value_or(TipMarker{}), cursors);
    }
}

} // namespace

void Cursor::check_not_push() const {
    if (is_push) {
        throw cursor_of_push(name);
    }
}

std::string to_json(const Cursor& cursor) {
    boost::json::object object{{"name", cursor.name},
                               {"position", nullptr},
                               {"version", cursor.version},
                               {"updatedAt", format_time(cursor.updated_at)}};
    if (!cursor.position.is_oldest()) {
        object["position"] = to_string(cursor.position);
    }
    if (cursor.lag) {
        object["lag"] = *cursor.lag;
    }
    if (cursor.tombstones_expired_through != Id{}) {
        object["tombstonesExpiredThrough"] = to_string(cursor.tombstones_expired_through);
    }
    if (cursor.is_push) {
        object["isPush"] = true;
    }
    return boost::json::serialize(object);
}

std::optional<Cursor> Cursors::load(const FeedKey& feed, std::string_view name) const {
    const Txn transaction = log_->read();
    const CursorTable table{feed, log_->place()};
    auto cursor = table.find(transaction, name);
    return cursor ? std::optional{mark_if_push(transaction, table, *cursor)} : std::nullopt;
}

std::optional<Cursor> Cursors::save(const FeedKey& feed, std::string_view name,
                                    const Position& position,
                                    std::optional<std::uint64_t> if_version) const {
    const CursorTable table{feed, log_->place()};
    const Time now = log_->now();
    return log_->write([&](WriteContext& write) -> std::optional<Cursor> {
        check_user_may_save(write.transaction(), table, name, if_version);
        if (!table.accepts(write, name, position, if_version)) {
            return std::nullopt;
        }
        return table.save(write, name, position, now);
    });
}

std::optional<Cursor> Cursors::inspect(const FeedKey& feed, std::string_view name) const {
    const CursorTable table{feed, log_->place()};
    const Txn transaction = log_->read();
    auto cursor = table.find(transaction, name);
    if (cursor) {
        add_details(transaction, table, {&*cursor, 1});
    }
    return cursor;
}

std::vector<Cursor> Cursors::list(const FeedKey& feed, const ListOptions& options) const {
    const CursorTable table{feed, log_->place()};
    const Txn transaction = log_->read();
    std::vector<Cursor> cursors = table.list(transaction, options);
    add_details(transaction, table, cursors);
    return cursors;
}

bool Cursors::remove(const FeedKey& feed, std::string_view name,
                     std::optional<std::uint64_t> if_version) const {
    const CursorTable table{feed, log_->place()};
    const Time now = log_->now();
    return log_->write([&](WriteContext& write) {
        const Txn& transaction = write.transaction();
        if (subscription_of(transaction, table, name) == Direction::push) {
            throw cursor_of_push(name);
        }
        if (if_version && table.find(transaction, name).value_or(Cursor{}).version != if_version) {
            return false;
        }
        return table.remove(write, name, now);
    });
}

} // namespace feedlog
