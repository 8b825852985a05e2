#pragma once

// Dead letters: copies of events that a consumer, a group or a subscription has given up on. Each
// says why in the attributes `deadreason`, `deadattempts`, `deadby`, `deadfeed` and `deadid`.

#include <feedlog/endpoint.hpp>

#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>

namespace feedlog {

/// Who gave up on an event, and why.
struct Failure {
    FeedKey feed;        ///< The feed that the event was read from.
    std::string_view by; ///< The name of the consumer, the group or the subscription.
    std::uint64_t attempts = 0;
    std::string_view reason; ///< Any bytes. A long one is cut.
};

/// Appends the event as a dead letter. An invalid event goes as the `data` of a wrapper.
void append_dead_letter(const Appendable& to, const Event& event, const Failure& failure,
                        const std::stop_token& stop = {});

/// The suffix of a dead letter's deduplication key, which keeps it distinct from the original event
/// and from other dead letters of that event. Empty for any other event.
std::string dead_letter_key(const Draft& draft);

} // namespace feedlog
