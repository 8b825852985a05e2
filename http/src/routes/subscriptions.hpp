#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome list_subscriptions(Call& call);
Outcome get_subscription(Call& call);
Outcome start_subscription(Call& call);
Outcome stop_subscription(Call& call);
Outcome restart_subscription(Call& call);

} // namespace feedlog::http
