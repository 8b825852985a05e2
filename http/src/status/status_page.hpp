#pragma once

#include "service/call.hpp"

namespace feedlog::http {

// These static files reveal nothing about the log, so they need no token.

Outcome get_status_page(Call& call);
Outcome get_openapi(Call& call);
Outcome get_status_file(Call& call);

} // namespace feedlog::http
