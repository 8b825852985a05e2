#pragma once

// Finds loops of subscriptions, which would copy events for ever.
//
// A subscription adds its fingerprint to the attribute `feedlogvia` of each event that it copies.
// An event that arrives with that fingerprint has gone round a loop, however long it is and
// whatever URLs it uses. Copies that keep their ids are not stamped, and need not be: an import of
// an event that is already there adds nothing.

#include <feedlog/event.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace feedlog::http {

class LoopGuard {
public:
    explicit LoopGuard(std::string fingerprint) : fingerprint_{std::move(fingerprint)} {}

    /// Whether this subscription has copied the event before. If so, `loop` reports it.
    bool has_come_back(const Event& event);

    /// The JSON of an event, with this subscription's fingerprint added.
    std::string stamp(const Event& event, std::string_view json) const;

    /// The error that describes the loop, if an event has come back.
    const std::optional<std::string>& loop() const { return loop_; }

private:
    std::string fingerprint_;
    std::optional<std::string> loop_;
};

} // namespace feedlog::http
