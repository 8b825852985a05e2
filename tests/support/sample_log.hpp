#pragma once

#include <feedlog/feedlog.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace feedlog::test {

/// A clock that moves only when it is told to. Copies show the same time.
class ManualClock {
public:
    Time operator()() const { return *now_; }
    void advance(Duration step) const { *now_ = now_->load() + step; }

private:
    std::shared_ptr<std::atomic<Time>> now_ =
        std::make_shared<std::atomic<Time>>(Time{Duration{1'766'656'800'000}});
};

/// `count` events whose data is a string of `data_bytes` letters.
Drafts sample_events(std::size_t count, std::size_t data_bytes = 8);

/// One event for each id, to be imported.
Drafts events_with_ids(const std::vector<Id>& ids, std::string_view type = "t");

std::vector<Id> ids_of(const Batch& batch);

/// The ids of all events after a position, read in pages.
std::vector<Id> read_ids(const Feed& feed, Position after = {}, std::size_t page = 1000);

/// The ids from an index on.
std::vector<Id> from(const std::vector<Id>& ids, std::size_t first);

/// Waits for something that gives no signal. Returns false if it has not happened in a minute.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

} // namespace feedlog::test
