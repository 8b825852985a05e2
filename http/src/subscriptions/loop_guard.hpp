#pragma once

// Finds loops of subscriptions, which would copy events for ever.
//
// A subscription adds a stamp to the attribute `feedlogvia` of each event that it copies: its name,
// and a hash of itself and of the event. An event that arrives with the very stamp that it would
// get has gone round a loop, whatever URLs that uses. An event that an application derives from
// another has another hash, even if it inherits the attribute. Copies that keep their ids are not
// stamped, and need not be: an import of an event that is already there adds nothing.

#include "internal/subscription_run.hpp"

#include <feedlog/event.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace feedlog::http {

class LoopGuard {
public:
    /// The run must outlive it.
    explicit LoopGuard(const SubscriptionRun& run);

    /// The JSON of a copy of the event, with this subscription's stamp added. Nothing if it has
    /// that stamp already, which `loop` then reports.
    std::optional<std::string> stamp(const Event& event, std::string_view json);

    /// The error that names the loop, if an event has come back.
    const std::optional<std::string>& loop() const { return loop_; }

private:
    const SubscriptionRun& run_;
    std::string name_; ///< Percent-encoded.
    std::string url_;  ///< Without secrets, which could be brute-forced from the hash.
    std::optional<std::string> loop_;
};

} // namespace feedlog::http
