// `RemoteFeed::read`. The server may be any HTTP Feeds server, which can ignore the filter, the
// limit and the timeout. So the client applies them itself, and sends as many requests as it takes.

#include "client/resource.hpp"
#include "internal/decoding.hpp"
#include "internal/id_order.hpp"
#include "internal/pausing.hpp"

#include <feedlog/backoff.hpp>
#include <feedlog/text.hpp>

#include <algorithm>
#include <sstream>

namespace feedlog::http {
namespace {

using namespace std::chrono_literals;
using Steady = std::chrono::steady_clock;

/// Servers clamp a longer `timeout`, and proxies cut the request off.
constexpr Duration max_poll_time = 30s;

/// Limits the polling rate for a server that ignores `timeout` and responds at once.
constexpr Duration min_poll_interval = 1s;

Duration time_since(Steady::time_point start) {
    return std::chrono::floor<Duration>(Steady::now() - start);
}

/// Whether the read's start (the tip, `since` or `last`) is an extension to HTTP Feeds.
bool needs_feedlog(const ReadOptions& options) {
    return options.after.is_tip() || (options.after.is_oldest() && (options.since || options.last));
}

Pairs parameters(const Resource& feed, const ReadOptions& options, Duration timeout) {
    Pairs query;
    if (!options.after.is_oldest()) {
        query.emplace_back("lastEventId", to_string(options.after));
    }
    if (options.after.is_oldest() && options.since) {
        query.emplace_back("since", format_time(*options.since));
    }
    if (options.after.is_oldest() && options.last) {
        query.emplace_back("last", std::to_string(*options.last));
    }
    if (options.before) {
        query.emplace_back("before", to_string(*options.before));
    }
    if (options.until) {
        query.emplace_back("until", format_time(*options.until));
    }
    if (options.tombstones_expired_through != Id{}) {
        query.emplace_back("tombstonesExpiredThrough",
                           to_string(options.tombstones_expired_through));
    }
    if (timeout > Duration{}) {
        query.emplace_back("timeout", std::to_string(timeout.count()));
    }
    if (options.limit < ReadOptions{}.limit) {
        query.emplace_back("limit", std::to_string(options.limit));
    }
    if (!options.filter.empty()) {
        const auto given = feed.parameter("filter");
        query.emplace_back(
            "filter", (given ? Filter::parse(*given) && options.filter : options.filter).json());
        query.emplace_back("partial", "true");
    }
    return query;
}

Batch decode(const ClientResponse& response) {
    try {
        return decode_batch(response.body);
    } catch (const Error& failure) {
        throw response.protocol_error(failure.what());
    }
}

/// Where a page backwards starts, so that its newest events fit `max_bytes`.
std::size_t first_that_fits(const Batch& all, std::size_t max_bytes) {
    std::size_t first = 0;
    for (std::size_t bytes = all.json().size(); bytes > max_bytes && first + 1 < all.size();) {
        bytes -= all[first++].json().size() + 1;
    }
    return first;
}

/// Whether the batch shows that the server ignores `before` or `until`, as release 0.1 does.
bool passes_end(const Batch& all, const ReadOptions& options, std::optional<Id> tip) {
    if (all.empty() || !(options.before || options.until)) {
        return false;
    }
    const Id last = all[all.size() - 1].position().id().value_or(greatest_id);
    // After a wrong clock, ids may be later than their events.
    const bool ids_tell_time = tip.value_or(Id{}).seq < least_timed_seq;
    return last >= options.before.value_or(greatest_id) ||
           (options.until && ids_tell_time && last > just_before(*options.until));
}

/// Applies the filter and the limits. It sets `cut` and `position` only if some events did not fit.
Batch::Contents select(const Batch& all, const ReadOptions& options) {
    Batch::Contents batch{.json = "["};
    batch.json.reserve(std::min(all.json().size(), options.max_bytes));
    for (std::size_t index = options.goes_backwards() ? first_that_fits(all, options.max_bytes) : 0;
         index < all.size(); ++index) {
        const std::string_view json = all[index].json();
        if (!options.filter.matches(json)) {
            continue;
        }
        if (batch.ends.size() == options.limit ||
            (!batch.ends.empty() && batch.json.size() + json.size() >= options.max_bytes)) {
            batch.cut = true;
            batch.position = all[index - 1].position();
            break;
        }
        batch.ends.push_back(batch.json.append(json).size());
        batch.json += ',';
    }
    batch.json.resize(batch.ends.empty() ? 1 : batch.ends.back());
    batch.json += ']';
    return batch;
}

std::optional<Id> id_in(const ClientResponse& response, std::string_view header) {
    return Id::try_parse(response.header(header).value_or(""));
}

/// `Feed-Restores` has pairs of ids, with commas between the pairs.
std::vector<Batch::Discarded> restores_in(const ClientResponse& response) {
    std::vector<Batch::Discarded> ranges;
    std::string text{response.header("feed-restores").value_or("")};
    std::ranges::replace(text, ',', ' ');
    std::istringstream words{text};
    for (std::string first, second; words >> first >> second;) {
        const auto after = Id::try_parse(first);
        const auto through = Id::try_parse(second);
        if (!after || !through) {
            throw response.protocol_error("its Feed-Restores is not a list of pairs of ids");
        }
        ranges.push_back({*after, *through});
    }
    return ranges;
}

Batch::Contents interpret(const ClientResponse& response, const ReadOptions& options) {
    const Batch all = decode(response.expect_ok());
    const Position reported = Position::from_text(response.header("feed-position").value_or(""));
    const bool has_position = !reported.is_oldest() && !reported.is_tip();
    if (!has_position && needs_feedlog(options)) {
        throw Error{ErrorCode::invalid_argument,
                    response.url +
                        " is not a feedlog server, so a read cannot start at the tip, at "
                        "a time or at the last events: start at an id, or at the oldest"};
    }
    if (std::ranges::any_of(
            all, [&](const Event& event) { return event.position() == options.after; })) {
        throw response.protocol_error("it ignores lastEventId: it sent the event " +
                                      quote(to_string(options.after)) + " again");
    }
    Batch::Contents batch = select(all, options);
    batch.tip = id_in(response, "feed-tip");
    if (passes_end(all, options, batch.tip)) {
        throw response.protocol_error("it ignores before and until");
    }
    batch.gap = id_in(response, "feed-gap");
    batch.rewound = id_in(response, "feed-rewound");
    batch.discarded = restores_in(response);
    batch.tombstones_expired_through =
        id_in(response, "feed-tombstones-expired-through").value_or(Id{});
    if (batch.cut) {
        return batch;
    }
    const Position& last = all.empty() ? options.after : all.position();
    batch.position = has_position && !all.cut() ? reported : last;
    // Without `Feed-Tip`, only an empty response shows that the reader has caught up.
    const bool has_no_more =
        options.goes_backwards() ||
        (options.before && batch.position.id() >= predecessor(*options.before));
    const bool behind =
        !has_no_more && (batch.tip ? batch.position.id() < batch.tip : !all.empty());
    batch.cut = (behind && batch.position != options.after) || all.cut() ||
                batch.ends.size() == options.limit;
    batch.stable = has_position && !batch.tip && !all.empty();
    return batch;
}

/// One read, over as many requests as it takes.
class Polling {
public:
    Polling(const Resource& feed, ReadOptions options)
        : feed_{feed.without("timeout")}, options_{std::move(options)} {
        batch_.position = options_.after;
    }

    void run() {
        for (;;) {
            const auto sent_at = Steady::now();
            // Do not long-poll until the server has shown that it understands the start.
            const bool waits = !needs_feedlog(options_);
            send(waits ? std::min(time_left(), max_poll_time) : Duration{});
            const bool is_at_end = (options_.before || options_.until) && !batch_.cut &&
                                   batch_.position.id() < batch_.tip;
            if (!batch_.ends.empty() || batch_.rewound || is_at_end ||
                (batch_.cut ? options_.partial : time_left() == 0ms)) {
                return;
            }
            const Duration rest = std::min(time_left(), min_poll_interval - time_since(sent_at));
            if (waits && !batch_.cut && !pause_for(rest, options_.stop)) {
                return;
            }
        }
    }

    Batch take() { return Batch{std::move(batch_)}; }

private:
    Duration time_left() const {
        const Duration spent = time_since(start_);
        return std::max(options_.wait, spent) - spent;
    }

    void send(Duration timeout) {
        const ClientResponse response = feed_.send(
            {.parameters = parameters(feed_, options_, timeout),
             .headers = {{"Accept", "application/cloudevents-batch+json, application/json"}},
             .extra_time = timeout,
             .stop = options_.stop});
        const std::optional<Id> earlier_gap = batch_.gap;
        const auto earlier_ranges = std::move(batch_.discarded);
        batch_ = interpret(response, options_);
        batch_.discarded.insert(batch_.discarded.begin(), earlier_ranges.begin(),
                                earlier_ranges.end());
        batch_.gap = std::max(batch_.gap, earlier_gap);
        batch_.stable = batch_.stable && !batch_.gap;
        options_.after = batch_.position;
        options_.tombstones_expired_through = batch_.tombstones_expired_through;
    }

    Resource feed_;
    ReadOptions options_;
    Steady::time_point start_ = Steady::now();
    Batch::Contents batch_;
};

} // namespace

Batch RemoteFeed::read(const ReadOptions& options) const {
    if (options.limit == 0) {
        throw Error{ErrorCode::invalid_argument, "a read's limit must be at least 1"};
    }
    Polling polling{*resource_, options};
    try {
        polling.run();
    } catch (const Error& failure) {
        // As on a file, a stop ends a wait with an empty batch. A read with no wait throws, since
        // an empty batch would wrongly say that there are no events.
        if (failure.code() != ErrorCode::cancelled || options.wait <= Duration{}) {
            throw;
        }
    }
    return polling.take();
}

} // namespace feedlog::http
