#include "service/call.hpp"

#include "message/problem.hpp"

#include <algorithm>

namespace feedlog::http {

void Service::check_not_read_only() const {
    if (options.read_only) {
        throw Error{ErrorCode::read_only, "the server is read-only"};
    }
}

bool Service::repeats_damage(const Response& response) const {
    const std::size_t hash = std::hash<std::string>{}(response.cause);
    return response.problem_code == "damaged" &&
           reported_damage.at(hash % reported_damage.size()).exchange(hash) == hash;
}

Deferred defer(Pool pool, Call& call, std::function<Response(const Call&)> work) {
    return {[call = std::move(call), work = std::move(work)](const Respond& respond) {
                Authorization{call.authorization}.recheck();
                respond(work(call));
            },
            pool};
}

void run(const Deferred& deferred, const Respond& respond) {
    try {
        deferred.start(respond);
    } catch (const std::exception&) {
        respond(problem(std::current_exception()));
    }
}

std::vector<FeedInfo> feeds_among(std::span<const std::string> names, const Log& log,
                                  const ListOptions& options) {
    std::vector<FeedInfo> feeds;
    for (auto name = std::ranges::upper_bound(names, options.after);
         name != names.end() && feeds.size() < options.limit; ++name) {
        try {
            feeds.push_back(log.feed(*name).info());
        } catch (const Error& error) {
            if (error.code() != ErrorCode::not_found) {
                throw;
            }
        }
    }
    return feeds;
}

std::vector<FeedInfo> visible_feeds(const Call& call, const ListOptions& options) {
    const auto own = call.authorization.feeds();
    return own.empty() ? call.service.log.feeds(options)
                       : feeds_among(own, call.service.log, options);
}

void for_each_visible_feed(const Call& call, std::string after,
                           const std::function<bool(const FeedInfo&)>& visit) {
    for (ListOptions options{.after = std::move(after)};;) {
        const std::vector<FeedInfo> page = visible_feeds(call, options);
        if (!std::ranges::all_of(page, visit) || page.size() < options.limit) {
            return;
        }
        options.after = page.back().name;
    }
}

} // namespace feedlog::http
