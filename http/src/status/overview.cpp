#include "status/overview.hpp"

#include "internal/backlogs.hpp"
#include "message/json.hpp"
#include "service/read_query.hpp"
#include "status/metrics.hpp"

#include <feedlog/group.hpp>

#include <algorithm>
#include <compare>
#include <tuple>

namespace feedlog::http {
namespace {

struct ListedConsumer {
    std::string feed;
    bool is_group = false;
    bool is_overtaken = false;
    Backlog backlog;

    std::uint64_t events_left() const {
        return backlog.cursor.lag.value_or(0) + backlog.pending + backlog.parked;
    }
    bool has_missed_events() const { return is_overtaken || backlog.lost > 0; }
};

/// Those that are equally far behind go by name, so that the list stands still.
bool is_further_behind(const ListedConsumer& one, const ListedConsumer& other) {
    const auto order = std::pair{one.events_left(), one.has_missed_events()} <=>
                       std::pair{other.events_left(), other.has_missed_events()};
    return std::is_neq(order) ? std::is_gt(order)
                              : std::tie(one.feed, one.backlog.cursor.name, one.is_group) <
                                    std::tie(other.feed, other.backlog.cursor.name, other.is_group);
}

/// Parked events wait for an operator, so their group is listed however small its lag is.
void keep_worst(std::vector<ListedConsumer>& consumers, std::size_t limit) {
    std::ranges::sort(consumers, [](const ListedConsumer& one, const ListedConsumer& other) {
        const bool has_parked = one.backlog.parked > 0;
        return has_parked != (other.backlog.parked > 0) ? has_parked
                                                        : is_further_behind(one, other);
    });
    consumers.resize(std::min(consumers.size(), limit));
    std::ranges::sort(consumers, is_further_behind);
}

json::object json_of(const ListedConsumer& consumer) {
    const Backlog& backlog = consumer.backlog;
    const Cursor& cursor = backlog.cursor;
    json::object object{{"feed", consumer.feed},
                        {"kind", consumer.is_group ? "group" : "cursor"},
                        {"name", cursor.name},
                        {"position", cursor.position.is_oldest()
                                         ? json::value()
                                         : json::value(to_string(cursor.position))},
                        {"lag", cursor.lag.value_or(0)},
                        {"lagIsExact", backlog.exact}};
    if (consumer.is_group) {
        object.insert(
            {{"pending", backlog.pending},
             {"parked", backlog.parked},
             {"lost", backlog.lost},
             {"deadLetter",
              backlog.dead_letter.empty() ? json::value() : json::value(backlog.dead_letter)}});
    } else {
        object.insert(
            {{"updatedAt", format_time(cursor.updated_at)}, {"overtaken", consumer.is_overtaken}});
    }
    return object;
}

class ConsumerSearch {
public:
    explicit ConsumerSearch(const Call& call) : call_{call}, limit_{page_limit(call.query)} {}

    Response run() {
        for_each_visible_feed(call_, "", [&](const FeedInfo& feed) {
            try {
                add_consumers_of(feed);
            } catch (const Error& error) {
                // The list of damage names it.
                if (error.code() != ErrorCode::damaged) {
                    throw;
                }
            }
            return true;
        });
        keep_worst(worst_, limit_);
        json::array list;
        std::ranges::transform(worst_, std::back_inserter(list), json_of);
        return {.content = json::serialize(json::object{{"consumers", list}, {"count", count_}})};
    }

private:
    void add_consumers_of(const FeedInfo& info) {
        const Feed feed = call_.service.log.feed(info.name);
        add(info, true, group_backlogs(feed, max_groups_per_feed, share()));
        for (ListOptions page;;) {
            const Backlogs cursors = backlogs(feed, page, share());
            add(info, false, cursors);
            if (cursors.consumers.size() < page.limit) {
                return;
            }
            page.after = cursors.consumers.back().cursor.name;
        }
    }

    /// Lags are counted within the bounds of a scrape.
    std::uint64_t share() const {
        return std::max(segments_left_ / 2, ScrapeLimits{}.min_segments_per_feed);
    }

    void add(const FeedInfo& feed, bool are_groups, const Backlogs& found) {
        segments_left_ -= std::min(segments_left_, found.segments_counted);
        count_ += found.consumers.size();
        for (const Backlog& backlog : found.consumers) {
            const auto position = backlog.cursor.position.id();
            worst_.push_back({feed.name, are_groups,
                              !are_groups && position && position < feed.trimmed_through, backlog});
        }
        if (worst_.size() > 4 * limit_) {
            keep_worst(worst_, limit_);
        }
    }

    const Call& call_;
    const std::size_t limit_;
    std::uint64_t segments_left_ = ScrapeLimits{}.segments;
    std::uint64_t count_ = 0;
    std::vector<ListedConsumer> worst_;
};

} // namespace

Outcome get_totals(Call& call) {
    return defer(Pool::compute, call, [](const Call& get) {
        std::uint64_t feeds = 0;
        FeedInfo sum;
        for_each_visible_feed(get, "", [&](const FeedInfo& feed) {
            ++feeds;
            sum.count += feed.count;
            sum.bytes += feed.bytes;
            sum.appended += feed.appended;
            return true;
        });
        return Response{.content = json::serialize(json::object{{"feeds", feeds},
                                                                {"count", sum.count},
                                                                {"bytes", sum.bytes},
                                                                {"appended", sum.appended}})};
    });
}

Outcome list_consumers(Call& call) {
    return defer(Pool::compute, call, [](const Call& list) { return ConsumerSearch{list}.run(); });
}

} // namespace feedlog::http
