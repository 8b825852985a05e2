#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome read_events(Call& call);
Outcome get_event(Call& call);

} // namespace feedlog::http
