#include "store/warnings.hpp"

#include <feedlog/text.hpp>

#include <utility>

namespace feedlog {

void Warnings::add(const Listener& listener) {
    const std::scoped_lock lock{mutex_};
    if (listener) {
        listeners_.insert(&listener);
        for (const std::string& message : std::exchange(unheard_, {})) {
            listener(message);
        }
    }
}

void Warnings::warn(const std::string& message) {
    const std::scoped_lock lock{mutex_};
    for (const Listener* const listener : listeners_) {
        (*listener)(message);
    }
    if (constexpr std::size_t most_unheard = 10;
        listeners_.empty() && unheard_.size() < most_unheard) {
        unheard_.push_back(message);
    }
}

void Warnings::remove(const Listener& listener) {
    const std::scoped_lock lock{mutex_};
    listeners_.erase(&listener);
}

void Warnings::note_all_aged(const std::string& feed, Id tip) {
    const std::scoped_lock lock{mutex_};
    if (std::exchange(last_aged_, {feed, tip}) == std::pair{feed, tip}) {
        return;
    }
    for (const Listener* const listener : listeners_) {
        (*listener)("maxAge removes all events of the feed " + quote(feed) + ", through " +
                    to_string(tip));
    }
}

} // namespace feedlog
