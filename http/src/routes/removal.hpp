#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome trim_feed(Call& call);
Outcome erase_events(Call& call);
Outcome compact_feed(Call& call);
Outcome drop_feed(Call& call);

} // namespace feedlog::http
