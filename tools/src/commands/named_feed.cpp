#include "commands/named_feed.hpp"

#include <feedlog/text.hpp>

namespace feedlog::tools {

Feed named_feed(const Log& log, const std::optional<std::string>& name) {
    if (name) {
        return log.feed(*name);
    }
    constexpr std::size_t most_listed = 10;
    const auto feeds = log.feeds({.limit = most_listed + 1});
    if (feeds.empty()) {
        throw Error{ErrorCode::not_found, "the file holds no feed"};
    }
    if (feeds.size() == 1) {
        return log.feed(feeds.front().name);
    }
    std::string message = "the file holds several feeds, so name one: " + quote(feeds[0].name);
    for (std::size_t index = 1; index < feeds.size(); ++index) {
        message += ", " + (index < most_listed ? quote(feeds[index].name) : "...");
    }
    throw Error{ErrorCode::invalid_argument, message};
}

} // namespace feedlog::tools
