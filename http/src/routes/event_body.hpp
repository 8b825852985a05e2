#pragma once

#include "service/call.hpp"

#include <feedlog/drafts.hpp>

namespace feedlog::http {

/// The events that a request carries: structured, as a batch, in binary mode or with `?type=`.
Drafts read_drafts(const Call& call);

/// Where to parse the request's events: on the event loop if the body is small.
Pool pool_for_body(const Call& call);

} // namespace feedlog::http
