// The stored side of subscriptions. The network side is `http::SubscriptionRunner`.
// This file has the operator's calls, which any thread may make, and rules.cpp validates
// them.
//
// run.cpp has the runner's calls. A runner holds a lock on the file for its subscription, so that
// only one process runs it. It commits pulled events, dead letters and the cursor in one
// transaction, which takes effect only if the subscription's revision and the cursor's version are
// unchanged.

#include "storage/keys.hpp"
#include "storage/record.hpp"
#include "store/open_log.hpp"
#include "subscriptions/rules.hpp"
#include "tables/subscription_records.hpp"

#include <feedlog/subscriptions.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>

namespace feedlog {

namespace {

/// Removes a subscription's mirror mark. If its record is damaged, its feed is unknown, so all
/// marks are searched for its name.
void erase_mirror_mark(Txn& transaction, std::string_view name,
                       const std::optional<SubscriptionRecord>& record) {
    if (record && record->is_mirror()) {
        transaction.erase(keys::mirror(record->feed));
    }
    for (auto mark = transaction.first_in(keys::mirror_table); mark && !record;
         mark = transaction.first_from(keys::just_after(mark->key), keys::mirror_table)) {
        if (unseal(*mark) && decode<MirrorMark>(*mark).subscription == name) {
            transaction.erase(mark->key);
            return;
        }
    }
}

void check_may_replace(const SubscriptionRecord& before, const SubscriptionRecord& record,
                       const AddOptions& options) {
    if (!options.replace) {
        throw Error{ErrorCode::conflict, "the subscription " + quote(record.name) +
                                             " exists: replace it, or choose another name"};
    }
    if (before.direction != record.direction || before.feed != record.feed) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the subscription {} is a {} with the feed {}, and its position "
                                "means nothing elsewhere: remove it first",
                                quote(before.name), to_string(before.direction),
                                quote(before.feed))};
    }
}

/// Refuses to mirror into a feed that has had events of its own. They would pass for the source's,
/// and the source's events below the tip would be skipped.
void check_may_mirror(const WriteContext& write, const std::optional<SubscriptionRecord>& before,
                      const SubscriptionRecord& record, const AddOptions& options) {
    const auto marker = write.find(record.feed);
    if (marker && marker->tip != Id{} && !(before ? before->is_mirror() : options.replace)) {
        throw Error{ErrorCode::conflict,
                    "the feed " + quote(record.feed) +
                        " has had events of its own: mirror into a new feed" +
                        (before ? "" : ", or ask to replace if they are a copy of the source's")};
    }
}

void store_new(WriteContext& write, SubscriptionRecord record, const AddOptions& options,
               const std::string& place, Time now) {
    Txn& transaction = write.transaction();
    const std::string& name = record.name;
    const auto before = SubscriptionRecord::find(transaction, name);
    if (before) {
        check_may_replace(*before, record, options);
        record.running = before->running;
    }
    check_fits_in(write, record);
    if (record.is_mirror()) {
        check_may_mirror(write, before, record, options);
    }
    const bool pushes = record.direction == Direction::push;
    const CursorTable table = subscription_cursors(record.direction, record.feed, place);
    const auto taken = table.find(transaction, name);
    if (taken && pushes && !options.replace) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the feed {} has a cursor {}, and the subscription would take "
                                "events from its consumer: choose another name, or replace it",
                                quote(record.feed), quote(name))};
    }
    constexpr std::size_t keys_activity_and_cursor = 2048;
    FieldWriter stored;
    SubscriptionRecord::fields(record, stored);
    write.space().admit(stored.bytes().size() + keys_activity_and_cursor);

    if (before) {
        erase_mirror_mark(transaction, name, before);
    }
    if (record.is_mirror()) {
        save(transaction, keys::mirror(record.feed), MirrorMark{name});
        write.note_mirror();
    }
    if (!pushes) {
        write.edit_or_create(record.feed);
    }
    if (!before) {
        // A push starts from an id and not from "oldest", so that events trimmed before their
        // delivery are reported as a gap.
        const auto marker = write.find(record.feed);
        const Position start = pushes ? Position{marker ? marker->horizon : Id{}} : Position{};
        const Cursor cursor =
            taken && options.replace
                ? *taken
                : table.save(write, name, start, now,
                             pushes && marker ? marker->tombstones_expired_through : Id{});
        ActivityRecord activity;
        activity.reached = cursor.position.id().value_or(Id{});
        save(transaction, keys::activity(name), activity);
    } else if (record.is_mirror()) {
        // Another source has another list.
        ActivityRecord activity = ActivityRecord::read(transaction, name);
        activity.erasures_after = 0;
        save(transaction, keys::activity(name), activity);
    }
    record.revise(write, now);
}

/// `change` returns whether it has changed anything.
template <class Change>
void revise_subscription(const OpenLog& log, std::string_view name, const Change& change) {
    check_name("subscription", name);
    const Time now = log.now();
    log.write([&](WriteContext& write) {
        SubscriptionRecord record = SubscriptionRecord::read(write.transaction(), name);
        if (change(write, record)) {
            record.revise(write, now);
        }
    });
}

std::optional<Time> time_if_any(std::optional<std::uint64_t> ms) {
    return ms ? std::optional{to_time(*ms)} : std::nullopt;
}

} // namespace

std::string_view to_string(Direction direction) {
    return direction == Direction::pull ? "pull" : "push";
}

std::string_view to_string(SubscriptionState state) {
    constexpr auto names =
        std::to_array<std::string_view>({"starting", "running", "retrying", "stopped"});
    return names.at(static_cast<std::size_t>(state));
}

Subscriptions Log::subscriptions() const {
    return Subscriptions{log_};
}

void Subscriptions::add(const Subscription& subscription, const AddOptions& options) const {
    subscription.check();
    const SubscriptionRecord record = SubscriptionRecord::of(subscription);
    const Time now = log_->now();
    log_->write(
        [&](WriteContext& write) { store_new(write, record, options, log_->place(), now); });
}

std::optional<Subscription> Subscriptions::find(std::string_view name) const {
    check_name("subscription", name);
    const auto record = SubscriptionRecord::find(log_->read(), name);
    return record ? std::optional{record->subscription()} : std::nullopt;
}

std::vector<std::string> Subscriptions::names() const {
    return subscription_names(log_->read());
}

std::optional<Activity> Subscriptions::activity(std::string_view name) const {
    check_name("subscription", name);
    // A runner commits before it publishes its state. Reading in the opposite order means that the
    // activity record is never older than the state.
    const auto live = log_->store().runner_locks().state(name);
    const Txn transaction = log_->read();
    const auto record = SubscriptionRecord::find(transaction, name);
    if (!record) {
        return std::nullopt;
    }
    const ActivityRecord activity = ActivityRecord::read(transaction, name);
    const auto cursor = subscription_cursors(record->direction, record->feed, log_->place())
                            .find(transaction, name);
    return Activity{.state = record->running ? live.value_or(SubscriptionState::starting)
                                             : SubscriptionState::stopped,
                    .has_runner = record->running && live,
                    .position = cursor ? cursor->position : activity.resumes_at(record->direction),
                    .caught_up = activity.caught_up,
                    .dead_lettered = activity.dead_lettered,
                    .last_event_at = time_if_any(activity.last_event_ms),
                    .last_contact_at = time_if_any(activity.last_contact_ms),
                    .last_gap_at = time_if_any(activity.last_gap_ms),
                    .last_error = activity.error};
}

void Subscriptions::start(std::string_view name) const {
    revise_subscription(*log_, name, [](WriteContext&, SubscriptionRecord& record) {
        return !std::exchange(record.running, true);
    });
}

void Subscriptions::stop(std::string_view name) const {
    revise_subscription(*log_, name, [](WriteContext&, SubscriptionRecord& record) {
        return std::exchange(record.running, false);
    });
}

void Subscriptions::restart(std::string_view name) const {
    revise_subscription(*log_, name,
                        [](WriteContext&, SubscriptionRecord& record) { return record.running; });
}

void Subscriptions::seek(std::string_view name, const Position& position) const {
    const Time now = log_->now();
    revise_subscription(*log_, name, [&](WriteContext& write, SubscriptionRecord& record) {
        const CursorTable table =
            subscription_cursors(record.direction, record.feed, log_->place());
        ActivityRecord activity = ActivityRecord::read(write.transaction(), name);
        table.accepts(write, name, position, std::nullopt);
        const Cursor cursor = table.save(write, name, position, now);
        // A pull keeps its old `reached`, from which it detects that the seek skipped events.
        if (record.direction == Direction::push) {
            activity.reached = cursor.position.id().value_or(Id{});
        }
        activity.caught_up = false;
        save(write.transaction(), keys::activity(name), activity);
        return true;
    });
}

bool Subscriptions::remove(std::string_view name) const {
    check_name("subscription", name);
    const Time now = log_->now();
    return log_->write([&](WriteContext& write) {
        Txn& transaction = write.transaction();
        if (!find_record(transaction, keys::subscription(name))) {
            return false;
        }
        const auto record = SubscriptionRecord::find_sound(transaction, name);
        if (record) {
            subscription_cursors(record->direction, record->feed, log_->place())
                .remove(write, name, now);
        }
        erase_mirror_mark(transaction, name, record);
        transaction.erase(keys::subscription(name));
        transaction.erase(keys::activity(name));
        write.note_due_sooner();
        return true;
    });
}

} // namespace feedlog
