#pragma once

#include "service/call.hpp"

namespace feedlog::http {

/// Answers a read with Server-Sent Events. What is wrong from the start gets its own status, at
/// which an `EventSource` stops trying.
Outcome stream_events(Call& call);

} // namespace feedlog::http
