#pragma once

#include <feedlog/drafts.hpp>
#include <feedlog/event.hpp>
#include <feedlog/id.hpp>
#include <feedlog/settings.hpp>
#include <feedlog/units.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace feedlog {

struct AppendOptions {
    /// Append only if this is the feed's tip. `0-0` means that nothing was ever appended.
    std::optional<Id> if_tip{};
};

struct AppendResult {
    bool accepted = true;       ///< False if `if_tip` did not hold. Nothing was appended then.
    std::vector<Id> ids{};      ///< One for each event given, in order.
    std::size_t duplicates = 0; ///< Events that the feed already held.
    std::size_t skipped = 0;    ///< Imported events whose ids lie in a range that was removed.
    Id tip{};                   ///< The feed's tip afterwards.

    std::size_t appended() const noexcept { return ids.size() - duplicates - skipped; }
};

struct ReadOptions {
    /// Read events strictly after this position, which need not be an event's id.
    Position after{};

    /// With no `after`: start at this append time, or at the newest `last` events. With both, the
    /// later start counts.
    std::optional<Time> since{};
    std::optional<std::uint64_t> last{};

    /// The batch is cut at this many events or bytes, but holds at least one event if any is ready.
    std::size_t limit = 1000;
    std::size_t max_bytes = std::size_t{4} << 20;

    /// How long to wait for a first event, and what ends the wait early.
    Duration wait{};
    std::stop_token stop{};
};

/// Which of the oldest events to remove. Exactly one of the first three members is set.
struct TrimOptions {
    std::optional<Id> through{};         ///< Those with this id or a lower one.
    std::optional<Time> before{};        ///< Those appended before this time.
    std::optional<std::uint64_t> keep{}; ///< All but this many.
    bool dry_run = false;                ///< Only count them.
};

/// A pending `Feed::watch`. Once it is reset or destroyed, its callback is not running and will not
/// run.
class Watch {
public:
    Watch() = default;
    explicit Watch(std::shared_ptr<void> registration) : registration_{std::move(registration)} {}
    void reset() noexcept { registration_.reset(); }

private:
    std::shared_ptr<void> registration_;
};

class OpenLog;

/// A handle to one feed of a log, which it keeps open. It is cheap to copy, and any thread may call
/// it at any time. Appending, `create` and `configure` bring the feed into being; until then the
/// other calls throw `not_found`, unless they say otherwise. A change is durable when it returns.
class Feed {
public:
    /// Takes a result, or the `Error` that a blocking append would have thrown.
    using AppendCallback = std::function<void(AppendResult, std::exception_ptr)>;

    const std::string& name() const noexcept { return name_; }
    bool exists() const;

    /// Creates the feed, empty, unless it exists.
    void create() const;

    /// Validates and appends one event.
    Id append(const NewEvent& event) const;

    /// Appends all the events or none. Appends that arrive together share one commit.
    ///
    /// An import may be run again: an id at or below the tip is a duplicate if the feed holds that
    /// event, is skipped if it was removed, and otherwise throws `conflict`.
    AppendResult append(const Drafts& drafts, const AppendOptions& options = {}) const;

    /// The same without blocking. Calls commit in the order made. `done` runs once, on a thread of
    /// the log, and must not throw, block or change the log. Closing the log waits for it.
    /// Only `read_only` is thrown at once.
    void append_async(Drafts drafts, const AppendOptions& options, AppendCallback done) const;

    /// Reads one batch. It is empty if the reader is caught up and the wait is over.
    Batch read(const ReadOptions& options = {}) const;

    /// The event with this id, if the feed holds it.
    std::optional<Event> get(Id id) const;

    /// Calls `woken` once, as soon as the tip is past `after` or the feed is dropped, in whichever
    /// process that happens. With `0-0`, the feed need not exist yet. This is a wait that holds no
    /// thread. It also ends if the feed cannot be read, so read again to learn what happened.
    /// `woken` may run on any thread, even before `watch` returns, and must only pass the news on:
    /// it must not throw, block, use the log or destroy a `Watch`.
    [[nodiscard]] Watch watch(Id after, std::function<void()> woken) const;

    /// The newest id ever appended, or `0-0`. It stays when events are removed.
    Id tip() const;

    FeedInfo info() const;

    /// Replaces all settings, and applies the new retention before it returns.
    void configure(const Settings& settings) const;

    /// Removes the oldest events and returns how many. A large trim takes many short commits.
    std::uint64_t trim(const TrimOptions& options) const;

    /// Removes the feed with all that belongs to it. Returns false if it did not exist.
    bool drop() const;

private:
    friend class Log;
    Feed(std::shared_ptr<OpenLog> log, std::string name);

    std::shared_ptr<OpenLog> log_;
    std::string name_;
};

} // namespace feedlog
