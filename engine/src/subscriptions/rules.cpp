#include "subscriptions/rules.hpp"

#include "base/errors.hpp"
#include "base/secret_variable.hpp"

#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace feedlog {

namespace {

constexpr std::size_t max_url_bytes = 4096;
constexpr std::size_t max_filter_bytes = std::size_t{64} << 10;
constexpr std::size_t max_headers = 32;
constexpr std::size_t max_header_word_bytes = 200;

void check_rule(bool holds, const std::string& rule) {
    require(holds, "a subscription's " + rule);
}

bool is_word(std::string_view text, std::string_view punctuation) {
    return !text.empty() && text.size() <= max_header_word_bytes &&
           std::ranges::all_of(text, [&](char c) {
               return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                      punctuation.find(c) != std::string_view::npos;
           });
}

/// Whether an event that the push refuses can come back to its feed as a dead letter.
bool closes_circle(const SubscriptionRecord& push, const std::vector<SubscriptionRecord>& others) {
    std::set<std::string> seen;
    for (std::vector<std::string> feeds{push.dead_letter}; !feeds.empty();) {
        const std::string feed = std::move(feeds.back());
        feeds.pop_back();
        for (const SubscriptionRecord& other : others) {
            if (other.direction == Direction::push && other.feed == feed &&
                seen.insert(other.dead_letter).second) {
                feeds.push_back(other.dead_letter);
            }
        }
    }
    return seen.contains(push.feed);
}

void check_one_writer(const SubscriptionRecord& mirror, const SubscriptionRecord& writer) {
    if (mirror.is_mirror() && writer.writes_to(mirror.feed)) {
        throw Error{ErrorCode::conflict,
                    fmt::format("the feed {} cannot be both the mirror of the subscription {} and "
                                "written to by {}",
                                quote(mirror.feed), quote(mirror.name), quote(writer.name))};
    }
}

} // namespace

// What was given for a URL, a header or a variable may be a secret, so no message repeats it.
void Subscription::check() const {
    check_name("subscription", name);
    check_name("feed", feed);
    check_rule(!url.empty() && url.size() <= max_url_bytes, "URL must have 1 to 4096 bytes");
    check_rule(ca_cert.native().size() <= max_url_bytes, "certificate path is too long");
    check_rule(filter.empty() || filter.json().size() <= max_filter_bytes,
               "filter must have at most 64 KiB");
    check_rule(direction == Direction::push || mode == ContentMode::structured,
               "mode is for a push, and this is a pull");
    check_rule(!stale_after || *stale_after > Duration{}, "time to go stale must be above zero");
    check_rule(max_backoff > Duration{} && max_backoff <= std::chrono::days{1},
               "longest backoff must be above zero and at most a day");
    check_rule(headers.size() <= max_headers, "headers must be at most 32");
    for (const auto& [header, variable] : headers) {
        check_rule(is_word(header, "-_."),
                   "header must have a name of letters, digits and the signs - _ .");
        check_rule(is_secret_variable(variable),
                   "header must come from a variable whose name starts with FEEDLOG_SECRET_");
    }
    check_rule(direction == Direction::push || (sign_from_env.empty() && !max_attempts),
               "signature and limit of attempts are for a push, and this is a pull");
    check_rule(sign_from_env.empty() || is_secret_variable(sign_from_env),
               "signature must come from a variable whose name starts with FEEDLOG_SECRET_");
    check_rule(timeout > Duration{} && timeout <= std::chrono::days{1},
               "timeout must be above zero and at most a day");
    check_rule(!max_attempts || (*max_attempts > 0 && !dead_letter.empty()),
               "limit of attempts must be at least 1, and needs a dead-letter feed");
    if (!dead_letter.empty()) {
        check_name("feed", dead_letter);
        check_rule(dead_letter != feed, "dead-letter feed must not be its own feed " + quote(feed));
    }
}

void check_fits_in(const WriteContext& write, const SubscriptionRecord& record) {
    const Txn& transaction = write.transaction();
    std::vector<std::string> names = subscription_names(transaction);
    std::erase(names, record.name);
    if (names.size() >= max_subscriptions) {
        throw Error{ErrorCode::conflict,
                    fmt::format("a log holds at most {} subscriptions", max_subscriptions)};
    }
    std::vector<SubscriptionRecord> others;
    for (const std::string& name : names) {
        others.push_back(SubscriptionRecord::read(transaction, name));
        check_one_writer(record, others.back());
        check_one_writer(others.back(), record);
    }
    if (record.direction == Direction::push && closes_circle(record, others)) {
        throw Error{ErrorCode::conflict,
                    fmt::format("other pushes lead dead letters from the feed {} back to {}, so a "
                                "refused event would go round for ever",
                                quote(record.dead_letter), quote(record.feed))};
    }
    const auto marker = record.is_mirror() ? write.find(record.feed) : std::nullopt;
    if (marker && marker->scheduled > 0) {
        throw Error{ErrorCode::conflict, "the feed " + quote(record.feed) +
                                             " has scheduled events, which a mirror would refuse: "
                                             "cancel them, or mirror into a new feed"};
    }
}

} // namespace feedlog
