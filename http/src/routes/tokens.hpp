#pragma once

#include "service/call.hpp"

namespace feedlog::http {

Outcome list_tokens(Call& call);
Outcome create_token(Call& call);
Outcome revoke_token(Call& call);

} // namespace feedlog::http
