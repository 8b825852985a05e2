#pragma once

#include "service/call.hpp"

namespace feedlog::http {

/// Responds to a read with Server-Sent Events. An error that is found before the stream starts gets
/// its own status, which stops an `EventSource` from reconnecting.
Outcome stream_events(Call& call);

} // namespace feedlog::http
