#include "redis/cursors.hpp"

#include "console/output.hpp"

#include <feedlog/text.hpp>

#include <boost/algorithm/string/replace.hpp>

namespace feedlog::bridge::redis {
namespace {

std::string pattern_for(const std::string& prefix) {
    std::string pattern;
    for (const char c : prefix) {
        pattern += {'\\', c};
    }
    return pattern + '*';
}

std::string consumer_in(std::string_view encoded) {
    std::string name{encoded};
    boost::replace_all(name, "%3A", ":");
    boost::replace_all(name, "%25", "%");
    return name;
}

} // namespace

CursorCopier::CursorCopier(const Server& server, const Job& job, std::string stream_id)
    : server_{server}, job_{job}, prefix_{job.address.topic + ":cursor:"},
      copies_id_{std::move(stream_id) + ":cursor:"} {}

void CursorCopier::copy_all(const Log& log, const Feed& feed) {
    Connection connection{server_, job_.stop};
    const std::string pattern = pattern_for(prefix_);
    std::string page = "0";
    do {
        const Reply found = connection.call({"SCAN", page, "MATCH", pattern, "COUNT", "5000"});
        page = text_of(item_of(*found, 0));
        for (const redisReply* const key : items_of(item_of(*found, 1))) {
            // Unlike GET, this gives nil for a key of another type.
            const Reply values = connection.call({"MGET", text_of(*key)});
            if (const redisReply& value = item_of(*values, 0); value.type != REDIS_REPLY_NIL) {
                copy(log, feed, text_of(*key), text_of(value));
            }
        }
    } while (page != "0");
}

void CursorCopier::copy(const Log& log, const Feed& feed, std::string_view key,
                        std::string_view value) {
    const std::string name = consumer_in(key.substr(prefix_.size()));
    Position position;
    try {
        check_name("consumer", name);
        // A position past the tip is lowered to it. At worst the consumer gets an event twice, and
        // the next copy corrects the position.
        position = value.empty() ? Position{} : Position{std::min(Id::parse(value), feed.tip())};
    } catch (const Error& refusal) {
        if (refused_.emplace(key).second) {
            tools::warn("the cursor " + quote(key) + " is left out: " + refusal.what());
        }
        return;
    }
    const FeedKey copies{copies_id_, feed.name()};
    const auto own = log.cursors().load(feed.key(), name);
    const auto copied = log.cursors().load(copies, name);
    const bool untouched = own && copied ? own->position == copied->position : !own && !copied;
    if (untouched && (!own || own->position != position)) {
        Transaction transaction;
        transaction.advance(feed.key(), name, position, own ? own->version : 0);
        transaction.advance(copies, name, position, copied ? copied->version : 0);
        // A failed version check means that the consumer has just migrated and moved its cursor.
        static_cast<void>(log.commit(transaction));
    }
}

void CursorCopier::forget_copies(const Log& log, const Feed& feed) const {
    const FeedKey copies{copies_id_, feed.name()};
    for (const Cursor& cursor : log.cursors().list(copies, {.limit = SIZE_MAX})) {
        if (!log.cursors().load(feed.key(), cursor.name)) {
            log.cursors().remove(copies, cursor.name);
        }
    }
}

} // namespace feedlog::bridge::redis
