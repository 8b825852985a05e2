#include "feed/cursor_shelf.hpp"
#include "feed/open_log.hpp"
#include "feed/reading.hpp"

#include <feedlog/cursors.hpp>
#include <feedlog/text.hpp>

#include <fmt/core.h>

namespace feedlog {

namespace {

void count_lag(const Txn& transaction, const CursorShelf& shelf, Cursor& cursor) {
    if (shelf.own_feed()) {
        const auto marker = Marker::find(transaction, *shelf.own_feed());
        cursor.lag =
            marker ? count_after(transaction, *marker, cursor.position.id().value_or(Id{})) : 0;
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
        count_lag(transaction, shelf, *cursor);
    }
    return cursor;
}

std::vector<Cursor> Cursors::list(const FeedKey& feed, const ListOptions& options) const {
    if (!options.after.empty()) {
        check_name("consumer", options.after);
    }
    const CursorShelf shelf{feed, log_->place()};
    std::vector<Cursor> cursors;
    while (cursors.size() < options.limit) {
        // Counting may take a while, so each cursor has a snapshot of its own.
        const Txn transaction = log_->read();
        auto cursor =
            shelf.next(transaction, cursors.empty() ? options.after : cursors.back().name);
        if (!cursor) {
            break;
        }
        count_lag(transaction, shelf, *cursor);
        cursors.push_back(std::move(*cursor));
    }
    return cursors;
}

bool Cursors::remove(const FeedKey& feed, std::string_view name) const {
    const CursorShelf shelf{feed, log_->place()};
    const Time now = log_->now();
    return log_->write([&](Changes& changes) { return shelf.remove(changes, name, now); });
}

} // namespace feedlog
