#pragma once

#include <feedlog/id.hpp>

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace feedlog {

/// Passes what a commit has to report to each handle of the process that asks for it, since any of
/// them may lead the commit.
class Warnings {
public:
    using Listener = std::function<void(std::string_view)>;

    /// `listener` must last until it is removed.
    void add(const Listener& listener);
    void remove(const Listener& listener);

    /// With no listener, the first few messages wait for one.
    void warn(const std::string& message);

    /// Reports that `max_age` empties a feed, once however many commits that takes.
    void note_all_aged(const std::string& feed, Id tip);

private:
    std::mutex mutex_;
    std::set<const Listener*> listeners_;
    std::vector<std::string> unheard_;
    std::pair<std::string, Id> last_aged_;
};

} // namespace feedlog
