#pragma once

#include "routes/route.hpp"

namespace feedlog::http {

Outcome append_events(Call& call);

} // namespace feedlog::http
