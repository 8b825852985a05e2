#include "feeds/erasure.hpp"
#include "internal/subscription_run.hpp"
#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "store/open_log.hpp"
#include "store/scrubbing.hpp"
#include "tables/dead_letter.hpp"
#include "tables/erasure_list.hpp"
#include "tables/rewinds.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <random>

namespace feedlog {

namespace {

/// How stale the time of the last contact may get, so that an idle pull seldom commits.
constexpr Duration contact_interval = std::chrono::minutes{1};

/// A wait that is far longer was noted under a clock that was ahead.
constexpr Duration longest_retry_after = std::chrono::hours{1};

constexpr std::size_t max_error_bytes = 1000;

bool has_revision(const Txn& transaction, std::string_view name, std::uint64_t revision) {
    const auto record = SubscriptionRecord::find(transaction, name);
    return record && record->revision == revision;
}

bool needs_commit(const SubscriptionStep& step, const Cursor& from, const ActivityRecord& activity,
                  Time now) {
    const bool contact_is_due =
        !activity.last_contact_ms ||
        std::chrono::abs(now - to_time(*activity.last_contact_ms)) >= contact_interval;
    return step.position != from.position || from.version == 0 || step.flowed || step.gap ||
           step.dead_letter || step.caught_up != activity.caught_up || !activity.error.empty() ||
           (step.contact && contact_is_due);
}

/// Whether this step is the first to move on from a forward seek. The skipped events count as lost
/// only then, because until then the operator can seek back.
bool passes_seek(const SubscriptionStep& step, const Cursor& from, const ActivityRecord& activity) {
    return step.position != from.position && from.position.id() > activity.reached;
}

/// The id through which a mirror lacks events that its source once had, or `0-0`.
Id loss_of_mirror(const SubscriptionStep& step, const Cursor& from,
                  const ActivityRecord& activity) {
    Id lost = std::max(step.gap, step.horizon).value_or(Id{});
    if (passes_seek(step, from, activity)) {
        lost = std::max(lost, *from.position.id());
    }
    return std::min(lost, step.pulled.empty() ? step.position.id().value_or(Id{})
                                              : predecessor(step.pulled[0].kept_id));
}

/// Passes on to the readers of a pull's feed what its source has lost.
void note_losses(WriteContext& write, const AppendContext& into, const Subscription& subscription,
                 const SubscriptionStep& step, const Cursor& from, const ActivityRecord& activity) {
    if (subscription.is_mirror()) {
        lose_through(write, into, loss_of_mirror(step, from, activity));
    } else if (subscription.direction == Direction::pull &&
               (step.gap || passes_seek(step, from, activity))) {
        lose_through(write, into, std::nullopt);
    }
    if (subscription.is_mirror() && step.tombstones_expired_through != Id{}) {
        Id& expired = write.edit(into.feed).marker().tombstones_expired_through;
        expired = std::max(expired, step.tombstones_expired_through);
    }
}

/// Lets a mirror rewind its readers as its source would.
void follow_restores(WriteContext& write, const std::string& feed, const SubscriptionStep& step) {
    const Id reached = step.position.id().value_or(Id{});
    for (const Batch::Discarded& range : step.discarded) {
        if (range.through <= reached) {
            save_discarded(write.transaction(), write.edit_or_create(feed).marker(), range);
        }
    }
    // Once it has caught up, no more events are to come again after a drop or a restore.
    if (const auto marker = step.caught_up ? write.find(feed) : std::nullopt;
        marker && marker->tip != Id{} &&
        (marker->earlier_tip > reached || marker->restores != write.restores())) {
        TipMarker& level = write.edit(feed).marker();
        level.earlier_tip = std::min(level.earlier_tip, std::max(reached, level.tip));
        level.restores = write.restores();
    }
}

void record_step(ActivityRecord& activity, const SubscriptionStep& step, const Cursor& from,
                 Time now) {
    if (step.position != from.position) {
        activity.reached = step.position.id().value_or(Id{});
    }
    activity.dead_lettered += step.dead_letter ? 1U : 0U;
    activity.last_event_ms = step.flowed ? to_ms(now) : activity.last_event_ms;
    activity.last_contact_ms = step.contact ? to_ms(now) : activity.last_contact_ms;
    activity.last_gap_ms = step.gap ? to_ms(now) : activity.last_gap_ms;
    activity.caught_up = step.caught_up;
    activity.error.clear();
    activity.retry_at_ms = activity.retry_revision = 0;
}

void store_error(WriteContext& write, std::string_view name, const std::string& error,
                 std::uint64_t retry_at_ms = 0, std::uint64_t revision = 0) {
    ActivityRecord activity = ActivityRecord::read(write.transaction(), name);
    write.space().admit_to_reserve(error.size());
    activity.error = error;
    activity.retry_at_ms = retry_at_ms;
    activity.retry_revision = retry_at_ms == 0 ? 0 : revision;
    save(write.transaction(), keys::activity(name), activity);
}

/// A mirror that was dropped has no feed until its first batch.
void list_for_dropped_feed(const OpenLog& log, const std::string& feed, std::vector<Id> ids) {
    std::ranges::sort(ids);
    TipMarker absent;
    absent.name = feed;
    log.write([&, now = log.now()](WriteContext& write) {
        list_erased(write, absent, unlisted(write.transaction(), feed, ids), now);
    });
}

Signal& board_signal(const OpenLog& log) {
    return log.store().environment().signals().work_due;
}

} // namespace

SubscriptionRun::SubscriptionRun(std::shared_ptr<OpenLog> log, std::string name)
    : log_{std::move(log)}, subscription_{.name = std::move(name)},
      locked_{log_->store().runner_locks().try_lock(subscription_.name)} {}

SubscriptionRun::~SubscriptionRun() {
    // A forked child shares the descriptor, and would release its parent's lock.
    if (locked_ && !log_->store().environment().is_forked()) {
        log_->store().runner_locks().unlock(subscription_.name);
        // The signal wakes runners that want this lock. After a run that never began, it would only
        // make the same runner retry in a busy loop.
        if (revision_ != 0) {
            board_signal(*log_).raise();
        }
    }
}

bool SubscriptionRun::is_current() const {
    return has_revision(log_->read(), subscription_.name, revision_);
}

Cursor SubscriptionRun::cursor() const {
    const std::string& name = subscription_.name;
    const Txn transaction = log_->read();
    if (auto cursor =
            subscription_cursors(subscription_.direction, subscription_.feed, log_->place())
                .find(transaction, name)) {
        return std::move(*cursor);
    }
    return {.name = name,
            .position =
                ActivityRecord::read(transaction, name).resumes_at(subscription_.direction)};
}

std::optional<Cursor> SubscriptionRun::commit(const Cursor& from,
                                              const SubscriptionStep& step) const {
    const std::string& name = subscription_.name;
    AppendContext into = log_->append_context(subscription_.feed);
    into.mirroring = subscription_.is_mirror();
    const AppendContext dead_letters = log_->append_context(subscription_.dead_letter);
    const CursorTable table =
        subscription_cursors(subscription_.direction, subscription_.feed, log_->place());

    const auto apply = [&](WriteContext& write) -> std::optional<Cursor> {
        if (!has_revision(write.transaction(), name, revision_) ||
            !table.accepts(write, name, step.position, from.version)) {
            return std::nullopt;
        }
        ActivityRecord activity = ActivityRecord::read(write.transaction(), name);
        note_losses(write, into, subscription_, step, from, activity);
        if (!step.pulled.empty()) {
            append_drafts(write, into, step.pulled, {});
        }
        if (into.mirroring) {
            follow_restores(write, into.feed, step);
        }
        if (step.dead_letter) {
            append_dead_letter(FeedInTransaction{write, dead_letters}, *step.dead_letter,
                               {step.source, name, step.dead_attempts, step.dead_reason});
        }
        if (step.dead_letter && subscription_.is_mirror()) {
            lose_through(write, into, step.dead_letter->id());
        }
        record_step(activity, step, from, into.now);
        const bool moves = step.position != from.position || from.version == 0;
        Cursor to = moves ? table.save(write, name, step.position, into.now,
                                       step.tombstones_expired_through)
                          : from;
        // What a gap has left of a batch is still sent under that batch's sequence.
        if (step.gap && activity.sending_version == from.version &&
            activity.sending_through > step.position.id() &&
            step.position.id() > from.position.id()) {
            activity.sending_version = to.version;
        }
        save(write.transaction(), keys::activity(name), activity);
        return to;
    };
    const ActivityRecord before = ActivityRecord::read(log_->read(), name);
    auto cursor = needs_commit(step, from, before, into.now)
                      ? log_->write(apply, step.pulled.bytes())
                      : std::optional{from};
    if (cursor) {
        log_->store().runner_locks().show(name, SubscriptionState::running);
    }
    return cursor;
}

Producer SubscriptionRun::producer(const Cursor& cursor) const {
    const ActivityRecord activity = ActivityRecord::read(log_->read(), subscription_.name);
    return {fmt::format("push-{:016x}", hash("producer") ^ activity.producer_seed),
            activity.sending_version == cursor.version ? activity.sending_sequence
                                                       : cursor.version};
}

std::optional<Cursor> SubscriptionRun::fix_batch(const Cursor& from, Id through,
                                                 bool as_new_producer) const {
    const std::string& name = subscription_.name;
    const CursorTable table =
        subscription_cursors(subscription_.direction, subscription_.feed, log_->place());
    const Time now = log_->now();
    return log_->write([&](WriteContext& write) -> std::optional<Cursor> {
        if (!has_revision(write.transaction(), name, revision_) ||
            !table.accepts(write, name, from.position, from.version)) {
            return std::nullopt;
        }
        ActivityRecord activity = ActivityRecord::read(write.transaction(), name);
        Cursor cursor = table.save(write, name, from.position, now);
        activity.sending_version = activity.sending_sequence = cursor.version;
        activity.sending_through = through;
        // A restored log may repeat the sequences of batches that it no longer has.
        const std::uint64_t restores = Counters::read(write.transaction()).restores;
        if (std::exchange(activity.producer_restores, restores) != restores || as_new_producer) {
            std::random_device random;
            activity.producer_seed = std::uniform_int_distribution<std::uint64_t>{}(random);
        }
        save(write.transaction(), keys::activity(name), activity);
        return cursor;
    });
}

std::optional<Id> SubscriptionRun::fixed_batch(const Cursor& cursor) const {
    const ActivityRecord activity = ActivityRecord::read(log_->read(), subscription_.name);
    return cursor.version != 0 && activity.sending_version == cursor.version
               ? std::optional{activity.sending_through}
               : std::nullopt;
}

std::uint64_t SubscriptionRun::erasures_after() const {
    return ActivityRecord::read(log_->read(), subscription_.name).erasures_after;
}

void SubscriptionRun::erase(std::vector<Id> ids, std::optional<std::uint64_t> after,
                            const std::stop_token& stop) const {
    if (!is_current()) {
        return;
    }
    if (TipMarker::find(log_->read(), subscription_.feed)) {
        erase_ids(*log_, subscription_.feed, std::move(ids),
                  after ? Listing::every_id : Listing::once_held, {.stop = stop});
    } else {
        list_for_dropped_feed(*log_, subscription_.feed, std::move(ids));
    }
    log_->write([&](WriteContext& write) {
        if (after && has_revision(write.transaction(), subscription_.name, revision_)) {
            ActivityRecord activity = ActivityRecord::read(write.transaction(), subscription_.name);
            activity.erasures_after = *after;
            save(write.transaction(), keys::activity(subscription_.name), activity);
        }
    });
}

void SubscriptionRun::scrub(const std::stop_token& stop) const {
    std::ignore = feedlog::scrub(*log_, std::chrono::seconds{1}, stop);
}

void SubscriptionRun::fail(std::string_view error, std::optional<Duration> retry_after) const {
    const std::string& name = subscription_.name;
    const std::string text = printable(error, max_error_bytes);
    try {
        const ActivityRecord before = ActivityRecord::read(log_->read(), name);
        const std::uint64_t retry_at_ms = retry_after ? to_ms(log_->now() + *retry_after) : 0;
        if (before.error != text || before.retry_at_ms != retry_at_ms) {
            log_->write([&](WriteContext& write) {
                if (has_revision(write.transaction(), name, revision_)) {
                    store_error(write, name, text, retry_at_ms, revision_);
                }
            });
        }
    } catch (const Error&) {
        log_->store().runner_locks().show(name, SubscriptionState::retrying);
        throw;
    }
    log_->store().runner_locks().show(name, SubscriptionState::retrying);
}

std::optional<Duration> SubscriptionRun::resume_retry_after() const {
    const ActivityRecord activity = ActivityRecord::read(log_->read(), subscription_.name);
    const Duration left = to_time(activity.retry_at_ms) - log_->now();
    if (activity.retry_revision != revision_ || left <= Duration{} ||
        left > 2 * longest_retry_after) {
        return std::nullopt;
    }
    log_->store().runner_locks().show(subscription_.name, SubscriptionState::retrying);
    return left;
}

std::uint64_t SubscriptionRun::hash(std::string_view text) const {
    return checksum(log_->place() + subscription_.name, text);
}

void SubscriptionRun::give_up(std::string_view error) const {
    const Time now = log_->now();
    log_->write([&](WriteContext& write) {
        auto record = SubscriptionRecord::find(write.transaction(), subscription_.name);
        if (record && record->revision == revision_) {
            store_error(write, record->name, printable(error, max_error_bytes));
            record->running = false;
            record->revise(write, now);
        }
    });
}

bool SubscriptionBoard::can_run() const {
    return log_->options().access != Access::read;
}

std::map<std::string, std::uint64_t> SubscriptionBoard::wanted() const {
    std::map<std::string, std::uint64_t> revisions;
    const Txn transaction = log_->read();
    for (const std::string& name : subscription_names(transaction)) {
        const auto record = SubscriptionRecord::find_sound(transaction, name);
        if (!record || record->running) {
            revisions[name] = record ? record->revision : 0;
        }
    }
    return revisions;
}

std::unique_ptr<SubscriptionRun> SubscriptionBoard::take(const std::string& name) const {
    // This refuses a log that may not be changed.
    log_->commits();
    std::unique_ptr<SubscriptionRun> run{new SubscriptionRun{log_, name}};
    const auto record = run->locked_ ? SubscriptionRecord::find(log_->read(), name) : std::nullopt;
    if (!record || !record->running) {
        return nullptr;
    }
    run->subscription_ = record->subscription();
    // The file may come from someone who bypassed validation, and the check limits which
    // environment variables can be sent as headers.
    run->subscription_.check();
    run->revision_ = record->revision;
    return run;
}

std::uint32_t SubscriptionBoard::changes() const {
    return board_signal(*log_).count();
}

void SubscriptionBoard::wait(std::uint32_t seen, Duration timeout) const {
    board_signal(*log_).wait(seen, timeout);
}

void SubscriptionBoard::wake() const {
    board_signal(*log_).raise();
}

} // namespace feedlog
