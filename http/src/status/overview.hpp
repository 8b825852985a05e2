#pragma once

// Figures of all the feeds that a token may see, for the status page. Each call reads every such
// feed's marker, on the compute pool.

#include "service/call.hpp"

namespace feedlog::http {

Outcome get_totals(Call& call);

/// The cursors and groups that most need attention, worst first.
Outcome list_consumers(Call& call);

} // namespace feedlog::http
