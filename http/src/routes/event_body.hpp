#pragma once

#include "service/call.hpp"

#include <feedlog/drafts.hpp>

namespace feedlog::http {

/// The events that a request carries: structured, as a batch, in binary mode or with `?type=`.
Drafts read_drafts(const Call& call);

/// Moves the call to `start`, which parses its events: on the event loop if the body is small,
/// and otherwise on the compute pool.
Deferred defer_with_events(Call& call, void (*start)(const Call&, Respond));

} // namespace feedlog::http
