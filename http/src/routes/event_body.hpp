#pragma once

#include "service/call.hpp"

#include <feedlog/drafts.hpp>

namespace feedlog::http {

/// The events that a request carries: structured, as a batch, in binary mode or with `?type=`.
Drafts read_drafts(const Call& call);

/// Where `read_drafts` should run for this request.
Pool lane_for_events(const Request& request);

} // namespace feedlog::http
