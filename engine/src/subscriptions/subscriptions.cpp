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

/// The mark is found by its value, since a damaged subscription does not tell its feed.
void erase_mirror_mark(Txn& transaction, std::string_view name,
                       const std::optional<SubscriptionRecord>& intent) {
    if (intent && intent->is_mirror()) {
        transaction.erase(keys::mirror(intent->feed));
    }
    for (auto mark = transaction.first_in(keys::mirror_table); mark && !intent;
         mark = transaction.first_from(keys::just_after(mark->key), keys::mirror_table)) {
        if (unseal(*mark) && decode<MirrorMark>(*mark).subscription == name) {
            transaction.erase(mark->key);
            return;
        }
    }
}

void check_may_replace(const SubscriptionRecord& before, const SubscriptionRecord& intent,
                       const AddOptions& options) {
    if (!options.replace) {
        throw Error{ErrorCode::conflict, "the subscription " + quote(intent.name) +
                                             " exists: replace it, or choose another name"};
    }
    if (before.direction != intent.direction || before.feed != intent.feed) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the subscription {} is a {} with the feed {}, and its position "
                                "means nothing elsewhere: remove it first",
                                quote(before.name), to_string(before.direction),
                                quote(before.feed))};
    }
}

/// A mirror would show the feed's own events as its source's, and skip those below its tip.
void check_may_mirror(const WriteContext& write, const std::optional<SubscriptionRecord>& before,
                      const SubscriptionRecord& intent, const AddOptions& options) {
    const auto marker = write.find(intent.feed);
    if (marker && marker->tip != Id{} && !(before ? before->is_mirror() : options.replace)) {
        throw Error{ErrorCode::conflict,
                    "the feed " + quote(intent.feed) +
                        " has had events of its own: mirror into a new feed" +
                        (before ? "" : ", or ask to replace if they are a copy of the source's")};
    }
}

void store_new(WriteContext& write, SubscriptionRecord intent, const AddOptions& options,
               const std::string& place, Time now) {
    Txn& transaction = write.transaction();
    const std::string& name = intent.name;
    const auto before = SubscriptionRecord::find(transaction, name);
    if (before) {
        check_may_replace(*before, intent, options);
        intent.running = before->running;
    }
    check_fits_in(write, intent);
    if (intent.is_mirror()) {
        check_may_mirror(write, before, intent, options);
    }
    const bool pushes = intent.direction == Direction::push;
    const CursorTable table = subscription_cursors(intent.direction, intent.feed, place);
    const auto taken = table.find(transaction, name);
    if (taken && pushes && !options.replace) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the feed {} has a cursor {}, and the subscription would take "
                                "events from its consumer: choose another name, or replace it",
                                quote(intent.feed), quote(name))};
    }
    constexpr std::size_t keys_trail_and_cursor = 2048;
    FieldWriter stored;
    SubscriptionRecord::fields(intent, stored);
    write.space().admit(stored.bytes().size() + keys_trail_and_cursor);

    if (before) {
        erase_mirror_mark(transaction, name, before);
    }
    if (intent.is_mirror()) {
        save(transaction, keys::mirror(intent.feed), MirrorMark{name});
        write.note_mirror();
    }
    if (!pushes) {
        write.edit_or_create(intent.feed);
    }
    if (!before) {
        // From a position, unlike from the oldest, what is trimmed before its delivery is a gap.
        const auto marker = write.find(intent.feed);
        const Position start = pushes ? Position{marker ? marker->horizon : Id{}} : Position{};
        const Cursor cursor =
            taken && options.replace
                ? *taken
                : table.save(write, name, start, now,
                             pushes && marker ? marker->tombstones_expired_through : Id{});
        ActivityRecord trail;
        trail.reached = cursor.position.id().value_or(Id{});
        save(transaction, keys::activity(name), trail);
    }
    intent.revise(write, now);
}

/// `change` returns whether it has changed anything.
template <class Change>
void revise_intent(const OpenLog& log, std::string_view name, const Change& change) {
    check_name("subscription", name);
    const Time now = log.now();
    log.write([&](WriteContext& write) {
        SubscriptionRecord intent = SubscriptionRecord::read(write.transaction(), name);
        if (change(write, intent)) {
            intent.revise(write, now);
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
    const SubscriptionRecord intent = SubscriptionRecord::of(subscription);
    const Time now = log_->now();
    log_->write(
        [&](WriteContext& write) { store_new(write, intent, options, log_->place(), now); });
}

std::optional<Subscription> Subscriptions::find(std::string_view name) const {
    check_name("subscription", name);
    const auto intent = SubscriptionRecord::find(log_->read(), name);
    return intent ? std::optional{intent->subscription()} : std::nullopt;
}

std::vector<std::string> Subscriptions::names() const {
    return subscription_names(log_->read());
}

std::optional<Activity> Subscriptions::activity(std::string_view name) const {
    check_name("subscription", name);
    // A runner commits before it shows a state, so in this order the trail is never the older.
    const auto live = log_->store().runner_locks().state(name);
    const Txn transaction = log_->read();
    const auto intent = SubscriptionRecord::find(transaction, name);
    if (!intent) {
        return std::nullopt;
    }
    const ActivityRecord trail = ActivityRecord::read(transaction, name);
    const auto cursor = subscription_cursors(intent->direction, intent->feed, log_->place())
                            .find(transaction, name);
    return Activity{.state = intent->running ? live.value_or(SubscriptionState::starting)
                                             : SubscriptionState::stopped,
                    .has_runner = intent->running && live,
                    .position = cursor ? cursor->position : trail.resumes_at(intent->direction),
                    .caught_up = trail.caught_up,
                    .dead_lettered = trail.dead_lettered,
                    .last_event_at = time_if_any(trail.last_event_ms),
                    .last_contact_at = time_if_any(trail.last_contact_ms),
                    .last_gap_at = time_if_any(trail.last_gap_ms),
                    .last_error = trail.error};
}

void Subscriptions::start(std::string_view name) const {
    revise_intent(*log_, name, [](WriteContext&, SubscriptionRecord& intent) {
        return !std::exchange(intent.running, true);
    });
}

void Subscriptions::stop(std::string_view name) const {
    revise_intent(*log_, name, [](WriteContext&, SubscriptionRecord& intent) {
        return std::exchange(intent.running, false);
    });
}

void Subscriptions::restart(std::string_view name) const {
    revise_intent(*log_, name,
                  [](WriteContext&, SubscriptionRecord& intent) { return intent.running; });
}

void Subscriptions::seek(std::string_view name, const Position& position) const {
    const Time now = log_->now();
    revise_intent(*log_, name, [&](WriteContext& write, SubscriptionRecord& intent) {
        const CursorTable table =
            subscription_cursors(intent.direction, intent.feed, log_->place());
        ActivityRecord trail = ActivityRecord::read(write.transaction(), name);
        table.accepts(write, name, position, std::nullopt);
        const Cursor cursor = table.save(write, name, position, now);
        // A pull tells from `reached` that it was moved past events.
        if (intent.direction == Direction::push) {
            trail.reached = cursor.position.id().value_or(Id{});
        }
        trail.caught_up = false;
        save(write.transaction(), keys::activity(name), trail);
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
        const auto intent = SubscriptionRecord::find_sound(transaction, name);
        if (intent) {
            subscription_cursors(intent->direction, intent->feed, log_->place())
                .remove(write, name, now);
        }
        erase_mirror_mark(transaction, name, intent);
        transaction.erase(keys::subscription(name));
        transaction.erase(keys::activity(name));
        write.note_due_sooner();
        return true;
    });
}

} // namespace feedlog
