#include "message/problem.hpp"
#include "service/long_poll.hpp"

#include <feedlog/http/serve.hpp>

#include <condition_variable>
#include <limits>
#include <mutex>

namespace feedlog::http {
namespace {

void block(const Wait& wait, Instant deadline, const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any changed;
    bool woken = false;
    const Watch watch = wait.watch([&] {
        const std::scoped_lock lock{mutex};
        woken = true;
        changed.notify_one();
    });
    std::unique_lock lock{mutex};
    changed.wait_until(lock, stop, deadline, [&] { return woken; });
}

Response read(const Feed& feed, std::string_view query, const std::stop_token& stop) {
    try {
        // The caller's own server bounds how many responses it holds.
        Quota unbounded{std::numeric_limits<std::size_t>::max()};
        LongPoll poll{
            feed,     Authorization::unrestricted(), ReadQuery::parse(Query{query}), {}, unbounded,
            unbounded};
        const Instant deadline = Instant::clock::now() + poll.timeout();
        for (;;) {
            const bool stopped = stop.stop_requested();
            if (auto response = poll.attempt(stopped || Instant::clock::now() >= deadline)) {
                return std::move(*response);
            }
            if (stopped) {
                return stopping_problem();
            }
            if (!poll.unfinished()) {
                block(poll, deadline, stop);
            }
        }
    } catch (const std::exception&) {
        return problem(std::current_exception());
    }
}

} // namespace

FeedResponse serve(const Feed& feed, std::string_view query, const std::stop_token& stop) {
    // Some frameworks include the `?` in the query.
    const Response response = read(feed, query.substr(query.starts_with('?') ? 1 : 0), stop);
    FeedResponse result{.status = response.status, .body = std::string{response.body()}};
    response.for_each_header([&](std::string_view name, std::string_view value) {
        result.headers.emplace_back(name, value);
    });
    return result;
}

} // namespace feedlog::http
