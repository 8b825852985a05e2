#pragma once

// The digests of the messages that were stored last, by which a redelivery is known. RabbitMQ does
// not confirm an acknowledgement, and forgets the latest ones when it crashes, so these must reach
// further back than one batch.
//
// Digests are kept in numbered pages. The current page is the bridge's position, `NUMBER DIGESTS`,
// and so commits with the events. A full page is copied into a ring of other cursors.

#include <feedlog/cursors.hpp>

#include <deque>
#include <string>
#include <unordered_set>

namespace feedlog::bridge::rabbitmq {

class RecentMessages {
public:
    /// `stream` and `name` are those of the bridge's cursor, and `position` is what it holds.
    RecentMessages(Cursors cursors, FeedKey stream, std::string name, const std::string& position);

    bool contains(const std::string& digest) const { return known_.contains(digest); }

    /// The page must not be full.
    void add(const std::string& digest);
    bool is_page_full() const;

    std::string position() const;

    /// If the page is full, keeps it and starts the next. Its position must have been committed.
    void turn_page();

private:
    FeedKey place_of(std::uint64_t page) const;
    void remember(std::string_view digests);

    Cursors cursors_;
    FeedKey stream_;
    std::string name_;
    std::uint64_t page_ = 0;
    std::string digests_; ///< Those of the current page, one after another.
    std::deque<std::string> oldest_first_;
    std::unordered_multiset<std::string> known_;
};

} // namespace feedlog::bridge::rabbitmq
