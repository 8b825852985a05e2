#pragma once

#include <feedlog/endpoint.hpp>
#include <feedlog/id.hpp>
#include <feedlog/units.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// A consumer's stored position in one feed.
struct Cursor {
    std::string name{};
    Position position{}; ///< The oldest, if the cursor was reset.

    /// Changes with every save, and never returns to an earlier value. It is never 0.
    std::uint64_t version = 0;

    Time updated_at{};

    /// How many retained events lie after the position, where that was counted.
    std::optional<std::uint64_t> lag{};

    /// Pass this to `ReadOptions::tombstones_expired_through`, to avoid a false gap for tombstones
    /// that expired before the consumer began. It is set only for cursors in the feed's own file.
    Id tombstones_expired_through{};

    /// Whether it is the position of the push of this name, which nobody else may change.
    bool is_push = false;

    /// Throws `conflict` if it is a push's.
    void check_not_push() const;
};

/// The JSON object of the HTTP API.
std::string to_json(const Cursor& cursor);

/// Where cursors are kept. An application may implement it on a database of its own. Any thread may
/// call it at any time, and a change is durable when it returns.
class CursorStore {
public:
    virtual ~CursorStore() = default;

    virtual std::optional<Cursor> load(const FeedKey& feed, std::string_view name) const = 0;

    /// Stores a position, and returns the cursor with its new version. With `if_version` this is an
    /// atomic compare-and-set, which returns nothing if the cursor has another version; 0 stands
    /// for a cursor that does not exist. Without, it is a seek.
    virtual std::optional<Cursor> save(const FeedKey& feed, std::string_view name,
                                       const Position& position,
                                       std::optional<std::uint64_t> if_version) const = 0;
};

struct ListOptions {
    std::string after{}; ///< Start after this name. Names are in byte order.
    std::size_t limit = 1000;
};

class OpenLog;

/// The cursors in a log's file, for its own feeds and for any other. It is a cheap handle that
/// keeps the log open.
///
/// A cursor for one of the log's own feeds holds an id, and saving one past the tip throws
/// `conflict`. `Position::tip()` is saved as the tip. A feed that does not exist yet has the tip
/// `0-0`. For other feeds a position is any text of up to 4 KiB. Saving or removing the cursor of a
/// push throws `conflict`: use `Subscriptions`.
class Cursors final : public CursorStore {
public:
    std::optional<Cursor> load(const FeedKey& feed, std::string_view name) const override;
    std::optional<Cursor> save(const FeedKey& feed, std::string_view name, const Position& position,
                               std::optional<std::uint64_t> if_version) const override;

    /// As `load`, with the lag if the feed is one of this log's. Counting takes time in proportion
    /// to the lag.
    std::optional<Cursor> inspect(const FeedKey& feed, std::string_view name) const;

    /// One page of a feed's cursors, each as `inspect` gives it.
    std::vector<Cursor> list(const FeedKey& feed, const ListOptions& options = {}) const;

    /// Deletes a consumer's cursor. Returns false if it had none, or one of another version than
    /// `if_version`.
    bool remove(const FeedKey& feed, std::string_view name,
                std::optional<std::uint64_t> if_version = {}) const;

private:
    friend class Log;
    explicit Cursors(std::shared_ptr<OpenLog> log) : log_{std::move(log)} {}

    std::shared_ptr<OpenLog> log_;
};

} // namespace feedlog
