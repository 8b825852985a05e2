#include "support/sample_log.hpp"

#include <thread>

namespace feedlog::test {

Drafts sample_events(std::size_t count, std::size_t data_bytes) {
    const NewEvent event{
        .type = "t", .source = "/s", .data = json_string(std::string(data_bytes, 'x'))};
    Drafts drafts{{.max_event_bytes = data_bytes + 100}};
    while (drafts.size() < count) {
        drafts.add(event);
    }
    return drafts;
}

Drafts events_with_ids(const std::vector<Id>& ids, std::string_view type) {
    Drafts drafts{{.keep_ids = true}};
    for (const Id id : ids) {
        drafts.add({.type = std::string{type}, .id = to_string(id)});
    }
    return drafts;
}

std::vector<Id> ids_of(const Batch& batch) {
    std::vector<Id> ids;
    for (const auto& event : batch) {
        ids.push_back(event.id());
    }
    return ids;
}

std::vector<Id> read_ids(const Feed& feed, Position after, std::size_t page) {
    std::vector<Id> ids;
    for (;;) {
        const Batch batch = feed.read({.after = after, .limit = page});
        if (batch.empty()) {
            return ids;
        }
        const auto more = ids_of(batch);
        ids.insert(ids.end(), more.begin(), more.end());
        after = batch.position();
    }
}

std::vector<Id> from(const std::vector<Id>& ids, std::size_t first) {
    return {ids.begin() + static_cast<std::ptrdiff_t>(first), ids.end()};
}

bool eventually(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return true;
}

} // namespace feedlog::test
