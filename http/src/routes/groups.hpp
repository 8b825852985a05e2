#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome list_groups(Call& call);
Outcome get_group(Call& call);
Outcome put_group(Call& call);
Outcome delete_group(Call& call);
Outcome claim_events(Call& call);
Outcome ack_events(Call& call);
Outcome nack_events(Call& call);
Outcome extend_claim(Call& call);
Outcome list_parked(Call& call);
Outcome retry_parked(Call& call);

} // namespace feedlog::http
