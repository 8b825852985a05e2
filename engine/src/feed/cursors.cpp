#include "feed/cursor_shelf.hpp"
#include "feed/open_log.hpp"
#include "feed/reading.hpp"

#include <feedlog/cursors.hpp>
#include <feedlog/text.hpp>

#include <fmt/core.h>

#include <map>

namespace feedlog {

namespace {

/// Goes from the tip back, so that any number of cursors take one pass over the feed.
void count_lags(const Txn& transaction, const CursorShelf& shelf, std::span<Cursor> cursors) {
    if (!shelf.own_feed()) {
        return;
    }
    std::multimap<Id, Cursor*, std::greater<>> by_position;
    for (Cursor& cursor : cursors) {
        by_position.emplace(cursor.position.id().value_or(Id{}), &cursor);
    }
    const Marker marker = Marker::find(transaction, *shelf.own_feed()).value_or(Marker{});
    Id counted_after = marker.tip;
    std::uint64_t lag = 0;
    for (const auto& [position, cursor] : by_position) {
        if (position < counted_after) {
            lag += count_between(transaction, marker, position, counted_after);
            counted_after = position;
        }
        cursor->lag = lag;
    }
}

} // namespace

std::string to_json(const Cursor& cursor) {
    return fmt::format(
        R"({{"name":{},"position":{},"version":{},"updatedAt":"{}"{}}})", json_string(cursor.name),
        cursor.position.is_oldest() ? "null" : json_string(to_string(cursor.position)),
        cursor.version, format_time(cursor.updated_at),
        cursor.lag ? fmt::format(R"(,"lag":{})", *cursor.lag) : "");
}

std::optional<Cursor> Cursors::load(const FeedKey& feed, std::string_view name) const {
    return CursorShelf{feed, log_->place()}.find(log_->read(), name);
}

std::optional<Cursor> Cursors::save(const FeedKey& feed, std::string_view name,
                                    const Position& position,
                                    std::optional<std::uint64_t> if_version) const {
    const CursorShelf shelf{feed, log_->place()};
    const Time now = log_->now();
    return log_->write([&](Changes& changes) -> std::optional<Cursor> {
        if (!shelf.accepts(changes, name, position, if_version)) {
            return std::nullopt;
        }
        return shelf.save(changes, name, position, now);
    });
}

std::optional<Cursor> Cursors::inspect(const FeedKey& feed, std::string_view name) const {
    const CursorShelf shelf{feed, log_->place()};
    const Txn transaction = log_->read();
    auto cursor = shelf.find(transaction, name);
    if (cursor) {
        count_lags(transaction, shelf, {&*cursor, 1});
    }
    return cursor;
}

std::vector<Cursor> Cursors::list(const FeedKey& feed, const ListOptions& options) const {
    if (!options.after.empty()) {
        check_name("consumer", options.after);
    }
    const CursorShelf shelf{feed, log_->place()};
    std::vector<Cursor> cursors;
    const Txn transaction = log_->read();
    while (cursors.size() < options.limit) {
        auto cursor =
            shelf.next(transaction, cursors.empty() ? options.after : cursors.back().name);
        if (!cursor) {
            break;
        }
        cursors.push_back(std::move(*cursor));
    }
    count_lags(transaction, shelf, cursors);
    return cursors;
}

bool Cursors::remove(const FeedKey& feed, std::string_view name) const {
    const CursorShelf shelf{feed, log_->place()};
    const Time now = log_->now();
    return log_->write([&](Changes& changes) { return shelf.remove(changes, name, now); });
}

} // namespace feedlog
