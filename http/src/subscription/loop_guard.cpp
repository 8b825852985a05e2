#include "subscription/loop_guard.hpp"

#include <feedlog/internal/decoding.hpp>
#include <feedlog/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace feedlog::http {

bool LoopGuard::has_come_back(const Event& event) {
    const std::string via = event.attribute(via_attribute).value_or("");
    const std::size_t place = via.find(fingerprint_);
    if (place != std::string::npos && !loop_) {
        const auto length = 1 + std::ranges::count(via.substr(place), ',');
        loop_ = fmt::format("a loop of {} subscription{} leads this one's events back to it, as it "
                            "did the event {}. Those were passed over: remove a subscription of "
                            "the loop, or give it a filter, and start this one again",
                            length, length == 1 ? "" : "s", quote(to_string(event.position())));
    }
    return place != std::string::npos;
}

std::string LoopGuard::stamp(const Event& event, std::string_view json) const {
    const auto via = event.attribute(via_attribute);
    return with_members(
        json, {{via_attribute, json_string(via ? *via + ',' + fingerprint_ : fingerprint_)}});
}

} // namespace feedlog::http
