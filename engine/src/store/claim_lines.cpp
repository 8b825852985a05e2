#include "store/claim_lines.hpp"

#include <utility>

namespace feedlog {

ClaimLines::Place::Place(ClaimLines& lines, const std::string& group_topic) : lines_{lines} {
    const std::scoped_lock lock{lines_.mutex_};
    line_ = lines_.lines_.try_emplace(group_topic).first;
    callback_ = line_->second.emplace(line_->second.end());
}

ClaimLines::Place::~Place() {
    const std::scoped_lock lock{lines_.mutex_};
    Line& line = line_->second;
    line.erase(callback_);
    if (line.empty()) {
        lines_.lines_.erase(line_);
    } else if (const auto woken = std::exchange(line.front(), nullptr)) {
        woken();
    }
}

std::shared_ptr<void> ClaimLines::Place::wait_to_be_first(std::function<void()> woken) {
    const std::scoped_lock lock{lines_.mutex_};
    if (callback_ == line_->second.begin()) {
        return nullptr;
    }
    *callback_ = std::move(woken);
    // A caller may begin its next wait before it releases this one.
    return {this, [wait = ++waits_](Place* place) {
                const std::scoped_lock release_lock{place->lines_.mutex_};
                if (place->waits_ == wait) {
                    *place->callback_ = nullptr;
                }
            }};
}

std::uint64_t ClaimLines::count() const {
    const std::scoped_lock lock{mutex_};
    std::uint64_t behind = 0;
    for (const auto& [topic, line] : lines_) {
        behind += line.size() - 1;
    }
    return behind;
}

} // namespace feedlog
