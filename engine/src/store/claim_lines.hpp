#pragma once

// The claims of this process that wait for events, in one line for each group.
//
// Only the first in a line watches the feed. When it leaves, with events or without, the next is
// woken and looks in turn. So an append wakes about as many claims as it has events, however many
// wait. Any thread may call this. Callbacks run under its mutex, and must not block or use the log.

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace feedlog {

class ClaimLines {
    using Line = std::list<std::function<void()>>;

public:
    /// A claim's place in its line, which it leaves when this is destroyed.
    class Place {
    public:
        Place(ClaimLines& lines, const std::string& group_topic);
        Place(const Place&) = delete;
        Place& operator=(const Place&) = delete;
        ~Place();

        /// Returns null if the claim is first. Otherwise `woken` is called once it is, unless the
        /// result has been released by then. That must happen before the place is destroyed.
        std::shared_ptr<void> wait_to_be_first(std::function<void()> woken);

    private:
        ClaimLines& lines_;
        std::map<std::string, Line>::iterator line_;
        Line::iterator callback_;
        std::uint64_t waits_ = 0;
    };

    /// How many claims are behind another.
    std::uint64_t count() const;

private:
    mutable std::mutex mutex_;
    std::map<std::string, Line> lines_; ///< None is empty.
};

} // namespace feedlog
