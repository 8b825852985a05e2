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

} // namespace feedlog::http
