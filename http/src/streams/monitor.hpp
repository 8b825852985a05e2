#pragma once

#include "service/call.hpp"

namespace feedlog::http {

/// Opens a WebSocket on which a client follows many feeds, each under a key of its choosing.
Outcome open_monitor(Call& call);

} // namespace feedlog::http
