#include "durability/contents.hpp"

#include "internal/group_json.hpp"

#include <algorithm>

namespace feedlog::test {

namespace {

using Events = std::map<Id, Contents::Held>;

Events events_of(const Feed& feed) {
    Events events;
    for (Batch batch = feed.read({}); !batch.empty();
         batch = feed.read({.after = batch.position()})) {
        for (const Event& event : batch) {
            events[event.id()] = {event.subject().value_or(""),
                                  std::hash<std::string_view>{}(event.json())};
        }
    }
    return events;
}

bool includes(const Events& all, const Events& some) {
    return std::ranges::all_of(some, [&](const auto& event) {
        return all.contains(event.first) && all.at(event.first) == event.second;
    });
}

std::map<std::string, Id> newest_by_subject(const Events& events) {
    std::map<std::string, Id> newest;
    for (const auto& [id, event] : events) {
        newest[event.subject] = id;
    }
    return newest;
}

bool is_between(const Events& found, const Events& before, const Events& after, Halfway halfway) {
    if (!includes(before, found) || !includes(found, after)) {
        return false;
    }
    if (halfway == Halfway::trimmed) {
        return std::equal(found.rbegin(), found.rend(), before.rbegin());
    }
    return halfway == Halfway::erased ||
           std::ranges::includes(newest_by_subject(before), newest_by_subject(found));
}

bool is_partly_delivered(const Contents::OfFeed& found, const Contents::OfFeed& before,
                         const Contents::OfFeed& after) {
    const auto all_events = [](const Contents::OfFeed& feed) {
        std::size_t count = feed.events.size();
        for (const Scheduled& request : feed.requests) {
            count += request.count;
        }
        return count;
    };
    return all_events(found) == all_events(after) && found.events.size() <= after.events.size() &&
           found.requests.size() <= before.requests.size() &&
           std::equal(found.events.begin(), found.events.end(), after.events.begin()) &&
           std::equal(found.requests.rbegin(), found.requests.rend(), before.requests.rbegin());
}

} // namespace

Contents contents_of(const Log& log) {
    Contents contents;
    for (const FeedInfo& info : log.feeds()) {
        const Feed feed = log.feed(info.name);
        std::string facts = to_string(info.tip) + to_json(info.settings);
        for (Cursor cursor : log.cursors().list(feed.key())) {
            cursor.lag.reset();
            facts += to_json(cursor);
        }
        for (const GroupInfo& group : feed.groups()) {
            facts += to_json(group) + to_json(feed.group(group.name).parked());
        }
        contents.feeds[info.name] = {facts, events_of(feed),
                                     feed.scheduled({.limit = SIZE_MAX}).requests};
    }
    return contents;
}

bool is_between(const Contents& found, const Contents& before, const Contents& after,
                Halfway halfway) {
    if (found == before || found == after) {
        return true;
    }
    return halfway != Halfway::nothing && found.feeds.size() == after.feeds.size() &&
           std::ranges::all_of(after.feeds, [&](const auto& entry) {
               const auto& [name, goal] = entry;
               if (!found.feeds.contains(name)) {
                   return false;
               }
               const auto& feed = found.feeds.at(name);
               if (halfway == Halfway::delivered) {
                   return is_partly_delivered(feed, before.feeds.at(name), goal);
               }
               // An erasure is done with the requests before it turns to the feed.
               return feed.facts == goal.facts && feed.requests == goal.requests &&
                      is_between(feed.events, before.feeds.at(name).events, goal.events, halfway);
           });
}

} // namespace feedlog::test
