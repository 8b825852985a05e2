#pragma once

#include "service/call.hpp"

namespace feedlog::http {

// The page's shell is the same for everyone and says nothing of the log, so it needs no token.

Outcome get_status_page(Call& call);
Outcome get_openapi(Call& call);
Outcome get_status_file(Call& call);

} // namespace feedlog::http
