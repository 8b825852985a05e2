#include "base/errors.hpp"

#include <feedlog/consumer.hpp>
#include <feedlog/text.hpp>

#include <map>
#include <mutex>

namespace feedlog {

struct MemoryCursors::State {
    std::mutex mutex;
    std::map<std::pair<FeedKey, std::string>, Cursor> cursors;
};

MemoryCursors::MemoryCursors() : state_{std::make_shared<State>()} {}

std::optional<Cursor> MemoryCursors::load(const FeedKey& feed, std::string_view name) const {
    check_name("consumer", name);
    const std::scoped_lock lock{state_->mutex};
    const auto found = state_->cursors.find({feed, std::string{name}});
    return found == state_->cursors.end() ? std::nullopt : std::optional{found->second};
}

std::optional<Cursor> MemoryCursors::save(const FeedKey& feed, std::string_view name,
                                          const Position& position,
                                          std::optional<std::uint64_t> if_version) const {
    check_name("consumer", name);
    require(!position.is_tip(), "a store in memory does not know the tip: save the tip's id");
    const std::pair key{feed, std::string{name}};
    const std::scoped_lock lock{state_->mutex};
    const auto found = state_->cursors.find(key);
    const std::uint64_t version = found == state_->cursors.end() ? 0 : found->second.version;
    if (if_version && *if_version != version) {
        return std::nullopt;
    }
    return state_->cursors[key] = {.name = key.second,
                                   .position = position,
                                   .version = version + 1,
                                   .updated_at = system_time()};
}

} // namespace feedlog
