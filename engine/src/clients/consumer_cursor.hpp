#pragma once

#include <feedlog/consumer.hpp>

#include <mutex>

namespace feedlog {

/// One consumer's cursor. What it holds in memory changes only after the store has answered.
/// Any thread may call it.
class ConsumerCursor {
public:
    ConsumerCursor(Held<Readable> feed, Held<CursorStore> store, std::string name, Start start);

    const std::string& name() const { return name_; }

    /// The stored cursor, which the first contact creates. One that was removed since keeps its
    /// position, with version 0.
    Cursor load();

    /// Whether nobody has moved the cursor since `cursor` was loaded or advanced.
    bool is_current(const Cursor& cursor) { return load().version == cursor.version; }

    /// Moves `cursor` and the stored one. Returns false, and moves neither, if it is not current.
    bool advance(Cursor& cursor, const Position& position);

    /// Where the consumer was before its store went back to an older version of the cursor, as a
    /// restore makes it. It is kept until `forget_discarded`.
    std::optional<Position> discarded() const;
    void forget_discarded();

    void seek(const Position& position);

    /// A new stop source, which the next `seek` triggers.
    std::stop_source watch_seeks();

    std::optional<Position> position() const;

private:
    Position resolve(const Position& position) const;

    Held<Readable> feed_;
    Held<CursorStore> store_;
    FeedKey key_;
    std::string name_;

    /// Held across calls of the store, so that an older answer never replaces a newer one.
    mutable std::mutex mutex_;
    Position start_;
    std::optional<Cursor> known_;
    std::optional<Position> discarded_;
    std::stop_source seek_stop_;
};

} // namespace feedlog
