#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome append_events(Call& call);

} // namespace feedlog::http
