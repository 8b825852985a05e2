#pragma once

#include "storage/slot.hpp"

#include <feedlog/drafts.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace feedlog {

/// A scheduled batch, as it is stored.
struct ScheduledRequest {
    /// As a JSON string, for events that have none. It is kept, so that the events do not depend
    /// on which process delivers them.
    std::string source;

    /// The JSON of each event, less what a feed adds, with a line feed behind it.
    std::string events;

    static void fields(auto& self, auto& visit) { visit(self.source, self.events); }

    static ScheduledRequest of(const Drafts& drafts, std::string source);

    std::uint64_t count() const;

    /// The events and the source to append. Both are normalized by the current validation rules,
    /// whichever release stored them.
    Drafts drafts() const;
    std::string encoded_source() const;

    /// A copy without the events for which `chosen` returns true. `chosen` sees an event as a
    /// reader will if it is delivered at `due_ms`, but with a `seq` that no event has.
    ScheduledRequest without(std::uint64_t due_ms,
                             const std::function<bool(std::string_view json)>& chosen) const;
};

/// Maps a request's key to its slot. With the count, a request can be listed or replaced without
/// reading it.
struct RequestIndexEntry {
    Slot slot;
    std::uint64_t count = 0;

    static void fields(auto& self, auto& visit) { visit(self.slot, self.count); }

    bool operator==(const RequestIndexEntry&) const = default;
};

} // namespace feedlog
