#include "clients/consumer_cursor.hpp"

#include <feedlog/text.hpp>

namespace feedlog {

ConsumerCursor::ConsumerCursor(Held<Readable> feed, Held<CursorStore> store, std::string name,
                               Start start)
    : feed_{std::move(feed)}, store_{std::move(store)}, key_{feed_->key()}, name_{std::move(name)},
      start_{start == Start::tip ? Position::tip() : Position{}} {
    check_name("consumer", name_);
}

Cursor ConsumerCursor::load() {
    const std::scoped_lock lock{mutex_};
    auto stored = store_->load(key_, name_);
    if (!stored && !known_) {
        // The tip is looked up once, so that what arrives while the save is retried is not skipped.
        start_ = resolve(start_);
        stored = store_->save(key_, name_, start_, 0);
        stored = stored ? stored : store_->load(key_, name_);
    }
    // A removed cursor keeps its last position, so that a drop of the feed is reported as a gap.
    Cursor cursor = stored.value_or(Cursor{.position = known_ ? known_->position : start_});
    cursor.check_not_push();
    // Only a restore lowers a version: a seek raises it.
    if (stored && known_ && stored->version < known_->version) {
        discarded_ = known_->position;
    }
    known_ = cursor;
    return cursor;
}

bool ConsumerCursor::advance(Cursor& cursor, const Position& position) {
    const std::scoped_lock lock{mutex_};
    const auto saved = store_->save(key_, name_, position, cursor.version);
    if (saved) {
        cursor = *saved;
        known_ = cursor;
    }
    return saved.has_value();
}

std::optional<Position> ConsumerCursor::discarded() const {
    const std::scoped_lock lock{mutex_};
    return discarded_;
}

void ConsumerCursor::forget_discarded() {
    const std::scoped_lock lock{mutex_};
    discarded_.reset();
}

void ConsumerCursor::seek(const Position& position) {
    const Position resolved = resolve(position);
    const std::scoped_lock lock{mutex_};
    // This comes first because a save that throws may have happened all the same.
    seek_stop_.request_stop();
    known_ = store_->save(key_, name_, resolved, std::nullopt).value();
    discarded_.reset();
}

std::stop_source ConsumerCursor::watch_seeks() {
    const std::scoped_lock lock{mutex_};
    return seek_stop_ = {};
}

std::optional<Position> ConsumerCursor::position() const {
    const std::scoped_lock lock{mutex_};
    return known_ ? std::optional{known_->position} : std::nullopt;
}

/// Replaces `$` with the tip. The feed is asked, since the cursor store may be in another place.
Position ConsumerCursor::resolve(const Position& position) const {
    try {
        return position.is_tip() ? feed_->read({.after = position}).position() : position;
    } catch (const Error& failure) {
        if (failure.code() != ErrorCode::not_found) {
            throw;
        }
        return Id{};
    }
}

} // namespace feedlog
