#include "tables/subscription_records.hpp"

#include "storage/keys.hpp"
#include "storage/record.hpp"

#include <feedlog/text.hpp>

#include <ranges>

namespace feedlog {

Intent Intent::of(const Subscription& subscription) {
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
            .dead_letter = subscription.dead_letter};
}

Subscription Intent::subscription() const {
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
                              .running = running};
    for (const auto part : std::views::split(headers, '\n')) {
        const std::string line{part.begin(), part.end()};
        if (const std::size_t equals = line.find('='); equals != std::string::npos) {
            subscription.headers.push_back({line.substr(0, equals), line.substr(equals + 1)});
        }
    }
    return subscription;
}

std::optional<Intent> Intent::find(const Txn& transaction, std::string_view name) {
    auto intent = load<Intent>(transaction, keys::subscription(name));
    if (intent) {
        intent->name = name;
    }
    return intent;
}

std::optional<Intent> Intent::find_sound(const Txn& transaction, std::string_view name) try {
    return find(transaction, name);
} catch (const Error& error) {
    if (error.code() != ErrorCode::damaged) {
        throw;
    }
    return std::nullopt;
}

Intent Intent::read(const Txn& transaction, std::string_view name) {
    auto intent = find(transaction, name);
    if (!intent) {
        throw Error{ErrorCode::not_found, "the subscription " + quote(name) + " does not exist"};
    }
    return std::move(*intent);
}

void Intent::revise(Changes& changes, Time now) {
    revision = changes.next_version(now);
    save(changes.transaction(), keys::subscription(name), *this);
    changes.note_due_sooner();
}

Trail Trail::read(const Txn& transaction, std::string_view name) {
    return load<Trail>(transaction, keys::trail(name)).value_or(Trail{});
}

std::vector<std::string> subscription_names(const Txn& transaction) {
    std::vector<std::string> names;
    transaction.walk(keys::subscription_table, [&](Record record) {
        const bool within = record.key.starts_with(keys::subscription_table);
        if (within && !keys::is_trail(record.key)) {
            names.emplace_back(keys::name_in_subscription(record.key));
        }
        return within;
    });
    return names;
}

FeedKey subscription_cursor_key(Direction direction, const std::string& feed,
                                const std::string& own_place) {
    return {.place = direction == Direction::push ? own_place : "urn:feedlog:pull", .name = feed};
}

CursorShelf subscription_shelf(Direction direction, const std::string& feed,
                               const std::string& own_place) {
    return {subscription_cursor_key(direction, feed, own_place), own_place};
}

std::optional<Direction> subscription_of(const Txn& transaction, const CursorShelf& shelf,
                                         std::string_view name) {
    check_name("consumer", name);
    const auto intent = shelf.own_feed() ? Intent::find_sound(transaction, name) : std::nullopt;
    return intent && intent->feed == shelf.own_feed() ? std::optional{intent->direction}
                                                      : std::nullopt;
}

Error cursor_of_push(std::string_view name) {
    return {ErrorCode::conflict,
            "the cursor " + quote(name) +
                " belongs to the push of that name: choose another name, or use `feedlog "
                "subscription` to move or remove it"};
}

void check_user_may_save(const Txn& transaction, const CursorShelf& shelf, std::string_view name,
                         std::optional<std::uint64_t> if_version) {
    const auto direction = subscription_of(transaction, shelf, name);
    if (direction == Direction::push) {
        throw cursor_of_push(name);
    }
    if (direction == Direction::pull && !if_version && !shelf.find(transaction, name)) {
        throw Error{ErrorCode::invalid_argument,
                    quote(name) +
                        " pulls into this feed: move it with `feedlog subscription seek`"};
    }
}

void follow_drop(Changes& changes, const std::string& feed, const std::string& own_place,
                 Time now) {
    for (const std::string& name : subscription_names(changes.transaction())) {
        auto intent = Intent::find_sound(changes.transaction(), name);
        if (!intent || intent->feed != feed) {
            continue;
        }
        if (intent->direction == Direction::push) {
            // A reader at `0-0` is not told of a drop.
            const auto record = find_record(changes.transaction(), keys::trail(name));
            if (record && unseal(*record)) {
                auto trail = decode<Trail>(*record);
                trail.reached = std::max(trail.reached, Id{0, 1});
                save(changes.transaction(), keys::trail(name), trail);
            }
        } else {
            intent->running = false;
            intent->revise(changes, now);
            subscription_shelf(Direction::pull, feed, own_place).save(changes, name, {}, now);
            Trail trail;
            trail.error = "its feed was dropped: once started, it pulls from the oldest event";
            save(changes.transaction(), keys::trail(name), trail);
        }
    }
}

} // namespace feedlog
