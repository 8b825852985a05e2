#pragma once

#include <feedlog/cursors.hpp>
#include <feedlog/drafts.hpp>
#include <feedlog/endpoint.hpp>
#include <feedlog/event.hpp>
#include <feedlog/id.hpp>
#include <feedlog/progress.hpp>
#include <feedlog/schedule.hpp>
#include <feedlog/settings.hpp>
#include <feedlog/units.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace feedlog {

/// Which of the oldest events to remove. Exactly one of the first three members is set.
struct TrimOptions {
    std::optional<Id> through{};         ///< Those with this id or a lower one.
    std::optional<Time> before{};        ///< Those appended before this time.
    std::optional<std::uint64_t> keep{}; ///< All but this many.
    bool dry_run = false;                ///< Only count them.
};

/// Which events to erase. Exactly one of the first three members is set.
struct EraseOptions {
    std::optional<std::string> subject{};
    std::optional<std::vector<Id>> ids{};
    Filter filter{};
    bool dry_run = false; ///< Only count them.
};

/// A part of the list of a feed's erased events.
struct ErasurePage {
    std::vector<Id> ids{};

    /// The `after` of the next page. With no ids it is the end of the list, which lies before
    /// `after` only if the log was restored.
    std::uint64_t next = 0;
};

struct CompactOptions {
    bool dry_run = false; ///< Only count what would be removed.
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

class Group;
class OpenLog;
struct GroupInfo;

/// A handle to one feed of a log, which it keeps open. It is cheap to copy, and any thread may call
/// it at any time. Appending, scheduling, `create` and `configure` bring the feed into being; until
/// then the other calls throw `not_found`, unless they say otherwise. A change is durable when it
/// returns.
class Feed final : public Readable, public Appendable {
public:
    /// Takes a result, or the `Error` that a blocking append would have thrown.
    using AppendCallback = std::function<void(AppendResult, std::exception_ptr)>;
    using ScheduleCallback = std::function<void(Scheduled, std::exception_ptr)>;

    const std::string& name() const noexcept { return name_; }
    FeedKey key() const override;
    bool exists() const;

    /// Creates the feed, empty, unless it exists.
    void create() const;

    using Appendable::append;
    using Readable::read;

    /// Appends that arrive together share one commit.
    AppendResult append(const Drafts& drafts, const AppendOptions& options) const override;

    /// The same without blocking. Calls commit in the order made. `done` runs once, on a thread of
    /// the log, and must not throw, block or change the log. Closing the log waits for it.
    /// It first searches for `if_none_after`, on the caller's thread. Only a failure of that and
    /// `read_only` are thrown at once.
    void append_async(Drafts drafts, const AppendOptions& options, AppendCallback done) const;

    /// What the feed keeps of the producer of this name and owner, if anything.
    std::optional<ProducerState> producer(const Producer& producer) const;

    /// Removes that, so that the producer may start anew. Returns false if there was nothing.
    bool forget(const Producer& producer) const;

    /// Keeps a batch in the file, to be appended once and whole when it is due. Requests enter in
    /// the order of their times, and those of one time in the order they were accepted. Only then
    /// do the events get ids and meet `Settings::dedup_window`. `OpenOptions::deliver` says who
    /// appends them.
    ///
    /// Throws `conflict` past `Settings::max_scheduled`, and `invalid_argument` for a batch that is
    /// empty or keeps ids, or a time past the year 9999.
    Scheduled schedule(const Drafts& drafts, const ScheduleOptions& options) const;
    Scheduled schedule(const NewEvent& event, const ScheduleOptions& options) const;

    /// The same without blocking, as `append_async`. Bad arguments are thrown at once too.
    void schedule_async(const Drafts& drafts, const ScheduleOptions& options,
                        ScheduleCallback done) const;

    /// One page of the pending requests. `after` is the `next` of the page before.
    SchedulePage scheduled(const ListOptions& options = {}) const;

    /// Removes the pending request with this key. Returns false if there is none, as when it has
    /// entered the feed, or if there is no feed.
    bool cancel(std::string_view key) const;

    Batch read(const ReadOptions& options) const override;

    /// The event with this id, if the feed holds it.
    std::optional<Event> get(Id id) const;

    /// Calls `woken` once, as soon as the tip is past `after` or the feed is dropped, in whichever
    /// process that happens. With `0-0`, the feed need not exist yet. This is a wait that holds no
    /// thread. It also ends if the feed cannot be read, so read again to learn what happened.
    /// `woken` may run on any thread, even before `watch` returns, and should only signal other
    /// code: it must not throw, block, use the log or destroy a `Watch`.
    [[nodiscard]] Watch watch(Id after, std::function<void()> woken) const;

    /// A handle to the group of this name, which need not exist yet. Only the name is checked.
    /// This call and the next need group.hpp.
    Group group(std::string_view name) const;

    /// One page of the feed's groups.
    std::vector<GroupInfo> groups(const ListOptions& options = {}) const;

    /// The newest id ever appended, or `0-0`. It stays when events are removed.
    Id tip() const;

    FeedInfo info() const;

    /// Replaces all settings, and applies the new retention before it returns.
    void configure(const Settings& settings) const;

    /// The same for only some settings, given as `Settings::patched` takes them. It is one commit,
    /// so it undoes nobody else's change. Returns all settings as that commit left them.
    Settings patch_settings(std::string_view json) const;

    /// Removes the oldest events, whatever cursors say, and returns how many. Like the two calls
    /// below, it works in many short commits, and what a crash interrupts is left half done.
    std::uint64_t trim(const TrimOptions& options) const;

    /// Removes the chosen events from among those there are now, and returns how many. Readers get
    /// no gap. A subject or a filter also chooses among scheduled events, which have no `id` yet,
    /// nor a `time` unless one was given.
    ///
    /// When it returns, no byte of them is in the file. If a read that began earlier, such as a
    /// backup, keeps their pages for over 10 s, it throws `busy`. The events are gone for readers
    /// even then, and upkeep or another call clears the bytes.
    std::uint64_t erase(const EraseOptions& options, const Control& control = {}) const;

    /// About 1,000 ids of erased events, in the order of their erasure. The first page is after 0.
    /// The list outlasts a drop of the feed.
    ErasurePage erasures(std::uint64_t after = 0) const;

    /// Removes each event that a newer one with the same subject has replaced, and each `DELETE`
    /// event past `Settings::tombstone_age`. Returns how many. Only a reader that misses such a
    /// `DELETE` gets a gap.
    std::uint64_t compact(const CompactOptions& options = {}, const Control& control = {}) const;

    /// Removes the feed with all that belongs to it, and clears its bytes as `erase` does. Returns
    /// false if it did not exist.
    bool drop() const;

private:
    friend class Log;
    friend class OpenLog;
    Feed(std::shared_ptr<OpenLog> log, std::string name);

    std::shared_ptr<OpenLog> log_;
    std::string name_;
};

} // namespace feedlog
