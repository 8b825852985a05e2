#include "tables/subscription_records.hpp"

#include "storage/keys.hpp"
#include "tables/lookup.hpp"

#include <feedlog/text.hpp>

#include <ranges>

namespace feedlog {

SubscriptionRecord SubscriptionRecord::of(const Subscription& subscription) {
    std::string headers;
    for (const auto& [header, variable] : subscription.headers) {
        headers.append(header).append("=").append(variable).append("\n");
    }
    return {.name = subscription.name,
            .running = subscription.running,
            .direction = subscription.direction,
            .mode = subscription.mode,
            .keep_ids = subscription.keep_ids,
            .stop_on_gap = subscription.stop_on_gap,
            .stale_after = subscription.stale_after,
            .max_backoff = subscription.max_backoff,
            .feed = subscription.feed,
            .url = subscription.url,
            .filter = subscription.filter.empty() ? "" : subscription.filter.json(),
            .headers = headers,
            .ca_cert = subscription.ca_cert,
            .dead_letter = subscription.dead_letter,
            .sign_from_env = subscription.sign_from_env,
            .timeout = subscription.timeout == Subscription{}.timeout
                           ? std::nullopt
                           : std::optional{subscription.timeout},
            .max_attempts = subscription.max_attempts};
}

Subscription SubscriptionRecord::subscription() const {
    Subscription subscription{.name = name,
                              .direction = direction,
                              .feed = feed,
                              .url = url,
                              .filter = filter.empty() ? Filter{} : Filter::parse(filter),
                              .keep_ids = keep_ids,
                              .mode = mode,
                              .ca_cert = ca_cert,
                              .stale_after = stale_after,
                              .max_backoff = max_backoff,
                              .dead_letter = dead_letter,
                              .stop_on_gap = stop_on_gap,
                              .running = running,
                              .sign_from_env = sign_from_env,
                              .timeout = timeout.value_or(Subscription{}.timeout),
                              .max_attempts = max_attempts};
    for (const auto part : std::views::split(headers, '\n')) {
        const std::string line{part.begin(), part.end()};
        if (const std::size_t equals = line.find('='); equals != std::string::npos) {
            subscription.headers.push_back({line.substr(0, equals), line.substr(equals + 1)});
        }
    }
    return subscription;
}

std::optional<SubscriptionRecord> SubscriptionRecord::find(const Txn& transaction,
                                                           std::string_view name) {
    auto subscription = load<SubscriptionRecord>(transaction, keys::subscription(name));
    if (subscription) {
        subscription->name = name;
    }
    return subscription;
}

std::optional<SubscriptionRecord> SubscriptionRecord::find_sound(const Txn& transaction,
                                                                 std::string_view name) {
    return nothing_if_damaged([&] { return find(transaction, name); });
}

SubscriptionRecord SubscriptionRecord::read(const Txn& transaction, std::string_view name) {
    auto subscription = find(transaction, name);
    if (!subscription) {
        throw Error{ErrorCode::not_found, "the subscription " + quote(name) + " does not exist"};
    }
    return std::move(*subscription);
}

void SubscriptionRecord::revise(WriteContext& write, Time now) {
    revision = write.next_version(now);
    save(write.transaction(), keys::subscription(name), *this);
    write.note_due_sooner();
}

ActivityRecord ActivityRecord::read(const Txn& transaction, std::string_view name) {
    return load<ActivityRecord>(transaction, keys::activity(name)).value_or(ActivityRecord{});
}

std::optional<std::string> mirrored_by(const Txn& transaction, std::string_view feed) try {
    const auto mark = load<MirrorMark>(transaction, keys::mirror(feed));
    return mark ? std::optional{mark->subscription} : std::nullopt;
} catch (const DamagedPage&) {
    // Every append asks, so the loss of the marks' page must not stop them all.
    for (const std::string& name : subscription_names(transaction)) {
        if (const auto subscription = SubscriptionRecord::read(transaction, name);
            subscription.is_mirror() && subscription.feed == feed) {
            return name;
        }
    }
    return std::nullopt;
}

bool is_mirror(const Txn& transaction, std::string_view feed) try {
    return find_record(transaction, keys::mirror(feed)).has_value();
} catch (const DamagedPage&) {
    return mirrored_by(transaction, feed).has_value();
}

bool mirror_is_caught_up(const Txn& transaction, std::string_view feed) {
    const std::string name =
        load_existing<MirrorMark>(transaction, keys::mirror(feed)).subscription;
    const ActivityRecord activity = ActivityRecord::read(transaction, name);
    return activity.caught_up && activity.error.empty() &&
           SubscriptionRecord::read(transaction, name).running;
}

std::vector<std::string> subscription_names(const Txn& transaction) {
    std::vector<std::string> names;
    walk_prefix(transaction, keys::subscription_table, keys::subscription_table,
                [&](Record record) {
                    if (!keys::is_activity(record.key)) {
                        names.emplace_back(keys::name_in_subscription(record.key));
                    }
                    return true;
                });
    return names;
}

FeedKey subscription_cursor_key(Direction direction, const std::string& feed,
                                const std::string& own_place) {
    return {.place = direction == Direction::push ? own_place : std::string{place_of_pulls},
            .name = feed};
}

CursorTable subscription_cursors(Direction direction, const std::string& feed,
                                 const std::string& own_place) {
    return {subscription_cursor_key(direction, feed, own_place), own_place};
}

std::optional<Direction> subscription_of(const Txn& transaction, const CursorTable& table,
                                         std::string_view name) {
    check_name("consumer", name);
    const auto subscription =
        table.own_feed() ? SubscriptionRecord::find_sound(transaction, name) : std::nullopt;
    return subscription && subscription->feed == table.own_feed()
               ? std::optional{subscription->direction}
               : std::nullopt;
}

Error cursor_of_push(std::string_view name) {
    return {ErrorCode::conflict,
            "the cursor " + quote(name) +
                " belongs to the push of that name: choose another name, or use `feedlog "
                "subscription` to move or remove it"};
}

void check_user_may_save(const Txn& transaction, const CursorTable& table, std::string_view name,
                         std::optional<std::uint64_t> if_version) {
    const auto direction = subscription_of(transaction, table, name);
    if (direction == Direction::push) {
        throw cursor_of_push(name);
    }
    if (direction == Direction::pull && !if_version && !table.find(transaction, name)) {
        throw Error{ErrorCode::invalid_argument,
                    quote(name) +
                        " pulls into this feed: move it with `feedlog subscription seek`"};
    }
}

void forget_responses(Txn& transaction, const std::string& feed) {
    for (const std::string& name : subscription_names(transaction)) {
        const auto subscription = SubscriptionRecord::find_sound(transaction, name);
        const auto record = find_unchecked(transaction, keys::activity(name));
        if (!subscription || subscription->feed != feed ||
            subscription->direction != Direction::push || !record || !unseal(*record)) {
            continue;
        }
        auto activity = decode<ActivityRecord>(*record);
        // A response follows the colon after either phrase.
        const std::size_t phrase =
            std::min(activity.error.find(" at the event "), activity.error.find(" answered "));
        if (const std::size_t details = activity.error.find(": ", phrase);
            details != std::string::npos) {
            activity.error.replace(details, std::string::npos, " (details erased)");
            save(transaction, keys::activity(name), activity);
        }
    }
}

void follow_drop(WriteContext& write, const std::string& feed, const std::string& own_place,
                 Time now) {
    forget_responses(write.transaction(), feed);
    for (const std::string& name : subscription_names(write.transaction())) {
        auto subscription = SubscriptionRecord::find_sound(write.transaction(), name);
        if (!subscription || subscription->feed != feed) {
            continue;
        }
        if (subscription->direction == Direction::push) {
            // A reader at `0-0` gets no gap for a drop, so the push must resume above that.
            const auto record = find_record(write.transaction(), keys::activity(name));
            if (record && unseal(*record)) {
                auto activity = decode<ActivityRecord>(*record);
                activity.reached = std::max(activity.reached, Id{0, 1});
                save(write.transaction(), keys::activity(name), activity);
            }
        } else {
            subscription->running = false;
            subscription->revise(write, now);
            subscription_cursors(Direction::pull, feed, own_place).save(write, name, {}, now);
            ActivityRecord activity;
            activity.error = "its feed was dropped: once started, it pulls from the oldest event";
            save(write.transaction(), keys::activity(name), activity);
        }
    }
}

} // namespace feedlog
