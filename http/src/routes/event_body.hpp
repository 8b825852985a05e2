#pragma once

#include "routes/route.hpp"

#include <feedlog/drafts.hpp>

namespace feedlog::http {

/// The events that a request carries: structured, as a batch, in binary mode or with `?type=`.
Drafts read_drafts(const Call& call);

} // namespace feedlog::http
