#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome schedule_events(Call& call);
Outcome list_scheduled(Call& call);
Outcome cancel_scheduled(Call& call);

} // namespace feedlog::http
