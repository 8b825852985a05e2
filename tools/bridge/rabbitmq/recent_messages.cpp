#include "rabbitmq/recent_messages.hpp"

#include "flags/values.hpp"

#include <fmt/format.h>

namespace feedlog::bridge::rabbitmq {
namespace {

constexpr std::size_t digest_bytes = 16;
constexpr std::size_t page_digests = 250; ///< They fit a position.
constexpr std::uint64_t ring_pages = 200;

} // namespace

RecentMessages::RecentMessages(Cursors cursors, FeedKey stream, std::string name,
                               const std::string& position)
    : cursors_{std::move(cursors)}, stream_{std::move(stream)}, name_{std::move(name)} {
    if (const std::size_t space = position.find(' '); space != std::string::npos) {
        page_ = tools::parse_count(position.substr(0, space));
        digests_ = position.substr(space + 1);
    }
    for (std::uint64_t page = page_ - std::min(page_, ring_pages); page < page_; ++page) {
        remember(to_string(cursors_.load(place_of(page), name_).value_or(Cursor{}).position));
    }
    remember(digests_);
}

void RecentMessages::add(const std::string& digest) {
    digests_ += digest;
    remember(digest);
}

bool RecentMessages::is_page_full() const {
    return digests_.size() >= page_digests * digest_bytes;
}

std::string RecentMessages::position() const {
    return fmt::format("{} {}", page_, digests_);
}

void RecentMessages::turn_page() {
    if (is_page_full()) {
        cursors_.save(place_of(page_), name_, Position::from_text(digests_), {});
        ++page_;
        digests_.clear();
    }
}

FeedKey RecentMessages::place_of(std::uint64_t page) const {
    return {fmt::format("page {} of {}", page % ring_pages, stream_.place), stream_.name};
}

void RecentMessages::remember(std::string_view digests) {
    for (std::size_t at = 0; at < digests.size(); at += digest_bytes) {
        known_.insert(oldest_first_.emplace_back(digests.substr(at, digest_bytes)));
    }
    for (; oldest_first_.size() > (ring_pages + 1) * page_digests; oldest_first_.pop_front()) {
        known_.erase(known_.find(oldest_first_.front()));
    }
}

} // namespace feedlog::bridge::rabbitmq
